//! How keys, origins and specs appear in JSON and other formats.

use std::fmt::{self, Display, Formatter};

use serde::{Serialize, Serializer};

use crate::{Key, Origin, Spec};

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A table of every key, which is valid configuration for a pool.
impl Serialize for Spec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Key::ALL.iter().map(|&key| (key, Scalar::new(self.text(key)))))
    }
}

/// A value as a typed format holds it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Scalar {
    Flag(bool),
    Whole(i64),
    Text(String),
}

impl Scalar {
    /// A whole number or a boolean where that prints as `text` does.
    pub(super) fn new(text: String) -> Self {
        match (text.parse::<i64>(), text.parse()) {
            (Ok(number), _) if number.to_string() == text => Self::Whole(number),
            (_, Ok(flag)) => Self::Flag(flag),
            _ => Self::Text(text),
        }
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(f),
            Self::Whole(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
