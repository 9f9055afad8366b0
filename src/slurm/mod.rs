//! `run --slurm N`: has a Slurm job array make the shards, and merges them.
//!
//! The shards' folders lie in the run's checkpoint, which the nodes must see at the same path.

mod cluster;
mod watch;

use std::{env, ffi::OsString, fs, num::NonZeroUsize, path};

use glitchwright_campaign::limits::MAX_SHARDS;
use glitchwright_report::{
    checkpoint,
    folder::{CHECKPOINT, Folder},
    render::render,
    request::Request,
};
use glitchwright_results::{Evidence, Results};
use itertools::Itertools;

use self::{
    cluster::Cluster,
    watch::{Ending, Watch},
};
use crate::{
    exit::{Failure, Status},
    merge::{MergeError, Merger},
    out::{Out, OutError},
    session::{Admission, Resume, Session, Sitting, admit, command_to_resume, reopen},
};

const SCRIPT: &str = include_str!("task.sh");
/// The options of sbatch on which finding and following the tasks depends.
const RESERVED: &str = "array chdir clusters job-name nodes ntasks parsable test-only wait wrap";

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
pub struct Slurm {
    /// Make the run as a Slurm job array of N shards, wait for them and merge them
    #[arg(long = "slurm", id = "slurm", value_name = "N", conflicts_with = "shard",
          value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS))]
    pub shards: Option<u32>,
    /// An option for sbatch, such as partition=short or time=2:00:00; may be repeated
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true,
          value_parser = sbatch_option)]
    sbatch: Vec<String>,
    /// How often a shard that fails or runs out of time is submitted again
    #[arg(long, value_name = "N", requires = "slurm", default_value_t = 5)]
    resubmit: u32,
}

/// What each task runs.
pub struct Work {
    pub shards: u32,
    /// Those of `glitchwright`, but for the shard, its folder and its threads.
    pub arguments: Vec<OsString>,
    pub jobs: Option<NonZeroUsize>,
}

impl Slurm {
    pub fn run(
        &self,
        session: &Session<'_>,
        out: &Out,
        folder: &Folder,
        resume: Resume,
        work: Work,
    ) -> Result<(Results, Evidence), Failure> {
        let unwritable = OutError::writing(folder.path());
        let cluster = Cluster::of(&folder.path().canonicalize().map_err(&unwritable)?)?;
        let request = Request {
            slurm: Some(work.shards),
            ..session.request()
        };
        let checkpoint = match admit(out, folder, &request, resume)? {
            Admission::Finished(stored) => return reopen(folder, *stored),
            Admission::Unfinished(checkpoint) => Some(*checkpoint),
            Admission::Afresh => {
                watch::cancel_and_wait(&cluster)?;
                None
            }
        };
        let (command, is_new) = (
            command_to_resume(out, folder.path(), resume),
            checkpoint.is_none(),
        );
        let sitting = Sitting::open(session, folder, request, checkpoint, command)?;

        let place = path::absolute(folder.path().join(CHECKPOINT)).map_err(&unwritable)?;
        fs::write(place.join("task.sh"), SCRIPT).map_err(&unwritable)?;
        let script = [
            place.join("task.sh").into(),
            place.clone().into(),
            work.shards.to_string().into(),
            env::current_exe().map_err(&unwritable)?.into(),
        ];
        let cpus = work.jobs.map(|jobs| format!("--cpus-per-task={jobs}"));
        let mut watch = Watch::new(
            &cluster,
            &place,
            work.shards,
            cpus.into_iter().chain(self.sbatch.clone()).collect(),
            script.into_iter().chain(work.arguments).collect(),
        );
        match watch.run(self.resubmit) {
            Ending::Done => {}
            Ending::Unfinished(why) => return Err(sitting.stopped(why)),
            Ending::Untrusted(error) => return Err(Status::CannotVouch.because(error)),
            Ending::Refused(error) => {
                if is_new && !watch.has_submitted() {
                    sitting.abandon();
                }
                return Err(error.into());
            }
        }

        let shards = (1..=work.shards).map(|shard| place.join(shard.to_string()));
        let shards = shards.collect_vec();
        let merger = Merger::open(&shards[0], &shards[1..])?;
        // The files can have changed while the tasks were waiting.
        let asked = Request {
            verify_all: false,
            ..session.request()
        };
        let differences = asked.differences(&merger.request);
        if !differences.is_empty() {
            return Err(Failure::from(MergeError::Foreign {
                folder: shards[0].clone(),
                first: folder.path().to_owned(),
                differences,
            }));
        }
        let merged = (merger.publish(folder)).map_err(|error| sitting.unwritable(error))?;
        drop(sitting);
        checkpoint::remove_from(folder.path()).map_err(unwritable)?;
        render(folder.path())?;
        Ok(merged)
    }
}

/// With or without its dashes.
fn sbatch_option(text: &str) -> Result<String, String> {
    let option = text.strip_prefix("--").unwrap_or(text);
    let name = option.split('=').next().unwrap_or_default();
    let is_a_name = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|it| it.is_ascii_lowercase() || it == '-');
    // sbatch takes any unambiguous beginning of a name.
    let reserved = RESERVED.split(' ').find(|it| it.starts_with(name));
    match (is_a_name, reserved) {
        (false, _) => Err("write one long option as NAME=VALUE, such as partition=short".into()),
        (true, Some(name)) => Err(format!("Glitchwright must have `{name}` to itself")),
        (true, None) => Ok(format!("--{option}")),
    }
}
