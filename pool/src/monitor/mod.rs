//! What an operator sees of the pools. It samples them from outside, and adds nothing to a submit.

mod alert;
mod background;
#[cfg(feature = "metrics")]
mod facade;
mod families;
mod listing;
mod monitor;
mod observer;
mod prometheus;
mod query;
mod table;
mod watch;

pub use self::alert::{Alert, Trouble};
pub use self::background::Background;
#[cfg(feature = "metrics")]
pub use self::facade::{export_metrics, record_metrics};
pub use self::monitor::Monitor;
pub use self::prometheus::prometheus;
pub use self::query::Query;
