//! How keys, origins and specs appear in JSON and other formats.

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
        serializer.collect_map(Key::ALL.map(|key| (key, Scalar::new(self.text(key)))))
    }
}

/// A value's text, as a number or a boolean where that prints the same.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Scalar {
    Number(u32),
    Flag(bool),
    Text(String),
}

impl Scalar {
    pub(crate) fn new(text: String) -> Self {
        match (text.parse::<u32>(), text.parse()) {
            (Ok(number), _) if number.to_string() == text => Self::Number(number),
            (_, Ok(flag)) => Self::Flag(flag),
            _ => Self::Text(text),
        }
    }
}
