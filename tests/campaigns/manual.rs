//! The commands in the manual's pages on campaigns, CI and releases, and in `examples/ci`.

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

use tempfile::TempDir;

use crate::support::{edited_case, repository};

fn page(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// A folder with a `boot.toml`.
fn project() -> TempDir {
    let (folder, campaign) = edited_case("pin-m0-Os", |text| text);
    fs::rename(campaign, folder.path().join("boot.toml")).unwrap();
    folder
}

/// The exit status, and both streams.
fn shell(folder: &Path, command: &str) -> (i32, String) {
    let tools = Path::new(env!("CARGO_BIN_EXE_glitchwright")).with_file_name("");
    let output = Command::new("sh")
        .args(["-ec", command])
        .current_dir(folder)
        .env(
            "PATH",
            format!("{}:{}", tools.display(), env::var("PATH").unwrap()),
        )
        .env("GLITCHWRIGHT_STATE_DIR", folder.join("state"))
        .env_remove("CLICOLOR_FORCE")
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), said)
}

/// Types each command of the page's transcripts, and looks for the lines below it.
fn follow(path: &str, folder: &Path) -> Vec<i32> {
    let page = page(path);
    let blocks = page
        .split("```")
        .filter_map(|it| it.strip_prefix("console"));
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    let statuses = steps.map(|step| {
        let mut lines = step.lines();
        let (status, said) = shell(folder, lines.next().unwrap());
        assert!(lines.all(|line| said.contains(line)), "{step}\n{said}");
        status
    });
    statuses.collect()
}

#[test]
fn the_commands_of_campaigns_work() {
    let folder = TempDir::new().unwrap();
    symlink(repository("tests"), folder.path().join("tests")).unwrap();
    let page = page("docs/campaigns.md");
    let block = page.split("```").find_map(|it| it.strip_prefix("sh\n"));
    let statuses = block.unwrap().lines().map(|it| shell(folder.path(), it).0);
    assert_eq!(Vec::from_iter(statuses), [0, 1, 1]);
}

#[test]
fn the_gate_goes_as_shown() {
    assert_eq!(follow("docs/ci.md", project().path()), [1, 0, 0, 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_release_goes_as_shown() {
    let folder = project();
    let suite = "tests:\n  - { name: boots, steps: [flash: {}] }\n";
    fs::write(folder.path().join("suite.yaml"), suite).unwrap();
    assert_eq!(follow("docs/release.md", folder.path()), [1, 0, 1, 0]);
}

#[test]
fn the_pipelines_fail_for_new_findings_alone_and_publish_what_is_written() {
    for name in ["github", "gitlab"] {
        let pipeline = page(&format!("examples/ci/{name}.yml"));
        let lines = pipeline.lines().map(|it| it.trim_start_matches([' ', '-']));
        let lines = lines.filter(|it| it.starts_with("glitchwright ") || it.starts_with("cat "));
        let script = lines.map(|line| match line.contains("CI_NODE_INDEX") {
            true => format!("for CI_NODE_INDEX in 1 2 3 4; do {line}; done\n"),
            false => format!("{line}\n"),
        });
        let script = format!(
            "CI_NODE_TOTAL=4 GITHUB_STEP_SUMMARY=page\n{}",
            String::from_iter(script)
        );

        for (accepted, expected) in [("", 0), ("--vector valid", 1)] {
            let folder = project();
            let accept = format!(
                "glitchwright run boot.toml --out first {accepted} || true
                 mkdir accepted; cp first/results.json first/evidence.json accepted"
            );
            assert_eq!(shell(folder.path(), &accept).0, 0);
            let (status, said) = shell(folder.path(), &script);
            assert_eq!(status, expected, "{name}: {said}");
            let words = pipeline.split([' ', '\'', '\n']);
            let published = Vec::from_iter(words.filter(|it| it.starts_with("results/")));
            assert!(!published.is_empty());
            assert!(published.iter().all(|it| folder.path().join(it).is_file()));
        }
    }
}
