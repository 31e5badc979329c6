//! The settings of a `pooltask` pool. Applications use this crate through `pooltask`.
//!
//! A setting is a [`Key`], some text and an [`Origin`]. [`Settings`] stacks a pool's settings in
//! layers and resolves them to a [`Spec`], which is always valid. The feature `declare` adds
//! `Sources`, which gives declared pools their layers from attributes and code. `load` adds files,
//! variables and figment providers to those.
//!
//! ```
//! use pooltask_config::{Origin, Settings};
//!
//! let declared = [("core".to_owned(), "4".to_owned(), Origin::caller())];
//! let settings = Settings::from_builder("io", declared)?;
//! assert_eq!(settings.spec().max(), 4);
//!
//! let (settings, changes) = settings.reconfigured([("max", 16)], Origin::caller())?;
//! assert_eq!(settings.spec().max(), 16);
//! assert!(changes.to_string().starts_with("io: max 4 -> 16"));
//! # Ok::<(), pooltask_config::ConfigError>(())
//! ```

#![forbid(unsafe_code)]

mod count;
mod cpu_list;
mod directory;
mod error;
mod escape;
mod grammar;
mod key;
mod keys;
#[cfg(feature = "declare")]
mod load;
mod name;
mod origin;
mod policy;
mod rate;
mod setting;
mod settings;
mod spec;
mod task;
mod units;
mod width;

pub use count::{MAX_QUEUE_BOUND, MAX_THREADS};
pub use error::{ConfigError, Invalid, Problem};
#[doc(hidden)]
pub use escape::Escaped;
#[cfg(feature = "load")]
pub use figment;
pub use key::{Key, MAX_VALUE_BYTES};
#[cfg(feature = "declare")]
pub use load::{Checked, Declared, Loaded, MAX_FILE_BYTES, Snapshot, Sourced, Sources};
#[cfg(feature = "load")]
pub use load::{
    Explanation, KeyExplanation, Overrides, PoolExplanation, TaskExplanation, TomlFile, Variables,
};
pub use name::{check_pool_name, nearest, snake_case};
pub use origin::Origin;
pub use policy::{Grow, Queue, Reject};
pub use rate::Rate;
pub use settings::{Calls, Change, Changes, Hidden, Settings};
pub use spec::{Spec, check_core_and_max};
pub use task::{TaskKey, TaskLimits, TaskSettings, TaskType};
pub use units::duration_text;
#[doc(hidden)]
pub use width::{padding, width};
