//! What a running task can learn from its pool.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::TaskRef;
use crate::sync::{Moment, block_until};

/// The pool that runs a task, as the task sees it.
pub(crate) trait Host: Send + Sync {
    fn name(&self) -> &str;

    fn set(&self) -> Option<PoolSetId>;

    fn is_shutting_down(&self) -> bool;

    /// Whether every running task has been asked to stop.
    fn is_stopped(&self) -> bool;

    /// Blocks until the task is cancelled or the deadline passes, and returns whether it is cancelled.
    fn await_cancel(&self, cx: &Context, deadline: Moment) -> bool;
}

/// Names declared pools that have one owner, and so may submit to each other while they drain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolSetId(u64);

impl PoolSetId {
    pub(crate) fn new() -> Self {
        static SETS: AtomicU64 = AtomicU64::new(0);
        Self(SETS.fetch_add(1, Relaxed))
    }
}

/// A running task's link to its pool.
///
/// Rust cannot interrupt a thread, so cancelling a running task only asks it to stop. This is where
/// the task hears the request.
pub struct Context {
    host: Option<Arc<dyn Host>>,
    /// The running task's cell, if it has one.
    task: Option<TaskRef>,
}

impl Context {
    /// A context that belongs to no pool and is never cancelled, for testing a
    /// [`Task::run`](crate::Task::run) directly.
    #[must_use]
    pub fn detached() -> Self {
        Self { host: None, task: None }
    }

    /// Whether the task has been asked to stop, through its handle or by `shutdown_now`.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.task.as_ref().is_some_and(TaskRef::is_cancel_requested)
            || self.host().is_some_and(Host::is_stopped)
    }

    /// Whether the pool has been shut down, or its owner is being dropped.
    #[must_use]
    pub fn is_shutting_down(&self) -> bool {
        self.host().is_some_and(Host::is_shutting_down)
    }

    /// Sleeps, and returns `false` if a cancel came first or cut the sleep short.
    pub fn sleep(&self, duration: Duration) -> bool {
        let deadline = Moment::after(duration);
        !match self.host() {
            Some(host) => host.await_cancel(self, deadline),
            None => block_until(deadline, |_| false),
        }
    }

    pub(crate) fn on(host: Arc<dyn Host>) -> Self {
        Self { host: Some(host), task: None }
    }

    pub(crate) fn host(&self) -> Option<&dyn Host> {
        self.host.as_deref()
    }

    pub(crate) fn task(&self) -> Option<&TaskRef> {
        self.task.as_ref()
    }

    #[inline(always)]
    pub(crate) fn replace_task(&mut self, task: Option<TaskRef>) -> Option<TaskRef> {
        std::mem::replace(&mut self.task, task)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("pool", &self.host().map(Host::name))
            .field("is_cancelled", &self.is_cancelled())
            .finish_non_exhaustive()
    }
}
