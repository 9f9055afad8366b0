//! The stages of `cargo xtask test`, which is everything that CI checks, and of `cargo xtask quick`.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{
    cargo_test, dist, files, firmware, licences, pages, platforms, prerequisites, python, quick,
    stages::{Stage, stage},
    third_party, unicorn_runner, workflows,
};

pub const TEST: &[Stage] = &[
    stage("tools", install_tools),
    FORMAT,
    LEFTOVERS,
    stage("licences", licences::check),
    stage("lint-c", lint_c),
    stage("lint-shell", lint_shell),
    stage("lint-workflows", workflows::lint),
    FIRMWARE,
    stage("third-party", third_party::build),
    stage("unicorn-runner", unicorn_runner::check),
    BUILD,
    stage("tests", cargo_test::run),
    stage("pages", pages::check),
    stage("python", python::check),
    stage("dist", |sh| dist::make(sh, "dev")),
];

/// These run beside [`TEST`], whose tests often wait. They build in [`LINT_FOLDER`].
pub const LINTS: &[Stage] = &[CLIPPY, stage("other-systems", lint_other_systems)];
/// Cargo lets only one command at a time build in a folder.
const LINT_FOLDER: &str = "target/lint";

/// These need nothing but Rust.
pub const QUICK: &[Stage] = &[
    FORMAT,
    CLIPPY,
    LEFTOVERS,
    FIRMWARE,
    BUILD,
    stage("quick-tests", quick::run),
];

const FORMAT: Stage = stage("format", check_format);
const CLIPPY: Stage = stage("clippy", clippy);
const LEFTOVERS: Stage = stage("leftovers", refuse_leftovers);
const FIRMWARE: Stage = stage("firmware", firmware::check);
const BUILD: Stage = stage("build", cargo_test::build);

/// C that is kept byte for byte, because recorded figures depend on it. Only style is exempt.
const FROZEN_C: [&str; 2] = ["tools/unicorn-ladder", "tests/cases"];

pub fn named(name: &str) -> Result<Stage> {
    let test = || TEST.iter().chain(LINTS);
    let own = (QUICK.iter()).filter(|it| test().all(|other| other.name != it.name));
    let all: Vec<_> = test().chain(own).collect();
    let found = all.iter().find(|stage| stage.name == name);
    found.map(|&&stage| stage).with_context(|| {
        let names: Vec<_> = all.iter().map(|stage| stage.name).collect();
        format!("there is no such stage. Choose from {}", names.join(", "))
    })
}

fn install_tools(sh: &Shell) -> Result<()> {
    prerequisites::install(sh, prerequisites::ALL)?;
    prerequisites::install_slurm(sh)?;
    prerequisites::fetch_unicorn(sh)
}

fn check_format(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    Ok(cmd!(sh, "cargo fmt --manifest-path fuzz/Cargo.toml --check").run()?)
}

fn clippy(sh: &Shell) -> Result<()> {
    sh.set_var("CARGO_TARGET_DIR", LINT_FOLDER);
    Ok(cmd!(sh, "cargo clippy --workspace --all-targets -- -D warnings").run()?)
}

fn lint_other_systems(sh: &Shell) -> Result<()> {
    sh.set_var("CARGO_TARGET_DIR", LINT_FOLDER);
    sh.set_var("CARGO_INCREMENTAL", "0");
    platforms::type_check::check(sh)
}

fn lint_shell(sh: &Shell) -> Result<()> {
    Ok(cmd!(
        sh,
        "shellcheck crates/session/src/slurm/task.sh tests/long/cluster.sh .github/action/gate.sh
            .github/action/source-key.sh"
    )
    .run()?)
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
    for folder in ["examples", "firmware", "remedies", "tools", "tests"] {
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
