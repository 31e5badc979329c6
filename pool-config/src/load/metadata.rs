//! Origins, as figment carries them.
//!
//! figment tags each value with its provider's [`Metadata`], which can say how the provider names a
//! key. Our providers name a key by its origin, so that origin survives any merge.

use figment::{Metadata, Profile};

use crate::Origin;

const FILE: &str = "pools file";
pub(super) const VARIABLES: &str = "pool variables";
pub(super) const LAYER: &str = "pool settings";

/// A line and a byte within it, both counted from 1.
pub(super) type Position = (usize, usize);

/// It names a key `pools.toml:12:1`.
pub(super) fn of_file(
    name: &str,
    position: impl Fn(&[&str]) -> Option<Position> + Clone + Send + Sync + 'static,
) -> Metadata {
    let name = name.to_owned();
    Metadata::from(FILE, name.clone()).interpolater(move |_, path| match position(path) {
        Some((line, column)) => format!("{name}:{line}:{column}"),
        None => path.join("."),
    })
}

/// It names a key `POOL_IO_MAX`, or however else that key's origin prints.
pub(super) fn with_origins(
    name: &'static str,
    origin: impl Fn(&[&str]) -> Option<Origin> + Clone + Send + Sync + 'static,
) -> Metadata {
    Metadata::named(name).interpolater(move |_, path| {
        origin(path).map_or_else(|| path.join("."), |origin| origin.to_string())
    })
}

/// Where the value at a path came from, with its position if that is in one of our files.
pub(super) fn locate(metadata: &Metadata, path: &[&str]) -> (Origin, Option<Position>) {
    let named = || metadata.interpolate(&Profile::Default, path);
    let ours = match &*metadata.name {
        FILE => in_file(&named()),
        VARIABLES | LAYER => Some((Origin::verbatim(named()), None)),
        _ => None,
    };
    ours.unwrap_or_else(|| {
        (Origin::named(format!("{} in {}", path.join("."), source(metadata))), None)
    })
}

/// What a provider reads, or else its name.
pub(super) fn source(metadata: &Metadata) -> String {
    metadata.source.as_ref().map_or_else(|| metadata.name.to_string(), ToString::to_string)
}

fn in_file(named: &str) -> Option<(Origin, Option<Position>)> {
    let (rest, column) = named.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    let (line, column) = (line.parse().ok()?, column.parse().ok()?);
    Some((Origin::line(file, line), Some((line, column))))
}
