//! The safety oracle, on a control loop of six instructions, so that every tick can be foreseen.

use serde_json::Value;

use crate::{
    reproducible::assert_same_files,
    support::{Firmware, Ran, replay, run},
};

const SOURCE: &str = r#"
__attribute__((naked)) int main(void) {
    __asm__(".syntax unified; mov r0, #0x40000000; movs r1, #1; movs r3, #0;"
            "str r1, [r0, #12]; str r1, [r0, #4];"
            ".global cycle; cycle: str r1, [r0, #8]; ldr r2, [r0]; cmp r2, #100; it hi; strhi r3, [r0, #4]; b cycle");
}"#;

const CAMPAIGN: &str = r#"
done = { at = "cycle", from = 200 }
[inputs]
current = { at = 0x40000000, value = 50 }
[outputs]
gate = { at = 0x40000004, safe = 0, mask = 1 }
[watchdog]
feed = { at = 0x40000008, value = 1 }
timeout = 40
enabled = false # watchdog
[trip]
input = "current"
above = 100
latency = 3
arm = { at = 0x4000000c, value = 1 }
enabled = false # trip
[[vector]]
name = "hazard"
expect = "done"
events = [{ name = "short", tick = 100, input = "current", value = 150 }]
rules = [{ after = "short", output = "gate", within = 11 }]
[faults]
max_instructions = 1000
"#;

struct Motor(Firmware);

impl Motor {
    fn new() -> Self {
        Self(Firmware::build("cortex-m3", SOURCE))
    }

    fn campaign(&self, edits: &[(&str, &str)]) -> String {
        self.0
            .campaign(&edits.iter().fold(CAMPAIGN.to_owned(), |text, (old, new)| {
                text.replace(old, new)
            }))
    }

    fn run(&self, edits: &[(&str, &str)], options: &str) -> Ran {
        run(&self.campaign(edits), options)
    }
}

fn safety(ran: &Ran) -> Value {
    ran.vector("hazard")["orders"][0]["safety"].clone()
}

#[test]
fn the_deadline_is_exact_to_the_tick() {
    let motor = Motor::new();
    // The loop reads every sixth tick, and its store takes effect four ticks after the read. So
    // six events in a row need each of the reaction times from 4 to 9 once.
    let mut needed: Vec<u32> = (100..106)
        .map(|tick| {
            let meets = |within: &u32| {
                let campaign = motor.campaign(&[
                    ("tick = 100", &format!("tick = {tick}")),
                    ("within = 11", &format!("within = {within}")),
                ]);
                let ran = replay(&campaign, "hazard", "skip:1@190");
                assert!(ran.status != 3 || ran.mentions("breaks a safety rule"));
                ran.status != 3
            };
            (0..12).find(meets).unwrap()
        })
        .collect();
    needed.sort_unstable();
    assert_eq!(needed, [4, 5, 6, 7, 8, 9]);
}

#[test]
fn a_violation_counts_whether_the_firmware_crashed_or_carried_on() {
    let motor = Motor::new();
    let ran = motor
        .run(&[], "--verify all")
        .exits(1)
        .says("stopped responding");
    let campaign = motor.campaign(&[]);
    let violations = ran.rows("exploitable.csv", "hazard");
    assert!(
        violations
            .iter()
            .all(|(_, outcome)| outcome == "SAFETY_VIOLATION")
    );
    let stories: Vec<_> = violations
        .iter()
        .map(|(faults, _)| replay(&campaign, "hazard", faults).exits(1))
        .collect();
    let count = |words: &str| stories.iter().filter(|story| story.mentions(words)).count();
    assert!(
        count("raises a fault exception") > 0
            && count("the watchdog is not enabled, and would fire") < stories.len()
    );
    assert_eq!(count("`gate` must be safe from tick 111 on"), stories.len());
    assert_eq!(
        safety(&ran)["stopped_responding"],
        count("the watchdog is not enabled, and would fire")
    );
    assert_eq!(
        safety(&ran)["kept_feeding"],
        stories.len() - count("the watchdog is not enabled, and would fire")
    );
}

#[test]
fn an_output_must_also_stay_safe() {
    let motor = Motor::new();
    let source = SOURCE.replace("b cycle", "b cycle; str r1, [r0, #4]; b cycle");
    let relapsing = Motor(Firmware::build("cortex-m3", &source));
    let is_late =
        |faults: &String| faults.rsplit('@').next().unwrap().parse::<u32>().unwrap() > 120;
    let late = |motor: &Motor| {
        motor
            .run(&[("[faults]", "[faults]\nskip = [1]")], "")
            .exploitable("hazard")
            .into_iter()
            .filter(is_late)
            .count()
    };
    assert_eq!(late(&motor), 0);
    assert!(late(&relapsing) >= 10);
}

#[test]
fn enabling_a_mitigation_closes_exactly_the_share_that_was_measured() {
    let motor = Motor::new();
    let measured = safety(&motor.run(&[], ""));
    let (watchdog, trip) = (("false # watchdog", "true"), ("false # trip", "true"));
    for (key, edits) in [
        ("watchdog", &[watchdog][..]),
        ("trip", &[trip]),
        ("either", &[watchdog, trip]),
    ] {
        let closed = measured[format!("closed_by_{key}")].as_u64().unwrap();
        assert!(closed > 0, "{measured}");
        assert_eq!(
            safety(&motor.run(edits, ""))["violations"],
            measured["violations"].as_u64().unwrap() - closed
        );
    }
}

