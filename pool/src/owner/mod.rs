//! Owning pools: what `ThreadPool` and `Pools` do when they are shut down or dropped.

mod drain;
#[cfg(feature = "derive")]
mod factory;
#[cfg_attr(not(feature = "derive"), expect(dead_code, reason = "only declarations have instances"))]
mod instances;
mod pending;
mod report;
mod set;
mod thread_pool;

pub use self::report::ShutdownReport;
pub use self::thread_pool::{ThreadPool, ThreadPoolBuilder};
#[cfg(feature = "derive")]
pub(crate) use self::{factory::Parent, set::PoolSet};
