//! What the runs of a campaign leave open.

use glitchwright_results::{OrderResults, Outcome, Results, VectorResults};

use crate::words::plural;

/// Sentences. `has_goal` says whether a run of a vector could have been exploitable at all.
pub fn doubts(results: &Results, has_goal: impl Fn(&VectorResults) -> bool) -> Vec<String> {
    let total = |count: fn(&OrderResults) -> u64| {
        Some(results.orders().map(count).sum::<u64>()).filter(|&runs| runs > 0)
    };
    let can_fail =
        |it: &VectorResults| has_goal(it) && it.orders.iter().any(|order| order.runs > 0);
    let doubts = [
        total(|order| order.unconfirmed).map(|runs| {
            let runs = plural(runs, "run");
            format!("{runs} reached a forbidden stop where “confirm” fails, and counted as SDC.")
        }),
        total(|order| order.count(Outcome::Unsupported)).map(|runs| {
            let runs = plural(runs, "run");
            format!("{runs} met something that is not modelled, and could not be judged.")
        }),
        (results.complete && !results.vectors.iter().any(can_fail)).then(|| {
            "No run had a forbidden stop or a safety rule, so none could be exploitable.".to_owned()
        }),
    ];
    doubts.into_iter().flatten().collect()
}