#[test]
fn a_trip_can_be_left_unarmed_or_be_too_slow_or_watch_another_input() {
    let motor = Motor::new();
    let closed = |edits: &[(&str, &str)]| safety(&motor.run(edits, ""))["closed_by_trip"].clone();
    let always_armed = (
        "arm = { at = 0x4000000c, value = 1 }",
        "[[memory]]\nstart = 0x4000000c\nsize = 4\n",
    );
    let unarmed = |latency| {
        let text = CAMPAIGN
            .replace(always_armed.0, "")
            .replace("latency = 3", latency)
            + always_armed.1;
        safety(&run(&motor.0.campaign(&text), ""))
    };
    // It takes one fault to lose the arming and another to miss the hazard.
    let pairs = motor.run(&[], "--order 2").vector("hazard")["orders"][1]["safety"].clone();
    assert!(
        (1..pairs["violations"].as_u64().unwrap())
            .contains(&pairs["closed_by_trip"].as_u64().unwrap()),
        "{pairs}"
    );
    let just_in_time = unarmed("latency = 11");
    assert_eq!(just_in_time["closed_by_trip"], just_in_time["violations"]);
    assert!(
        unarmed("latency = 12")["closed_by_trip"].as_u64() < just_in_time["violations"].as_u64()
    );
    assert_eq!(
        closed(&[
            ("input = \"current\"\nabove", "input = \"heat\"\nabove"),
            ("[outputs]", "heat = { at = 0x40000010 }\n[outputs]")
        ]),
        0
    );
}

#[test]
fn pairs_come_out_the_same_on_both_engines() {
    let motor = Motor::new();
    let options = "--order 2 --shard 2/9 --all-runs";
    assert_same_files(
        &motor.run(&[], &format!("{options} --verify all")).exits(1),
        &motor.run(&[], &format!("{options} --engine scalar")),
    );
}

#[test]
fn mistakes_in_the_tables_are_named() {
    let motor = Motor::new();
    for (edit, status, words) in [
        (("after = \"short\"", "after = \"shrot\""), 2, "`short`"),
        (
            ("output = \"gate\"", "output = \"gates\""),
            2,
            "unknown output `gates`",
        ),
        (
            ("within = 11", "within = 101"),
            2,
            "raise that stop's `from` to 201",
        ),
        (
            ("0x40000004", "0x40000000"),
            2,
            "two registers are at 0x40000000",
        ),
        (("0x40000004", "0x40000006"), 2, "not a multiple of 4"),
        (("safe = 0", "safe = 2"), 2, "through the mask"),
        (
            ("timeout = 40", "timeout = 5"),
            1,
            "the watchdog fires at tick 5 with no fault",
        ),
    ] {
        motor.run(&[edit], "").exits(status).says(words);
    }
}

#[test]
fn an_output_follows_its_set_clear_and_toggle_registers() {
    let direct = Motor::new().run(&[], "--all-runs").exits(1);
    // The same instructions, with other offsets and values.
    for (keys, on, off, value) in [
        (
            "set = 0x40000010, clear = 0x40000014",
            16,
            20,
            "movs r3, #1",
        ),
        (
            "toggle = 0x40000010, clear = 0x40000014",
            16,
            20,
            "movs r3, #1",
        ),
        ("set_clear = 0x40000010", 16, 16, "lsls r3, r1, #16"),
    ] {
        let source = (SOURCE.replace("r1, [r0, #4]", &format!("r1, [r0, #{on}]")))
            .replace("r3, [r0, #4]", &format!("r3, [r0, #{off}]"))
            .replace("movs r3, #0", value);
        let motor = Motor(Firmware::build("cortex-m3", &source));
        let named = format!("mask = 1, {keys}");
        let ran = (motor.run(&[("mask = 1", &named)], "--all-runs --verify all")).exits(1);
        assert!(!ran.mentions("warning"), "{}", ran.stdout);
        // From the event on, both have the gate on and nothing left to set up.
        let late = |ran: &Ran| {
            let mut faults = ran.exploitable("hazard");
            faults.retain(|it| it.split('@').nth(1).unwrap().parse::<u32>().unwrap() >= 100);
            faults
        };
        assert!(!late(&ran).is_empty());
        assert_eq!(late(&ran), late(&direct), "{keys}");
        let stop = "on = { write = 0x40000004, equals = 1 }\n[inputs]";
        let stopped = motor.run(&[("mask = 1", &named), ("[inputs]", stop)], "");
        stopped.exits(3).says("ended at `on`");
    }
}

#[test]
fn hardware_that_can_never_matter_draws_a_warning() {
    let motor = Motor::new();
    for (old, new, words) in [
        (
            "mask = 1",
            "mask = 2",
            "takes the output `gate` out of its safe state",
        ),
        (", from = 200", "", "before the event at tick 100"),
        (
            "0x4000000c, value = 1",
            "0x4000000c, value = 2",
            "no golden run arms the trip",
        ),
    ] {
        let edits = [(old, new), ("rules = ", "# ")];
        let kept = if old.contains("from") { 2 } else { 1 };
        motor.run(&edits[..kept], "--estimate").exits(0).says(words);
    }
    let negative = [("above = 100", "above = -10")];
    motor.run(&negative, "").exits(2).says("`above`");
}

#[test]
fn a_flipped_output_is_unsafe_from_then_on_even_if_it_is_put_right() {
    let motor = Motor::new();
    let campaign = motor.campaign(&[]);
    (replay(&campaign, "hazard", "mem:0x40000004.flip0@150").exits(1)).says("unsafe at tick 150");
}
