//! A cross-check that shares its folder with a run. It speaks of that run only if it was made from
//! the same files.

use std::path::Path;

use glitchwright_results::{Header, crosscheck::Crosscheck};

use crate::{
    folder::CROSSCHECK,
    stored::{Document, StoredError},
};

pub(crate) fn stored_in(folder: &Path) -> Result<Option<Crosscheck>, StoredError> {
    Document::optional(folder.join(CROSSCHECK))
}

/// A check is of one build, and a run can have more.
pub(crate) fn is_of(check: &Crosscheck, run: &Header) -> bool {
    let mut inputs = check.inputs.iter();
    inputs.all(|input| run.inputs.iter().any(|it| it.sha256 == input.sha256))
}
