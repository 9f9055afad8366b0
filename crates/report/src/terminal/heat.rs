//! The order-1 outcomes along the golden run, squeezed into a line for each kind of fault.

use std::{collections::BTreeSet, fmt, ops::Range};

use glitchwright_results::{Outcome, OutcomeRow};
use itertools::Itertools;

use super::style::{self, DIM, paint};
use crate::{Count, words::plural};

const COLUMNS: u32 = 72;

pub(super) struct HeatStrip<'a> {
    pub models: &'a [String],
    pub rows: &'a [OutcomeRow],
}

/// The ticks that the strip spans: those with runs, less any gap that is wider than a column.
struct Axis(Vec<Range<u32>>);

impl Axis {
    fn of(rows: &[OutcomeRow]) -> Self {
        let stretches = rows.iter().flat_map(OutcomeRow::stretches);
        let ranges = stretches
            .map(|it| it.start..it.end)
            .sorted_by_key(|it| it.start);
        let joined = |ranges: Vec<Range<u32>>, gap: u32| {
            let ranges =
                ranges
                    .into_iter()
                    .coalesce(|low, high| match high.start <= low.end + gap {
                        true => Ok(low.start..low.end.max(high.end)),
                        false => Err((low, high)),
                    });
            Self(ranges.collect())
        };
        let tight = joined(ranges.collect(), 0);
        let gap = tight.ticks_per_column();
        joined(tight.0, gap)
    }

    fn length(&self) -> u32 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    fn ticks_per_column(&self) -> u32 {
        self.length().div_ceil(COLUMNS).max(1)
    }

    /// The most severe outcome in each column.
    fn columns(&self, row: &OutcomeRow) -> Vec<Option<Outcome>> {
        let span = self.ticks_per_column();
        let mut columns = vec![None; self.length().div_ceil(span) as usize];
        let (mut ranges, mut passed) = (self.0.iter().peekable(), 0);
        for stretch in row.stretches() {
            while let Some(range) = ranges.next_if(|range| range.end <= stretch.start) {
                passed += range.end - range.start;
            }
            let left_out = ranges.peek().map_or(0, |range| range.start - passed);
            let (start, end) = (stretch.start - left_out, stretch.end - left_out);
            for column in &mut columns[(start / span) as usize..end.div_ceil(span) as usize] {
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
        let axis = Axis::of(self.rows);
        let Some((first, last)) = axis.0.first().zip(axis.0.last()) else {
            return Ok(());
        };
        let margin = self.models.iter().map(String::len).max().unwrap_or(0);
        let mut shown = BTreeSet::new();
        for (model, row) in self.models.iter().zip(self.rows) {
            let columns = axis.columns(row);
            shown.extend(columns.iter().flatten().copied());
            let strip = columns
                .into_iter()
                .map(|column| column.map_or(" ".to_owned(), letter));
            writeln!(f, "  {model:margin$}  {}", strip.format(""))?;
        }
        let span = axis.ticks_per_column();
        let start = format!("tick {} ", Count(first.start));
        let rest = (axis.length().div_ceil(span) as usize).saturating_sub(start.len());
        let end = Count(last.end);
        let gaps = if axis.0.len() > 1 {
            ", less the gaps with no run"
        } else {
            ""
        };
        writeln!(f, "  {:margin$}  {DIM}{start}{end:>rest$}{gaps}{DIM:#}", "")?;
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

#[cfg(test)]
mod tests {
    use super::*;

    fn strip(row: &str) -> String {
        let rows = [OutcomeRow::try_from(row.to_owned()).unwrap()];
        let axis = Axis::of(&rows);
        let columns = axis.columns(&rows[0]).into_iter();
        columns.map(|it| it.map_or(' ', Outcome::letter)).collect()
    }

    #[test]
    fn a_small_scope_in_a_long_run_gets_a_column_for_each_tick() {
        assert_eq!(strip("1000000_2.B_C"), "..B C");
        assert_eq!(strip("500_.B1000000_C."), ".BC.");
    }

    #[test]
    fn a_column_shows_the_worst_of_its_ticks() {
        assert_eq!(strip("9_143.B"), ".".repeat(71) + "B");
    }
}
