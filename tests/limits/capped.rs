//! Past a limit the command refuses, and the kernel kills it if that takes much memory or CPU time.

use std::{fs, process::Command};

use tempfile::TempDir;

/// KiB of address space, and seconds of CPU time for a debug build.
const CAPS: &str = "ulimit -v 1000000; ulimit -t 30";
const VALIDATE: &str = "gw bench validate -b bench.yaml -s suite.yaml";

/// The fail-open campaign, the console's bench, and stored runs.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        let copy = "cp -R \"$ROOT\"/firmware/fail-open/* \"$ROOT\"/firmware/console/* \"$ROOT\"/tests/fixtures/format-1/* .";
        project.exits(0, copy, "");
        project
    }

    fn save(&self, name: &str, text: &str) -> &Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Saves `c.toml`: the campaign, with one change.
    fn campaign(&self, old: &str, new: &str) -> &Self {
        let text = self.read("cortex-m3.toml");
        assert!(text.contains(old));
        self.save("c.toml", &text.replacen(old, new, 1))
    }

    /// `gw` is the command. A hang uses no CPU time, so `timeout` ends that.
    #[track_caller]
    fn exits(&self, status: i32, script: &str, words: &str) {
        let output = Command::new("sh")
            .args([
                "-ec",
                &format!("{CAPS}; gw() {{ timeout 600 \"$GW\" \"$@\"; }}; {script}"),
            ])
            .env("GW", env!("CARGO_BIN_EXE_glitchwright"))
            .env("ROOT", env!("CARGO_MANIFEST_DIR"))
            .env("GLITCHWRIGHT_STATE_DIR", self.0.path().join("state"))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(status) && said.contains(words),
            "`{script}` should say `{words}`; {}:\n{said:.2000}",
            output.status
        );
    }

    #[track_caller]
    fn refuses(&self, script: &str, words: &str) {
        self.exits(2, script, words);
    }
}

/// Each makes a file of the name that follows.
const ENDLESS: [(&str, &str); 4] = [
    ("ln -s /dev/zero", "not a file"),
    ("mkdir", "a folder"),
    ("mkfifo", "pipe"),
    ("truncate -s 5G", "larger than the limit"),
];

#[test]
fn no_input_can_be_endless() {
    let run = "gw run cortex-m3.toml --out out";
    for (name, command) in [
        ("cortex-m3.toml", run),
        ("images/base-O2-cortex-m3.elf", run),
        ("vectors/valid.bin", run),
        ("bench.yaml", VALIDATE),
        ("suite.yaml", VALIDATE),
        ("images/robust-O2-cortex-m3.elf", VALIDATE),
        ("campaign/results.json", "gw report campaign"),
        ("campaign/listing.json", "gw report campaign"),
        ("campaign/baseline.json", "gw report campaign"),
        ("bench/evidence.json", "gw release bench --out out"),
        ("shard-2/results.json", "gw merge shard-1 shard-2 --out out"),
    ] {
        let project = Project::new();
        for (make, words) in ENDLESS {
            project.refuses(&format!("rm -r {name}; {make} {name}; {command}"), words);
        }
    }
    let project = Project::new();
    for (make, words) in &ENDLESS[..3] {
        let replace = |name| format!("rm -r {name}; {make} {name}");
        project.refuses(
            &format!(
                "{}; gw report campaign",
                replace("campaign/exploitable.csv")
            ),
            words,
        );
        let merge = "gw merge shard-1 shard-2 --out out";
        project.refuses(
            &format!("{}; {merge}", replace("shard-2/exploitable.csv")),
            "is damaged",
        );
    }
}

#[test]
fn a_pipe_is_read_up_to_the_limit() {
    let project = Project::new();
    let validate = "gw bench validate -b bench.yaml -s /dev/stdin";
    project.exits(
        0,
        &format!("(sleep 1; cat suite.yaml) | {validate}"),
        "3 tests",
    );
    project.refuses(&format!("yes | {validate}"), "limit of 4 MiB");
    project.refuses("yes | gw run /dev/stdin", "limit of 4 MiB");
}

#[test]
fn output_that_is_lost_is_an_error() {
    Project::new().refuses("gw schema campaign > /dev/full", "standard output");
}

