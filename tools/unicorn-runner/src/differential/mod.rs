//! Runs single instructions on the core and on Unicorn. `docs/instruction-set.md` has the method.

mod batch;
mod case;
mod encoding;
mod families;
mod known;
mod sides;
mod tally;

use anyhow::{Result, ensure};
use fastrand::Rng;
use glitchwright_cpu::Cpu;
use rayon::prelude::*;

use self::{batch::Batch, encoding::Encoding, tally::Tally};

#[derive(clap::Parser)]
pub struct Options {
    /// The CPUs to test
    #[arg(
        long = "cpu",
        value_delimiter = ',',
        default_value = "cortex-m0,cortex-m3,cortex-m4,cortex-m33,rv32i,rv32imc,rv32imac"
    )]
    cpus: Vec<Cpu>,
    /// Random 32-bit encodings for each family and CPU
    #[arg(long, default_value_t = 2048)]
    encodings: usize,
    /// Random states for each encoding
    #[arg(long, default_value_t = 2)]
    states: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let tally = compare(options)?;
    println!("{tally}");
    ensure!(tally.unexplained() == 0, "the core differs from Unicorn");
    Ok(())
}

fn compare(options: &Options) -> Result<Tally> {
    batches(options)
        .into_par_iter()
        .map(Batch::run)
        .try_reduce(Tally::default, |a, b| Ok(a.merge(b)))
}

fn batches(options: &Options) -> Vec<Batch> {
    let mut rng = Rng::with_seed(options.seed);
    let mut batches = Vec::new();
    for &cpu in &options.cpus {
        let narrow = (0..=0xffff).map(|word| Encoding {
            word,
            is_wide: false,
        });
        let narrow = narrow.filter(|encoding| encoding.is_well_formed(cpu));
        let mut groups = vec![("every 16-bit encoding", narrow.collect::<Vec<_>>())];
        for family in families::of(cpu) {
            let sample = (0..options.encodings).map(|_| family.sample(cpu, &mut rng));
            groups.push((family.name, sample.collect()));
        }
        for (family, encodings) in groups {
            batches.extend(encodings.chunks(batch::ENCODINGS).map(|chunk| Batch {
                cpu,
                family,
                encodings: chunk.to_vec(),
                states: options.states,
                rng: rng.fork(),
            }));
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn the_quick_slice_agrees_and_completes_every_family() -> Result<()> {
        let tally = compare(&Options::parse_from(["differential"]))?;
        assert_eq!(tally.unexplained(), 0, "\n{tally}");
        assert_eq!(tally.families_never_completed(), [""; 0]);
        Ok(())
    }
}
