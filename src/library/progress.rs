use glitchwright_campaign::{Subject, search::Listener};

/// How far a campaign has come.
///
/// It goes through each build, vector and order in turn, first searching and then checking itself.
/// The counts start again at each of these stages.
#[derive(Clone, Debug)]
pub struct Progress {
    build: Option<String>,
    vector: String,
    order: u32,
    is_checking: bool,
    done: u64,
    total: u64,
}

impl Progress {
    /// The build's name, if the campaign has `[[build]]` tables.
    pub fn build(&self) -> Option<&str> {
        self.build.as_deref()
    }

    /// The vector that is being faulted.
    pub fn vector(&self) -> &str {
        &self.vector
    }

    /// The faults in each run.
    pub fn order(&self) -> u32 {
        self.order
    }

    /// Whether this stage is the self-check, which makes some runs again.
    pub fn is_checking(&self) -> bool {
        self.is_checking
    }

    /// The runs of this stage so far.
    pub fn done(&self) -> u64 {
        self.done
    }

    /// All runs of this stage. Above order 1 it can be an estimate, but never below [`Self::done`].
    pub fn total(&self) -> u64 {
        self.total.max(self.done)
    }
}

pub(crate) struct Reporter<'a> {
    report: &'a mut dyn FnMut(&Progress),
    stage: Option<Progress>,
}

impl<'a> Reporter<'a> {
    pub fn new(report: &'a mut dyn FnMut(&Progress)) -> Self {
        Self {
            report,
            stage: None,
        }
    }
}

impl Listener for Reporter<'_> {
    fn begin(&mut self, subject: &Subject<'_>, order: u32, runs: u64) {
        (self.report)(self.stage.insert(Progress {
            build: subject.plan.build.clone(),
            vector: subject.vector.name.clone(),
            order,
            is_checking: false,
            done: 0,
            total: runs,
        }));
    }

    fn begin_check(&mut self, _subject: &Subject<'_>, runs: u64) {
        if let Some(stage) = &mut self.stage {
            (stage.is_checking, stage.done, stage.total) = (true, 0, runs);
            (self.report)(stage);
        }
    }

    fn advance(&mut self, runs: u64) {
        if let Some(stage) = &mut self.stage {
            stage.done += runs;
            (self.report)(stage);
        }
    }
}
