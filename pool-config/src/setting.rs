//! One key's text from one place.

use crate::{Key, Origin, Problem};

/// Which layer a setting is in. Later layers compare greater, and win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    /// The value that a fixed key has from its default.
    Default,
    /// The attribute, or the builder of a pool that has none.
    Declaration,
    /// The builder of an instance.
    Instance,
    /// Files, variables and the rest, numbered from the weakest.
    #[cfg_attr(not(feature = "declare"), expect(dead_code))]
    Source(usize),
    /// For an instance: calls of `reconfigure` on its declared pool, numbered as they are there.
    Inherited(u64),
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
    /// Whether it was written under `*`, with no thought of this pool.
    pub(crate) is_for_every_pool: bool,
}

impl Setting {
    pub(crate) fn new(key: Key, text: String, origin: Origin, precedence: Precedence) -> Self {
        Self { key, text, origin, precedence, is_for_every_pool: false }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        matches!(self.precedence, Precedence::Inherited(_))
    }

    /// Whether the code that made the pool wrote it.
    pub(crate) fn is_declared(&self) -> bool {
        matches!(self.precedence, Precedence::Declaration | Precedence::Instance)
    }

    pub(crate) fn is_override(&self) -> bool {
        matches!(self.precedence, Precedence::Override(_))
    }
}

/// The key that `name` spells, and the text to keep for it, if the key accepts that text.
pub(crate) fn parse(name: &str, text: &str, origin: &Origin) -> Result<(Key, String), Problem> {
    let key = Key::parse(name).and_then(|key| key.check(text).map(|()| key));
    Ok((key.map_err(|invalid| invalid.at(origin))?, text.trim().to_owned()))
}

/// The problem with a key that one layer sets at two places.
pub(crate) fn set_twice(key: Key, first: &Origin, second: &Origin) -> Problem {
    Problem::at(second, format_args!("`{key}` is set twice, here and at {first}; keep one"))
}

/// The setting in force for a key, in a stack that runs from the weakest to the strongest.
pub(crate) fn winner(stack: &[Setting], key: Key) -> Option<&Setting> {
    stack.iter().rfind(|setting| setting.key == key)
}
