//! One key's text from one place.

use crate::{Key, Origin, Problem};

/// Which layer a setting is in. Later layers compare greater, and win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    /// The attribute, or the builder of a pool that has none.
    Declaration,
    /// Files, variables and the rest, numbered from the weakest.
    #[cfg_attr(not(feature = "load"), expect(dead_code))]
    Source(usize),
    /// Calls of `reconfigure`, numbered from the oldest.
    Override(u64),
}

/// Text that its key accepts, at least for some number of processors.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    pub(crate) key: Key,
    pub(crate) text: String,
    pub(crate) origin: Origin,
    pub(crate) precedence: Precedence,
}

impl Setting {
    pub(crate) fn new(
        key: &str,
        text: &str,
        origin: Origin,
        precedence: Precedence,
    ) -> Result<Self, Problem> {
        match Key::parse(key).and_then(|key| key.check(text).map(|()| key)) {
            Ok(key) => Ok(Self { key, text: text.trim().to_owned(), origin, precedence }),
            Err(invalid) => Err(invalid.at(&origin)),
        }
    }

    /// The problem with this setting when `first` is in the same layer and has the same key.
    pub(crate) fn repeats(&self, first: &Self) -> Problem {
        let message =
            format!("`{}` is set twice, here and at {}; keep one", self.key, first.origin);
        Problem::at(&self.origin, message)
    }
}

/// The setting in force for a key, in a stack that runs from the weakest to the strongest.
pub(crate) fn winner(stack: &[Setting], key: Key) -> Option<&Setting> {
    stack.iter().rfind(|setting| setting.key == key)
}
