//! The command line: one subcommand for each job.

use anyhow::Result;
use clap::Parser;
use unicorn_runner::{campaign, differential, unicorn};

#[derive(Parser)]
#[command(about, version)]
enum Job {
    /// Make the runs that `glitchwright crosscheck` asks for on standard input
    Campaign(campaign::Options),
    /// Compare single instructions on Glitchwright's core and on Unicorn
    Differential(differential::Options),
    /// Print the version of the linked Unicorn
    UnicornVersion,
}

fn main() -> Result<()> {
    match Job::parse() {
        Job::Campaign(options) => campaign::serve(&options)?,
        Job::Differential(options) => differential::run(&options)?,
        Job::UnicornVersion => println!("{}", unicorn::version()),
    }
    Ok(())
}
