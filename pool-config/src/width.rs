//! Users' text, measured in a terminal's columns. Rust's own padding counts characters, and a
//! character may take two columns or none.

use unicode_width::UnicodeWidthStr;

/// The columns that some text takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// The spaces that bring some text up to `columns`.
pub fn padding(text: &str, columns: usize) -> String {
    " ".repeat(columns.saturating_sub(width(text)))
}
