//! The project's own chores, run as `cargo xtask`.

mod archive;
mod bench;
mod cargo_test;
mod checks;
mod dist;
mod files;
mod firmware;
mod licences;
mod packages;
mod pages;
mod platforms;
mod prerequisites;
mod python;
mod quick;
mod rig;
mod stages;
mod study_page;
mod third_party;
mod unicorn_runner;
mod workflows;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install missing tools, then run every lint and test
    Test,
    /// Check the format, the lints, and the tests that need no outside tool
    Quick {
        /// Run only the tests whose `PROGRAM::NAME` contains this
        filter: Option<String>,
    },
    /// Run one stage of `test` or `quick`, by its name in their summary
    Stage {
        #[arg(value_parser = checks::named)]
        name: stages::Stage,
    },
    /// Check the licences and sources of all dependencies with cargo-deny
    Deny,
    /// Make the release archive for this machine's platform
    Dist {
        /// Pack the ordinary build of another profile, which holds paths of this machine
        #[arg(long, default_value = dist::PROFILE)]
        profile: String,
    },
    /// Check a build for AArch64 Linux under qemu-user
    Aarch64 {
        part: platforms::aarch64::Part,
        /// For the test programs, such as a part of a test's name
        #[arg(last = true)]
        options: Vec<String>,
    },
    /// Try a build for Windows under Wine, and compare its results with this machine's
    Wine,
    /// Rebuild the reference firmware's images and input vectors
    Firmware {
        /// Build nothing, and fail if a committed file is out of date
        #[arg(long)]
        check: bool,
    },
    /// Copy the tables and the figure of a full `glitchwright study` into docs/
    StudyPage {
        /// The study's output folder
        folder: PathBuf,
    },
    /// Lint the pages' scripts, and test the pages in Chromium
    Pages,
    /// Take the README's picture of the heat map anew
    Picture,
    /// Measure the size and the opening time of the largest pages, or of those in these folders
    PageSpeed { folders: Vec<PathBuf> },
    /// Fetch the libraries of examples/third-party and build its images
    ThirdParty,
    /// Measure campaigns beside a Unicorn baseline, and print a Markdown table
    Bench(bench::Options),
    /// Test the GPIO and USB serial drivers against a real kernel, under QEMU
    GpioSim,
    /// Measure how long power cuts last at a relay on loopback
    OffTime,
    /// Fetch Unicorn and build the runner that links it
    UnicornRunner,
    /// Compare the core with Unicorn on more than ten million single instructions
    Differential {
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let sh = shell_at_root()?;
    match task {
        Task::Test => stages::run(&sh, checks::TEST, checks::LINTS, &[]),
        Task::Quick { filter } => {
            let filter = (quick::FILTER, filter.as_deref().unwrap_or_default());
            stages::run(&sh, checks::QUICK, &[], &[filter])
        }
        Task::Stage { name: stage } => (stage.run)(&sh),
        Task::Deny => licences::check(&sh),
        Task::Dist { profile } => dist::make(&sh, &profile),
        Task::Aarch64 { part, options } => platforms::aarch64::check(&sh, part, &options),
        Task::Wine => platforms::wine::check(&sh),
        Task::Firmware { check: true } => firmware::check(&sh),
        Task::Firmware { check: false } => firmware::rebuild(&sh),
        Task::Differential { seed } => unicorn_runner::differential(&sh, seed),
        Task::StudyPage { folder } => study_page::update(&sh, &std::path::absolute(folder)?),
        Task::Pages => pages::check(&sh),
        Task::Picture => pages::run_script(&sh, "picture.js", &["docs/heat-map.png".into()]),
        Task::PageSpeed { folders } => {
            let folders = folders.into_iter().map(std::path::absolute);
            pages::run_script(&sh, "speed.js", &folders.collect::<Result<Vec<_>, _>>()?)
        }
        Task::ThirdParty => third_party::build(&sh),
        Task::GpioSim => rig::kernel::run(&sh),
        Task::OffTime => rig::off_time::run(&sh),
        Task::UnicornRunner => unicorn_runner::build(&sh),
        Task::Bench(options) => bench::run(&sh, &options),
    }
}

/// Every path in this crate is relative to the root of the repository.
fn shell_at_root() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(dunce::canonicalize(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/.."
    ))?);
    Ok(sh)
}
