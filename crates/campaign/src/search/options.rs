//! How much of a campaign is searched, and by what means.

use std::{num::NonZeroUsize, thread};

use glitchwright_cpu::SimdLevel;
use glitchwright_results::Shard;

use crate::plan::{Plan, Vector};

#[derive(Clone, Debug)]
pub struct Options {
    /// The only vector to fault.
    pub vector: Option<String>,
    /// Orders 1 to this are run. At most [`crate::limits::MAX_ORDER`].
    pub order: u32,
    pub shard: Option<Shard>,
    /// Whether the listener hears of every run.
    pub all_runs: bool,
    // The rest changes no result.
    pub jobs: NonZeroUsize,
    pub engine: Engine,
    pub verify: Verify,
}

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Lanes(SimdLevel),
    Scalar,
}

/// Which runs the self-check makes again from reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verify {
    Sample,
    All,
}

impl Options {
    /// All of the campaign as its file describes it, as fast as this machine can.
    pub fn new(plan: &Plan) -> Self {
        Self {
            vector: None,
            order: plan.faults.order,
            shard: None,
            all_runs: false,
            jobs: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            engine: Engine::Lanes(SimdLevel::best()),
            verify: Verify::Sample,
        }
    }

    pub fn includes(&self, vector: &Vector) -> bool {
        self.vector.as_ref().is_none_or(|only| *only == vector.name)
    }
}
