//! Users' text, made safe to show on a terminal.

use std::fmt::{self, Display, Formatter, Write};

/// Whether a character acts on the text around it: a control code, a line or paragraph separator,
/// or a change of direction.
pub(crate) fn is_control(c: char) -> bool {
    let is_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    c.is_control() || is_mark || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a character looks like a space or like nothing, and is neither.
pub(crate) fn is_invisible(c: char) -> bool {
    (c.is_whitespace() && c != ' ') || matches!(c, '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}')
}

fn escape(text: &str, is_escaped: fn(char) -> bool, f: &mut Formatter<'_>) -> fmt::Result {
    text.chars().try_for_each(|c| {
        if is_escaped(c) { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
    })
}

/// Shows text on one line, with control and text-direction characters as escapes.
#[derive(Debug)]
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        escape(self.0, is_control, f)
    }
}

/// Shows the start of some text in backticks, so that huge input gives a short message. It also
/// escapes invisible characters, since one of them may be the mistake.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 80;
        let (start, close) = match self.0.char_indices().nth(SHOWN) {
            Some((end, _)) => (&self.0[..end], "...`"),
            None => (self.0, "`"),
        };
        f.write_char('`')?;
        escape(start, |c| is_control(c) || is_invisible(c), f)?;
        f.write_str(close)
    }
}

/// The first of some names with commas between them, or `none`.
#[cfg(feature = "declare")]
pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 50;
    let shown = names.iter().take(SHOWN).map(|name| Escaped(name.as_ref()).to_string());
    let shown = Vec::from_iter(shown).join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}
