//! Standard output and standard error. A reader that has gone away is no reason to fail, so write
//! errors are dropped: the exit status and the result files still say what happened.

use std::{fmt::Display, io::Write};

use miette::Report;

use crate::diagnosis;

pub fn show(text: impl Display) {
    let _ = anstream::stdout().write_all(text.to_string().as_bytes());
}

pub fn remark(text: impl Display) {
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

pub fn complain(report: &Report) {
    remark(diagnosis::render(report));
}
