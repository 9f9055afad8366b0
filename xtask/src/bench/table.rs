//! The measurements as Markdown.

use super::campaign::Cost;
use super::workloads::{TARGET_SCALING, Workload};

pub const HEADER: &str = "\
| workload | runs | CPU seconds | runs per CPU second | Unicorn ladder | ratio | two threads against one | peak memory |
|---|--:|--:|--:|--:|--:|--:|--:|";

pub struct Row {
    pub workload: &'static Workload,
    pub runs: u64,
    pub one_thread: Cost,
    pub two_threads: Cost,
    pub ladder_rate: f64,
}

impl Row {
    pub fn markdown(&self) -> String {
        let Workload {
            name,
            target_ratio,
            target_megabytes,
            ..
        } = *self.workload;
        let rate = self.runs as f64 / self.one_thread.cpu_seconds;
        let ratio = rate / self.ladder_rate;
        let scaling = self.one_thread.wall_seconds / self.two_threads.wall_seconds;
        let megabytes = self.one_thread.peak_bytes.max(self.two_threads.peak_bytes) as f64 / 1e6;
        let cells = [
            name.to_owned(),
            grouped(self.runs),
            format!("{:.1}", self.one_thread.cpu_seconds),
            grouped(rate.round() as u64),
            grouped(self.ladder_rate.round() as u64),
            format!(
                "{ratio:.1}× ({target_ratio}× {})",
                verdict(ratio >= target_ratio)
            ),
            format!(
                "{scaling:.2}× ({TARGET_SCALING}× {})",
                verdict(scaling >= TARGET_SCALING)
            ),
            format!(
                "{megabytes:.0} MB ({target_megabytes} MB {})",
                verdict(megabytes < target_megabytes)
            ),
        ];
        format!("| {} |", cells.join(" | "))
    }
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "missed" }
}

/// With commas between thousands.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::workloads::WORKLOADS;

    fn cost(cpu_seconds: f64, wall_seconds: f64, megabytes: u64) -> Cost {
        Cost {
            cpu_seconds,
            wall_seconds,
            peak_bytes: megabytes * 1_000_000,
        }
    }

    #[test]
    fn each_target_is_judged_on_its_own() {
        let mut row = Row {
            workload: &WORKLOADS[0],
            runs: 80_000_040,
            one_thread: cost(10.0, 12.0, 20),
            two_threads: cost(11.0, 8.0, 30),
            ladder_rate: 25_000.0,
        };
        assert_eq!(
            row.markdown(),
            "| boot-m3-O2 | 80,000,040 | 10.0 | 8,000,004 | 25,000 | 320.0× (60× met) \
             | 1.50× (1.8× missed) | 30 MB (256 MB met) |"
        );

        row.ladder_rate = 200_000.0;
        row.two_threads = cost(11.0, 6.0, 300);
        let ending = "| 40.0× (60× missed) | 2.00× (1.8× met) | 300 MB (256 MB missed) |";
        assert!(row.markdown().ends_with(ending), "{}", row.markdown());
    }
}
