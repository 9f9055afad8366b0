//! One vector, ready to be faulted.

use glitchwright_cpu::{Board, End, Machine};
use glitchwright_results::Golden;

use crate::{
    Faults, Judge, NotApplied, Verdict,
    golden::{GoldenRun, Recorded},
    plan::{Plan, Vector},
};

/// Threads share this, and nothing in it changes.
pub struct Subject<'p> {
    pub plan: &'p Plan,
    pub vector: &'p Vector,
    pub judge: Judge,
    pub(crate) golden: GoldenRun,
    pub(crate) limit: u32,
    board: Board,
}

impl<'p> Subject<'p> {
    pub(crate) fn new(plan: &'p Plan, vector: &'p Vector, recorded: Recorded, limit: u32) -> Self {
        let Recorded {
            board,
            run,
            outputs,
            ..
        } = recorded;
        Self {
            plan,
            vector,
            judge: Judge::new(plan, vector, &board, outputs),
            golden: run,
            limit,
            board,
        }
    }

    /// A machine at reset, with this vector's input.
    pub fn machine(&self) -> Machine<'_> {
        Machine::new(&self.board, self.limit)
    }

    pub fn summary(&self) -> Golden {
        let stop = self.plan.stops[self.vector.expect].name.clone();
        Golden {
            instructions: self.golden.length(),
            stop,
        }
    }

    /// The reference for a run: from power-on, tick by tick, with no snapshot and no shortcut.
    pub fn run_from_reset(
        &self,
        machine: &mut Machine<'_>,
        faults: &Faults,
    ) -> Result<Verdict, NotApplied> {
        machine.power_on();
        let end = faults
            .apply(machine)?
            .err()
            .unwrap_or_else(|| machine.run());
        Ok(self.judge.verdict(&machine.ended(end)))
    }

    /// The tick at which a run ended, counting a proven hang as one that reached the limit.
    pub(crate) fn last_tick(&self, end: End, tick: u32) -> u32 {
        if end == End::Loop { self.limit } else { tick }
    }
}
