//! Builds and checks `tools/unicorn-runner`, which is a workspace of its own.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::prerequisites;

const FOLDER: &str = "tools/unicorn-runner";

pub fn build(sh: &Shell) -> Result<()> {
    cargo(sh, &["build"])
}

pub fn check(sh: &Shell) -> Result<()> {
    cargo(sh, &["fmt", "--check"])?;
    cargo(sh, &["clippy", "--all-targets", "--", "-D", "warnings"])?;
    cargo(sh, &["test"])?;
    build(sh)
}

pub fn differential(sh: &Shell, seed: u64) -> Result<()> {
    let seed = format!("--seed={seed}");
    cargo(
        sh,
        &[
            "run",
            "--config=profile.dev.package.glitchwright-cpu.opt-level=2",
            "--",
            "differential",
            "--encodings=8192",
            "--states=8",
            &seed,
        ],
    )
}

fn cargo(sh: &Shell, arguments: &[&str]) -> Result<()> {
    prerequisites::fetch_unicorn(sh)?;
    let _inside = sh.push_dir(FOLDER);
    Ok(cmd!(sh, "cargo {arguments...}").run()?)
}
