//! What a reader must know first.

use glitchwright_results::{Results, VectorResults};
use itertools::Itertools;
use maud::{Markup, html};

use super::view::{View, most_telling};
use crate::{
    Count,
    page::shell::{Tone, text},
    stored::StoredCampaign,
    words::plural,
};

const MOST_WARNINGS: usize = 3;

pub(in crate::page) fn verdict(run: &StoredCampaign) -> (Tone, String) {
    let results = &run.results;
    let mut searched = plural(results.runs(), "run");
    if is_scoped(results) {
        searched += " within the scope";
    }
    match results.exploitable() {
        0 if !results.complete => (Tone::Doubtful, format!("Unfinished after {searched}")),
        0 if doubts(run).is_empty() => (Tone::Good, format!("Nothing exploitable in {searched}")),
        0 => (
            Tone::Doubtful,
            format!("Nothing exploitable in {searched}, with doubts"),
        ),
        runs => (
            Tone::Bad,
            format!("{} exploitable in {searched}", Count(runs)),
        ),
    }
}

pub(super) fn details(run: &StoredCampaign, views: &[View<'_>]) -> Markup {
    let findings = views.iter().map(|view| view.vector.findings.len() as u64);
    let weak = views.iter().filter(|view| !view.vector.findings.is_empty());
    let weak_builds = weak.map(|view| view.build_index).dedup().count();
    let builds = run.results.builds.len();
    let first = most_telling(views).and_then(|view| Some((view, view.vector.findings.first()?)));
    let highest = run.results.orders().map(|it| it.order).max().unwrap_or(1);
    html! {
        p.lead {
            @if let Some((view, finding)) = first {
                b { (plural(findings.sum::<u64>(), "finding")) }
                @if builds > 1 { " in " (weak_builds) " of " (builds) " builds" }
                @match finding.instructions.len() {
                    1 => ". One fault is enough, for example at ",
                    faults => { ". It takes " (faults) " faults, for example at " },
                }
                @for (position, instruction) in finding.instructions.iter().enumerate() {
                    @if position > 0 { " and " }
                    a href={ "#" (view.id()) } { code { (text(instruction.label())) } }
                    @if let Some(source) = instruction.source() { span.faint { " (" (text(source)) ")" } }
                }
                "."
            } @else {
                "No run had more than " (plural(highest, "fault")) ". "
                "This is no proof that the chip is safe: see "
                a href="#limits" { "what the model cannot say" } "."
            }
        }
        @for doubt in doubts(run) { p.caution { (doubt) } }
    }
}

fn is_scoped(results: &Results) -> bool {
    results.builds.iter().any(|build| !build.scope.is_empty())
}

/// What keeps a result without findings from being a pass.
fn doubts(run: &StoredCampaign) -> Vec<String> {
    let results = &run.results;
    let partial = (run.partial()).map(|why| format!("This is only part of a campaign: {why}."));
    let warnings = results.builds.iter().flat_map(|it| &it.warnings).unique();
    let more = warnings.clone().count().saturating_sub(MOST_WARNINGS);
    let more = (more > 0).then(|| format!("See “What was in scope” for {more} more."));
    let warnings = (warnings.take(MOST_WARNINGS)).map(|it| format!("Warning: {}.", text(it)));
    partial
        .into_iter()
        .chain(crate::doubts(results, VectorResults::can_be_exploited))
        .chain(warnings)
        .chain(more)
        .collect()
}
