//! `cargo xtask aarch64`: the engine's tests and whole campaigns, under qemu-user.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{Target, need_x86_linux, same_results, standard_library, workplace};
use crate::{prerequisites, unicorn_runner};

const TARGET: Target = Target {
    tuple: "aarch64-unknown-linux-gnu",
    linker: Some(prerequisites::AARCH64[0].program()),
};
/// Debian's, with its C library for the target. Some tests empty the `PATH`.
const EMULATOR: &str = "/usr/bin/qemu-aarch64 -L /usr/aarch64-linux-gnu";
const NO_BENCH: &str = "the emulator cannot set up a terminal or start the guardian";
/// Parts of tests' names, each with its reason.
const LEFT_OUT: [(&str, &str); 4] = [
    ("memory::", "the emulator itself exceeds the cap on memory"),
    ("manual::the_bench_and_a_release", NO_BENCH),
    ("manual::the_tutorial_on_the_bench", NO_BENCH),
    ("plans::the_step_for_the_bench_bricks", NO_BENCH),
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Part {
    /// Compare the result files of ten campaigns with this machine's
    Results,
    /// Run the tests of crates/cpu
    Engine,
    /// Run tests/campaigns
    Campaigns,
}

/// `options` go to the test programs.
pub fn check(sh: &Shell, part: Part, options: &[String]) -> Result<()> {
    need_x86_linux()?;
    prerequisites::install(sh, prerequisites::ALL)?;
    prerequisites::install(sh, &prerequisites::AARCH64)?;

    // The tests start this in place of the command, so the kernel need not know of the emulator.
    let script = workplace(sh, "aarch64/glitchwright");
    let built = format!("${{0%/*}}/../../{}/release/glitchwright", TARGET.tuple);
    let text = format!("#!/bin/sh\nexec {EMULATOR} -0 \"$0\" \"{built}\" \"$@\"\n");
    sh.write_file(&script, text)?;
    cmd!(sh, "chmod +x {script}").run()?;
    sh.set_var("GLITCHWRIGHT_EMULATED_COMMAND", &script);

    let mut cross = standard_library::need(sh, TARGET)?;
    cross.set("runner", EMULATOR);
    // Both packages each time, so that their dependencies have the same features.
    let packages = ["--package=glitchwright", "--package=glitchwright-cpu"];
    let test = || cross.cargo("test").args(packages).arg("--no-fail-fast");
    // Emulating unoptimised code takes hours. The engine is optimised in any case.
    let campaigns = || test().args(["--release", "--test=campaigns"]);
    match part {
        Part::Results => {
            campaigns().arg("--no-run").run()?;
            same_results::check(sh, TARGET, || cmd!(sh, "{script}"))
        }
        Part::Engine => {
            let programs = [
                "--lib",
                "--test=instructions",
                "--test=engines",
                "--test=system",
            ];
            Ok(test().args(programs).arg("--").args(options).run()?)
        }
        Part::Campaigns => {
            unicorn_runner::build(sh)?;
            let runner = (sh.current_dir()).join("target/unicorn-runner/debug/unicorn-runner");
            let mut tests = campaigns().arg("--").args(options);
            for (name, reason) in LEFT_OUT {
                println!("NOT CHECKED: `{name}`, as {reason}");
                tests = tests.args(["--skip", name]);
            }
            Ok(tests.env("GLITCHWRIGHT_UNICORN_RUNNER", runner).run()?)
        }
    }
}
