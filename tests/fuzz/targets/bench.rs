//! Bench and suite files. They are only loaded, which opens no device.

use std::fs;

use glitchwright_bench::{Plan, Request};
use tempfile::TempDir;

use super::{Target, quoted, texts};

pub const BENCH: Target = Target {
    name: "bench",
    accepts: |input| outline(input, b"tests: [{ name: a, steps: [sleep_ms: 1] }]").is_some(),
    seeds: || texts(&[CONSOLE, include_str!("drivers.yaml")]),
    quick_cases: 500,
};

pub const SUITE: Target = Target {
    name: "suite",
    accepts: |input| outline(CONSOLE.as_bytes(), input).is_some(),
    seeds: || {
        texts(&[
            include_str!("../../../firmware/console/suite.yaml"),
            include_str!("steps.yaml"),
        ])
    },
    quick_cases: 500,
};

pub const DURATIONS: Target = Target {
    name: "durations",
    accepts: durations,
    seeds: || texts(&["250", "1_000", "0x3E8", "1"]),
    quick_cases: 200,
};

const CONSOLE: &str = include_str!("../../../firmware/console/bench.yaml");
const IMAGE: &[u8] = include_bytes!("../../../firmware/console/images/robust-O2-cortex-m3.elf");

/// However it is spelled, no cut gets past the policy's 1000 ms.
fn durations(input: &[u8]) -> bool {
    let step = format!(
        "fault_inject_power_glitch: {{ resource: supply, outlet: main, off_ms: {}, \
         recovery: {{ transport: console, expect_contains: up }} }}",
        quoted(input)
    );
    let suite = format!("tests: [{{ name: a, steps: [{step}] }}]");
    let Some(steps) = outline(CONSOLE.as_bytes(), suite.as_bytes()) else {
        return false;
    };
    let mut words = steps[0]
        .split_once("supply.main for ")
        .unwrap()
        .1
        .split(' ');
    assert!((1..=1000).contains(&words.next().unwrap().parse::<u64>().unwrap()));
    true
}

/// The steps, as `--dry-run-plan` shows them.
fn outline(bench: &[u8], suite: &[u8]) -> Option<Vec<String>> {
    let folder = TempDir::new().unwrap();
    let save = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        fs::write(&path, bytes).map(|()| path).unwrap()
    };
    fs::create_dir(folder.path().join("images")).unwrap();
    save("images/robust-O2-cortex-m3.elf", IMAGE);
    let plan = Plan::load(&Request {
        bench: save("bench.yaml", bench),
        suite: Some(save("suite.yaml", suite)),
        ..Request::default()
    });
    // Every refusal names a line.
    let plan = plan.inspect_err(|error| assert!(error.to_string().contains(".yaml:")));
    Some(plan.ok()?.outline().flat_map(|(_, steps)| steps).collect())
}
