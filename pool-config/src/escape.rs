//! Users' text, made safe to show on a terminal.

use std::fmt::{self, Display, Formatter, Write};

/// Whether a character acts on the text around it: a control code, a line or paragraph separator,
/// or a change of direction.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows text on one line, with control and text-direction characters as escapes.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '\\' | '\'' | '"' => f.write_char(c),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

/// Shows the start of some text in backticks, so that huge input gives a short message.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 80;
        match self.0.char_indices().nth(SHOWN) {
            Some((end, _)) => write!(f, "`{}...`", Escaped(&self.0[..end])),
            None => write!(f, "`{}`", Escaped(self.0)),
        }
    }
}

/// Some names with commas between them, or `none`.
#[cfg(feature = "load")]
pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    let names: Vec<_> = names.iter().map(|name| Escaped(name.as_ref()).to_string()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
