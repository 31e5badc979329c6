//! The pool that runs a task, as the task sees it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::Sources;
use crate::sync::Moment;

/// Identifies one run of a task within its pool: the worker's serial number, and a count that the
/// worker raises as it goes from task to task.
pub(crate) type RunId = (u64, u64);

pub(crate) trait Host: Send + Sync {
    fn name(&self) -> &str;

    /// A number that no other pool in the process has ever had.
    fn serial(&self) -> u64;

    #[cfg_attr(not(feature = "derive"), expect(dead_code))]
    fn set(&self) -> Option<PoolSetId>;

    fn is_shutting_down(&self) -> bool;

    /// Whether every running task has been asked to stop.
    fn is_stopped(&self) -> bool;

    /// Wakes `waker` once, when the task is cancelled, the pool stops or the deadline passes.
    /// Dropping the returned value withdraws the request. The caller must check afterwards whether
    /// one of those has happened already.
    fn subscribe(&self, sources: &Sources, waker: &Waker) -> Box<dyn Send + Sync>;

    /// Blocks until `holds` returns `true` or the deadline passes, and returns whether it held.
    /// `holds` is called again after a cancel of the task, and after each change of the pool's
    /// phase.
    fn sleep(&self, sources: &Sources, deadline: Moment, holds: &dyn Fn() -> bool) -> bool;
}

/// Identifies the pools of one `Pools`, whose tasks may submit to each other while they drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolSetId(u64);

impl PoolSetId {
    #[cfg_attr(not(feature = "derive"), expect(dead_code))]
    pub(crate) fn new() -> Self {
        static SETS: AtomicU64 = AtomicU64::new(0);
        Self(SETS.fetch_add(1, Relaxed))
    }
}
