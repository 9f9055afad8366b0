//! Cuts a pass into pieces of work, in the order in which runs are listed.

use std::{iter::StepBy, ops::Range};

use super::{Options, Pass, walker::Walker};
use crate::{Fault, Faults, Subject};

/// About how many runs a unit of a higher order has: enough to hide the cost of handing it over.
const RUNS_PER_UNIT: u64 = 50_000;
/// The same for order 1, where runs can be millions of ticks long.
const FIRST_ORDER_RUNS_PER_UNIT: u64 = 512;

/// The runs that begin with `prefix` and have their next fault at one of `ticks`.
/// That fault is the last one, or the last but one.
pub(super) struct Unit {
    pub prefix: Faults,
    pub ticks: Ticks,
}

#[derive(Clone)]
pub(super) struct Ticks {
    pub range: Range<u32>,
    step: u32,
}

impl Ticks {
    pub fn of_first_faults(subject: &Subject<'_>, options: &Options) -> Self {
        let (first, step) = options
            .shard
            .map_or((0, 1), |shard| (shard.index - 1, shard.count));
        Self {
            range: first..subject.golden.length(),
            step,
        }
    }

    pub fn every(range: Range<u32>) -> Self {
        Self { range, step: 1 }
    }

    pub fn iter(&self) -> StepBy<Range<u32>> {
        self.range.clone().step_by(self.step as usize)
    }

    /// Splits off up to `count` ticks from the front.
    fn take(&mut self, count: u64) -> Option<Self> {
        let Range { start, end } = self.range;
        self.range.start = (u64::from(start) + count * u64::from(self.step)).min(end.into()) as u32;
        (start < end).then_some(Self {
            range: start..self.range.start,
            step: self.step,
        })
    }
}

/// A run whose extensions are still to be handed out.
struct Parent {
    faults: Faults,
    ticks: Ticks,
    /// The faults of the tick that was last taken from `ticks`, last first.
    waiting: Vec<Fault>,
}

pub(super) struct Units<'a> {
    pass: Pass<'a>,
    walker: Option<Walker<'a>>,
    /// Each is an extension of the one before.
    parents: Vec<Parent>,
}

impl<'a> Units<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        let ticks = Ticks::of_first_faults(pass.subject, pass.options);
        let golden = Parent {
            faults: Faults::default(),
            ticks,
            waiting: Vec::new(),
        };
        Self {
            pass,
            walker: None,
            parents: vec![golden],
        }
    }

    /// `None` for a run that is not extended.
    fn parent(&mut self, faults: Faults) -> Option<Parent> {
        let walker = self
            .walker
            .get_or_insert_with(|| Walker::new(self.pass.subject));
        let continues = walker.follow(&faults)?;
        let (verdict, last_tick) = walker.look_ahead(continues);
        let ticks = Ticks::every(walker.machine.tick()..last_tick.min(self.pass.campaign.horizon));
        (!verdict.is_exploitable()).then_some(Parent {
            faults,
            ticks,
            waiting: Vec::new(),
        })
    }
}

impl Iterator for Units<'_> {
    type Item = Unit;

    fn next(&mut self) -> Option<Unit> {
        let models = &self.pass.campaign.models;
        loop {
            let parent = self.parents.last_mut()?;
            if let Some(fault) = parent.waiting.pop() {
                let faults = parent.faults.and(fault);
                let extended = self.parent(faults);
                self.parents.extend(extended);
                continue;
            }
            let (per_tick, left) = (models.len() as u64, parent.ticks.range.len() as u64);
            let to_go = self.pass.order - parent.faults.len() as u32;
            let count = match to_go {
                1 => FIRST_ORDER_RUNS_PER_UNIT / per_tick,
                2 => RUNS_PER_UNIT / (per_tick * per_tick * left.max(1)),
                _ => 1,
            };
            match parent.ticks.take(count.max(1)) {
                None => drop(self.parents.pop()),
                Some(ticks) if to_go <= 2 => {
                    return Some(Unit {
                        prefix: parent.faults.clone(),
                        ticks,
                    });
                }
                Some(ticks) => {
                    let tick = ticks.range.start;
                    parent.waiting = models
                        .iter()
                        .rev()
                        .map(|&model| Fault { tick, model })
                        .collect();
                }
            }
        }
    }
}
