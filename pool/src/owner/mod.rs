//! Owning pools: what `ThreadPool` and `Pools` do when they are shut down or dropped.

mod report;
mod set;
mod thread_pool;

pub use self::report::ShutdownReport;
#[cfg(feature = "derive")]
pub(crate) use self::set::{Owner, PoolSet, WeakPoolSet};
pub use self::thread_pool::{ThreadPool, ThreadPoolBuilder};
