//! The power comes back, whatever ends the fault.

use std::{
    cell::RefCell,
    io,
    os::unix::process::CommandExt,
    process::{Child, Command},
};

use glitchwright_bench::{Plan, Request, Supervisor};
use glitchwright_results::bench::{Record, RunStatus};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{
    fake::Board,
    rig::{PING, RUN, Rig, cut, until},
    support::{
        Ran,
        exports::{junit, validate},
    },
};

fn in_a_long_cut(rig: &Rig) -> Child {
    let child = rig
        .suite(&[&cut(50_000, PING)])
        .command(RUN)
        .process_group(0)
        .spawn()
        .unwrap();
    until(|| rig.world().is_off);
    child
}

fn signalled(child: Child, signal: Signal) -> Ran {
    kill_process_group(Pid::from_child(&child), signal).unwrap();
    child.into()
}

#[test]
fn each_signal_restores_and_leaves_evidence() {
    let signals = [
        (Signal::INT, "SIGINT"),
        (Signal::TERM, "SIGTERM"),
        (Signal::HUP, "SIGHUP"),
        (Signal::QUIT, "SIGQUIT"),
        (Signal::TSTP, "SIGTSTP"),
    ];
    for (signal, name) in signals {
        let rig = Rig::new(Board::Healthy);
        signalled(in_a_long_cut(&rig), signal).exits(3);
        assert!(!rig.world().is_off);
        let evidence = rig.evidence();
        assert_eq!(evidence["bench"]["interrupted"], name);
        assert!(junit(&rig.path("out"), "//testcase[last()]/error").contains(name));
        assert_eq!(evidence["bench"]["tests"][1]["status"], "not_run");
        assert!(
            evidence["fault_injections"][0]["measured_duration_ms"]
                .as_f64()
                .unwrap()
                < 49_000.0
        );
    }
}

#[test]
fn the_guardian_restores_after_a_kill() {
    let rig = Rig::new(Board::Healthy);
    signalled(in_a_long_cut(&rig), Signal::KILL).says("Restored psu.main by the guardian");
    assert!(!rig.world().is_off);
    let evidence = rig.evidence();
    assert_eq!(evidence["bench"]["status"], "interrupted");
    assert_eq!(evidence["fault_injections"][0]["result"], "interrupted");
    validate(&rig.path("out"));
    assert!(junit(&rig.path("out"), "//testcase[last()]/error").contains("a kill"));
}

#[test]
fn the_next_run_honours_the_journal_where_the_guardian_failed() {
    let rig = Rig::new(Board::Healthy);
    let child = in_a_long_cut(&rig);
    rig.world().refusals_to_switch_on = u32::MAX;
    signalled(child, Signal::KILL).says("FAULT_RESTORE_FAILED");
    rig.world().replug();
    rig.bench("doctor -b bench.yaml")
        .exits(1)
        .says("journal psu.main");
    assert_eq!(
        rig.suite(&["sleep_ms: 1"]).run(3)["bench"]["tests"][0]["status"],
        "not_run"
    );
    rig.world().refusals_to_switch_on = 0;
    assert_eq!(rig.run(0)["bench"]["cleanups"][0]["reason"], "journal");
    assert!(!rig.world().is_off);
    assert!(rig.run(0)["bench"]["cleanups"][0].is_null());
}

#[test]
fn a_bench_in_use_is_locked_even_under_another_name() {
    let rig = Rig::new(Board::Healthy);
    let child = in_a_long_cut(&rig);
    rig.write("copy.yaml", &rig.read("bench.yaml"));
    for file in ["bench.yaml", "copy.yaml"] {
        rig.bench(&format!("run -b {file} -s suite.yaml --out other"))
            .exits(2)
            .says("locked");
    }
    assert!(rig.world().is_off);
    signalled(child, Signal::TERM).exits(3);
}

#[test]
fn a_failed_injection_is_restored() {
    let rig = Rig::new(Board::Healthy);
    rig.world().botches_off = true;
    let evidence = rig.suite(&[&cut(50, PING)]).run(1);
    assert_eq!(
        evidence["fault_injections"][0]["failure"]["category"],
        "FAULT_INJECTION_FAILED"
    );
    let world = rig.world();
    assert_eq!((world.cuts, world.is_off), (1, false));
}

#[test]
fn a_relay_that_stays_on_fails_the_injection() {
    let rig = Rig::new(Board::Healthy);
    rig.world().is_stuck = true;
    let fault = &rig.suite(&[&cut(4000, PING)]).run(1)["fault_injections"][0];
    assert_eq!(fault["failure"]["category"], "FAULT_INJECTION_FAILED");
    assert_eq!(fault["confirmed_off"], false);
}

