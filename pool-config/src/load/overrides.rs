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
pub struct Overrides(BTreeMap<String, BTreeMap<String, Scalar>>);

impl Overrides {
    /// Whether no pool is named.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Serde keeps no lines, so an origin is a key's path and the call that passed these in.
    pub(super) fn tree(&self, call: &Origin) -> Vec<Entry> {
        let entry = |name: &str, path: String, node| Entry {
            name: name.to_owned(),
            origin: Origin::named(format!("{path} in the overrides at {call}")),
            node,
        };
        let pools = self.0.iter().map(|(pool, keys)| {
            let keys = keys.iter().map(|(key, value)| {
                entry(key, format!("pools.{pool}.{key}"), Node::Text(value.to_string()))
            });
            entry(pool, format!("pools.{pool}"), Node::Table(keys.collect()))
        });
        vec![entry("pools", "pools".to_owned(), Node::Table(pools.collect()))]
    }
}
