//! Counts cases, and prints the counts as Markdown.

use std::{collections::BTreeMap, fmt};

use glitchwright_cpu::Cpu;

use super::{
    case::{Case, Ending},
    known::Verdict,
};

/// Kept for each family.
const EXAMPLES: usize = 3;

#[derive(Default)]
pub struct Tally {
    families: BTreeMap<(&'static str, &'static str), Counts>,
    known: BTreeMap<&'static str, u64>,
}

#[derive(Default)]
struct Counts {
    cases: u64,
    /// Completed on both sides with the same result, and with no known difference.
    completed: u64,
    identical: u64,
    unexplained: u64,
    examples: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, case: &Case, family: &'static str, verdict: Verdict) {
        let set = match case.cpu {
            Cpu::Arm(_) => "Thumb",
            Cpu::RiscV(_) => "RV32",
        };
        let counts = self.families.entry((set, family)).or_default();
        counts.cases += 1;
        match verdict {
            Verdict::Identical(ending) => {
                counts.identical += 1;
                counts.completed += u64::from(ending == Ending::Completed);
            }
            Verdict::Known(name) => *self.known.entry(name).or_default() += 1,
            Verdict::Unexplained(text) => {
                counts.unexplained += 1;
                if counts.examples.len() < EXAMPLES {
                    counts.examples.push(text);
                }
            }
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (family, theirs) in other.families {
            let counts = self.families.entry(family).or_default();
            counts.cases += theirs.cases;
            counts.completed += theirs.completed;
            counts.identical += theirs.identical;
            counts.unexplained += theirs.unexplained;
            counts.examples.extend(theirs.examples);
            counts.examples.truncate(EXAMPLES);
        }
        for (name, count) in other.known {
            *self.known.entry(name).or_default() += count;
        }
        self
    }

    pub fn unexplained(&self) -> u64 {
        self.total(|counts| counts.unexplained)
    }

    #[cfg(test)]
    pub fn families_never_completed(&self) -> Vec<&'static str> {
        let families = self
            .families
            .iter()
            .filter(|(_, counts)| counts.completed == 0);
        families.map(|(&(_, name), _)| name).collect()
    }

    fn total(&self, count: impl Fn(&Counts) -> u64) -> u64 {
        self.families.values().map(count).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "| family | cases | identical | of those, completed | unexplained |\n|---|--:|--:|--:|--:|"
        )?;
        for ((set, family), counts) in &self.families {
            let Counts {
                cases,
                identical,
                completed,
                unexplained,
                ..
            } = counts;
            writeln!(
                f,
                "| {set}: {family} | {cases} | {identical} | {completed} | {unexplained} |"
            )?;
        }
        writeln!(f, "\n| known difference | cases |\n|---|--:|")?;
        for (name, count) in &self.known {
            writeln!(f, "| {name} | {count} |")?;
        }
        for example in self.families.values().flat_map(|counts| &counts.examples) {
            write!(f, "\n{example}")?;
        }
        write!(
            f,
            "\n{} cases: {} identical, {} with a known difference, {} unexplained",
            self.total(|counts| counts.cases),
            self.total(|counts| counts.identical),
            self.known.values().sum::<u64>(),
            self.unexplained()
        )
    }
}
