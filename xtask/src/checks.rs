//! `cargo xtask test`: everything that CI checks.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{dist, files, firmware, licences, pages, prerequisites, third_party, unicorn_runner};

/// C that is kept byte for byte, because recorded figures depend on it. Only style is exempt.
const FROZEN_C: [&str; 2] = ["tools/unicorn-ladder", "tests/cases"];

pub fn run_all(sh: &Shell) -> Result<()> {
    prerequisites::install(sh, prerequisites::ALL)?;
    prerequisites::install_slurm(sh)?;
    prerequisites::fetch_unicorn(sh)?;
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo fmt --manifest-path fuzz/Cargo.toml --check").run()?;
    cmd!(sh, "cargo clippy --workspace --all-targets -- -D warnings").run()?;
    refuse_leftovers(sh)?;
    licences::check(sh)?;
    lint_c(sh)?;
    cmd!(sh, "shellcheck src/slurm/task.sh tests/long/cluster.sh").run()?;
    firmware::check(sh)?;
    third_party::build(sh)?;
    unicorn_runner::check(sh)?;
    cmd!(sh, "cargo test --workspace").run()?;
    pages::check(sh)?;
    dist::make(sh, "dev")?;
    warn_of_absent_schemas(sh);
    Ok(())
}

/// The tests say so too, but their words have scrolled away by now.
fn warn_of_absent_schemas(sh: &Shell) {
    let folder = sh
        .var("GLITCHWRIGHT_SCHEMAS")
        .unwrap_or_else(|_| "../shared/schemas".to_owned());
    if !sh.path_exists(&folder) {
        eprintln!(
            "NOT CHECKED: JUnit, CTRF and SARIF against their schemas, since {folder} is absent. \
             See docs/ci.md."
        );
    }
}

/// No compiler reads the manual, so nothing else would notice a half-done merge in it.
fn refuse_leftovers(sh: &Shell) -> Result<()> {
    let mut pages = files::find(sh, "docs", &["md"])?;
    pages.extend(["README.md", "ARCHITECTURE.md"].map(Into::into));
    for page in pages {
        let text = sh.read_file(&page)?;
        let is_marker = |line: &str| line.starts_with("<<<<<<<");
        ensure!(
            !text.lines().any(is_marker),
            "{} has a merge conflict",
            page.display()
        );
    }
    Ok(())
}

fn lint_c(sh: &Shell) -> Result<()> {
    let mut sources = Vec::new();
    for folder in ["examples", "firmware", "tools", "tests"] {
        sources.extend(files::find(sh, folder, &["c"])?);
    }
    let (frozen, maintained): (Vec<_>, Vec<_>) = sources
        .into_iter()
        .partition(|path| FROZEN_C.iter().any(|folder| path.starts_with(folder)));

    for (sources, style) in [(maintained, Some("--enable=style")), (frozen, None)] {
        cmd!(
            sh,
            "cppcheck --quiet --error-exitcode=1 --std=c11 --inline-suppr
                --suppressions-list=xtask/cppcheck-suppressions.txt -I firmware/common
                -I examples/third-party/board
                --enable=warning,performance,portability {style...} {sources...}"
        )
        .run()?;
    }
    Ok(())
}

#[cfg(test)]
#[path = "../../tests/support/manual.rs"]
mod manual;

#[test]
fn every_task_in_the_manual_parses() {
    assert!(manual::assert_all_parse::<crate::Task>("cargo xtask") > 15);
}
