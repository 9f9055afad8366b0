//! The order-1 outcomes along the golden run, squeezed into a line for each kind of fault.

use std::{collections::BTreeSet, fmt};

use glitchwright_results::{Outcome, OutcomeRow};
use itertools::Itertools;

use super::style::{self, DIM, paint};
use crate::{Count, words::plural};

const COLUMNS: u32 = 72;

pub(super) struct HeatStrip<'a> {
    pub models: &'a [String],
    pub rows: &'a [OutcomeRow],
    pub ticks: u32,
}

impl HeatStrip<'_> {
    fn ticks_per_column(&self) -> u32 {
        self.ticks.div_ceil(COLUMNS).max(1)
    }

    /// The most severe outcome in each column.
    fn columns(&self, row: &OutcomeRow) -> Vec<Option<Outcome>> {
        let span = self.ticks_per_column();
        let mut columns = vec![None; self.ticks.div_ceil(span) as usize];
        for stretch in row.stretches() {
            let covered = columns.iter_mut().take(stretch.end.div_ceil(span) as usize);
            for column in covered.skip((stretch.start / span) as usize) {
                *column = Some(column.map_or(stretch.outcome, |worst| stretch.outcome.min(worst)));
            }
        }
        columns
    }
}

fn letter(outcome: Outcome) -> String {
    paint(style::of(outcome), outcome.letter())
}

impl fmt::Display for HeatStrip<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let margin = self.models.iter().map(String::len).max().unwrap_or(0);
        let mut shown = BTreeSet::new();
        for (model, row) in self.models.iter().zip(self.rows) {
            let columns = self.columns(row);
            shown.extend(columns.iter().flatten().copied());
            let strip = columns
                .into_iter()
                .map(|column| column.map_or(" ".to_owned(), letter));
            writeln!(f, "  {model:margin$}  {}", strip.format(""))?;
        }
        let span = self.ticks_per_column();
        let rest = (self.ticks.div_ceil(span) as usize).saturating_sub("tick 0 ".len());
        writeln!(
            f,
            "  {:margin$}  {DIM}tick 0 {:>rest$}{DIM:#}",
            "",
            Count(self.ticks)
        )?;
        let legend = shown
            .into_iter()
            .map(|outcome| format!("{} {}", letter(outcome), paint(DIM, outcome)));
        write!(f, "  {:margin$}  {}", "", legend.format("  "))?;
        if span > 1 {
            write!(
                f,
                "  {DIM}(the worst in each {}){DIM:#}",
                plural(span, "tick")
            )?;
        }
        writeln!(f)
    }
}
