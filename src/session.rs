//! A search from its controls to its files, as every command that runs campaigns makes one.

use std::{io, path::Path};

use glitchwright_campaign::{
    Campaign, Faults, Subject, Verdict, listing,
    plan::Plan,
    search::{Engine, FaultyOutputs, Listener, Options, SearchError, Searched, estimate, search},
};
use glitchwright_report::{
    folder::{self, Draft, Folder},
    output_list::{OutputList, OutputRow},
    render::render,
    run_list::{Row, RunList},
    terminal::Preamble,
};
use glitchwright_results::{BuildSource, CampaignEvidence, Estimate, Evidence, InputFile, Results};
use itertools::Itertools;

use crate::{
    console,
    exit::Failure,
    out::{Out, OutError},
    progress::Progress,
    provenance::Provenance,
    repository,
};

pub struct Session<'a> {
    campaigns: Vec<Campaign<'a>>,
    options: &'a Options,
    provenance: Provenance,
}

impl<'a> Session<'a> {
    /// Runs the controls of each plan, and shows them.
    pub fn prepare(plans: &'a [Plan], options: &'a Options) -> Result<Self, Failure> {
        let session = Self::new(plans, options)?;
        for campaign in &session.campaigns {
            console::show(Preamble {
                build: &campaign.summary(),
                source: &source(campaign.plan),
            });
        }
        Ok(session)
    }

    /// Runs the controls of each plan.
    pub fn new(plans: &'a [Plan], options: &'a Options) -> Result<Self, Failure> {
        let provenance = Provenance::of(Path::new(plans[0].source.name()));
        Ok(Self {
            campaigns: plans.iter().map(Campaign::prepare).try_collect()?,
            options,
            provenance,
        })
    }

    pub fn campaigns(&self) -> &[Campaign<'a>] {
        &self.campaigns
    }

    pub fn estimate(&self) -> Vec<Estimate> {
        estimate(&self.campaigns, self.options)
    }

    /// No file is published, and no earlier one is touched, until the self-check has passed.
    pub fn run(&self, out: &Out, folder: &Folder) -> Result<(Results, Evidence), Failure> {
        out.claim(folder, || self.is_stored_in(folder).unwrap_or(false))?;
        let unwritable = OutError::writing(folder.path());
        let mut recorder = Recorder::new(self, folder).map_err(&unwritable)?;
        let searched = match search(&self.campaigns, self.options, &mut recorder) {
            Err(SearchError::Listener(error)) => return Err(unwritable(error).into()),
            searched => searched?,
        };
        let listing = listing::collect(&self.campaigns, &searched.results);
        let evidence = self.evidence(&searched);
        let publish = || {
            let mut drafts = recorder.finish()?;
            drafts.push(folder.draft_dense_json(folder::LISTING, &listing)?);
            drafts.push(folder.draft_json(folder::EVIDENCE, &evidence)?);
            // Last, so that whoever finds it can count on the rest.
            drafts.push(folder.draft_json(folder::RESULTS, &searched.results)?);
            folder.clear()?;
            drafts.into_iter().try_for_each(Draft::publish)
        };
        publish().map_err(unwritable)?;
        render(folder.path())?;
        Ok((searched.results, evidence))
    }

    fn is_stored_in(&self, folder: &Folder) -> io::Result<bool> {
        let results: Results = folder.read_json(folder::RESULTS)?;
        let evidence: Evidence = folder.read_json(folder::EVIDENCE)?;
        let vectors = self
            .campaigns
            .iter()
            .flat_map(|campaign| &campaign.plan.vectors);
        let faulted = vectors
            .filter(|vector| self.options.includes(vector))
            .map(|vector| (&vector.name, self.options.order_of(vector) as usize));
        Ok(evidence.header.inputs == self.inputs()
            && results.shard == self.options.shard
            && results
                .vectors
                .iter()
                .map(|vector| (&vector.name, vector.orders.len()))
                .eq(faulted))
    }

    fn inputs(&self) -> Vec<InputFile> {
        let inputs = self
            .campaigns
            .iter()
            .flat_map(|campaign| &campaign.plan.inputs);
        let inputs = inputs.unique_by(|input| (&input.name, &input.sha256));
        inputs
            .map(|input| InputFile {
                name: input.name.clone(),
                sha256: input.sha256.clone(),
            })
            .collect()
    }

