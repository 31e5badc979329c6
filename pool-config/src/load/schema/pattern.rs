//! Regular expressions, in the syntax that JavaScript's validators and Rust's share.

use std::collections::BTreeSet;

use crate::name::is_separator;

/// Matches a text that is `pattern` and no more, but for spaces around it.
pub(super) fn entire(pattern: &str) -> String {
    format!(r"^\s*({pattern})\s*$")
}

/// A word in any letter case.
pub(super) fn any_case(word: &str) -> String {
    word.chars().map(letter).collect()
}

/// A name in any letter case, and with any separators.
pub(super) fn spellings(name: &str) -> String {
    const SEPARATORS: &str = r"[\s_:-]*";
    let letters = name.chars().filter(|&c| !is_separator(c)).map(|c| letter(c) + SEPARATORS);
    SEPARATORS.to_owned() + &String::from_iter(letters)
}

fn letter(letter: char) -> String {
    if letter.is_ascii_alphabetic() {
        format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())
    } else if r"\^$.|?*+()[]{}".contains(letter) {
        format!(r"\{letter}")
    } else {
        let cases =
            [letter.into(), letter.to_lowercase().collect(), letter.to_uppercase().collect()];
        one_of(BTreeSet::<String>::from(cases))
    }
}

pub(super) fn one_of(patterns: impl IntoIterator<Item = String>) -> String {
    format!("({})", Vec::from_iter(patterns).join("|"))
}

/// The whole numbers from 0 to `most`, with any `_` among their digits.
pub(super) fn at_most(most: u64) -> String {
    let digits = most.to_string();
    let any = |count: &str| format!("([0-9]_*){{{count}}}");
    let mut smaller = Vec::from_iter((most > 9).then(|| any(&format!("1,{}", digits.len() - 1))));
    // A number of the same length is smaller from the first digit at which it differs.
    let mut same = String::new();
    for (digit, later) in digits.bytes().zip((0..digits.len()).rev()) {
        if digit > b'0' {
            smaller.push(format!(
                "{same}[0-{}]_*{}",
                char::from(digit - 1),
                any(&later.to_string())
            ));
        }
        same += &format!("{}_*", char::from(digit));
    }
    format!("[0_]*{}", one_of(smaller.into_iter().chain([same])))
}
