//! A result does not depend on what the machine ran before.

use fastrand::Rng;
use glitchwright_cpu::{End, Machine};

use crate::{
    CPUS,
    compare::{Reference, Skip, golden_ticks},
    program::{Case, Program},
};

/// Calls `check` with a skip and its result on a machine that has run nothing else.
fn for_each_run(check: impl Fn(&Case, &mut Machine<'_>, Skip, &Reference)) {
    for (cpu, seed) in CPUS
        .iter()
        .flat_map(|cpu| (100..104).map(move |seed| (cpu, seed)))
    {
        let mut rng = Rng::with_seed(seed);
        for case in Program::random(cpu.parse().unwrap(), &mut rng).cases(&mut rng) {
            let (ticks, mut used) = (golden_ticks(&case), Machine::new(&case.board, case.limit));
            for _ in 0..20 {
                let skip = Skip {
                    tick: rng.u32(..ticks),
                    width: rng.u32(1..=4),
                };
                let mut fresh = Machine::new(&case.board, case.limit);
                let end = faulted(&mut fresh, skip, Machine::run);
                check(&case, &mut used, skip, &Reference::of(&case, &fresh, end));
            }
        }
    }
}

fn faulted<'b>(machine: &mut Machine<'b>, skip: Skip, engine: fn(&mut Machine<'b>) -> End) -> End {
    let applied = machine
        .run_to(skip.tick)
        .and_then(|()| machine.skip(skip.width));
    applied.err().unwrap_or_else(|| engine(machine))
}

#[test]
fn a_rollback_leaves_nothing_behind() {
    for_each_run(|case, used, skip, reference| {
        let (reset, before) = (used.mark(), used.snapshot());
        for engine in [Machine::run, Machine::finish] {
            let end = faulted(used, skip, engine);
            reference.assert_machine(case, used, end, &format!("{skip:?}, {}", case.name));
            used.roll_back(&reset);
            assert!(used.snapshot() == before, "{skip:?}, {}", case.name);
        }
    });
}

#[test]
fn a_snapshot_replaces_all_that_another_machine_did() {
    for_each_run(|case, used, skip, reference| {
        let mut source = Machine::new(&case.board, case.limit);
        source.run_to(skip.tick / 2).unwrap();
        for engine in [Machine::run, Machine::finish] {
            used.restore(&source.snapshot());
            let end = faulted(used, skip, engine);
            reference.assert_machine(case, used, end, &format!("{skip:?}, {}", case.name));
        }
    });
}
