//! Gives declared pools their settings, from attributes, code, files and variables.
//!
//! `sources` reads each source in turn into a `draft`. `document` knows the layout of a source that
//! has tables, and `environment` knows what a variable's name means. Either way the `catalog` finds
//! the pool, and the checked setting is filed among the `layers`, which figment then merges.
//! `explain`, `template` and `schema` describe what was `loaded`.

#![cfg_attr(
    not(feature = "load"),
    expect(dead_code, reason = "only files and variables reach some of the shared code")
)]

mod catalog;
mod declared;
#[cfg(feature = "load")]
mod document;
mod draft;
mod environment;
#[cfg(feature = "load")]
mod explain;
mod file;
mod layers;
mod loaded;
#[cfg(feature = "load")]
mod metadata;
#[cfg(feature = "load")]
mod pipes;
#[cfg(feature = "load")]
mod providers;
#[cfg(feature = "load")]
mod schema;
#[cfg(feature = "load")]
mod serialize;
mod sources;
#[cfg(feature = "load")]
mod template;

pub use declared::Declared;
#[cfg(feature = "load")]
pub use explain::{Explanation, KeyExplanation, PoolExplanation, TaskExplanation};
pub use file::{MAX_FILE_BYTES, Snapshot};
pub use loaded::{Checked, Loaded, Sourced};
#[cfg(feature = "load")]
pub use providers::{Overrides, TomlFile, Variables};
pub use sources::Sources;
