//! Self-contained HTML pages. All text and tables are made here, and scripts only draw the maps.

mod bench;
mod campaign;
mod changes;
pub(crate) mod shell;

use std::path::Path;

use maud::Markup;

use crate::{
    baseline,
    stored::{Stored, StoredError},
};
use shell::Tone;

/// `evidence.html` of the run in `folder`. `navigation` goes into the line above the verdict.
pub(crate) fn evidence(
    stored: &Stored,
    folder: &Path,
    navigation: &Markup,
) -> Result<String, StoredError> {
    let comparison = baseline::stored_in(folder)?;
    let changes = &comparison
        .as_ref()
        .map(changes::section)
        .unwrap_or_default();
    match stored {
        Stored::Campaign(run) => campaign::page(run, stored.name(), folder, navigation, changes),
        Stored::Bench(run) => Ok(bench::page(run, navigation, changes)),
    }
}

/// The heading of a run's page.
pub(crate) fn verdict(stored: &Stored) -> (Tone, String) {
    match stored {
        Stored::Campaign(run) => campaign::verdict(run),
        Stored::Bench(run) => bench::verdict(&run.record),
    }
}
