//! The keys of the attribute: every setting's, and a few of its own.

use pooltask_config::{Key, nearest, snake_case};
use syn::{Error, Result};

use crate::attr::Entry;

/// What an entry sets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    Name,
    On,
    Crate,
    Fixed,
    Standalone,
    Function(FunctionKey),
    Setting(Key),
}

/// A key that only `#[task]` takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FunctionKey {
    Struct,
    Derive,
    OrderKey,
    Weight,
    Priority,
}

impl Keyword {
    const ATTRIBUTE_ONLY: [Self; 10] = [
        Self::Name,
        Self::On,
        Self::Crate,
        Self::Fixed,
        Self::Standalone,
        Self::Function(FunctionKey::Struct),
        Self::Function(FunctionKey::Derive),
        Self::Function(FunctionKey::OrderKey),
        Self::Function(FunctionKey::Weight),
        Self::Function(FunctionKey::Priority),
    ];

    /// Recognizes the entry's key under any spelling.
    pub(crate) fn of(entry: &Entry) -> Result<Self> {
        let key = &entry.key;
        let spelling = snake_case(key);
        if let Some(own) = Self::ATTRIBUTE_ONLY.into_iter().find(|own| own.name() == spelling) {
            return Ok(own);
        }
        Key::parse(key).map(Self::Setting).map_err(|unknown| {
            let looks_like_a_type = entry.value.is_empty() && key.starts_with(char::is_uppercase);
            let message = if looks_like_a_type {
                format!("unknown key `{key}`; to run on that type's pool, write `on = {key}`")
            } else if let Some(own) = nearest(key, Self::ATTRIBUTE_ONLY.map(Self::name)) {
                format!("unknown key `{key}`; did you mean `{own}`?")
            } else {
                unknown.to_string()
            };
            Error::new_spanned(&entry.key_tokens, message)
        })
    }

    /// The first entry that has this key, under any spelling.
    pub(crate) fn find(self, entries: &[Entry]) -> Option<&Entry> {
        entries.iter().find(|entry| snake_case(&entry.key) == self.name())
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::On => "on",
            Self::Crate => "crate",
            Self::Fixed => "fixed",
            Self::Standalone => "standalone",
            Self::Function(FunctionKey::Struct) => "struct",
            Self::Function(FunctionKey::Derive) => "derive",
            Self::Function(FunctionKey::OrderKey) => "order_key",
            Self::Function(FunctionKey::Weight) => "weight",
            Self::Function(FunctionKey::Priority) => "priority",
            Self::Setting(key) => key.name(),
        }
    }
}
