//! Cuts a pass into pieces of work, in the order in which runs are listed.

use std::{borrow::Cow, ops::Range};

use itertools::Either;

use super::{Engine, Options, Pass, Verify, step::Position, walker::Walker};
use crate::{Fault, Faults, Subject};

/// About how many runs a unit of a higher order has: enough to hide the cost of handing it over.
const RUNS_PER_UNIT: u64 = 50_000;
/// The same for order 1, where runs can be millions of ticks long.
const FIRST_ORDER_RUNS_PER_UNIT: u64 = 512;
/// About the most ticks that the lanes run for one unit, if it can be cut. A checkpoint waits for
/// whole units, so none should take more than a second or so.
const MOST_TICKS_PER_UNIT: u64 = 1 << 30;
/// What it costs to start and to judge a run, however short.
const LEAST_TICKS_PER_RUN: u32 = 256;

/// The runs that begin with `prefix` and have their next fault at one of `ticks`.
/// That fault is the last one, or the last but one.
pub(super) struct Unit {
    pub prefix: Faults,
    pub ticks: Ticks,
}

pub(super) enum Ticks {
    Listed(Vec<u32>),
    Every(Range<u32>),
}

impl Unit {
    /// Where the runs that follow begin.
    pub fn end(&self) -> Position {
        Position {
            prefix: self.prefix.clone(),
            tick: self.ticks.iter().last().map_or(0, |last| last + 1),
        }
    }
}

impl Ticks {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        match self {
            Self::Listed(ticks) => Either::Left(ticks.iter().copied()),
            Self::Every(range) => Either::Right(range.clone()),
        }
    }
}

/// The ticks of the golden run that get a fault in this search, each with how many.
pub(super) fn first_faults(subject: &Subject<'_>, options: &Options) -> Vec<(u32, u32)> {
    let (first, step) = options
        .shard
        .map_or((0, 1), |shard| (shard.index - 1, shard.count));
    let in_scope = subject.golden.in_scope.iter().cloned().flatten();
    let ticks = in_scope.skip(first as usize).step_by(step as usize);
    let models = &subject.plan.faults.models;
    if models.iter().all(|model| model.fits_everywhere()) {
        return ticks.map(|tick| (tick, models.len() as u32)).collect();
    }
    let mut walker = Walker::new(subject);
    walker.start_below(ticks.clone().next().unwrap_or(0));
    walker.count_faults(ticks)
}

/// A run whose extensions are still to be handed out.
struct Parent<'a> {
    faults: Faults,
    /// The ticks that get a fault, each with how many, and how many of them are done.
    ticks: Cow<'a, [(u32, u32)]>,
    done: usize,
    /// The faults of the last tick that is done, last first.
    waiting: Vec<Fault>,
}

pub(super) struct Units<'a> {
    pass: Pass<'a>,
    walker: Walker<'a>,
    /// Each is an extension of the one before.
    parents: Vec<Parent<'a>>,
    most_runs: u64,
}

impl<'a> Parent<'a> {
    fn new(faults: Faults, ticks: Cow<'a, [(u32, u32)]>) -> Self {
        Self {
            faults,
            ticks,
            done: 0,
            waiting: Vec::new(),
        }
    }

    fn skip_to(&mut self, tick: u32) {
        self.done = self.ticks.partition_point(|&(earlier, _)| earlier < tick);
    }

    /// The next ticks, as many as it takes to have this many faults.
    fn take(&mut self, faults: u64) -> Vec<u32> {
        let (mut ticks, mut taken) = (Vec::new(), 0);
        while let Some(&(tick, more)) = self.ticks.get(self.done).filter(|_| taken < faults.max(1))
        {
            ticks.push(tick);
            taken += u64::from(more);
            self.done += 1;
        }
        ticks
    }
}

impl<'a> Units<'a> {
    /// `first` is what [`first_faults`] gives.
    pub fn new(pass: Pass<'a>, first: &'a [(u32, u32)], start: &Position) -> Self {
        let golden = Parent::new(Faults::default(), first.into());
        let slowness = match (pass.options.verify, pass.options.engine) {
            (Verify::All, _) => 64,
            (_, Engine::Scalar) => 16,
            (_, Engine::Lanes(_)) => 1,
        };
        let cost = u64::from(pass.subject.golden.length().max(LEAST_TICKS_PER_RUN));
        let mut units = Self {
            pass,
            walker: Walker::new(pass.subject),
            parents: vec![golden],
            most_runs: MOST_TICKS_PER_UNIT / slowness / cost,
        };
        units.skip_to(start);
        units
    }

    fn skip_to(&mut self, start: &Position) -> Option<()> {
        for &fault in start.prefix.iter() {
            self.parents.last_mut()?.skip_to(fault.tick);
            self.open_next_tick()?;
            let parent = self.parents.last_mut()?;
            parent.waiting.retain(|&later| later > fault);
            let faults = parent.faults.and(fault);
            let extended = self.parent(faults)?;
            self.parents.push(extended);
        }
        self.parents.last_mut()?.skip_to(start.tick);
        Some(())
    }

    /// Makes each fault at the last parent's next tick wait to become a parent itself.
    fn open_next_tick(&mut self) -> Option<()> {
        let parent = self.parents.last_mut()?;
        let &(tick, _) = parent.ticks.get(parent.done)?;
        let mut models = Vec::new();
        if self.walker.go_to(&parent.faults, tick).is_some() {
            self.walker.list_models(&mut models);
        }
        let faults = models.into_iter().map(|model| Fault { tick, model });
        parent.waiting = faults.rev().collect();
        parent.done += 1;
        Some(())
    }

    /// `None` for a run that is not extended.
    fn parent(&mut self, faults: Faults) -> Option<Parent<'a>> {
        self.walker.follow(&faults)?.ok()?;
        if self.walker.look_ahead(Ok(())).0.is_exploitable() {
            return None;
        }
        let ticks = self
            .walker
            .count_faults(self.walker.machine.tick()..self.pass.campaign.horizon);
        Some(Parent::new(faults, ticks.into()))
    }
}

impl Iterator for Units<'_> {
    type Item = Unit;

    fn next(&mut self) -> Option<Unit> {
        loop {
            let parent = self.parents.last_mut()?;
            if let Some(fault) = parent.waiting.pop() {
                let faults = parent.faults.and(fault);
                let extended = self.parent(faults);
                self.parents.extend(extended);
                continue;
            }
            let Some(&(_, per_tick)) = parent.ticks.get(parent.done) else {
                self.parents.pop();
                continue;
            };
            let children_of_each = u64::from(per_tick) * (parent.ticks.len() - parent.done) as u64;
            let runs = RUNS_PER_UNIT.min(self.most_runs);
            let ticks = match self.pass.order - parent.faults.len() as u32 {
                1 if self.pass.order == 1 => parent.take(FIRST_ORDER_RUNS_PER_UNIT),
                1 => parent.take(runs.max(FIRST_ORDER_RUNS_PER_UNIT)),
                2 if children_of_each.saturating_mul(per_tick.into()) <= self.most_runs => {
                    parent.take(runs / children_of_each)
                }
                _ => {
                    self.open_next_tick();
                    continue;
                }
            };
            return Some(Unit {
                prefix: parent.faults.clone(),
                ticks: Ticks::Listed(ticks),
            });
        }
    }
}
