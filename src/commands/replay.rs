use std::path::PathBuf;

use glitchwright_campaign::{Campaign, Faults, plan::Plan};
use glitchwright_report::terminal::Story;

use crate::{
    console,
    exit::{Failure, Status},
};

const EXAMPLES: &str = "Examples:
  glitchwright replay boot.toml --vector forged --faults skip:2@3129
  glitchwright replay boot.toml --vector forged --faults skip:1@40+skip:2@3129

Exits with 1 if the run is exploitable, and with 0 if it is not.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Replay {
    /// The campaign file
    campaign: PathBuf,
    /// Which of the file's builds, if it has several
    #[arg(long, value_name = "NAME")]
    build: Option<String>,
    /// The input to run with
    #[arg(long, value_name = "NAME")]
    vector: String,
    /// The run's faults, as the results spell them
    #[arg(long)]
    faults: Faults,
}

impl Replay {
    pub fn execute(self) -> Result<Status, Failure> {
        let mut plan = Plan::load_build(&self.campaign, self.build.as_deref())?;
        plan.admit(&self.faults)?;
        let vector = plan.vector_named(&self.vector)?;
        let replay = Campaign::prepare(&plan)?.subjects[vector].replay(&self.faults)?;
        console::show(Story(&replay));
        Ok(Status::found_if(replay.outcome.is_exploitable()))
    }
}
