//! The oracle, against boards that mislead it.

use serde_json::Value;

use crate::{
    fake::Board,
    rig::{PING, PING_BRIEFLY, Rig, cut},
};

fn fault(board: Board, recovery: &str, status: i32) -> Value {
    Rig::new(board).suite(&[&cut(200, recovery)]).run(status)["fault_injections"][0].clone()
}

fn logged<'a>(events: &'a Value, kind: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let events = events
        .as_array()
        .unwrap()
        .iter()
        .filter(move |event| event["kind"] == kind);
    events.map(move |event| event[key].as_str().unwrap())
}

#[test]
fn a_recovery_is_recorded_in_full() {
    let recovery = format!("{PING}, boot_contains: BOOT, watchdog_contains: WATCHDOG");
    let fault = fault(Board::Healthy, &recovery, 0);
    assert_eq!(fault["target"], "psu.main");
    assert_eq!(fault["result"], "recovered");
    assert_eq!(fault["virtual"], false);
    assert_eq!(fault["parameters"]["max_off_ms"], 50000);
    assert!(fault["measured_duration_ms"].as_f64().unwrap() >= 200.0);
    assert!(fault["injected_at"].as_str().unwrap() < fault["restored_at"].as_str().unwrap());
    assert_eq!(fault["recovery"]["watchdog_seen"], false);
    assert_eq!(fault["recovery"]["boot_seen"], true);
}

#[test]
fn a_board_that_stays_silent_is_probed_again_and_fails_only_its_test() {
    let rig = Rig::new(Board::DiesAtCut);
    let evidence = rig.suite(&[&cut(50, PING_BRIEFLY)]).run(1);
    assert_eq!(
        evidence["bench"]["tests"][0]["failure"]["category"],
        "FAULT_RECOVERY_FAILED"
    );
    assert_eq!(evidence["bench"]["tests"][1]["status"], "passed");
    assert!(
        evidence["fault_injections"][0]["recovery"]["probes"]
            .as_u64()
            .unwrap()
            > 1
    );
    assert!(!rig.world().is_off);
}

#[test]
fn a_dead_board_is_not_blamed_on_the_fault() {
    let rig = Rig::new(Board::Dead);
    assert_eq!(
        rig.suite(&[&cut(50, PING_BRIEFLY)]).run(1)["fault_injections"][0]["result"],
        "unhealthy_before"
    );
    assert!(rig.world().requests.is_empty());
}

#[test]
fn stale_bytes_are_logged_and_do_not_count() {
    let fault = fault(
        Board::LastWords,
        &format!("{PING_BRIEFLY}, watchdog_contains: WATCHDOG"),
        1,
    );
    assert_eq!(fault["result"], "not_recovered");
    assert_eq!(fault["recovery"]["watchdog_seen"], true);
    assert!(
        logged(&fault["log"], "received", "text")
            .collect::<String>()
            .contains("PONG WATCHDOG")
    );
}

#[test]
fn an_echo_does_not_count() {
    let fault = fault(
        Board::OnlyEchoesAfterCut,
        &PING_BRIEFLY.replace("PING", "PING PONG"),
        1,
    );
    assert_eq!(fault["result"], "not_recovered");
}

#[test]
fn a_split_reply_counts_and_every_byte_is_kept() {
    let fault = fault(Board::Stutters, PING, 0);
    assert!(
        logged(&fault["log"], "received", "hex")
            .collect::<String>()
            .starts_with("ff00504f4e47")
    );
}

#[test]
fn a_back_powered_board_shows_no_effect() {
    let recovery = format!("{PING}, boot_contains: BOOT");
    assert_eq!(
        fault(Board::BackPowered, &recovery, 0)["result"],
        "no_effect_seen"
    );
    let strict = fault(
        Board::BackPowered,
        &format!("{recovery}, require_boot: true"),
        1,
    );
    assert_eq!(strict["failure"]["category"], "FAULT_INJECTION_FAILED");
}

#[test]
fn a_port_that_vanishes_is_reopened_in_time_for_the_banner() {
    let fault = fault(Board::Usb, &format!("{PING}, boot_contains: BOOT"), 0);
    assert_eq!(fault["result"], "recovered");
    assert_eq!(logged(&fault["log"], "opened", "text").count(), 1);
}

#[test]
fn a_port_is_opened_once_and_its_modem_lines_are_set() {
    let rig = Rig::new(Board::Healthy);
    rig.edit_bench("baud: 115200", "dtr: false, rts: false");
    let evidence = rig.suite(&[&cut(20, PING), &cut(20, PING)]).run(0);
    let events = &evidence["bench"]["uart"][0]["events"];
    assert_eq!(logged(events, "opened", "text").count(), 1);
    // A pseudo-terminal has neither line, so the attempts leave notes.
    let notes: String = logged(events, "note", "text").collect();
    assert!(notes.contains("DTR") && notes.contains("RTS"));
}

#[test]
fn later_steps_get_the_banner_and_nothing_stale() {
    let expect = |text, ms| {
        format!("expect_uart: {{ transport: console, regex: '{text}', within_ms: {ms} }}")
    };
    let cycle = "power_cycle: { resource: psu, outlet: main, off_ms: 20 }";
    let banner = expect("BOOT v[0-9]", 20000);
    Rig::new(Board::Healthy)
        .suite(&[cycle, "sleep_ms: 50", &banner, &cut(20, PING), &banner])
        .run(0);
    let ping = r#"send_uart: { transport: console, data: "PING\n" }"#;
    let steps = [ping, &expect("PO", 20000), cycle, &expect("NG", 300)];
    let evidence = Rig::new(Board::DiesAtCut).suite(&steps).run(1);
    assert_eq!(
        evidence["bench"]["tests"][0]["steps"][3]["status"],
        "failed"
    );
}

#[test]
fn noise_is_sent_as_written() {
    let rig = Rig::new(Board::Healthy);
    let noise = format!(
        "fault_inject_uart_noise: {{ transport: console, data: fF 00 0A, repeat: 3, \
         inter_write_delay_ms: 2, recovery: {{ transport: console, {PING} }} }}"
    );
    assert_eq!(
        rig.suite(&[&noise]).run(0)["fault_injections"][0]["parameters"]["total_bytes"],
        9
    );
    let heard = rig.world().heard.escape_ascii().to_string();
    assert!(
        heard.contains(r"PING\n\xff\x00\n\xff\x00\n\xff\x00\nPING\n"),
        "{heard}"
    );
}

#[test]
fn a_sweep_that_loses_its_board_says_what_it_did_not_try() {
    let evidence = Rig::new(Board::DiesAtCut)
        .suite(&[&cut("[10, 20, 30]", PING_BRIEFLY)])
        .run(1);
    let points = evidence["bench"]["tests"][0]["sweeps"][0]["points"]
        .as_array()
        .unwrap();
    let results: Vec<_> = points.iter().map(|point| &point["result"]).collect();
    assert_eq!(results, ["not_recovered", "unhealthy_before", "not_run"]);
}

#[test]
fn a_late_reply_to_the_health_check_is_no_recovery() {
    let recovery = format!("{PING_BRIEFLY}, retry_interval_ms: 100");
    let fault = fault(Board::SlowThenDead, &recovery, 1);
    assert_eq!(fault["result"], "not_recovered");
}
