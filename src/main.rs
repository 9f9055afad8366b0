//! The `glitchwright` command.

mod commands;
mod console;
mod embedded;
mod exit;
mod gate;
mod interrupt;
mod merge;
mod out;
mod progress;
mod provenance;
mod repository;
mod session;
mod slurm;

use std::process::ExitCode;

use clap::Parser;

/// Finds the instruction skips that break microcontroller firmware, by trying them all.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    interrupt::survive_size_limit();
    let status = Arguments::parse()
        .command
        .execute()
        .unwrap_or_else(|failure| {
            console::complain(&failure.report);
            failure.status
        });
    ExitCode::from(status as u8)
}
