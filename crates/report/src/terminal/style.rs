//! Colours, and text that cannot drive the terminal.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use glitchwright_results::Outcome;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

pub fn of(outcome: Outcome) -> Style {
    match outcome {
        _ if outcome.is_exploitable() => BAD,
        Outcome::Unsupported => AnsiColor::Magenta.on_default().bold(),
        Outcome::Sdc => AnsiColor::Yellow.on_default(),
        Outcome::Hang | Outcome::Crash => AnsiColor::Blue.on_default(),
        Outcome::Detected => AnsiColor::Green.on_default(),
        _ => DIM,
    }
}

pub fn paint(style: Style, text: impl fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Text from users or their firmware, with control characters spelled out.
pub struct Inert<T>(pub T);

impl<T: AsRef<str>> fmt::Display for Inert<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .as_ref()
            .chars()
            .try_for_each(|character| match character {
                // These break lines, reorder text or are forbidden in XML, and Rust does not count
                // them as control characters.
                '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                    character.escape_unicode().fmt(f)
                }
                _ if character.is_control() => character.escape_default().fmt(f),
                _ => f.write_char(character),
            })
    }
}
