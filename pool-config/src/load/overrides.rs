//! The `[pools]` table, inside an application's own configuration.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::serialize::Scalar;
use super::tree::{Entry, Node};
use crate::Origin;

/// The `[pools]` table, as a field of an application's own configuration.
///
/// Deserializing accepts any names and values. They are checked when the pools load, so that all
/// mistakes are reported together. The format must describe itself, as TOML, JSON and YAML do.
/// A null sets nothing. A number arrives as the format has read it, so JSON's `1.000` is 1.
///
/// ```
/// use pooltask_config::Overrides;
///
/// #[derive(serde::Deserialize)]
/// struct AppConfig {
///     #[serde(default)]
///     pools: Overrides,
/// }
///
/// let config: AppConfig = serde_json::from_str(r#"{ "pools": { "io": { "max": 8 } } }"#)?;
/// assert!(!config.pools.is_empty());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Overrides(Table);

type Table = BTreeMap<String, Option<Written>>;

/// Any shape, so that a wrong one is reported with the other mistakes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a string, a number, a boolean, a list or a table")]
enum Written {
    Scalar(Scalar),
    List(Vec<Option<Written>>),
    Table(Table),
}

impl Overrides {
    /// Whether no pool is named.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Serde keeps no lines, so an origin is a key's path and the call that passed these in.
    pub(super) fn tree(&self, call: &Origin) -> Vec<Entry> {
        let node = Node::Table(entries(&self.0, "pools", call));
        vec![Entry { name: "pools".to_owned(), origin: origin("pools", call), node }]
    }
}

fn entries(table: &Table, parent: &str, call: &Origin) -> Vec<Entry> {
    let entry = |(name, value): (&String, &Option<Written>)| {
        let path = format!("{parent}.{name}");
        let node = match value.as_ref()? {
            Written::Scalar(scalar) => Node::Text(scalar.to_string()),
            Written::List(_) => Node::List,
            Written::Table(table) => Node::Table(entries(table, &path, call)),
        };
        Some(Entry { name: name.clone(), origin: origin(&path, call), node })
    };
    table.iter().filter_map(entry).collect()
}

fn origin(path: &str, call: &Origin) -> Origin {
    Origin::named(format!("{path} in the overrides at {call}"))
}
