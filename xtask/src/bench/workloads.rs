//! What is measured, and the figures it should reach.

/// Wall time on one thread over wall time on two.
pub const TARGET_SCALING: f64 = 1.8;

pub struct Workload {
    pub name: &'static str,
    pub campaign: &'static str,
    pub vector: &'static str,
    pub order: u32,
    pub baseline: Baseline,
    /// Runs per CPU second, as a multiple of the baseline's.
    pub target_ratio: f64,
    pub target_megabytes: f64,
}

/// The same work, as the Unicorn ladder takes it.
pub struct Baseline {
    pub firmware: &'static str,
    /// The ladder puts it at the start of RAM.
    pub input: &'static str,
    pub stops: [&'static str; 2],
    /// Enough for a few seconds.
    pub sampled_runs: u32,
}

pub const WORKLOADS: &[Workload] = &[
    boot(
        "boot-m3-O2",
        "tests/cases/boot-m3-O2.toml",
        "tests/cases/boot-m3-O2.elf",
    ),
    boot(
        "boot-rv32i-O2",
        "tests/cases/boot-rv32i-O2.toml",
        "tests/cases/boot-rv32i-O2.elf",
    ),
];

const fn boot(name: &'static str, campaign: &'static str, firmware: &'static str) -> Workload {
    Workload {
        name,
        campaign,
        vector: "forged",
        order: 2,
        baseline: Baseline {
            firmware,
            input: "tests/cases/boot-forged.bin",
            stops: ["boot_image", "refuse_image"],
            sampled_runs: 100_000,
        },
        target_ratio: 60.0,
        target_megabytes: 256.0,
    }
}
