use std::fmt;

use miette::{Diagnostic, Report};

use crate::diagnosis;

/// Why a campaign gave no results.
///
/// It prints as the command's errors do, with the line at fault and a remedy, also through
/// [`Result::unwrap`]. The wording may change; [`Error::kind`] does not.
pub struct Error {
    kind: ErrorKind,
    text: String,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The campaign, a file that it names, the oracle's memory or an option is wrong.
    BadInput,
    /// A run without a fault did not end as its vector expects, or the oracle calls it a bypass.
    Control,
    /// Runs that were made again had another outcome: the oracle is not pure, or this is a bug.
    SelfCheck,
}

impl Error {
    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn bad_input(cause: impl Diagnostic + Send + Sync + 'static) -> Self {
        Self::new(ErrorKind::BadInput, cause)
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Diagnostic + Send + Sync + 'static) -> Self {
        let text = diagnosis::render(&Report::new(cause));
        Self { kind, text }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}\n{self}", self.kind)
    }
}

impl std::error::Error for Error {}
