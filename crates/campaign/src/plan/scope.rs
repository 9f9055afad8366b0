//! Which ticks of a run can get a fault.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// A tick must be in one of these, if there are any.
    pub include: Vec<Zone>,
    pub exclude: Vec<Zone>,
    /// Only so many of a run's visits to each instruction, counted from reset.
    pub visits: Option<u32>,
    /// Whether some zone is given by more than names.
    pub is_by_number: bool,
}

#[derive(Clone, Debug)]
pub struct Zone {
    /// For the results, such as "in `verify` and what it calls".
    pub description: String,
    pub extent: Extent,
}

#[derive(Clone, Debug)]
pub enum Extent {
    Addresses(Range<u32>),
    /// A function's addresses, and all that runs between its entry and its return.
    Call(Range<u32>),
    Ticks(Range<u32>),
    /// From each arrival at one address up to the next arrival at another.
    Between {
        from: u32,
        to: u32,
    },
}

impl Scope {
    pub fn is_everything(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty() && self.visits.is_none()
    }

    /// One line for each thing that narrows it.
    pub fn describe(&self) -> Vec<String> {
        let zones: Vec<_> = self
            .include
            .iter()
            .map(|zone| zone.description.as_str())
            .collect();
        let included = (!zones.is_empty()).then(|| format!("only {}", zones.join(", or ")));
        let excluded = self
            .exclude
            .iter()
            .map(|zone| format!("not {}", zone.description));
        let visits = self.visits.map(|visits| match visits {
            1 => "only the first visit of each instruction".to_owned(),
            _ => format!("only the first {visits} visits of each instruction"),
        });
        included.into_iter().chain(excluded).chain(visits).collect()
    }
}
