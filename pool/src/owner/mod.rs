//! Owning pools: what `ThreadPool` and `Pools` do when they are shut down or dropped.

mod drain;
mod report;
mod thread_pool;

pub(crate) use self::drain::Owner;
pub use self::report::ShutdownReport;
pub use self::thread_pool::{ThreadPool, ThreadPoolBuilder};
