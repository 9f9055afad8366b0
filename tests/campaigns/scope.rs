//! Faults limited to, or kept out of, parts of a run.

use std::collections::BTreeSet;

use crate::support::{CPUS, Firmware, Ran, case, edited_case, run};

const SOURCE: &str = r#"
INPUT uint32_t depth;
__attribute__((noinline)) void leaf(void) { __asm__ volatile("nop; nop; nop"); }
__attribute__((noinline)) void branch(uint32_t n) { if (n) branch(n - 1); leaf(); __asm__ volatile("nop"); }
int main(void) { leaf(); branch(depth); leaf(); reject(); }"#;

fn ticks(ran: &Ran) -> BTreeSet<u32> {
    ran.outcomes("v")
        .keys()
        .map(|faults| faults.split('@').nth(1).unwrap().parse().unwrap())
        .collect()
}

#[test]
fn each_kind_of_zone_picks_its_ticks() {
    for cpu in CPUS {
        let firmware = Firmware::build(cpu, SOURCE);
        let scoped = |scope: &str| {
            let vector = "[[vector]]\nname = 'v'\nwrite = { at = 'depth', u32 = 2 }\nexpect = 'reject'\n[faults]\nskip = [1]\n";
            let ran = run(
                &firmware.campaign(&format!("{vector}{scope}")),
                "--all-runs",
            )
            .exits(0);
            assert_eq!(ran.vector("v")["ticks_in_scope"], ticks(&ran).len());
            ticks(&ran)
        };
        let (all, leaf, call) = (
            scoped(""),
            scoped("[scope]\nfunctions = 'leaf'"),
            scoped("[scope]\ncalls = 'branch'"),
        );
        // Five calls of four instructions, three of them below `branch`.
        assert_eq!((leaf.len(), (&leaf & &call).len()), (5 * 4, 3 * 4));
        assert_eq!(&call - &leaf, scoped("[scope]\nfunctions = 'branch'"));
        assert_eq!(
            call.last().unwrap() - call.first().unwrap() + 1,
            call.len() as u32
        );
        // On Cortex-M this one is entered with all ones in LR, and is no handler.
        assert!(scoped("[scope]\ncalls = 'reset_handler'").is_superset(&leaf));
        assert_eq!(scoped("[scope.except]\ncalls = 'branch'"), &all - &call);
        assert_eq!(
            scoped("[scope]\nfunctions = 'leaf'\nvisits = 2").len(),
            2 * 4
        );
        assert_eq!(
            scoped("[scope]\nfunctions = 'leaf'\nexcept = { calls = 'branch' }"),
            &leaf - &call
        );
        assert_eq!(
            scoped("[scope]\naddresses = { from = 'leaf', to = 'leaf+2' }").len(),
            5
        );
        assert_eq!(
            scoped("[scope]\nticks = [{ from = 3, to = 5 }, { from = 9, to = 10 }]"),
            [3, 4, 9].into()
        );
        let first_descent = scoped("[scope]\nbetween = { from = 'branch', to = 'leaf' }");
        assert_eq!(
            first_descent,
            (*call.first().unwrap()..*(&leaf & &call).first().unwrap()).collect()
        );
    }
}

#[test]
fn later_faults_follow_the_scope_along_the_faulted_run_and_the_rest_is_declared() {
    let options = "--vector forged --order 2 --all-runs";
    let whole = run(&case("pin-m0-Os"), options).outcomes("forged");
    let (_folder, campaign) = edited_case("pin-m0-Os", |text| {
        text + "[scope.except]\nticks = { from = 20, to = 100 }\n"
    });
    let ran = run(&campaign, options)
        .says("not from tick 20 up to 100")
        .says("leaves out 80 of 118 ticks")
        .says("within the scope");
    let is_outside =
        |fault: &str| !(20..100).contains(&fault.split('@').nth(1).unwrap().parse().unwrap());
    assert!(
        ran.outcomes("forged")
            == whole
                .into_iter()
                .filter(|(faults, _)| faults.split('+').all(is_outside))
                .collect()
    );

    let (_folder, campaign) = edited_case("pin-m0-Os", |text| {
        text + "rungs = 1\n[scope]\ncalls = 'same'\nvisits = 2\n"
    });
    let (_other, many_rungs) = edited_case("pin-m0-Os", |text| {
        text + "rungs = 99\n[scope]\ncalls = 'same'\nvisits = 2\n"
    });
    assert!(
        run(&campaign, options).outcomes("forged") == run(&many_rungs, options).outcomes("forged")
    );
}

#[test]
fn a_scope_that_is_never_entered_does_not_pass_in_silence() {
    let (_folder, campaign) =
        edited_case("pin-m0-Os", |text| text + "[scope]\nfunctions = 'alarm'\n");
    run(&campaign, "")
        .says("never enters the scope")
        .says("0 runs within the scope");
}

#[test]
fn the_estimate_counts_order_one_and_comes_near_order_two() {
    let ran = run(&case("pin-m0-Os"), "--vector forged --order 2 --estimate")
        .exits(0)
        .says("forged 1 472");
    assert!(!ran.out.exists());
    let row = ran
        .stdout
        .lines()
        .find(|line| line.contains("forged") && line.contains("about"))
        .unwrap();
    let runs: f64 = row
        .split_whitespace()
        .nth(3)
        .unwrap()
        .replace(',', "")
        .parse()
        .unwrap();
    assert!((0.4..2.5).contains(&(runs / 83_136.0)), "{row}");
}
