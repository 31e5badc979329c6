//! The keys of the attribute: every setting's, and four of its own.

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
    Setting(Key),
}

impl Keyword {
    const ATTRIBUTE_ONLY: [Self; 4] = [Self::Name, Self::On, Self::Crate, Self::Fixed];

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

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::On => "on",
            Self::Crate => "crate",
            Self::Fixed => "fixed",
            Self::Setting(key) => key.name(),
        }
    }
}
