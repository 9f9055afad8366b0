//! The command line: one subcommand for each job.

use anyhow::Result;
use clap::Parser;
use unicorn_runner::{differential, unicorn};

#[derive(Parser)]
#[command(about, version)]
enum Job {
    /// Compare single instructions on Glitchwright's core and on Unicorn
    Differential(differential::Options),
    /// Print the version of the linked Unicorn
    UnicornVersion,
}

fn main() -> Result<()> {
    match Job::parse() {
        Job::Differential(options) => differential::run(&options)?,
        Job::UnicornVersion => println!("{}", unicorn::version()),
    }
    Ok(())
}
