//! The dashboard's first page: the runs that pass the filters, and their trends.

use itertools::Itertools;
use maud::{Markup, html};

use super::{
    Query, link,
    runs::{Runs, Summary},
    trend,
};
use crate::{
    page::shell::{Shell, Tone, commit, minute, text},
    words::plural,
};

const KINDS: [&str; 2] = ["campaign", "bench"];
const RESULTS: [&str; 4] = ["failed", "doubtful", "passed", "damaged"];

pub(super) fn page(runs: &Runs, query: &Query) -> String {
    let all = runs.all();
    let wanted = |key: &str| query.get(key).map_or("", |it| it.trim());
    let passes = |key: &str, value: &str| ["", value].contains(&wanted(key));
    let mentions = |texts: &[&str]| {
        let known = texts.join(" ").to_lowercase();
        let words = wanted("text").to_lowercase();
        words.split_whitespace().all(|word| known.contains(word))
    };
    let whole =
        (all.iter()).filter_map(|(folder, run)| Some((folder.as_str(), run.as_ref().ok()?)));
    let whole = whole.sorted_by(|a, b| b.1.started.cmp(&a.1.started));
    let names = whole.clone().map(|(_, run)| run.name.as_str());
    let names = names.sorted().dedup().collect_vec();
    let shown = whole.filter(|(folder, run)| {
        let commit = run.commit.as_deref().unwrap_or_default();
        passes("kind", KINDS[usize::from(run.is_bench)])
            && passes("result", result(run.tone))
            && passes("name", run.name.trim())
            && mentions(&[folder, &run.name, &run.extent, &run.started, commit])
    });
    let shown = shown.collect_vec();
    let damaged = (all.iter()).filter_map(|(folder, run)| Some((folder, run.as_ref().err()?)));
    let damaged = damaged.filter(|(folder, _)| passes("result", "damaged") && mentions(&[folder]));
    let damaged = damaged.collect_vec();

    let results = shown.iter().map(|(_, run)| result(run.tone));
    let counts = results.chain(damaged.iter().map(|_| "damaged")).counts();
    let counts = RESULTS
        .iter()
        .filter_map(|it| Some(format!("{} {it}", counts.get(it)?)));
    let (counts, total) = (
        counts.format(", ").to_string(),
        plural(all.len() as u64, "run"),
    );
    let passing = shown.len() + damaged.len();
    let choice = |label: &str, key: &str, values: &[&str]| {
        html! {
            label { (label) select name=(key) {
                option value="" { "any" }
                @for &value in values { option value=(value) selected[value.trim() == wanted(key)] { (value) } }
            } }
        }
    };
    let body = html! {
        header {
            p.about { b { "Glitchwright" } span { "Dashboard of " (text(runs.root.to_string_lossy())) } }
            h1 { @if passing < all.len() { (passing) " of " } (total) }
            p.lead {
                @if all.is_empty() { "Results that " code { "run" } " or " code { "bench run" } " write below this folder will show up here." }
                @else if passing == 0 { "No run passes these filters." }
                @else { (counts) "." }
            }
        }
        main {
            form.controls action="/" {
                (choice("Kind", "kind", &KINDS))
                (choice("Result", "result", &RESULTS))
                (choice("Name", "name", &names))
                label { "Search" input type="search" name="text" value=(text(wanted("text"))) placeholder="folder, CPU, date, commit"; }
                button { "Filter" }
                @if passing < all.len() { a href="/" { "Show all" } }
            }
            (trend::section(&shown))
            @if !shown.is_empty() { section #runs {
                h2 { "Runs" small { "newest first" } }
                .scroll { table.wide {
                    thead { tr { th { "Result" } th { "Run" } th { "Verdict" } th { "Started" } } }
                    tbody { @for (folder, run) in &shown { (row(folder, run)) } }
                } }
            } }
            @if !damaged.is_empty() { section #damaged {
                h2 { "Damaged runs" small { "these say nothing, good or bad" } }
                dl.facts.hashes { @for (folder, why) in &damaged { dt { (text(folder)) } dd { (text(why)) } } }
            } }
        }
    };
    let shell = Shell {
        title: "Glitchwright dashboard",
        style: include_str!("../page/style/dashboard.css"),
        has_form: true,
        ..Shell::default()
    };
    shell.around(&body)
}

fn result(tone: Tone) -> &'static str {
    match tone {
        Tone::Bad => "failed",
        Tone::Doubtful => "doubtful",
        Tone::Good => "passed",
    }
}

fn row(folder: &str, run: &Summary) -> Markup {
    html! {
        tr {
            td { (run.tone.status(result(run.tone))) }
            th {
                a href=(link("/run", &[("folder", folder)])) { (text(folder)) }
                p.note { (text(&run.name)) ": " (text(&run.extent)) }
            }
            td {
                (run.verdict)
                p.note { (run.faults) @if let Some(why) = &run.partial { b.doubtful { "; partial: " (text(why)) } } }
            }
            td.unbroken {
                (minute(&run.started))
                @if let Some(hash) = &run.commit { p.note { (commit(hash)) } }
            }
        }
    }
}
