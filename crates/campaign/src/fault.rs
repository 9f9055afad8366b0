//! Faults, their written form, and what they do to a machine.

use std::{fmt, ops::Deref, str::FromStr};

use arrayvec::ArrayVec;
use glitchwright_cpu::{End, Machine};
use itertools::Itertools;
use miette::Diagnostic;

use crate::limits::{MAX_ORDER, MAX_SKIP_WIDTH};

/// What a fault does, apart from when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Model {
    /// Replaces this many instructions in memory, from the PC on, with no-ops.
    Skip(u8),
}

/// Written `skip:2@3129`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fault {
    pub tick: u32,
    pub model: Model,
}

/// The faults of one run, earliest first. Written `skip:2@22+skip:1@3186`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Faults(ArrayVec<Fault, { MAX_ORDER as usize }>);

#[derive(Debug, thiserror::Error)]
pub enum FaultSyntaxError {
    #[error(
        "`{0}` is not a fault; write one as skip:WIDTH@TICK, such as skip:2@3129, and join several with +"
    )]
    Malformed(String),
    #[error("there is no fault model `{0}`; write skip")]
    UnknownModel(String),
    #[error("a skip is 1 to {MAX_SKIP_WIDTH} instructions wide, not {0}")]
    Width(String),
    #[error("a run has at most {MAX_ORDER} faults")]
    TooMany,
}

/// A fault that a run never got.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum NotApplied {
    #[error("`{fault}` never strikes: the run has ended by tick {ended_at}")]
    #[diagnostic(help("a fault's tick counts in the run with the faults before it, from 0"))]
    TooLate { fault: Fault, ended_at: u32 },
    #[error("`{fault}` never strikes: the fault before it lasts until tick {free_at}")]
    #[diagnostic(help("list faults earliest first, each after the end of the one before"))]
    Overlaps { fault: Fault, free_at: u32 },
}

impl Model {
    /// The machine has arrived at the fault's tick.
    #[inline]
    pub fn apply(self, machine: &mut Machine<'_>) -> Result<(), End> {
        match self {
            Self::Skip(width) => machine.skip(width.into()),
        }
    }
}

impl Faults {
    /// These faults and one more, which must not exceed [`MAX_ORDER`].
    pub fn and(&self, fault: Fault) -> Self {
        let mut longer = self.clone();
        longer.0.push(fault);
        longer
    }

    /// Steps the machine to each fault and applies it. The inner `Err` is a run that the last
    /// fault ended.
    pub fn apply(&self, machine: &mut Machine<'_>) -> Result<Result<(), End>, NotApplied> {
        self.apply_with(machine, Machine::run_to, |machine, fault| {
            fault.model.apply(machine)
        })
    }

    /// As [`Self::apply`], for callers that want to see each tick.
    pub(crate) fn apply_with<'b, W: AsRef<Machine<'b>>>(
        &self,
        walker: &mut W,
        run_to: impl Fn(&mut W, u32) -> Result<(), End>,
        strike: impl Fn(&mut W, Fault) -> Result<(), End>,
    ) -> Result<Result<(), End>, NotApplied> {
        let mut continues = Ok(());
        for &fault in self.iter() {
            let arrived = continues.and_then(|()| run_to(walker, fault.tick));
            let tick = walker.as_ref().tick();
            if tick > fault.tick && arrived.is_ok() {
                return Err(NotApplied::Overlaps {
                    fault,
                    free_at: tick,
                });
            }
            arrived.map_err(|_| NotApplied::TooLate {
                fault,
                ended_at: tick,
            })?;
            continues = strike(walker, fault);
        }
        Ok(continues)
    }
}

impl Deref for Faults {
    type Target = [Fault];

    fn deref(&self) -> &[Fault] {
        &self.0
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skip(width) => write!(f, "skip:{width}"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.model, self.tick)
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().format("+").fmt(f)
    }
}

impl FromStr for Fault {
    type Err = FaultSyntaxError;

    fn from_str(text: &str) -> Result<Self, FaultSyntaxError> {
        let malformed = || FaultSyntaxError::Malformed(text.to_owned());
        let (model, tick) = text.split_once('@').ok_or_else(malformed)?;
        let (name, width) = model.split_once(':').ok_or_else(malformed)?;
        if !name.eq_ignore_ascii_case("skip") {
            return Err(FaultSyntaxError::UnknownModel(name.to_owned()));
        }
        let skipped = width
            .parse()
            .ok()
            .filter(|width| (1..=MAX_SKIP_WIDTH).contains(width));
        let model = Model::Skip(skipped.ok_or_else(|| FaultSyntaxError::Width(width.to_owned()))?);
        Ok(Self {
            tick: tick.parse().map_err(|_| malformed())?,
            model,
        })
    }
}

impl FromStr for Faults {
    type Err = FaultSyntaxError;

    fn from_str(text: &str) -> Result<Self, FaultSyntaxError> {
        let mut faults = ArrayVec::new();
        for fault in text.split('+') {
            faults
                .try_push(fault.trim().parse()?)
                .map_err(|_| FaultSyntaxError::TooMany)?;
        }
        Ok(Self(faults))
    }
}
