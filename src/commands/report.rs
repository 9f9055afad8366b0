use std::path::PathBuf;

use glitchwright_report::{render::render, terminal::style::Inert};

use crate::{
    console,
    exit::{Failure, Status},
};

#[derive(clap::Args)]
pub struct Report {
    /// The folder of a campaign or a bench run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Report {
    pub fn execute(self) -> Result<Status, Failure> {
        for name in render(&self.folder)? {
            let path = self.folder.join(name);
            console::show(format_args!("Wrote {}\n", Inert(path.to_string_lossy())));
        }
        Ok(Status::Clean)
    }
}
