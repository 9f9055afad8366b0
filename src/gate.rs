//! `--baseline`: a run fails only for what an earlier run does not have.

use std::{
    fs,
    path::{Path, PathBuf},
};

use glitchwright_report::{
    baseline::Baseline,
    folder::{self, Draft, Folder},
    render::render,
    stored::{Kind, Stored},
    terminal::Changes,
};
use glitchwright_results::baseline::State;

use crate::{
    console,
    exit::{Failure, Status},
    out::OutError,
};

#[derive(clap::Args)]
pub struct GateOption {
    /// Exit with 1 only for findings that the run in this folder does not have
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

pub struct Gate(Option<Baseline>);

impl GateOption {
    /// Before the run, so that a baseline that is of no use costs no time.
    pub fn open(&self, kind: Kind, out: Option<&Path>) -> Result<Gate, Failure> {
        let baseline = self.baseline.as_ref();
        let baseline = baseline.map(|folder| Baseline::open(folder, kind, out));
        Ok(Gate(baseline.transpose()?))
    }
}

impl Gate {
    /// Stores the comparison with the run in `path`, and renders that again. `status` is the run's
    /// own, and a baseline can only take away its findings.
    pub fn judge(&self, path: &Path, status: Status) -> Result<Status, Failure> {
        let Some(baseline) = &self.0 else {
            // `--resume` leaves a finished run in place, with the comparison of an earlier command.
            let stale = path.join(folder::BASELINE);
            if stale.exists() {
                fs::remove_file(stale).map_err(OutError::writing(path))?;
                render(path)?;
            }
            return Ok(status);
        };
        let comparison = baseline.compare(&Stored::open(path)?)?;
        Folder::create(path)
            .and_then(|folder| folder.draft_json(folder::BASELINE, &comparison))
            .and_then(Draft::publish)
            .map_err(OutError::writing(path))?;
        render(path)?;
        console::show(Changes(&comparison));
        Ok(match status {
            Status::Found => Status::found_if(comparison.with(State::New).next().is_some()),
            other => other,
        })
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }
}
