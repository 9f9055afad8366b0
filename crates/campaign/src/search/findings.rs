//! Groups runs by the instructions that matter to them.

use std::collections::{BTreeMap, BTreeSet};

use glitchwright_results::{Cause, Contribution, Finding};
use itertools::Itertools;

use super::{
    cause::{Explanation, Sites},
    sample::Sample,
    walker::Walker,
};
use crate::{Faults, Model, Subject, Verdict, firmware::Inspector};

/// How many of a finding's runs with more than one fault the self-check makes again.
const CHECKED_PER_FINDING: usize = 100;

#[derive(Default)]
pub(super) struct Findings(BTreeMap<(Verdict, Sites), Group>);

struct Group {
    /// The first in the order in which runs are listed.
    example: Faults,
    models: BTreeSet<Vec<Model>>,
    runs: BTreeMap<(u32, Cause), u64>,
    higher_order: Sample,
}

impl Findings {
    pub fn add(&mut self, faults: &Faults, verdict: Verdict, explanation: Explanation) {
        let Explanation { cause, core, sites } = explanation;
        let group = self.0.entry((verdict, sites)).or_insert_with(|| Group {
            example: core.clone(),
            models: BTreeSet::new(),
            runs: BTreeMap::new(),
            higher_order: Sample::new(CHECKED_PER_FINDING),
        });
        group
            .models
            .insert(core.iter().map(|fault| fault.model).collect());
        *group.runs.entry((faults.len() as u32, cause)).or_default() += 1;
        if core < group.example {
            group.example = core;
        }
        if faults.len() > 1 && verdict.is_exploitable() {
            group.higher_order.offer(faults);
        }
    }

    pub fn sampled(&self) -> impl Iterator<Item = (&Faults, Verdict)> {
        let groups = self.0.iter();
        groups
            .flat_map(|((verdict, _), group)| group.higher_order.runs().map(|run| (run, *verdict)))
    }

    /// Those that need the fewest faults come first, and among them the earliest.
    pub fn describe(
        &self,
        subject: &Subject<'_>,
        wanted: impl Fn(Verdict) -> bool,
    ) -> Vec<Finding> {
        let inspector = subject.plan.firmware.inspector(subject.plan.setup.cpu);
        let mut walker = Walker::new(subject);
        self.0
            .iter()
            .filter(|((verdict, _), _)| wanted(*verdict))
            .sorted_by_key(|(_, group)| (group.example.len(), &group.example))
            .map(|((verdict, sites), group)| {
                group.describe(*verdict, sites, &mut walker, &inspector)
            })
            .collect()
    }
}

impl Group {
    fn describe(
        &self,
        verdict: Verdict,
        sites: &Sites,
        walker: &mut Walker<'_>,
        inspector: &Inspector<'_>,
    ) -> Finding {
        // Code in RAM is there only once the run has put it there.
        walker.follow(&self.example);
        let contribution = |(&(order, cause), &runs)| Contribution { order, cause, runs };
        Finding {
            outcome: verdict.outcome(),
            instructions: sites
                .iter()
                .map(|&pc| inspector.describe(&walker.machine, pc))
                .collect(),
            example: self.example.to_string(),
            models: self
                .models
                .iter()
                .map(|models| models.iter().map(|model| model.family()).join("+"))
                .unique()
                .collect(),
            runs: self.runs.iter().map(contribution).collect(),
        }
    }
}
