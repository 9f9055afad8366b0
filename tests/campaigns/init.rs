//! `init`: from a firmware file to a campaign that runs.

use std::fs;

use crate::support::*;

#[test]
fn the_stored_cases_need_only_their_input_files() {
    for name in [
        "boot-m0-Os",
        "boot-m3-O2",
        "boot-rv32i-O2",
        "boot-rv32imc-Os",
        "pin-m0-Os",
        "pin-rv32imc-Os",
    ] {
        let (folder, _) = edited_case(name, |text| text);
        let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
        fs::create_dir(path("é dir")).unwrap();
        let campaign = path("é dir/new.toml");
        glitchwright(&["init", &path(&format!("{name}.elf")), "--out", &campaign]).exits(0);
        assert!(
            fs::read_to_string(&campaign)
                .unwrap()
                .contains(&format!("firmware = \"../{name}.elf\""))
        );
        run(&campaign, "").exits(2).says("FILL IN");

        let family = name.split('-').next().unwrap();
        for (stored, wanted) in [("valid", "good"), ("forged", "bad")] {
            fs::copy(
                path(&format!("{family}-{stored}.bin")),
                path(&format!("é dir/{wanted}.bin")),
            )
            .unwrap();
        }
        assert!(!run(&campaign, "").exits(1).exploitable("bad").is_empty());
    }
}

#[test]
fn no_file_is_replaced_unasked() {
    let (folder, campaign) = edited_case("pin-m0-Os", |_| "mine".to_owned());
    let elf = folder.path().join("pin-m0-Os.elf");
    let elf = elf.to_str().unwrap();
    glitchwright(&["init", elf, "--out", &campaign])
        .exits(2)
        .says("--overwrite");
    assert_eq!(fs::read_to_string(&campaign).unwrap(), "mine");
    glitchwright(&["init", elf, "--out", elf, "--overwrite"])
        .exits(2)
        .says("the firmware itself");
    glitchwright(&["init", elf, "--out", &campaign, "--overwrite"]).exits(0);
    assert!(
        fs::read_to_string(&campaign)
            .unwrap()
            .contains("detected = \"alarm\"")
    );
}

#[test]
fn odd_symbol_names_stay_text() {
    let (folder, campaign) = edited_case("pin-m0-Os", |text| text);
    let mut bytes = fs::read(folder.path().join("pin-m0-Os.elf")).unwrap();
    for (old, new) in [
        (&b"fault_handler"[..], &b"\"\n[x\x1b_handler"[..]),
        (b"alarm", b"a\"\n\\b"),
    ] {
        while let Some(at) = bytes.windows(old.len()).position(|window| window == old) {
            bytes[at..][..old.len()].copy_from_slice(new);
        }
    }
    let elf = folder.path().join("odd.elf");
    fs::write(&elf, bytes).unwrap();
    glitchwright(&[
        "init",
        elf.to_str().unwrap(),
        "--out",
        &campaign,
        "--overwrite",
    ])
    .exits(0);
    let text = fs::read_to_string(&campaign).unwrap();
    assert!(
        text.contains(r#"halt = "a\"\n\\b""#) && text.contains(r#"\n[x"#),
        "{text}"
    );
    write(
        campaign.as_ref(),
        &text
            .replace("good.bin", "pin-valid.bin")
            .replace("bad.bin", "pin-forged.bin"),
    );
    run(&campaign, "").exits(1);
}
