//! What an operator sees of the pools. It samples them from outside, and adds nothing to a submit.

mod alerts;
mod background;
mod families;
mod followed;
mod listing;
mod prometheus;
#[cfg(all(feature = "derive", feature = "config"))]
mod query;
#[cfg(feature = "metrics")]
mod recorder;
#[cfg(feature = "metrics")]
mod samples;
mod snapshot;
mod table;
#[cfg(all(feature = "derive", feature = "config"))]
mod watch;

pub use self::alerts::{Alert, Monitor, Trouble};
pub use self::background::Background;
pub use self::prometheus::prometheus;
#[cfg(all(feature = "derive", feature = "config"))]
pub use self::query::Query;
#[cfg(feature = "metrics")]
pub use self::recorder::{export_metrics, record_metrics};
