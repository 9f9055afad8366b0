//! `cargo xtask bench`: campaigns and the Unicorn baseline, measured in the same run.
//!
//! Progress goes to standard error and the table to standard output.

mod campaign;
mod ladder;
mod table;
mod variations;
mod workloads;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::prerequisites::UNICORN_VERSION;
use table::Row;
use workloads::{WORKLOADS, Workload};

const OUTPUT: &str = "target/bench";
/// The name by which the filter chooses the second table.
const VARIATIONS: &str = "variations";

const MOST_SECONDS_ON_ONE_THREAD: f64 = 100.0;

pub fn run(sh: &Shell, filter: &str) -> Result<()> {
    let chosen: Vec<_> = WORKLOADS
        .iter()
        .filter(|each| each.name.contains(filter))
        .collect();
    ensure!(
        !chosen.is_empty() || VARIATIONS.contains(filter),
        "no workload's name contains `{filter}`; there are {} and {VARIATIONS}",
        WORKLOADS
            .iter()
            .map(|each| each.name)
            .collect::<Vec<_>>()
            .join(", ")
    );
    sh.create_dir(OUTPUT)?;
    ladder::build(sh)?;
    crate::third_party::build(sh)?;
    let binary = build_release(sh)?;

    println!("{}", table::HEADER);
    for workload in chosen {
        let row = measure(sh, &binary, workload).context(workload.name)?;
        println!("{}", row.markdown());
    }
    if VARIATIONS.contains(filter) {
        println!("\n{}", variations::measure(sh, &binary)?);
    }
    println!();
    println!(
        "Measured on {} with {} cores. Rates are for one thread, where it ran alone. The ladder's is the median of {} \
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
    let two = campaign::measure(sh, binary, workload.arguments, 2)?;
    let mut one_thread = None;
    if two.cost.cpu_seconds < MOST_SECONDS_ON_ONE_THREAD {
        let one = campaign::measure(sh, binary, workload.arguments, 1)?;
        ensure!(
            one.results_json == two.results_json,
            "one thread and two gave different results"
        );
        one_thread = Some(one.cost);
    }
    Ok(Row {
        workload,
        runs: two.runs,
        pruned: two.pruned,
        one_thread,
        two_threads: two.cost,
        ladder_rate: ladder::rate(sh, &workload.baseline, two.golden_length)?,
    })
}

fn cpu_model(sh: &Shell) -> Option<String> {
    let cpus = sh.read_file("/proc/cpuinfo").ok()?;
    let line = cpus.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
