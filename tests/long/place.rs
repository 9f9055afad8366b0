//! A folder with a campaign in it, where commands are started and stopped.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Child,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::{CWD, Mode, mkfifoat},
    process::{Pid, Signal, kill_process},
};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::support::{Ran, edited_case, shell_command};

pub const JOURNAL: &str = "checkpoint.partial/journal";
/// The files that depend on the inputs alone.
const FIXED: [&str; 6] = [
    "results.json",
    "exploitable.csv",
    "unconfirmed.csv",
    "runs.csv",
    "outputs.csv",
    "listing.json",
];

pub struct Place(pub TempDir);

/// Killed when it is dropped.
pub struct Started {
    child: Child,
    output: NamedTempFile,
}

/// Gives the PIN case every CSV file: only some of its bypasses are confirmed.
pub fn with_every_list(text: String) -> String {
    let oracle = "[oracle]\nexport = true\nconfirm = [{ at = 'tries_left', u8 = 3 }]";
    text.replace("[oracle]", oracle)
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < 180, "never saw {what}");
        thread::sleep(Duration::from_millis(3));
    }
}

impl Place {
    /// The campaign is `edited.toml`.
    pub fn with(case: &str, edit: impl FnOnce(String) -> String) -> Self {
        Self(edited_case(case, edit).0)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn edit(&self, name: &str, edit: impl FnOnce(String) -> String) {
        fs::write(self.path(name), edit(self.read(name))).unwrap();
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Holds the run in `folder` after its search, before its files get their names: it cannot open
    /// a pipe that nobody reads. Removing the pipe lets a later run pass.
    pub fn bar(&self, folder: &str) -> PathBuf {
        fs::create_dir_all(self.path(folder)).unwrap();
        let pipe = self.path(folder).join("listing.json.partial");
        mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
        pipe
    }

    /// How many runs the checkpoint in `folder` has.
    pub fn progress(&self, folder: &str) -> u64 {
        let text = self.read(&format!("{folder}/checkpoint.partial/progress"));
        text.trim().parse().unwrap_or(0)
    }

    /// Shell code as users write it.
    pub fn shell(&self, line: &str) -> Ran {
        self.start_shell(line).end()
    }

    pub fn start_shell(&self, line: &str) -> Started {
        let output = NamedTempFile::new().unwrap();
        let file = File::options().append(true).open(&output).unwrap();
        let mut shell = shell_command(self.0.path(), line);
        shell.stdout(file.try_clone().unwrap()).stderr(file);
        let child = shell.spawn().unwrap();
        Started { child, output }
    }

    pub fn start(&self, arguments: &str) -> Started {
        self.start_shell(&format!("exec glitchwright {arguments}"))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.start(arguments).end()
    }

    #[track_caller]
    pub fn assert_same(&self, a: &str, b: &str) {
        assert_eq!(self.json(&format!("{a}/results.json"))["complete"], true);
        for name in FIXED {
            let [a, b] = [a, b].map(|folder| format!("{folder}/{name}"));
            let [of_a, of_b] = [&a, &b].map(|file| self.read(file));
            let first = of_a.lines().zip(of_b.lines()).find(|(a, b)| a != b);
            let first = first.map(|(a, b)| format!("{a:.200} | {b:.200}"));
            assert!(of_a == of_b, "{a} and {b} differ: {first:?}");
        }
        assert_eq!(self.names_in(a), self.names_in(b));
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }
}

impl Started {
    pub fn text(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    #[track_caller]
    pub fn until(mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) -> Self {
        wait_until(what, || {
            let has_ended = self.has_ended();
            let holds = holds(&self);
            assert!(holds || !has_ended, "ended before {what}:\n{}", self.text());
            holds
        });
        self
    }

    pub fn until_or_ended(mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) -> Self {
        wait_until(what, || self.has_ended() || holds(&self));
        self
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    pub fn stop(mut self, signal: Signal) -> Ran {
        self.signal(signal);
        self.end()
    }

    pub fn end(mut self) -> Ran {
        wait_until("the end", || self.has_ended());
        Ran::new(self.child.wait().unwrap(), self.text(), String::new())
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
