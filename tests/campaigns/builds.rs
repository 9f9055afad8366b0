//! One campaign file over several builds.

use crate::support::{case, edited_case, glitchwright, run};

const BUILDS: &str = r#"
[[build]]
name = "small core"
firmware = "pin-m0-Os.elf"

[[build]]
name = "risc-v"
firmware = "pin-rv32imc-Os.elf"
cpu = "rv32imc"
memory = [{ start = 0x80000000, size = "16K", access = "rx", fill = 0xff }, { start = 0x80100000, size = "4K", access = "rw" }]
"#;

fn with_builds(text: String) -> String {
    text.replace("firmware = \"pin-m0-Os.elf\"\n", "") + BUILDS
}

#[test]
fn each_build_gives_what_it_gives_alone_and_they_stand_side_by_side() {
    let (_folder, campaign) = edited_case("pin-m0-Os", with_builds);
    let ran = run(&campaign, "--vector forged")
        .exits(1)
        .says("Exploitable runs by build")
        .says("--build 'small core'");
    let vectors = ran.json("results.json")["vectors"].clone();
    for (index, (build, alone)) in [("small core", "pin-m0-Os"), ("risc-v", "pin-rv32imc-Os")]
        .into_iter()
        .enumerate()
    {
        assert_eq!(vectors[index]["build"], build);
        assert_eq!(
            vectors[index]["orders"],
            run(&case(alone), "").vector("forged")["orders"]
        );
    }
    assert!(
        ran.file("exploitable.csv")
            .ends_with(",SEC_BYPASS,risc-v\n")
    );
}

#[test]
fn replay_needs_to_be_told_the_build() {
    let (_folder, campaign) = edited_case("pin-m0-Os", with_builds);
    let replay = |build: &[&str]| {
        glitchwright(
            &[
                &[
                    "replay",
                    &campaign,
                    "--vector",
                    "forged",
                    "--faults",
                    "skip:4@116",
                ],
                build,
            ]
            .concat(),
        )
    };
    replay(&[]).exits(2).says("--build: small core, risc-v");
    replay(&["--build", "riscv"]).exits(2).says("`risc-v`");
    replay(&["--build", "risc-v"]).exits(1);
    replay(&["--build", "small core"]).exits(0);
}

#[test]
fn a_vector_can_have_an_order_of_its_own() {
    let (_folder, campaign) = edited_case("pin-m0-Os", |text| {
        text.replace("forbid =", "faults = { order = 2 }\nforbid =")
    });
    let orders = |options, name| {
        run(&campaign, options).vector(name)["orders"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [
            orders("", "valid"),
            orders("", "forged"),
            orders("--order 1", "forged")
        ],
        [1, 2, 1]
    );
}
