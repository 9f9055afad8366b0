//! The result files depend on the inputs alone.

use std::collections::BTreeMap;

use glitchwright_cpu::SimdLevel;

use crate::support::{CPUS, Firmware, Ran, VECTORS, case, edited_case, repository, run};

pub fn assert_same_files(a: &Ran, b: &Ran) {
    for file in ["results.json", "exploitable.csv", "runs.csv"] {
        assert!(a.file(file) == b.file(file), "{file} differs");
    }
}

fn same_by_every_means(campaign: &str, options: &str) {
    let options = format!("--all-runs {options}");
    let reference = run(campaign, &format!("{options} --engine scalar --jobs 1")).exits(1);
    for (level, jobs) in SimdLevel::available().into_iter().zip([2, 1, 7, 3]) {
        let ran = run(campaign, &format!("{options} --simd {level} --jobs {jobs}"));
        assert_same_files(&reference, &ran);
        assert_eq!(
            ran.json("evidence.json")["campaign"]["simd"],
            level.to_string()
        );
    }
    assert_same_files(&reference, &run(campaign, &options));
}

#[test]
fn single_faults_on_the_boot_cases() {
    for name in [
        "boot-m0-Os",
        "boot-m3-O2",
        "boot-rv32i-O2",
        "boot-rv32imc-Os",
    ] {
        same_by_every_means(&case(name), "--vector forged");
    }
}

#[test]
fn pairs_on_the_pin_cases() {
    for name in ["pin-m0-Os", "pin-rv32imc-Os"] {
        same_by_every_means(&case(name), "--vector forged --order 2");
    }
}

#[test]
fn a_slice_of_the_pairs_on_a_boot_case() {
    same_by_every_means(
        &case("boot-m3-O2"),
        "--vector forged --order 2 --shard 49/1000",
    );
}

#[test]
fn pairs_that_enter_handlers() {
    for cpu in CPUS {
        same_by_every_means(
            &repository(&format!("firmware/fail-open/{cpu}.toml")),
            "--order 2",
        );
    }
}

#[test]
fn the_number_of_rungs_changes_nothing() {
    let reference = run(&case("pin-m0-Os"), "--all-runs --order 2");
    for rungs in [1, 7, 4096] {
        let (_folder, campaign) =
            edited_case("pin-m0-Os", |text| format!("{text}rungs = {rungs}\n"));
        assert_same_files(&reference, &run(&campaign, "--all-runs --order 2"));
    }
}

#[test]
fn shards_take_every_nth_first_tick_and_add_up_to_the_whole() {
    let options = "--vector forged --order 2 --all-runs";
    let mut joined = BTreeMap::new();
    for index in 1..=3 {
        for (faults, outcome) in
            run(&case("pin-m0-Os"), &format!("{options} --shard {index}/3")).outcomes("forged")
        {
            let first_tick: u32 = faults.split(['@', '+']).nth(1).unwrap().parse().unwrap();
            assert_eq!(first_tick % 3, index - 1);
            assert!(joined.insert(faults, outcome).is_none());
        }
    }
    assert!(joined == run(&case("pin-m0-Os"), options).outcomes("forged"));
}

#[test]
fn four_faults_and_wide_skips_agree_with_runs_from_reset() {
    for cpu in CPUS {
        let firmware = Firmware::build(
            cpu,
            "INPUT uint32_t input; int main(void) { if (input) accept(); reject(); }",
        );
        let campaign = firmware.campaign(&format!(
            "{VECTORS}[faults]\nskip = [1, 16]\nhorizon = 24\nmax_instructions = 200\n"
        ));
        let ran = run(&campaign, "--vector bad --order 4 --verify all --all-runs").exits(1);
        let runs = ran.rows("runs.csv", "bad");
        assert!(
            runs.iter()
                .any(|(faults, _)| faults.matches('+').count() == 3)
        );
        assert!(runs.iter().any(|(faults, _)| faults.contains("skip:16@")));
        assert!(ran.mentions("again from reset"));
        let checked = &ran.json("evidence.json")["campaign"]["self_check"];
        let counts = [
            "exploitable_first_order",
            "exploitable_higher_order",
            "other",
        ]
        .map(|key| checked[key].as_u64().unwrap());
        assert_eq!(counts.iter().sum::<u64>(), runs.len() as u64);
    }
}
