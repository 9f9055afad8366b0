//! What every command owes its `--out` folder, and a reader that goes away.

use std::{collections::BTreeMap, fs, io, path::Path};

use rustix::process::Signal;

use crate::{place::Place, support};

const CROSSCHECK: &str = "crosscheck edited.toml --against qemu --vector forged --faults skip:4@28";
const BENCH: &str = "bench run --suite suite.yaml";
const SUITE: &str =
    "{ version: 1, suite: { name: short }, tests: [{ name: flash, steps: [flash: {}] }] }";

/// With a run in `stored`.
fn place() -> Place {
    let place = Place::with("pin-m0-Os", |text| text);
    place.edit("suite.yaml", |_| SUITE.to_owned());
    place.run("run edited.toml --out stored").exits(1);
    place
}

/// Every file below a folder, with a checksum.
fn contents(folder: &Path) -> BTreeMap<String, u32> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        if path.is_dir() {
            files.extend(contents(&path));
        } else {
            let sum = crc32fast::hash(&fs::read(&path).unwrap());
            files.insert(path.display().to_string(), sum);
        }
    }
    files
}

impl Place {
    #[track_caller]
    fn refuses(&self, command: &str, folder: &str, words: &str) {
        let before = contents(&self.path(folder));
        (self.run(&format!("{command} --out {folder}")).exits(2)).says(words);
        assert_eq!(contents(&self.path(folder)), before, "{command}");
    }
}

#[test]
fn no_command_replaces_other_work_unasked() {
    let place = place();
    let other = "run edited.toml --vector valid --all-runs";
    assert!(place.run(&format!("{other} --out taken")).status < 2);
    place.run("release stored --out released").exits(1);
    for command in [
        "run edited.toml",
        "run edited.toml --vector valid",
        "demo",
        "study --order 1",
        "merge stored",
        "bench demo",
        BENCH,
    ] {
        place.refuses(command, "taken", "--overwrite");
        place.refuses(
            &format!("{command} --overwrite"),
            "released",
            "holds a release",
        );
    }
    place.refuses(
        "release stored --overwrite",
        "taken",
        "no part of a release",
    );
    place.refuses("release taken", "released", "--overwrite");
    place.refuses(CROSSCHECK, "released", "holds a release");

    // A cross-check joins a run, but replaces no other check.
    place.run(&format!("{CROSSCHECK} --out stored")).exits(0);
    place.refuses(CROSSCHECK, "stored", "--overwrite");

    for (command, folder, status) in [
        (CROSSCHECK, "stored", 0),
        ("release stored", "released", 1),
        (BENCH, "taken", 0),
        ("merge stored", "taken", 1),
    ] {
        (place.run(&format!("{command} --out {folder} --overwrite"))).exits(status);
    }
    assert_eq!(
        place.read("taken/results.json"),
        place.read("stored/results.json")
    );
    assert!(!place.path("taken/runs.csv").exists());
    place.run("release --verify released").exits(0);
}

#[test]
fn a_write_that_fails_leaves_the_earlier_files_and_none_that_is_cut_short() {
    let place = place();
    for (command, folder) in [
        ("run edited.toml --overwrite --out", "run"),
        ("merge stored --overwrite --out", "merged"),
        ("release stored --overwrite --out", "released"),
        (&format!("{CROSSCHECK} --overwrite --out"), "checked"),
        ("report", "stored"),
    ] {
        assert!(place.run(&format!("{command} {folder}")).status < 2);
        let before = contents(&place.path(folder));
        // A pipe has no size, so the message gets out.
        let line =
            format!("(ulimit -f 1; glitchwright {command} {folder}; echo ended $?) 2>&1 | cat");
        let ended = place.shell(&line).says("File too large");
        assert!(
            ["ended 2", "ended 3"]
                .iter()
                .any(|it| ended.text().contains(it))
        );
        assert_eq!(contents(&place.path(folder)), before, "{command}");
    }

    // A source file that was cut short would be taken for one that the user has edited.
    (place.shell("(ulimit -f 1; glitchwright demo --out demo) 2>&1 | cat")).says("File too large");
    place.run("demo --out demo").exits(0);
}

#[test]
fn a_closed_pipe_changes_no_status_and_loses_no_file() {
    let place = place();
    for (command, status, file) in [
        ("--help", 0, None),
        ("completions bash", 0, None),
        ("schema campaign", 0, None),
        ("run --no-such-option", 2, None),
        ("run nowhere.toml", 2, None),
        ("run edited.toml --estimate", 0, None),
        ("run edited.toml --out run", 1, Some("run/junit.xml")),
        (
            "run edited.toml --out gated --baseline run",
            0,
            Some("gated/baseline.json"),
        ),
        ("merge stored --out merged", 1, Some("merged/junit.xml")),
        ("demo --out demo", 0, Some("demo/junit.xml")),
        ("init pin-m0-Os.elf --out new.toml", 0, Some("new.toml")),
        ("trace edited.toml --by instruction", 0, None),
        (
            "replay edited.toml --vector forged --faults skip:4@28",
            1,
            None,
        ),
        ("report stored", 0, None),
        (
            "release stored --out released",
            1,
            Some("released/SHA256SUMS"),
        ),
        ("release --verify released", 0, None),
        (
            &format!("{CROSSCHECK} --out checked"),
            0,
            Some("checked/crosscheck.json"),
        ),
        ("bench validate --suite suite.yaml", 0, None),
        ("bench doctor", 0, None),
        (&format!("{BENCH} --out bench"), 0, Some("bench/junit.xml")),
    ] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut program = support::command(place.0.path());
        program.args(command.split(' '));
        program.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(program.status().unwrap().code(), Some(status), "{command}");
        assert!(file.is_none_or(|it| place.path(it).exists()), "{command}");
    }
    place.assert_same("stored", "run");
}

/// The study is long, so it is stopped once it has said what it will cost.
#[test]
fn the_study_outlives_its_reader() {
    let place = Place::with("pin-m0-Os", |text| text);
    let started = place.start_shell("mkfifo pipe; true <pipe & exec \"$0\" study --out out >pipe");
    let started = started.until("a start", |_| place.path("out/results.json").exists());
    (started.stop(Signal::INT).exits(3)).says("study --out out");
}
