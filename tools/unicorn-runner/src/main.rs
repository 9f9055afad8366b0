//! The command line: one subcommand for each job.

use anyhow::Result;
use clap::Parser;
use unicorn_runner::unicorn;

#[derive(Parser)]
#[command(about, version)]
enum Job {
    /// Print the version of the linked Unicorn
    UnicornVersion,
}

fn main() -> Result<()> {
    match Job::parse() {
        Job::UnicornVersion => println!("{}", unicorn::version()),
    }
    Ok(())
}
