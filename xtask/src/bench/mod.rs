//! `cargo xtask bench`: campaigns and the Unicorn baseline, measured in the same run.
//!
//! Progress goes to standard error and the table to standard output.

mod campaign;
mod ladder;
mod table;
mod workloads;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::prerequisites::UNICORN_VERSION;
use table::Row;
use workloads::{WORKLOADS, Workload};

const OUTPUT: &str = "target/bench";

pub fn run(sh: &Shell, filter: &str) -> Result<()> {
    let chosen: Vec<_> = WORKLOADS
        .iter()
        .filter(|each| each.name.contains(filter))
        .collect();
    ensure!(
        !chosen.is_empty(),
        "no workload's name contains `{filter}`; the workloads are {}",
        WORKLOADS
            .iter()
            .map(|each| each.name)
            .collect::<Vec<_>>()
            .join(", ")
    );
    sh.create_dir(OUTPUT)?;
    ladder::build(sh)?;
    let binary = build_release(sh)?;

    let mut lines = vec![table::HEADER.to_owned()];
    for workload in chosen {
        let row = measure(sh, &binary, workload).context(workload.name)?;
        lines.push(row.markdown());
    }
    println!("{}\n", lines.join("\n"));
    println!(
        "Measured on {} with {} cores. Rates are for one thread. The ladder's is the median of {} \
         samples under Unicorn {UNICORN_VERSION}. Targets are in brackets.",
        cpu_model(sh).as_deref().unwrap_or("an unknown CPU"),
        std::thread::available_parallelism()?,
        ladder::REPEATS,
    );
    Ok(())
}

fn build_release(sh: &Shell) -> Result<PathBuf> {
    cmd!(
        sh,
        "cargo build --release --package glitchwright --target-dir target"
    )
    .run()?;
    Ok(sh.current_dir().join("target/release/glitchwright"))
}

fn measure(sh: &Shell, binary: &Path, workload: &'static Workload) -> Result<Row> {
    let one = campaign::measure(sh, binary, workload, 1)?;
    let two = campaign::measure(sh, binary, workload, 2)?;
    ensure!(
        one.results_json == two.results_json,
        "one thread and two gave different results"
    );
    Ok(Row {
        workload,
        runs: one.runs,
        one_thread: one.cost,
        two_threads: two.cost,
        ladder_rate: ladder::rate(sh, &workload.baseline, one.golden_length)?,
    })
}

fn cpu_model(sh: &Shell) -> Option<String> {
    let cpus = sh.read_file("/proc/cpuinfo").ok()?;
    let line = cpus.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
