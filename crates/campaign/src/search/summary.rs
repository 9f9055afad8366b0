//! Sums up the passes of one vector.

use std::collections::BTreeMap;

use glitchwright_results::{
    Hangs, OrderResults, OutcomeRow, SelfCheck, UnsupportedUse, VectorResults,
};

use itertools::Itertools;

use super::{
    Disagreement, FaultyOutputs, Listener, Options, Verify,
    findings::Findings,
    sample::Sample,
    self_check,
    tally::{Run, Tally, Totals},
};
use crate::{Faults, Model, Subject, Verdict};

/// How many runs of each order and verdict that is not exploitable the self-check makes again.
const CHECKED_PER_VERDICT: usize = 32;

pub(super) struct Summary<'a> {
    subject: &'a Subject<'a>,
    options: &'a Options,
    orders: Vec<Totals>,
    findings: Findings,
    pub faulty_outputs: FaultyOutputs,
    /// The first model of each row of `first_order`.
    families: Vec<Model>,
    first_order: Vec<OutcomeRow>,
    exploitable_first_order: Vec<(Faults, Verdict)>,
    others: BTreeMap<(usize, Verdict), Sample>,
}

impl<'a> Summary<'a> {
    pub fn new(subject: &'a Subject<'a>, options: &'a Options) -> Self {
        let models = subject.plan.faults.models.iter().copied();
        let families = models
            .dedup_by(|a, b| a.family() == b.family())
            .collect_vec();
        Self {
            subject,
            options,
            orders: Vec::new(),
            findings: Findings::default(),
            faulty_outputs: FaultyOutputs::default(),
            first_order: vec![OutcomeRow::default(); families.len()],
            families,
            exploitable_first_order: Vec::new(),
            others: BTreeMap::new(),
        }
    }

    /// Starts the next order, and returns how many runs it should have.
    pub fn begin_order(&mut self, first: &[(u32, u32)]) -> u64 {
        let first_order: u64 = first.iter().map(|&(_, faults)| u64::from(faults)).sum();
        let shards = self.options.shard.map_or(1, |shard| shard.count);
        let runs = match self.orders.last() {
            None => first_order,
            Some(below) if self.subject.is_uniform() => {
                below.extensible_ticks * self.subject.plan.faults.models.len() as u64
            }
            Some(below) => {
                let per_tick = first_order as f64 * f64::from(shards)
                    / f64::from(self.subject.golden.length());
                (below.extensible_ticks as f64 * per_tick) as u64
            }
        };
        self.orders.push(Totals {
            safety: self.subject.judge.safety.blank_results(),
            ..Totals::default()
        });
        runs
    }

    pub fn add(&mut self, tally: Tally) {
        let order = self.orders.len();
        self.orders[order - 1].add(tally.totals);
        self.faulty_outputs.absorb(tally.faulty_outputs);
        for Run {
            faults,
            verdict,
            explanation,
        } in tally.listed
        {
            if let Some(explanation) = explanation {
                self.findings.add(&faults, verdict, explanation);
            }
            if order == 1 {
                self.add_first_order(faults, verdict);
            }
        }
        for (verdict, drawn) in Verdict::ALL.into_iter().zip(tally.drawn) {
            if let Some((_, faults)) = drawn.filter(|_| order > 1 && !verdict.is_exploitable()) {
                self.offer(&faults, verdict);
            }
        }
    }

    fn add_first_order(&mut self, faults: Faults, verdict: Verdict) {
        let row = self
            .families
            .partition_point(|&first| first <= faults[0].model)
            - 1;
        self.first_order[row].push(faults[0].tick, verdict.outcome());
        if verdict.is_exploitable() {
            self.exploitable_first_order.push((faults, verdict));
        } else {
            self.offer(&faults, verdict);
        }
    }

    fn offer(&mut self, faults: &Faults, verdict: Verdict) {
        let sample = self.others.entry((faults.len(), verdict));
        sample
            .or_insert_with(|| Sample::new(CHECKED_PER_VERDICT))
            .offer(faults);
    }

    /// Makes the sampled runs again, unless all were checked as they were made, and counts them.
    pub fn check(
        &self,
        checked: &mut SelfCheck,
        listener: &mut dyn Listener,
    ) -> Result<(), Box<Disagreement>> {
        let mut count =
            |order: usize, verdict: Verdict, runs: u64| match (verdict.is_exploitable(), order) {
                (true, 1) => checked.exploitable_first_order += runs,
                (true, _) => checked.exploitable_higher_order += runs,
                (false, _) => checked.other += runs,
            };
        if self.options.verify == Verify::All {
            for (totals, order) in self.orders.iter().zip(1..) {
                Verdict::ALL
                    .into_iter()
                    .zip(totals.verdicts)
                    .for_each(|(verdict, runs)| count(order, verdict, runs));
            }
            return Ok(());
        }
        let first_order = self
            .exploitable_first_order
            .iter()
            .map(|(faults, verdict)| (faults, *verdict));
        let others = self
            .others
            .iter()
            .flat_map(|(&(_, verdict), sample)| sample.runs().map(move |run| (run, verdict)));
        let runs: Vec<_> = first_order
            .chain(self.findings.sampled())
            .chain(others)
            .collect();
        runs.iter()
            .for_each(|(faults, verdict)| count(faults.len(), *verdict, 1));
        self_check::check_all(self.subject, &runs, self.options.jobs, listener)
    }

    pub fn count_hangs(&self, hangs: &mut Hangs) {
        for totals in &self.orders {
            hangs.proven += totals.proven_hangs;
            hangs.at_limit += totals.verdicts[Verdict::Hang as usize] - totals.proven_hangs;
        }
    }

    pub fn into_results(self) -> VectorResults {
        let Subject { plan, vector, .. } = self.subject;
        let cut_short =
            std::iter::once(0).chain(self.orders.iter().map(|totals| totals.past_horizon));
        let orders = self.orders.iter().zip(cut_short).zip(1..);
        VectorResults {
            name: vector.name.clone(),
            build: plan.build.clone(),
            golden: self.subject.summary(),
            ticks_in_scope: self
                .subject
                .golden
                .in_scope
                .iter()
                .map(|range| range.len() as u32)
                .sum(),
            forbid: vector
                .forbid
                .iter()
                .map(|&stop| plan.stops[stop].name.clone())
                .collect(),
            orders: orders
                .map(|((totals, cut), order)| order_results(order, totals, cut))
                .collect(),
            findings: self
                .findings
                .describe(self.subject, Verdict::is_exploitable),
            unconfirmed: self
                .findings
                .describe(self.subject, |verdict| verdict == Verdict::Unconfirmed),
            first_order: self.first_order,
        }
    }
}

fn order_results(order: u32, totals: &Totals, cut_by_horizon: u64) -> OrderResults {
    let mut outcomes = BTreeMap::new();
    for (verdict, runs) in Verdict::ALL
        .into_iter()
        .zip(totals.verdicts)
        .filter(|&(_, runs)| runs > 0)
    {
        *outcomes.entry(verdict.outcome()).or_default() += runs;
    }
    let unsupported = totals
        .unsupported
        .iter()
        .map(|(&feature, (runs, example))| UnsupportedUse {
            feature: feature.to_owned(),
            runs: *runs,
            example: example.to_string(),
        });
    OrderResults {
        order,
        runs: totals.runs(),
        outcomes,
        unconfirmed: totals.verdicts[Verdict::Unconfirmed as usize],
        cut_by_horizon,
        safety: totals.safety,
        unsupported: unsupported.collect(),
    }
}