#[test]
fn restoration_is_retried_and_its_failure_stops_the_suite() {
    let rig = Rig::new(Board::Healthy);
    rig.world().refusals_to_switch_on = 2;
    assert_eq!(
        rig.suite(&[&cut(20, PING)]).run(0)["fault_injections"][0]["restore_attempts"],
        3
    );
    rig.world().refusals_to_switch_on = u32::MAX;
    let evidence = rig.run(3);
    assert_eq!(
        evidence["bench"]["tests"][0]["failure"]["category"],
        "FAULT_RESTORE_FAILED"
    );
    assert_eq!(evidence["bench"]["tests"][1]["status"], "not_run");
}

#[test]
fn power_set_cannot_outlast_the_policy() {
    let rig = Rig::new(Board::Healthy);
    rig.edit_bench("max_off_ms: 50000", "max_off_ms: 200");
    let off = "power_set: { resource: psu, outlet: main, state: false }";
    rig.suite(&[
        off,
        "expect_uart: { transport: console, contains: never, within_ms: 100000 }",
    ]);
    rig.bench(RUN).exits(1).says("policy's 200 ms");
    let world = rig.world();
    assert_eq!((world.cuts, world.is_off), (1, false));
}

struct Panicking<'a>(&'a Rig, RefCell<Record>);

impl Supervisor for Panicking<'_> {
    fn interruption(&self) -> Option<&'static str> {
        let is_off = self.0.world().is_off;
        assert!(!is_off, "a panic in the middle of a fault, on purpose");
        None
    }

    fn guardian(&self) -> io::Result<Command> {
        Ok(self.0.command("guardian out"))
    }

    fn store(&self, record: &Record) -> io::Result<()> {
        self.1.replace(record.clone());
        Ok(())
    }

    fn test_ended(&self, _: &Record, _: usize) {}
}

#[test]
fn a_panic_restores_and_leaves_evidence() {
    let rig = Rig::new(Board::Healthy);
    rig.suite(&[&cut(50_000, PING)]);
    let request = Request {
        bench: rig.path("bench.yaml"),
        suite: Some(rig.path("suite.yaml")),
        ..Request::default()
    };
    let supervisor = Panicking(&rig, RefCell::default());
    glitchwright_bench::run(
        &Plan::load(&request).unwrap(),
        &rig.path("state"),
        &supervisor,
    )
    .unwrap();
    assert_eq!(supervisor.1.take().bench.status, RunStatus::Interrupted);
    let world = rig.world();
    assert_eq!((world.cuts, world.is_off), (1, false));
}

#[test]
fn a_restoration_that_fails_before_the_marker_stays_in_the_journal() {
    let rig = Rig::new(Board::Healthy);
    rig.world().refusals_to_switch_on = u32::MAX;
    let after = "20, after: { marker: BOOT, steps: [power_cycle: { resource: psu, outlet: main, off_ms: 1 }] }";
    rig.suite(&[&cut(after, PING)]).run(3);
    rig.world().refusals_to_switch_on = 0;
    let evidence = rig.suite(&["sleep_ms: 1"]).run(0);
    assert_eq!(evidence["bench"]["cleanups"][0]["reason"], "journal");
    assert!(!rig.world().is_off);
}

/// Its outlet is off while the file `is-off` exists.
fn with_off_command(body: &str) -> Rig {
    let driver = "type: command, on_command: [rm, -f, DIR/is-off], off_command: [sh, DIR/off]";
    let rig = Rig::with_driver(Board::Healthy, driver);
    rig.write("off", body);
    rig
}

#[test]
fn a_command_that_lands_after_its_timeout_is_undone() {
    let rig = with_off_command("setsid sh -c 'sleep 1; touch is-off landed' & sleep 60");
    rig.edit_bench("timeout_ms: 20000", "timeout_ms: 700");
    let evidence = rig.suite(&[&cut(20, PING)]).run(1);
    assert_eq!(
        evidence["fault_injections"][0]["result"],
        "injection_failed"
    );
    until(|| rig.path("landed").exists());
    assert!(!rig.path("is-off").exists());
}

#[test]
fn a_cut_that_the_limit_shortens_is_not_taken_for_the_one_asked_for() {
    let rig = with_off_command("sleep 2; touch is-off");
    rig.edit_bench("max_off_ms: 50000", "max_off_ms: 2000");
    let ran = rig.suite(&[&cut(2000, PING)]).bench(RUN).exits(1);
    ran.says("FAULT_INJECTION_FAILED").says("of the 2000 ms");
    assert!(!rig.path("is-off").exists());
}
