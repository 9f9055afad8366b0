//! A say on bypasses for code outside the campaign file.
//!
//! It sees only what every engine agrees on. So it is asked only at a stop, because a hang is
//! proven at any point of its loop, and it gets only the memory that it has named beforehand,
//! because pruning settles runs that differ in other memory.

use std::{fmt, sync::Arc};

use glitchwright_cpu::{Board, End, LaneSet, Patch, Pattern, each_lane};

use crate::{
    Observation,
    plan::{Output, Plan, Vector},
};

/// A run that has ended at a stop.
pub struct Stopped<'a> {
    pub vector: &'a str,
    pub stop: &'a str,
    /// All of [`Oracle::memory`], joined.
    pub memory: &'a [u8],
}

/// Whether the run is a bypass. `None` leaves that to `forbid` and `confirm`.
type Decide = dyn Fn(Stopped<'_>) -> Option<bool> + Send + Sync;

#[derive(Clone)]
pub struct Oracle {
    /// From [`Plan::memory_at`].
    pub memory: Vec<Output>,
    pub decide: Arc<Decide>,
}

impl fmt::Debug for Oracle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Oracle").field(&self.memory).finish()
    }
}

/// A plan's oracle, for one vector.
pub(crate) struct Consulted<'p> {
    oracle: &'p Oracle,
    plan: &'p Plan,
    vector: &'p Vector,
    board: Arc<Board>,
    /// The words that it is shown. Their values mean nothing.
    pub memory: Pattern,
}

impl<'p> Consulted<'p> {
    pub fn new(plan: &'p Plan, vector: &'p Vector, board: &Arc<Board>) -> Option<Self> {
        let oracle = plan.oracle.as_ref()?;
        let blanks = oracle.memory.iter().map(|range| Patch {
            address: range.address,
            bytes: vec![0; range.size as usize],
        });
        Some(Self {
            oracle,
            plan,
            vector,
            board: board.clone(),
            memory: board.pattern(&Vec::from_iter(blanks)),
        })
    }

    /// The lanes that are bypasses, where the campaign file makes those in `by_file` so.
    pub fn bypasses(&self, runs: &impl Observation, by_file: LaneSet) -> LaneSet {
        let End::Stop(stop) = runs.end() else {
            return by_file;
        };
        let mut memory = Vec::new();
        each_lane(runs.lanes()).fold(by_file, |bypasses, lane| {
            memory.clear();
            for range in &self.oracle.memory {
                runs.read(&self.board, lane, range, &mut memory);
            }
            let stopped = Stopped {
                vector: &self.vector.name,
                stop: &self.plan.stops[stop].name,
                memory: &memory,
            };
            match (self.oracle.decide)(stopped) {
                Some(true) => bypasses | 1 << lane,
                Some(false) => bypasses & !(1 << lane),
                None => bypasses,
            }
        })
    }
}
