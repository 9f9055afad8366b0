use std::path::PathBuf;

use glitchwright_report::{render::render, stored::Stored, terminal::style::Inert};

use crate::{
    console,
    exit::{Failure, Status},
    gate::GateOption,
};

const EXAMPLES: &str = "Examples:
  glitchwright report results
  glitchwright report merged --baseline accepted

Exits with 0 once the files are written. With --baseline it is a gate: 1 means new findings, and
3 an unfinished run.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// The folder of a campaign or a bench run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    gate: GateOption,
}

impl Report {
    pub fn execute(self) -> Result<Status, Failure> {
        let run = Stored::open(&self.folder)?;
        crate::out::keep_out_of_releases(&self.folder)?;
        let gate = self.gate.open(run.kind(), Some(&self.folder))?;
        if gate.is_set() {
            if let Some(why) = run.partial() {
                console::show(format_args!("This result is partial: {}.\n", Inert(why)));
            }
            return gate.judge(&self.folder, status(&run));
        }
        for name in render(&self.folder)? {
            let path = self.folder.join(name);
            console::show(format_args!("Wrote {}\n", Inert(path.to_string_lossy())));
        }
        Ok(Status::Clean)
    }
}

fn status(run: &Stored) -> Status {
    match run {
        Stored::Campaign(run) if run.results.complete => {
            Status::found_if(run.results.exploitable() > 0)
        }
        Stored::Campaign(_) => Status::CannotVouch,
        Stored::Bench(run) => run.record.bench.status.into(),
    }
}
