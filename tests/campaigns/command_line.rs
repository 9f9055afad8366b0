//! What the commands print, and how they take mistakes.

use std::fs;

use crate::support::{Ran, case, command, edited_case, glitchwright, replay, run};

#[test]
fn the_demo_finds_bypasses_on_both_instruction_sets_and_its_replay_commands_work() {
    let ran = glitchwright(&["demo", "--out", "out"]).exits(0);
    let results = ran.json("results.json");
    for (vector, cpu) in results["vectors"]
        .as_array()
        .unwrap()
        .iter()
        .zip(["cortex-m3", "rv32i"])
    {
        assert_eq!(vector["build"], cpu);
        assert!(
            vector["orders"][0]["outcomes"]["SEC_BYPASS"]
                .as_u64()
                .unwrap()
                > 0
        );
    }
    let command = ran
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("glitchwright "))
        .unwrap();
    let command = command.replace("out/", &format!("{}/", ran.out.display()));
    glitchwright(&command.split(' ').collect::<Vec<_>>())
        .exits(1)
        .says("SEC_BYPASS");
}

#[test]
fn a_piped_result_is_plain_and_has_the_counts_the_findings_and_one_caveat() {
    let ran = run(&case("boot-m3-O2"), "--vector forged").exits(1);
    assert_eq!(ran.stderr, "");
    assert!(!ran.stdout.contains('\u{1b}'));
    assert_eq!(
        ran.stdout
            .matches("stands in for a physical glitch")
            .count(),
        1
    );
    ran.says("order runs SEC_BYPASS SDC HANG CRASH OK 1 12,760 16 19 10 226 12,489")
        .says("skip:1 B")
        .says("main+0xc src/boot.c:87 0x00000268 cbnz r3, 0x26e <main+0x12>")
        .says("--vector forged --faults skip:1@3188");
}

#[test]
fn replay_tells_where_the_run_leaves_the_golden_one_and_how_it_ends() {
    replay(&case("boot-m3-O2"), "forged", "skip:2@3129")
        .exits(1)
        .says("3129 0x000001e0 orr.w r1, r1, r3")
        .says("leaves the golden one after 3130 0x000001e4 bne")
        .says("bl 0x250 <boot_image>")
        .says("SEC_BYPASS: vector `forged` ends at tick 3,148 with stop `accept`")
        .says("reason is 0x0 instead of 0x3");
}

#[test]
fn mistakes_in_the_file_point_at_their_line_and_suggest_the_remedy() {
    for (old, new, line, remedy) in [
        ("horizon", "horizont", 40, "`horizon`"),
        ("boot_image", "boot_imgae", 20, "`boot_image`"),
        (
            "boot-forged.bin",
            "missing.bin",
            33,
            "relative to the campaign file",
        ),
        ("boot-m3-O2.elf", "boot-rv32i-O2.elf", 5, "cpu = \"rv32i\""),
        ("boot-m3-O2.elf", "cut.elf", 4, "cut.elf"),
    ] {
        let (folder, campaign) = edited_case("boot-m3-O2", |text| text.replace(old, new));
        let whole = fs::read(folder.path().join("boot-m3-O2.elf")).unwrap();
        fs::write(folder.path().join("cut.elf"), &whole[..5000]).unwrap();
        let ran = run(&campaign, "")
            .exits(2)
            .says(&format!("edited.toml:{line}:"))
            .says("help:")
            .says(remedy);
        assert!(!ran.out.exists());
    }
}

#[test]
fn mistakes_in_the_options_say_what_would_do() {
    for (options, remedy) in [
        ("--vector froged", "`valid`, `forged`"),
        ("--order 0", "1..=8"),
        ("--order 9", "1..=8"),
        ("--shard 0/4", "from 1 to N"),
        ("--shard 5/4", "from 1 to N"),
        ("--jobs 0", "from 1 to 1024"),
        ("--engine simd", "lanes, scalar"),
        ("--simd mmx", "this processor has"),
    ] {
        run(&case("pin-m0-Os"), options).exits(2).says(remedy);
    }
}

#[test]
fn another_runs_results_are_replaced_only_on_request() {
    let first = run(&case("pin-m0-Os"), "--all-runs");
    let before = first.file("results.json");
    let again = |name, options: &[&str]| {
        glitchwright(
            &[
                &["run", &case(name), "--out", first.out.to_str().unwrap()],
                options,
            ]
            .concat(),
        )
    };
    again("pin-rv32imc-Os", &[]).exits(2).says("--overwrite");
    again("pin-m0-Os", &["--order", "2"]).exits(2);
    again("pin-m0-Os", &["--all-runs"]).exits(1);
    assert_eq!(first.file("results.json"), before);
    again("pin-rv32imc-Os", &["--overwrite"]).exits(1);
    assert_ne!(first.file("results.json"), before);
    assert!(!first.out.join("runs.csv").exists());
}

#[test]
fn without_out_each_run_gets_a_new_folder() {
    let ran = glitchwright(&["run", &case("pin-m0-Os")])
        .says("Results are in glitchwright-results/pin-m0-Os-");
    let parent = ran.out.with_file_name("glitchwright-results");
    assert!(
        fs::read_dir(parent)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
            .join("results.json")
            .exists()
    );
}

#[test]
fn a_derived_map_is_printed() {
    let without_map = |text: String| {
        text[..text.find("[[memory]]").unwrap()].to_owned() + &text[text.find("[stops]").unwrap()..]
    };
    let (_folder, campaign) = edited_case("pin-m0-Os", without_map);
    run(&campaign, "")
        .exits(1)
        .says("derived from the firmware")
        .says("0x20000000");
}

#[test]
fn a_name_stays_text_in_the_csv_and_in_the_replay_command() {
    let (_folder, campaign) = edited_case("pin-m0-Os", |text| {
        text.replace("\"forged\"", r#""=1+1, \"$(x)\"""#)
    });
    let ran = run(&campaign, "")
        .exits(1)
        .says(r#"--vector '=1+1, "$(x)"' --faults"#);
    assert_eq!(ran.exploitable(r#"'=1+1, "$(x)""#).len(), 14);
}

#[test]
fn a_closed_pipe_changes_neither_the_files_nor_the_status() {
    let folder = tempfile::TempDir::new().unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let arguments = ["run", &case("pin-m0-Os"), "--out", "."];
    let ran = Ran::of(command(folder.path()).args(arguments).stdout(writer));
    assert_eq!(ran.exits(1).stderr, "");
    assert!(folder.path().join("results.json").exists());
}
