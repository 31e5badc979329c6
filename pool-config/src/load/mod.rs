//! Reads the pools' settings from files, variables and code.
//!
//! `reading` takes each of the `sources` in turn. TOML (`syntax`), a figment (`provider`) and
//! `overrides` all become a `tree`, whose layout `document` knows; variables go through
//! `environment`. Either way the `catalog` finds the pool, and the setting lands in `layers`,
//! which merges each pool's for `resolution`. `explain`, `template` and `schema` describe what
//! was `loaded`.

mod catalog;
mod declared;
mod document;
mod environment;
mod explain;
mod file;
mod layers;
mod loaded;
mod overrides;
mod provider;
mod reading;
mod resolution;
mod schema;
mod serialize;
mod sources;
mod syntax;
mod template;
mod tree;

pub use declared::Declared;
pub use explain::{Explanation, KeyExplanation, PoolExplanation};
pub use file::{MAX_FILE_BYTES, Snapshot};
pub use loaded::{Checked, Loaded, Sourced};
pub use overrides::Overrides;
pub use sources::Sources;
