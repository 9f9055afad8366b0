//! The story of one run.

use crate::{Instruction, Outcome};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replay {
    pub vector: String,
    pub faults: Vec<AppliedFault>,
    /// `None` if the run's PC is the golden run's at every tick that both have.
    pub departure: Option<Departure>,
    /// The functions that the run goes through from its first fault on.
    pub stays: Vec<Stay>,
    pub last_steps: Vec<Step>,
    /// The first fault exception, with the instruction that raised it.
    pub exception: Option<(Step, String)>,
    /// Such as "stop `accept`".
    pub ending: String,
    pub ticks: u32,
    /// The ending and the length of the golden run.
    pub golden: (String, u32),
    /// Outputs that differ from the golden run's, and confirmations that fail.
    pub memory: Vec<Difference>,
    /// The safety rules that the firmware breaks, and the mitigations that fire.
    pub safety: Vec<String>,
    /// The end of what the firmware printed.
    pub console: String,
    /// The places of the vector's writes whose `when` the run never gets to.
    pub unwritten_inputs: Vec<String>,
    pub outcome: Outcome,
    pub is_unconfirmed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub tick: u32,
    pub instruction: Instruction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppliedFault {
    pub fault: String,
    /// The instructions that it struck.
    pub steps: Vec<Step>,
    /// The registers that it leaves other than they would have been without it.
    pub registers: Vec<Difference>,
}

/// The first tick at which the run is at another instruction than the golden run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Departure {
    /// The last instruction that they have in common.
    pub after: Step,
    pub goes_to: Instruction,
    pub golden_goes_to: Instruction,
}

/// Consecutive ticks in one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stay {
    pub function: Option<String>,
    pub tick: u32,
    pub ticks: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub name: String,
    pub found: String,
    pub expected: String,
}
