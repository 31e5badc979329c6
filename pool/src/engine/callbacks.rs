//! The user code that the engine calls around its own steps, and what it tells that code.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::RejectReason;
use super::panics::{Faults, Panic};
use super::sync::thread::{Builder, JoinHandle};

/// Enters a context that was captured earlier, until the value that it returns is dropped.
pub(crate) type Captured = Box<dyn Fn() -> Box<dyn Any> + Send + Sync>;

type Spawner = dyn Fn(Builder, WorkerMain) -> io::Result<JoinHandle<()>> + Send + Sync;
type OnThread = dyn Fn(&ThreadInfo<'_>) + Send + Sync;
type OnTask = dyn Fn(&TaskInfo<'_>) + Send + Sync;
type OnReport = dyn Fn(&TaskInfo<'_>, &TaskReport) + Send + Sync;
type OnPanic = dyn Fn(&TaskInfo<'_>, &Panic) + Send + Sync;
type OnReject = dyn Fn(&TaskInfo<'_>, RejectReason) + Send + Sync;
type OnPool = dyn Fn(&str) + Send + Sync;
type Capture = dyn Fn() -> Captured + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Callbacks {
    pub(crate) spawner: Option<Arc<Spawner>>,
    pub(crate) thread_start: Vec<Arc<OnThread>>,
    pub(crate) thread_stop: Vec<Arc<OnThread>>,
    pub(crate) before_task: Vec<Arc<OnTask>>,
    pub(crate) after_task: Vec<Arc<OnReport>>,
    pub(crate) panic: Vec<Arc<OnPanic>>,
    pub(crate) reject: Vec<Arc<OnReject>>,
    pub(crate) terminated: Vec<Arc<OnPool>>,
    pub(crate) capture: Vec<Arc<Capture>>,
}

impl Callbacks {
    /// Adds hooks that run after these. A later spawner replaces an earlier one.
    pub(crate) fn append(&mut self, later: Self) {
        self.spawner = later.spawner.or(self.spawner.take());
        self.thread_start.extend(later.thread_start);
        self.thread_stop.extend(later.thread_stop);
        self.before_task.extend(later.before_task);
        self.after_task.extend(later.after_task);
        self.panic.extend(later.panic);
        self.reject.extend(later.reject);
        self.terminated.extend(later.terminated);
        self.capture.extend(later.capture);
    }

    #[inline]
    pub(super) fn surround_tasks(&self) -> bool {
        !self.before_task.is_empty() || !self.after_task.is_empty()
    }
}

impl Faults {
    /// Calls each hook, whatever the others do.
    pub(super) fn call_each<H: ?Sized>(&self, what: &str, hooks: &[Arc<H>], call: impl Fn(&H)) {
        for hook in hooks {
            self.contain(what, || call(hook));
        }
    }
}

/// The thread that a hook is called for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ThreadInfo<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// The number in the thread's name: the lowest, from 1, that no other thread of the pool has.
    pub index: usize,
}

/// The task that a hook is called for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TaskInfo<'a> {
    /// The pool's name.
    pub pool: &'a str,
    /// What [`with_label`](crate::PoolRef::with_label) gave, or else the path of the task's type.
    pub label: &'a str,
}

/// How a task's run went.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TaskReport {
    /// Whether it returned or panicked.
    pub outcome: Outcome,
    /// From its admission to its start.
    pub waited: Duration,
    /// From its start to its end, without hooks.
    pub ran: Duration,
}

/// How a task's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned, even if what it returned is an `Err`.
    Completed,
    /// It panicked.
    Panicked,
}

/// A worker's whole life, which a [custom spawner](crate::Hooks::spawner) runs on its new thread.
#[must_use = "the pool counts on this worker, so the new thread must run it"]
pub struct WorkerMain(pub(super) Box<dyn FnOnce() + Send>);

impl WorkerMain {
    /// Runs the pool's tasks, and returns when the worker retires.
    pub fn run(self) {
        (self.0)();
    }
}

impl fmt::Debug for WorkerMain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerMain").finish_non_exhaustive()
    }
}
