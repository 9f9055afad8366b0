//! Self-contained HTML pages.

#[expect(dead_code, reason = "its pages follow")]
pub(crate) mod shell;
