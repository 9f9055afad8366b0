//! Tries every fault and every combination of faults.
//!
//! Each vector and order is one pass. A pass is cut into [`units::Unit`]s, which threads explore
//! in any order and which are summed up in a fixed one, so the results do not depend on timing.

mod batch;
mod cause;
mod estimate;
mod explorer;
mod findings;
mod options;
mod outputs;
mod parallel;
mod sample;
mod self_check;
mod summary;
mod tally;
mod units;
mod walker;

use std::io;

use glitchwright_results::{FORMAT, Hangs, Results, SelfCheck};
use miette::Diagnostic;

pub use estimate::estimate;
pub use options::{Engine, Options, Verify};
pub use outputs::FaultyOutputs;
pub use parallel::in_order;
pub use sample::{SEED, Sample};
pub use self_check::Disagreement;

use self::{explorer::Explorer, summary::Summary, units::Units};
use crate::{Campaign, Faults, Subject, Verdict, limits::MAX_EXPORTED_BYTES};

/// Told of a search as it goes, on the thread that started it.
pub trait Listener {
    /// A pass starts. `runs` is exact at order 1, and wherever every tick gets every model.
    fn begin(&mut self, _subject: &Subject<'_>, _order: u32, _runs: u64) {}

    /// The self-check of a vector starts.
    fn begin_check(&mut self, _subject: &Subject<'_>, _runs: u64) {}

    /// So many more runs of the pass or the check are done.
    fn advance(&mut self, _runs: u64) {}

    /// A run that is exploitable or unconfirmed, or any run under [`Options::all_runs`]. They come
    /// by vector, order and fault, and have not been through the self-check yet.
    fn run(
        &mut self,
        _subject: &Subject<'_>,
        _faults: &Faults,
        _verdict: Verdict,
    ) -> io::Result<()> {
        Ok(())
    }

    /// A vector of a campaign that exports its outputs is done.
    fn outputs(&mut self, _subject: &Subject<'_>, _faulty: &FaultyOutputs) -> io::Result<()> {
        Ok(())
    }
}

impl Listener for () {}

/// A finished search whose self-check passed.
pub struct Searched {
    pub results: Results,
    pub self_check: SelfCheck,
    pub hangs: Hangs,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum SearchError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Disagreement(#[from] Box<Disagreement>),
    #[error(
        "self-check failed: order {order} of vector `{vector}` should have {expected} runs, but \
         {made} were made"
    )]
    #[diagnostic(help("this is a bug in Glitchwright; please report it with the campaign"))]
    Miscounted {
        vector: String,
        order: u32,
        expected: u64,
        made: u64,
    },
    #[error("the distinct faulty outputs come to more than {} MiB", MAX_EXPORTED_BYTES >> 20)]
    #[diagnostic(help("narrow the scope, lower the order, or export fewer bytes"))]
    TooManyOutputs,
    #[error("cannot record the runs")]
    Listener(#[from] io::Error),
}

/// What the units of one pass share.
#[derive(Clone, Copy)]
struct Pass<'a> {
    campaign: &'a Campaign<'a>,
    subject: &'a Subject<'a>,
    options: &'a Options,
    order: u32,
}

/// Searches each campaign, as one build of the results.
pub fn search(
    campaigns: &[Campaign<'_>],
    options: &Options,
    listener: &mut dyn Listener,
) -> Result<Searched, SearchError> {
    let every_run = options.verify == Verify::All;
    let mut self_check = SelfCheck {
        every_run,
        seed: sample::SEED,
        ..SelfCheck::default()
    };
    let (mut vectors, mut hangs) = (Vec::new(), Hangs::default());
    for campaign in campaigns {
        for subject in campaign
            .subjects
            .iter()
            .filter(|subject| options.includes(subject.vector))
        {
            let mut summary = Summary::new(subject, options);
            let first = units::first_faults(subject, options);
            for order in 1..=options.order_of(subject.vector) {
                Pass {
                    campaign,
                    subject,
                    options,
                    order,
                }
                .run(&first, &mut summary, listener)?;
            }
            summary.check(&mut self_check, listener)?;
            if subject.plan.exports_outputs {
                listener.outputs(subject, &summary.faulty_outputs)?;
            }
            summary.count_hangs(&mut hangs);
            vectors.push(summary.into_results());
        }
    }
    let results = Results {
        format: FORMAT,
        complete: true,
        shard: options.shard,
        builds: campaigns.iter().map(Campaign::summary).collect(),
        vectors,
    };
    Ok(Searched {
        results,
        self_check,
        hangs,
    })
}

impl Pass<'_> {
    /// Whether another pass adds a fault to the runs of this one.
    fn is_extended(self) -> bool {
        self.order < self.options.order_of(self.subject.vector)
    }

    fn run(
        self,
        first: &[(u32, u32)],
        summary: &mut Summary<'_>,
        listener: &mut dyn Listener,
    ) -> Result<(), SearchError> {
        let vector = &self.subject.vector.name;
        let expected = summary.begin_order(first);
        listener.begin(self.subject, self.order, expected);
        let mut made = 0;
        parallel::in_order(
            self.options.jobs,
            Units::new(self, first),
            || Explorer::new(self),
            |explorer, unit| explorer.explore(&unit),
            |tally| -> Result<(), SearchError> {
                let tally = tally?;
                let wanted = |verdict: Verdict| self.options.all_runs || verdict.is_finding();
                for run in tally.listed.iter().filter(|run| wanted(run.verdict)) {
                    listener.run(self.subject, &run.faults, run.verdict)?;
                }
                listener.advance(tally.totals.runs());
                made += tally.totals.runs();
                summary.add(tally);
                match summary.faulty_outputs.bytes() {
                    ..=MAX_EXPORTED_BYTES => Ok(()),
                    _ => Err(SearchError::TooManyOutputs),
                }
            },
        )?;
        // The order below foretold this count from the lengths of its runs.
        if made != expected && (self.order == 1 || self.subject.is_uniform()) {
            return Err(SearchError::Miscounted {
                vector: vector.clone(),
                order: self.order,
                expected,
                made,
            });
        }
        Ok(())
    }
}
