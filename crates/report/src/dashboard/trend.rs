//! Findings over time, for each search or suite that was run more than once.

use itertools::Itertools;
use maud::{Markup, html};

use super::{link, runs::Summary};
use crate::{
    Count,
    page::shell::{minute, text},
    words::plural,
};

const MOST_RUNS: usize = 40;
const HEIGHT: f64 = 44.0;
const BASELINE: f64 = 58.0;

type Run<'a> = (&'a str, &'a Summary);

/// `runs` are newest first. A partial run would look like an improvement, so it is left out. So
/// is a copy of a run, such as a release holds.
pub(super) fn section(runs: &[Run<'_>]) -> Markup {
    let whole = runs.iter().filter(|(_, run)| run.partial.is_none());
    let all = whole
        .unique_by(|(_, run)| (&run.started, run.seconds.to_bits(), &run.series))
        .copied()
        .into_group_map_by(|&(_, run)| (&run.name, &run.series));
    let all = all.into_values();
    let all = all.sorted_by(|a, b| (&b[0].1.started, b[0].0).cmp(&(&a[0].1.started, a[0].0)));
    let (repeated, single): (Vec<_>, Vec<_>) = all.partition(|runs| runs.len() > 1);
    html! {
        @if !repeated.is_empty() || !single.is_empty() { section #trend {
            h2 { "Trend of findings" small { "for each search or suite, oldest first and without partial runs" } }
            @if repeated.is_empty() { p.faint { "A trend needs the same search or suite to have run twice." } }
            .trends { @for runs in &repeated { (figure(&runs[..runs.len().min(MOST_RUNS)])) } }
        } }
    }
}

fn figure(runs: &[Run<'_>]) -> Markup {
    let (latest, before, oldest) = (runs[0].1, runs[1].1, runs[runs.len() - 1].1);
    let noun = if latest.is_bench {
        "failed test"
    } else {
        "finding"
    };
    let most = runs.iter().map(|(_, run)| run.problems).max().unwrap_or(0);
    let slot = 100.0 / runs.len().max(8) as f64;
    let percent = |slots: f64| format!("{:.2}%", slots * slot);
    html! {
        figure {
            figcaption {
                b { (text(&latest.name)) } " " span.note { (text(&latest.extent)) }
                p {
                    (latest.tone.status(&plural(latest.problems, noun)))
                    span.faint { @match latest.problems.abs_diff(before.problems) {
                        0 => ", as in the run before",
                        change if latest.problems > before.problems => { ", " (Count(change)) " more than before" },
                        change => { ", " (Count(change)) " fewer than before" },
                    } }
                }
            }
            svg width="100%" height="60" {
                @for (position, (folder, run)) in runs.iter().rev().enumerate() {
                    @let height = (HEIGHT * run.problems as f64 / most.max(1) as f64).max(2.0).round();
                    @let left = position as f64;
                    a.(run.tone.class()) href=(link("/run", &[("folder", folder)])) {
                        title { (text(folder)) ": " (plural(run.problems, noun)) ", " (minute(&run.started)) }
                        rect x=(percent(left)) width=(percent(0.8)) y=(BASELINE - height) height=(height) {}
                        @if runs.len() <= 16 || position + 1 == runs.len() {
                            text x=(percent(left + 0.4)) y=(BASELINE - height - 4.0) text-anchor="middle" { (Count(run.problems)) }
                        }
                    }
                }
            }
            p.note { (runs.len()) " runs since " (minute(&oldest.started)) }
        }
    }
}
