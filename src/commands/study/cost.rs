//! What the study will cost, worked out before it starts.

use std::{fmt, slice, time::Instant};

use glitchwright_campaign::{
    Campaign,
    search::{Options, SearchError, search},
};
use glitchwright_report::Count;
use glitchwright_results::Shard;

use super::matrix::{LONG_VECTOR, TRIPLES_HORIZON};

/// About a hundredth of a search, spread over all of its golden run.
const SAMPLE: Shard = Shard {
    index: 51,
    count: 101,
};

pub struct Cost {
    /// Of order 1, then of order 2 and so on. Only the first is exact.
    runs: Vec<u64>,
    /// Measured on this machine, where there are pairs to try.
    runs_per_second: Option<f64>,
    threads: usize,
}

impl Cost {
    pub fn estimate(campaigns: &[Campaign<'_>], options: &Options) -> Result<Self, SearchError> {
        let mut runs = Vec::new();
        let mut timed = None;
        for campaign in campaigns {
            for subject in &campaign.subjects {
                let order = options.order_of(subject.vector) as usize;
                runs.resize(runs.len().max(order), 0);
                // As if every faulted run were as long as the golden one.
                let faults = u64::from(subject.summary().instructions)
                    * campaign.plan.faults.models.len() as u64;
                let mut combinations = 1;
                for (total, size) in runs[..order].iter_mut().zip(1..) {
                    combinations = combinations * faults / size;
                    *total += combinations;
                }
                if subject.vector.name == LONG_VECTOR && order > 1 {
                    timed.get_or_insert(campaign);
                }
            }
        }
        Ok(Self {
            runs,
            runs_per_second: timed.map(|it| rate(it, options)).transpose()?,
            threads: options.jobs.get(),
        })
    }
}

fn rate(campaign: &Campaign<'_>, options: &Options) -> Result<f64, SearchError> {
    let options = Options {
        vector: Some(LONG_VECTOR.to_owned()),
        shard: Some(SAMPLE),
        ..options.clone()
    };
    let start = Instant::now();
    let searched = search(slice::from_ref(campaign), &options, &mut ())?;
    Ok(searched.results.runs() as f64 / start.elapsed().as_secs_f64())
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (&runs, order) in self.runs.iter().zip(1..) {
            let millions = Count(runs.div_ceil(1_000_000));
            match order {
                1 => writeln!(f, "  order 1  {} runs", Count(runs))?,
                2 => writeln!(f, "  order 2  about {millions} million runs")?,
                _ => writeln!(
                    f,
                    "  order {order}  about {millions} million runs, with faults in the first \
                     {TRIPLES_HORIZON} ticks"
                )?,
            }
        }
        let Some(rate) = self.runs_per_second else {
            return Ok(());
        };
        let minutes = self.runs.iter().sum::<u64>() as f64 / rate / 60.0;
        writeln!(
            f,
            "  time     roughly {:.0} min, from a sample on this machine with {} thread{}\n\
             For single faults alone, which take seconds, use --order 1.",
            minutes.ceil(),
            self.threads,
            if self.threads == 1 { "" } else { "s" },
        )
    }
}
