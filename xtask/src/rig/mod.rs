//! Checks of `glitchwright bench` that are too slow or too sensitive to load for the test suite.

pub mod kernel;
pub mod off_time;

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

/// The debug build is enough: these checks wait on the kernel, not on the processor.
fn build(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --package glitchwright --target-dir target").run()?;
    Ok(sh.current_dir().join("target/debug/glitchwright"))
}
