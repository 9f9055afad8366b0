//! What can be wrong with a bench or suite file. No message quotes a URL or a header.

use std::{fmt, io, path::PathBuf};

use itertools::Itertools;

use crate::{
    limits::{MAX_PROBLEMS_SHOWN, MAX_SWEEP_POINTS, MAX_YAML_DEPTH},
    virtual_board::ImageError,
};

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is larger than {} MiB", .0.display(), .1 >> 20)]
    TooLarge(PathBuf, u64),
    #[error("the file is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    #[error("the file is empty")]
    EmptyFile,
    #[error("not valid YAML: {0}")]
    Syntax(String),
    #[error("nested more than {MAX_YAML_DEPTH} levels deep")]
    TooDeep,
    #[error("the aliases expand to too much; repeat less with them")]
    TooManyAliases,
    #[error("a second YAML document starts here; keep one in each file")]
    SecondDocument,
    #[error("a key must be text; put quotes around a value that starts with `{{`")]
    KeyNotText,
    #[error("`{0}` is given twice; keep one")]
    Duplicate(String),
    #[error("`{key}` must be {what}")]
    Expected { key: String, what: &'static str },
    #[error("`{key}` is missing from `{within}`")]
    Missing { key: &'static str, within: String },
    #[error("unknown {what} `{name}`; {hint}")]
    Unknown {
        what: &'static str,
        name: String,
        hint: Hint,
    },
    #[error("`{0}` is not used and has no effect")]
    Ignored(String),
    #[error("{what} `{name}` is not supported; the bench has power, local GPIO and UART only")]
    Unsupported { what: &'static str, name: String },
    #[error(
        "fault injection is disabled; the bench's owner sets `safety.fault_injection.enabled: true`"
    )]
    Disabled,
    #[error(
        "`{target}` is not allowed: the bench's owner has not listed it under `safety.fault_injection.{list}`"
    )]
    NotListed { target: String, list: &'static str },
    #[error("{what} is {asked}, which exceeds the policy's `{key}` of {limit} for `{target}`")]
    OverLimit {
        what: &'static str,
        asked: u128,
        key: &'static str,
        limit: u64,
        target: String,
    },
    #[error("{what} is {asked}, which exceeds the absolute ceiling of {ceiling}")]
    OverCeiling {
        what: String,
        asked: u128,
        ceiling: u64,
    },
    #[error("`{0}` is an input, and only an output can be driven")]
    NotOutput(String),
    #[error("`{0}` is an output, and edges are seen only on an input")]
    NotInput(String),
    #[error("the `edge` of `{0}` in the bench file rules this edge out")]
    EdgeRuledOut(String),
    #[error("`pulse_value` equals `restore_value`, so there would be no pulse")]
    NoPulse,
    #[error("`{0}` cannot be read back; give its driver a way to get the state")]
    NoReadback(String),
    #[error(
        "no firmware to flash; give `artifact` here or in the bench, or use --artifact or --skip-flash"
    )]
    NoArtifact,
    #[error("{} {}", .0.display(), .1)]
    Image(PathBuf, ImageError),
    #[error("`{0}` needs a node with a `virtual` section")]
    NotVirtual(String),
    #[error("not a valid regex: {0}")]
    Regex(regex::Error),
    #[error("a sweep has from 1 to {MAX_SWEEP_POINTS} points, with `from` at most `to`")]
    SweepSize,
    #[error("the duration and the delay are both swept; sweep one in each step")]
    TwoSweeps,
    #[error("a fault step cannot stand inside another")]
    NestedFault,
    #[error("`{0}` needs `{1}`")]
    Needs(&'static str, &'static str),
}

#[derive(Debug)]
pub enum Hint {
    Closest(String),
    OneOf(Vec<String>),
}

#[derive(Debug, thiserror::Error)]
#[error("{}:{line}: {cause}", file.display())]
pub struct Problem {
    pub file: PathBuf,
    pub line: usize,
    pub cause: Cause,
}

/// Every problem of both files.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub struct LoadError(pub(super) Vec<Problem>);

impl Hint {
    pub fn among<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known = known.into_iter().unique().collect_vec();
        let near = known
            .iter()
            .filter(|known| known.len().abs_diff(name.len()) <= 3);
        let distances =
            near.map(|known| (strsim::osa_distance(&name.to_lowercase(), known), known));
        match distances.min() {
            Some((distance, closest)) if distance <= (name.len() / 4).clamp(1, 3) => {
                Self::Closest((*closest).to_owned())
            }
            _ => Self::OneOf(known.into_iter().take(30).map(str::to_owned).collect()),
        }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closest(name) => write!(f, "did you mean `{name}`?"),
            Self::OneOf(names) if names.is_empty() => f.write_str("the bench declares none"),
            Self::OneOf(names) => write!(f, "use one of `{}`", names.join("`, `")),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.0.len();
        let plural = if count == 1 { "" } else { "s" };
        write!(f, "{count} problem{plural}; no device was opened")?;
        for problem in self.0.iter().take(MAX_PROBLEMS_SHOWN) {
            write!(f, "\n{problem}")?;
        }
        if count > MAX_PROBLEMS_SHOWN {
            write!(f, "\nand {} more", count - MAX_PROBLEMS_SHOWN)?;
        }
        Ok(())
    }
}
