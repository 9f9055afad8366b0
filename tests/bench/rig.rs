//! A folder with a bench file for the fake board, and the command run in it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{
    fake::{Board, World},
    support::{self, Ran},
};

pub const RUN: &str = "run -b bench.yaml -s suite.yaml --out out --overwrite";
pub const RELAY: &str = "type: http_relay, on_url: 'http://RELAY/on/{channel}', \
    off_url: 'http://RELAY/off/{channel}', get_url: 'http://RELAY/get/{channel}'";
/// Long enough for any load, where the reply does come.
pub const PING: &str = r#"send: "PING\n", expect_contains: PONG, within_ms: 20000"#;
/// For a reply that will not come.
pub const PING_BRIEFLY: &str = r#"send: "PING\n", expect_contains: PONG, within_ms: 2500"#;

const BENCH: &str = "\
version: '1'
bench: { name: test }
nodes:
  dut:
    transports:
      console: { backend: uart, port: DIR/console, baud: 115200 }
      bus: { backend: can, interface: can0 }
    gpio:
      nrst: { backend: local_gpio, chip: DIR/no-chip, line: 1, direction: output }
      other: { backend: local_gpio, chip: DIR/no-chip, line: 2, direction: output }
      irq: { backend: local_gpio, chip: DIR/no-chip, line: 3, direction: input }
resources:
  psu:
    kind: power_controller
    driver: { outlets: { main: 1, alias: 1, spare: 2 }, timeout_ms: 20000, DRIVER }
safety:
  fault_injection:
    enabled: true
    power: [{ resource: psu, outlet: main, max_off_ms: 50000 }]
    gpio: [{ node: dut, line: nrst, max_duration_ms: 100 }]
    uart: [{ node: dut, transport: console, max_total_bytes: 64 }]
";

pub struct Rig {
    folder: TempDir,
    world: Arc<Mutex<World>>,
    relay: String,
}

pub fn cut(off_ms: impl std::fmt::Display, recovery: &str) -> String {
    format!(
        "fault_inject_power_glitch: {{ resource: psu, outlet: main, off_ms: {off_ms}, \
         recovery: {{ type: uart, transport: console, {recovery} }} }}"
    )
}

pub fn until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(40),
            "it never happened"
        );
        thread::sleep(Duration::from_millis(5));
    }
}

impl Rig {
    pub fn new(board: Board) -> Self {
        Self::with_driver(board, RELAY)
    }

    pub fn with_driver(board: Board, driver: &str) -> Self {
        let folder = TempDir::with_prefix("bench é ").unwrap();
        let (world, relay) = World::start(board, folder.path().join("console"));
        let rig = Self {
            folder,
            world,
            relay,
        };
        rig.write("bench.yaml", &BENCH.replace("DRIVER", driver));
        rig
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, text: &str) {
        let text = text
            .replace("RELAY", &self.relay)
            .replace("DIR", self.folder.path().to_str().unwrap());
        fs::write(self.path(name), text).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn edit_bench(&self, from: &str, to: &str) {
        let text = self.read("bench.yaml");
        assert!(text.contains(from));
        self.write("bench.yaml", &text.replace(from, to));
    }

    /// One test whose first step is on line 4, and a second test that only sleeps.
    pub fn suite(&self, steps: &[&str]) -> &Self {
        let steps: String = steps
            .iter()
            .map(|step| format!("      - {step}\n"))
            .collect();
        let last = "  - { name: last, steps: [sleep_ms: 1] }\n";
        self.write(
            "suite.yaml",
            &format!("tests:\n  - name: first\n    steps:\n{steps}{last}"),
        );
        self
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = support::command(self.folder.path());
        command.arg("bench").args(arguments.split(' '));
        command
    }

    pub fn bench(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Runs the suite and gives its evidence.
    #[track_caller]
    pub fn run(&self, status: i32) -> Value {
        self.bench(RUN).exits(status);
        self.evidence()
    }

    pub fn evidence(&self) -> Value {
        serde_json::from_str(&self.read("out/evidence.json")).unwrap()
    }
}