    fn evidence(&self, searched: &Searched) -> Evidence {
        let (engine, simd) = match self.options.engine {
            Engine::Lanes(level) => ("lanes", Some(level.to_string())),
            Engine::Scalar => ("scalar", None),
        };
        Evidence {
            header: self.provenance.header(self.inputs()),
            campaign: CampaignEvidence {
                builds: self
                    .campaigns
                    .iter()
                    .map(|campaign| BuildSource {
                        repository: repository::paths(campaign.plan, &searched.results),
                        ..source(campaign.plan)
                    })
                    .collect(),
                engine: engine.to_owned(),
                simd,
                jobs: self.options.jobs.get(),
                self_check: searched.self_check,
                hangs: searched.hangs,
            },
        }
    }
}

pub fn source(plan: &Plan) -> BuildSource {
    BuildSource {
        file: plan.source.name().to_owned(),
        build: plan.build_in_file.clone(),
        firmware: plan.firmware_name.clone(),
        repository: Default::default(),
    }
}

/// Streams runs to their files and progress to the terminal.
struct Recorder {
    progress: Progress,
    exploitable: RunList,
    /// Present where a campaign has `confirm` conditions.
    unconfirmed: Option<RunList>,
    all: Option<RunList>,
    outputs: Option<OutputList>,
}

impl Recorder {
    fn new(session: &Session<'_>, folder: &Folder) -> io::Result<Self> {
        let any =
            |has: fn(&Plan) -> bool| session.campaigns.iter().any(|campaign| has(campaign.plan));
        let list = |name| RunList::new(folder.draft(name)?, any(|plan| plan.build.is_some()));
        Ok(Self {
            progress: Progress::new(),
            outputs: any(|plan| plan.exports_outputs)
                .then(|| OutputList::new(folder.draft(folder::OUTPUTS)?))
                .transpose()?,
            exploitable: list(folder::EXPLOITABLE)?,
            unconfirmed: any(|plan| !plan.confirm.is_empty())
                .then(|| list(folder::UNCONFIRMED))
                .transpose()?,
            all: session
                .options
                .all_runs
                .then(|| list(folder::ALL_RUNS))
                .transpose()?,
        })
    }

    fn finish(self) -> io::Result<Vec<Draft>> {
        [Some(self.exploitable), self.unconfirmed, self.all]
            .into_iter()
            .flatten()
            .map(RunList::finish)
            .chain(self.outputs.map(OutputList::finish))
            .collect()
    }
}

fn title(subject: &Subject<'_>) -> String {
    subject
        .plan
        .build
        .iter()
        .chain([&subject.vector.name])
        .join(" / ")
}

impl Listener for Recorder {
    fn begin(&mut self, subject: &Subject<'_>, order: u32, runs: u64) {
        self.progress
            .begin(&format!("{}, order {order}", title(subject)), runs);
    }

    fn begin_check(&mut self, subject: &Subject<'_>, runs: u64) {
        self.progress
            .begin(&format!("{}, self-check", title(subject)), runs);
    }

    fn outputs(&mut self, subject: &Subject<'_>, faulty: &FaultyOutputs) -> io::Result<()> {
        let Some(list) = &mut self.outputs else {
            return Ok(());
        };
        let (build, vector) = (subject.plan.build.as_deref(), &subject.vector.name);
        let golden = subject
            .judge
            .outputs
            .patches
            .iter()
            .flat_map(|patch| &patch.bytes)
            .copied()
            .collect_vec();
        list.add(&OutputRow {
            build,
            vector,
            bytes: &golden,
            runs: 0,
            faults: "",
        })?;
        faulty.iter().try_for_each(|(bytes, runs, first)| {
            list.add(&OutputRow {
                build,
                vector,
                bytes,
                runs,
                faults: &first.to_string(),
            })
        })
    }

    fn advance(&mut self, runs: u64) {
        self.progress.advance(runs);
    }

    fn run(&mut self, subject: &Subject<'_>, faults: &Faults, verdict: Verdict) -> io::Result<()> {
        let (build, vector) = (subject.plan.build.as_deref(), &subject.vector.name);
        let row = Row {
            build,
            vector,
            faults,
            outcome: verdict.outcome(),
        };
        let own_list = match verdict {
            Verdict::Unconfirmed => self.unconfirmed.as_mut(),
            _ => Some(&mut self.exploitable).filter(|_| verdict.is_exploitable()),
        };
        own_list
            .into_iter()
            .chain(&mut self.all)
            .try_for_each(|list| list.add(&row))
    }
}
