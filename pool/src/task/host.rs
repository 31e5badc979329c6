//! The pool that runs a task, as the task sees it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::Sources;
use crate::sync::Moment;

/// Tells one run of a task from every other on its pool: the worker's serial, and the worker's step.
pub(crate) type RunId = (u64, u64);

pub(crate) trait Host: Send + Sync {
    fn name(&self) -> &str;

    /// Tells the pool from every other that the process has had.
    fn serial(&self) -> u64;

    #[cfg_attr(not(feature = "derive"), expect(dead_code))]
    fn set(&self) -> Option<PoolSetId>;

    fn is_shutting_down(&self) -> bool;

    /// Whether every running task has been asked to stop.
    fn is_stopped(&self) -> bool;

    /// Whether this run has been asked to stop through [`ActiveTask::cancel`](crate::ActiveTask::cancel).
    fn is_cancelled(&self, run: RunId) -> bool;

    /// Has `waker` woken once, by a cancel of the task, by the pool's stop or at the deadline, unless what
    /// is returned has been dropped. The caller looks for those afterwards.
    fn subscribe(&self, sources: &Sources, waker: &Waker) -> Box<dyn Send + Sync>;

    /// Blocks until `holds` or the deadline, and returns whether it held. A cancel of the task, or a change
    /// of the pool's phase, has it asked again.
    fn sleep(&self, sources: &Sources, deadline: Moment, holds: &dyn Fn() -> bool) -> bool;
}

/// Names declared pools that have one owner, and so may submit to each other while they drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolSetId(u64);

impl PoolSetId {
    #[cfg_attr(not(feature = "derive"), expect(dead_code))]
    pub(crate) fn new() -> Self {
        static SETS: AtomicU64 = AtomicU64::new(0);
        Self(SETS.fetch_add(1, Relaxed))
    }
}
