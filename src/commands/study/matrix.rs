//! The study's builds, and how many faults are tried on each.

use std::path::Path;

use glitchwright_campaign::{load::LoadError, plan::Plan};
use glitchwright_report::study::Label;
use itertools::iproduct;

const SECURE_BOOT: &str = "secure-boot";
const TARGETS: [&str; 2] = [SECURE_BOOT, "motor-supervisor"];
const VARIANTS: [&str; 3] = ["base", "hardened", "mended"];
const LEVELS: [&str; 3] = ["O0", "O2", "Os"];
const CPUS: [&str; 2] = ["cortex-m3", "rv32i"];

/// The hardened verifier at `-O2`, less one countermeasure each. They get single faults only.
const REDUCED: [&str; 7] = [
    "without-second-computation",
    "without-second-test",
    "without-second-pass",
    "without-step-counter",
    "without-loop-counter",
    "without-complement",
    "without-multi-bit-results",
];

/// The vectors that are refused only after hashing, and those that are refused before it.
const LONG_VECTORS: [&str; 2] = ["forged", "zero-tag"];
const SHORT_VECTORS: [&str; 2] = ["rollback", "bad-magic"];

pub const HIGHEST_ORDER: u32 = 3;
/// Triples are tried up to this tick, which is past the last header check of the optimised builds.
/// Under the default horizon they would number hundreds of millions for each build and vector.
pub const TRIPLES_HORIZON: u32 = 300;

/// Every search of the study up to `most_faults`, from the `firmware/` below `folder`.
pub fn load(folder: &Path, most_faults: u32) -> Result<(Vec<Label>, Vec<Plan>), LoadError> {
    let mut searches = Vec::new();
    let reduced = iproduct!([SECURE_BOOT], REDUCED, ["O2"], CPUS);
    for (target, variant, level, cpu) in iproduct!(TARGETS, VARIANTS, LEVELS, CPUS).chain(reduced) {
        let label = Label {
            target,
            variant,
            level,
            cpu,
        };
        let file = folder.join(format!("firmware/{target}/builds-{cpu}.toml"));
        let mut plan = Plan::load_build(&file, Some(&format!("{variant}-{level}")))?;
        let name = format!("{target}-{variant}-{level}-{cpu}");
        for vector in &mut plan.vectors {
            vector.order = order(label, &vector.name).min(most_faults);
        }
        let triples = (most_faults >= 3 && gets_triples(label)).then(|| triples(&plan, &name));
        plan.build = Some(name);
        searches.extend([plan].into_iter().chain(triples).map(|plan| (label, plan)));
    }
    Ok(searches.into_iter().unzip())
}

/// The highest order that is run under the default horizon.
fn order(label: Label, vector: &str) -> u32 {
    match (label.variant, label.level, vector) {
        _ if label.lacks().is_some() => 1,
        _ if SHORT_VECTORS.contains(&vector) => 2,
        ("hardened", "O2", "forged") => 2,
        ("mended", "O2", _) if LONG_VECTORS.contains(&vector) => 2,
        _ => 1,
    }
}

fn gets_triples(label: Label) -> bool {
    label.target == SECURE_BOOT
        && matches!(label.variant, "hardened" | "mended")
        && label.level != "O0"
}

/// A search of its own, since a horizon holds for every order. The valid image stays in it as the
/// control that shows that a boot is possible, and sets the limit on a run's length.
fn triples(plan: &Plan, name: &str) -> Plan {
    let mut plan = plan.clone();
    plan.build = Some(format!("{name}-first-{TRIPLES_HORIZON}-ticks"));
    plan.faults.horizon = Some(TRIPLES_HORIZON);
    plan.vectors
        .retain(|vector| !LONG_VECTORS.contains(&vector.name.as_str()));
    for vector in &mut plan.vectors {
        if SHORT_VECTORS.contains(&vector.name.as_str()) {
            vector.order = 3;
        }
    }
    plan
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The builds that get exactly `order` on `vector`, when no more than `most_faults` are tried.
    fn searched(most_faults: u32, vector: &str, order: u32) -> Vec<String> {
        let (_, plans) = load(Path::new(env!("CARGO_MANIFEST_DIR")), most_faults).unwrap();
        let plans = plans.into_iter().filter(|plan| {
            let mut vectors = plan.vectors.iter();
            vectors.any(|it| it.name == vector && it.order == order)
        });
        plans.filter_map(|plan| plan.build).collect()
    }

    #[test]
    fn each_cpu_gets_long_pairs_and_short_triples_unless_the_order_is_capped() {
        for cpu in CPUS {
            let hardened = format!("secure-boot-hardened-O2-{cpu}");
            assert!(searched(2, "forged", 2).contains(&hardened));
            assert!(searched(2, "zero-tag", 2).contains(&format!("secure-boot-mended-O2-{cpu}")));
            for vector in SHORT_VECTORS {
                assert!(searched(3, vector, 3).contains(&format!("{hardened}-first-300-ticks")));
            }
        }
        assert!(searched(2, "rollback", 3).is_empty());
        assert!(searched(1, "forged", 2).is_empty());
    }
}
