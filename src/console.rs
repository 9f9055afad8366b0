//! Standard output and standard error. A reader that has gone away is no reason to fail, so write
//! errors are dropped: the exit status and the result files still say what happened.

use std::{fmt::Display, io::Write};

use glitchwright_report::terminal::style::Inert;
use miette::{GraphicalReportHandler, GraphicalTheme, Report};

pub fn show(text: impl Display) {
    let _ = anstream::stdout().write_all(text.to_string().as_bytes());
}

pub fn remark(text: impl Display) {
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

pub fn complain(report: &Report) {
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor())
        .with_wrap_lines(false)
        .with_links(false);
    let mut text = String::new();
    let _ = handler.render_report(&mut text, report.as_ref());
    // Messages quote the user's files, so every line is made inert.
    for line in text.lines() {
        let _ = writeln!(anstream::stderr(), "{}", Inert(line));
    }
}
