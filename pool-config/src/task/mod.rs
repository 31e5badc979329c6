//! The limits that a task type may have of its own, inside its pool.

mod key;
mod limits;
mod types;

pub use self::key::TaskKey;
#[cfg(feature = "load")]
pub(crate) use self::key::TaskQueue;
pub use self::limits::{TaskLimits, TaskSettings};
pub use self::types::TaskType;
pub(crate) use self::types::TaskTypes;
