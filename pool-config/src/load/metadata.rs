//! The origins of the values in an application's figment.
//!
//! figment tags each value with its provider's [`Metadata`], which can say how the provider names a
//! key. Our providers name a key by its origin, so that origin survives the application's merges.

use figment::{Metadata, Profile};

use crate::Origin;

pub(super) const FILE: &str = "pools file";
pub(super) const VARIABLES: &str = "pool variables";

/// Makes one of our providers name each key by its origin, such as `app.toml:12` or `POOL_IO_MAX`.
pub(super) fn with_origins(
    metadata: Metadata,
    origin: impl Fn(&[&str]) -> Option<Origin> + Clone + Send + Sync + 'static,
) -> Metadata {
    let plain = metadata.clone();
    metadata.interpolater(move |_, path| {
        origin(path).unwrap_or_else(|| by_path(&plain, path)).to_string()
    })
}

/// Where the value at a path came from.
pub(super) fn origin(metadata: &Metadata, path: &[&str]) -> Origin {
    match &*metadata.name {
        FILE | VARIABLES => Origin::verbatim(metadata.interpolate(&Profile::Default, path)),
        _ => by_path(metadata, path),
    }
}

fn by_path(metadata: &Metadata, path: &[&str]) -> Origin {
    Origin::named(format!("{} in {}", path.join("."), source(metadata)))
}

/// What a provider reads, or else its name.
pub(super) fn source(metadata: &Metadata) -> String {
    metadata.source.as_ref().map_or_else(|| metadata.name.to_string(), ToString::to_string)
}
