//! The `[pools]` table, inside an application's own configuration.

use figment::providers::Serialized;
use figment::value::{Dict, Map};
use figment::{Figment, Metadata, Profile, Provider};
use serde::{Deserialize, Serialize};

use crate::Origin;

/// The `[pools]` table, as a field of an application's own configuration.
///
/// Deserializing accepts any names and values. They are checked when the pools load, so that all
/// mistakes are reported together. The format must describe itself, as TOML, JSON and YAML do.
/// A null sets nothing. A number with a decimal point is refused, since `1.000` arrives as 1.0.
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
pub struct Overrides(Dict);

impl Overrides {
    /// Whether no pool is named.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Serde keeps no lines, so an origin is a key's path and the call that passed these in.
    pub(in crate::load) fn figment(&self, call: &Origin) -> Figment {
        Figment::from(Passed { overrides: self, call })
    }
}

struct Passed<'a> {
    overrides: &'a Overrides,
    call: &'a Origin,
}

impl Provider for Passed<'_> {
    fn metadata(&self) -> Metadata {
        Metadata::named(format!("the overrides at {}", self.call))
    }

    /// Serializing drops the tags of any figment that the overrides were extracted from.
    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Serialized::default("pools", self.overrides).data()
    }
}
