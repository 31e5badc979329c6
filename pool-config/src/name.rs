//! Names, and the many ways in which people spell one.

use crate::Invalid;
use crate::escape::Quoted;

const MAX_NAME_BYTES: usize = 128;

/// The canonical spelling of a name: lower-case words joined by `_`.
///
/// ```
/// use pooltask_config::snake_case;
///
/// assert_eq!(snake_case("HTTPFetch"), "http_fetch");
/// assert_eq!(snake_case("S3Upload"), "s3_upload");
/// assert_eq!(snake_case("Keep-Alive"), "keep_alive");
/// ```
pub fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len() + 4);
    for part in name.split(is_separator) {
        let mut previous = None::<char>;
        let mut letters = part.chars().peekable();
        while let Some(letter) = letters.next() {
            let before_lower = letters.peek().is_some_and(|&next| has_capital(next));
            let starts_word = previous.is_none_or(|previous| {
                letter.is_uppercase() && (has_capital(previous) || before_lower)
            });
            if starts_word && !snake.is_empty() {
                snake.push('_');
            }
            snake.extend(letter.to_lowercase());
            previous = Some(letter);
        }
    }
    snake
}

/// Whether a letter has a capital form. One that has none, such as `ª`, looks the same in a
/// variable's name, so it must not count as a small letter when finding where words end.
fn has_capital(letter: char) -> bool {
    letter.to_uppercase().ne([letter])
}

/// What all spellings of a name share. Capitals hide where words end, so `KEEPALIVE`, `KeepAlive`
/// and `keep_alive` only agree once the separators are gone too.
pub(crate) fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    for letter in name.chars().filter(|&c| !is_separator(c)) {
        // A load folds every name several times, and Unicode's tables would take a fifth of it.
        if letter.is_ascii() {
            folded.push(letter.to_ascii_lowercase());
        } else {
            // Lower case and then upper case, as for a variable's name, so that `ẞ`, `ß` and `SS`
            // all fold alike.
            let capitals = letter.to_lowercase().flat_map(char::to_uppercase);
            folded.extend(capitals.flat_map(char::to_lowercase));
        }
    }
    folded
}

pub(crate) fn is_separator(c: char) -> bool {
    matches!(c, '_' | '-' | ':') || c.is_whitespace()
}

/// Checks that a declared pool's name can be written in a file and in a variable's name.
///
/// # Errors
///
/// Unless the name is letters, digits, `_` and `-`, with a letter or digit, in at most 128 bytes.
pub fn check_pool_name(name: &str) -> Result<(), Invalid> {
    let fault = if name.len() > MAX_NAME_BYTES {
        format!("write at most {MAX_NAME_BYTES} bytes")
    } else if !name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-') {
        "write only letters, digits, `_` and `-`, as in `image_resize`".to_owned()
    } else if !name.chars().any(char::is_alphanumeric) {
        "write at least one letter or digit, as in `io`".to_owned()
    } else {
        return Ok(());
    };
    Err(Invalid(format!("invalid pool name {}: {fault}", Quoted(name))))
}

/// The candidate that `text` most likely misspells, if any is close.
///
/// ```
/// assert_eq!(pooltask_config::nearest("mxa", ["core", "max"]), Some("max"));
/// assert_eq!(pooltask_config::nearest("colour", ["queue", "max"]), None);
/// ```
pub fn nearest<'a>(text: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest_folded(&fold(text), candidates.into_iter().map(|name| (fold(name), name)))
}

/// [`nearest`], for a text and candidates that are already folded.
pub(crate) fn nearest_folded<T>(
    text: &str,
    candidates: impl Iterator<Item = (impl AsRef<str>, T)>,
) -> Option<T> {
    let allowed = allowed_edits(text);
    candidates
        .filter_map(|(name, item)| Some((edits_within(text, name.as_ref(), allowed)?, item)))
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, item)| item)
}

pub(crate) fn allowed_edits(text: &str) -> usize {
    match text.chars().count() {
        0 | 1 => 0,
        length => (length / 3).clamp(1, 3),
    }
}

/// The set of a name's letters, which rules out most pairs of names without measuring a distance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Letters(u128);

impl Letters {
    pub(crate) fn of(name: &str) -> Self {
        Self(name.chars().fold(0, |set, letter| set | 1 << (u32::from(letter) % u128::BITS)))
    }

    /// An edit brings in at most one letter, and takes out at most one.
    pub(crate) fn may_be_within(self, other: Self, edits: usize) -> bool {
        (self.0 & !other.0).count_ones().max((other.0 & !self.0).count_ones()) as usize <= edits
    }
}

/// The edit distance between two folded names, if it is at most `allowed`.
pub(crate) fn edits_within(a: &str, b: &str, allowed: usize) -> Option<usize> {
    // The distance is quadratic, so the lengths rule out huge input first.
    (a.chars().count().abs_diff(b.chars().count()) <= allowed)
        .then(|| strsim::osa_distance(a, b))
        .filter(|&edits| edits <= allowed)
}

pub(crate) fn did_you_mean(name: &str) -> String {
    format!("did you mean {}?", Quoted(name))
}

/// What to say of an unknown word that is close to none of the candidates.
pub(crate) fn choices<'a>(candidates: impl Iterator<Item = &'a str>) -> String {
    choices_up_to(16, candidates)
}

/// [`choices`], with `...` after the first `shown`.
pub(crate) fn choices_up_to<'a>(shown: usize, candidates: impl Iterator<Item = &'a str>) -> String {
    let mut choices: Vec<_> = candidates.take(shown + 1).map(|c| Quoted(c).to_string()).collect();
    if let Some(last) = choices.get_mut(shown) {
        "...".clone_into(last);
    }
    match choices.as_slice() {
        [] => "none is defined".to_owned(),
        [only] => format!("there is only {only}"),
        _ => format!("write one of {}", choices.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::Letters;

    #[test]
    fn letters_give_the_fewest_edits_that_two_names_can_be_apart() {
        for (a, b, least) in
            [("mail", "liam", 0), ("aab", "ab", 0), ("io", "ios", 1), ("io", "db", 2)]
        {
            let within = |&edits: &usize| Letters::of(a).may_be_within(Letters::of(b), edits);
            assert_eq!((0..4).find(within), Some(least), "{a} and {b}");
        }
    }
}
