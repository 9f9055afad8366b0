//! Text files as editors save them.

/// The first line, from 1, that is not UTF-8 text.
#[derive(Debug)]
pub struct NotText(pub usize);

/// Without a byte order mark. NUL is refused too: it is how UTF-16 with no such mark reads.
pub fn text(bytes: &[u8]) -> Result<&str, NotText> {
    let good = match str::from_utf8(bytes) {
        Ok(text) => match text.find('\0') {
            None => return Ok(text.trim_start_matches('\u{feff}')),
            Some(at) => at,
        },
        Err(error) => error.valid_up_to(),
    };
    Err(NotText(bytes[..good].split(|&byte| byte == b'\n').count()))
}

/// A character that looks like a space or like nothing, as in text copied from a web page.
#[derive(Debug, thiserror::Error)]
#[error("line {line} has the invisible character U+{:04X}", u32::from(*.character))]
pub struct Invisible {
    pub line: usize,
    pub character: char,
}

impl Invisible {
    pub fn is(character: char) -> bool {
        character.is_whitespace() && !character.is_ascii()
            || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}')
    }

    /// The last one up to the end of a line, from 1. A parser may stumble only some lines later.
    pub fn up_to(text: &str, line: usize) -> Option<Self> {
        let lines = (1..=line).zip(text.lines());
        let lines = lines.filter(|(_, text)| !text.trim_ascii_start().starts_with('#'));
        let found = lines.filter_map(|(line, text)| {
            let character = text.chars().find(|&it| Self::is(it))?;
            Some(Self { line, character })
        });
        found.last()
    }
}