#[test]
fn campaigns_past_a_limit() {
    let project = Project::new();
    let deep = |piece: &str, end| format!("{}{end}\n[target]", piece.repeat(10_000));
    let fill = "[[memory]]\nstart = 0x40000000\nsize = '1G'\nfill = 1\n[stops]";
    for (old, new, words) in [
        ("[target]", deep("a.", "b = 1"), "nested too deeply"),
        ("[target]", deep("a = {", ""), "nested too deeply"),
        (
            "[target]",
            format!("a = {}", deep("[", "")),
            "nested too deeply",
        ),
        ("\"4K\"", "'3G'".into(), "2048 MiB"),
        ("\"4K\"", "'99999999999G'".into(), "not a size"),
        ("[stops]", fill.into(), "256 MiB"),
        (
            "[stops]",
            "[faults]\norder = 9\n[stops]".into(),
            "from 1 to 8",
        ),
        (
            "[stops]",
            "[faults]\norder = 6\nreg = ['flip']\n[stops]".into(),
            "makes at most 1e17",
        ),
    ] {
        project
            .campaign(old, &new)
            .refuses("gw run c.toml --out out -j1", words);
    }
    project.exits(0, "test ! -e out", "");
}

#[test]
fn svd_files_that_expand() {
    let project = Project::new();
    project.campaign("[target]", "[target]\nsvd = 'chip.svd'");
    let array = |tag, name: &str, count: u64, inside: &str| {
        format!(
            "<{tag}><name>{name}%s</name><dim>{count}</dim><dimIncrement>0</dimIncrement>\
             <addressOffset>0</addressOffset>{inside}</{tag}>"
        )
    };
    let fields = "<field><name>F</name><bitOffset>0</bitOffset></field>".repeat(1000);
    let wide = array("register", "R", 1, &format!("<fields>{fields}</fields>"));
    for (registers, words) in [
        (array("register", "R", u64::MAX, ""), "200000 registers"),
        (
            array("register", &"R".repeat(100_000), 100_000, ""),
            "name of more than 512 bytes",
        ),
        (array("cluster", "C", 90_000, &wide), "4000000 elements"),
        ("<a>".repeat(100), "nested too deeply"),
    ] {
        let svd = format!(
            "<device><peripherals><peripheral><name>P</name><baseAddress>0x40000000</baseAddress>\
             <registers>{registers}</registers></peripheral></peripherals></device>"
        );
        project
            .save("chip.svd", &svd)
            .refuses("gw run c.toml --out out", words);
    }
}

#[test]
fn suites_that_expand() {
    let project = Project::new();
    let repeated = |step: &str, count| {
        format!(
            "tests: [{{ name: a, steps: [&a {step}{}] }}]",
            ", *a".repeat(count)
        )
    };
    let laughs = (1..60).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let keys = (0..1001).map(|key| format!("k{key}: 1\n"));
    for (suite, words) in [
        (
            format!("a0: &a0 [x]\n{}", String::from_iter(laughs)),
            "aliases expand",
        ),
        (repeated(&"x".repeat(1 << 20), 10_000), "aliases expand"),
        ("a: &a [*a]".into(), "inside its own anchor"),
        ("[".repeat(100) + &"]".repeat(100), "32 levels deep"),
        (keys.collect(), "1000 keys"),
        (repeated("x", 200_000), "must be a map"),
    ] {
        project.save("suite.yaml", &suite).refuses(VALIDATE, words);
    }
    // Within the limits, what an alias repeats is made once.
    for step in [
        "{ flash: {} }",
        r"{ expect_uart: { transport: console, regex: '\w{50}' } }",
    ] {
        project
            .save("suite.yaml", &repeated(step, 30_000))
            .exits(0, VALIDATE, "Valid");
    }
}

#[test]
fn counts_that_would_overflow() {
    let project = Project::new();
    let mut results: serde_json::Value =
        serde_json::from_str(&project.read("campaign/results.json")).unwrap();
    for (runs, words) in [
        (u64::MAX, "more runs than can have been made"),
        (1, "do not add up"),
    ] {
        results["vectors"][0]["orders"][0]["runs"] = runs.into();
        project.save("campaign/results.json", &results.to_string());
        for command in [
            "gw report campaign",
            "gw release campaign --out out",
            "gw merge campaign --out out",
        ] {
            project.refuses(command, words);
        }
    }
}
