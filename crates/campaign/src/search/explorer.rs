//! One thread's work: walks each parent run once and forks its children off every tick.

use glitchwright_cpu::{LaneSet, each_lane};

use super::{
    Disagreement, Pass, Verify,
    batch::Batch,
    cause::CauseFinder,
    sample,
    self_check::Checker,
    tally::{Run, Tally},
    units::{Ticks, Unit},
    walker::Walker,
};
use crate::{Fault, Faults, Verdict};

type Checked<T> = Result<T, Box<Disagreement>>;

pub(super) struct Explorer<'a> {
    pass: Pass<'a>,
    walker: Walker<'a>,
    batch: Batch<'a>,
    causes: CauseFinder<'a>,
    /// Present when every run is checked.
    checker: Option<Checker<'a>>,
    tally: Tally,
}

impl<'a> Explorer<'a> {
    pub fn new(pass: Pass<'a>) -> Self {
        let walker = Walker::new(pass.subject);
        Self {
            pass,
            batch: Batch::new(pass, &walker.machine),
            walker,
            causes: CauseFinder::new(pass.subject),
            checker: (pass.options.verify == Verify::All).then(|| Checker::new(pass.subject)),
            tally: Tally::default(),
        }
    }

    /// A walk that ends early leaves runs out, which the count at the end of the pass would show.
    pub fn explore(&mut self, unit: &Unit) -> Checked<Tally> {
        if unit
            .ticks
            .iter()
            .next()
            .and_then(|first| self.walker.go_to(&unit.prefix, first))
            .is_none()
        {
            return Ok(Tally::default());
        }
        if unit.prefix.len() as u32 + 1 == self.pass.order {
            self.fork_children(&unit.ticks)?;
        } else {
            self.fork_grandchildren(&unit.ticks)?;
        }
        Ok(std::mem::take(&mut self.tally))
    }

    fn fork_grandchildren(&mut self, ticks: &Ticks) -> Checked<()> {
        let (campaign, mut models) = (self.pass.campaign, Vec::new());
        for tick in ticks.iter() {
            if self.walker.run_to(tick).is_err() {
                break;
            }
            self.walker.list_models(&mut models);
            let place = self.walker.place();
            for &model in &models {
                let continues = self.walker.strike(Fault { tick, model });
                if continues.is_ok() && !self.walker.look_ahead(continues).0.is_exploitable() {
                    self.fork_children(&Ticks::Every(
                        self.walker.machine.tick()..campaign.horizon,
                    ))?;
                }
                self.walker.return_to(&place);
            }
        }
        Ok(())
    }

    fn fork_children(&mut self, ticks: &Ticks) -> Checked<()> {
        let (parent, mut models) = (self.walker.faults(), Vec::new());
        for tick in ticks.iter() {
            if self.walker.run_to(tick).is_err() {
                break;
            }
            self.walker.list_models(&mut models);
            for &model in &models {
                self.batch.add(&mut self.walker, Fault { tick, model });
                if self.batch.runs.last_faults.is_full() {
                    self.finish_batch(&parent)?;
                }
            }
        }
        self.finish_batch(&parent)
    }

    fn finish_batch(&mut self, parent: &Faults) -> Checked<()> {
        if self.batch.runs.last_faults.is_empty() {
            return Ok(());
        }
        self.batch.finish(&mut self.walker);
        self.count(parent);
        self.draw(parent);
        let listed = self.list(parent);
        self.batch.runs.clear();
        listed
    }

    fn count(&mut self, parent: &Faults) {
        for (lane, bytes) in self.batch.runs.faulty_outputs.drain(..) {
            self.tally.faulty_outputs.add(
                bytes,
                1,
                parent.and(self.batch.runs.last_faults[lane].fault),
            );
        }
        let (runs, totals) = (&self.batch.runs, &mut self.tally.totals);
        let size = |lanes: LaneSet| u64::from(lanes.count_ones());
        for (total, &lanes) in totals.verdicts.iter_mut().zip(&runs.verdicts) {
            *total += size(lanes);
        }
        totals.proven_hangs += size(runs.verdicts[Verdict::Hang as usize] & runs.proven_loops);
        runs.violations
            .iter()
            .for_each(|&violation| totals.add_safety(violation));
        for &(feature, lanes) in &runs.unsupported {
            let first = runs.last_faults[lanes.trailing_zeros() as usize].fault;
            totals.add_unsupported(feature, size(lanes), parent.and(first));
        }
        if self.pass.is_extended() {
            let horizon = self.pass.campaign.horizon;
            for lane in each_lane(runs.lanes_where(|verdict| !verdict.is_exploitable())) {
                let (from, to) = (runs.resumed_at[lane], runs.last_ticks[lane]);
                totals.extensible_ticks += u64::from(to.min(horizon).saturating_sub(from));
                totals.past_horizon += u64::from(to > horizon.max(from));
            }
        }
    }

    fn draw(&mut self, parent: &Faults) {
        let runs = &self.batch.runs;
        let rank = sample::rank(&parent.and(runs.last_faults[0].fault));
        for (drawn, &lanes) in self.tally.drawn.iter_mut().zip(&runs.verdicts) {
            if lanes != 0 && drawn.as_ref().is_none_or(|(best, _)| rank < *best) {
                let lane = each_lane(lanes).nth(rank as usize % lanes.count_ones() as usize);
                *drawn = lane.map(|lane| (rank, parent.and(runs.last_faults[lane].fault)));
            }
        }
    }

    fn list(&mut self, parent: &Faults) -> Checked<()> {
        let runs = &self.batch.runs;
        let lists_all = self.pass.order == 1 || self.pass.options.all_runs;
        let is_listed = |verdict: Verdict| lists_all || verdict.is_finding();
        for lane in
            each_lane(runs.lanes_where(|verdict| is_listed(verdict) || self.checker.is_some()))
        {
            let (last, verdict) = (runs.last_faults[lane], runs.verdict(lane));
            let faults = parent.and(last.fault);
            if let Some(checker) = &mut self.checker {
                checker.check(&faults, verdict)?;
            }
            if is_listed(verdict) {
                let explanation = verdict
                    .is_finding()
                    .then(|| self.causes.explain(&self.walker, last, verdict));
                self.tally.listed.push(Run {
                    faults,
                    verdict,
                    explanation,
                });
            }
        }
        Ok(())
    }
}
