//! The ways in which a running task hears that it should stop, other than by asking its context.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};

use super::TaskRef;
use super::host::{Host, RunId};
use crate::sync::{AtomicU64, Moment, Mutex};

/// Everything that can ask one run of a task to stop: its handle, its pool and its deadline.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(super) host: Option<Arc<dyn Host>>,
    /// The running task's cell, if it has one.
    pub(crate) task: Option<TaskRef>,
    pub(crate) run: RunId,
    /// The step of the last run on this worker that was cancelled through an `ActiveTask`.
    pub(super) cancelled_step: Option<Arc<AtomicU64>>,
    /// When `run_timeout` cancels the task.
    pub(crate) deadline: Moment,
}

impl Sources {
    /// Whether this task was cancelled through its handle or an `ActiveTask`, as opposed to by a
    /// shutdown or its deadline.
    pub(super) fn is_requested(&self) -> bool {
        self.task.as_ref().is_some_and(TaskRef::is_cancel_requested)
            || self.cancelled_step.as_ref().is_some_and(|step| step.load(SeqCst) == self.run.1)
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.is_requested()
            || self.host.as_deref().is_some_and(Host::is_stopped)
            || self.deadline.has_passed()
    }
}

/// Tells whether one run of a task has been asked to stop, on any thread. See
/// [`Context::token`](crate::Context::token).
#[derive(Clone)]
pub struct CancelToken(Arc<Run>);

struct Run {
    sources: Sources,
    /// Set when the task ends, to whether it had been cancelled by then.
    verdict: OnceLock<bool>,
}

impl CancelToken {
    /// What [`Context::is_cancelled`](crate::Context::is_cancelled) says. Once the task has ended,
    /// the answer no longer changes.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        let is_cancelled = self.0.sources.is_cancelled();
        self.0.verdict.get().copied().unwrap_or(is_cancelled)
    }

    /// Whether the task's whole pool has been asked to stop.
    pub(crate) fn is_stopped(&self) -> bool {
        self.0.sources.host.as_deref().is_some_and(Host::is_stopped)
    }

    pub(super) fn new(sources: Sources) -> Self {
        Self(Arc::new(Run { sources, verdict: OnceLock::new() }))
    }

    #[cold]
    pub(super) fn freeze(self) {
        self.0.verdict.get_or_init(|| self.0.sources.is_cancelled());
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

/// Keeps the function that was given to [`Context::on_cancel`](crate::Context::on_cancel)
/// registered. Dropping the guard withdraws the function, or waits for it if it is running.
#[must_use = "dropping the guard withdraws the function"]
pub struct OnCancel<'a> {
    callback: Arc<Callback>,
    _subscription: Option<Box<dyn Send + Sync>>,
    /// The guard borrows the context, so the `'static` function cannot own the guard and then wait
    /// for itself.
    context: PhantomData<&'a ()>,
}

struct Callback {
    token: CancelToken,
    /// Lets a second canceller return at once, without waiting for `function`'s lock. It orders
    /// nothing.
    has_fired: AtomicBool,
    /// Stays locked while the function runs, so that dropping the guard waits for the function.
    function: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        if self.token.is_cancelled() && !self.has_fired.swap(true, Relaxed) {
            self.function.lock().take().into_iter().for_each(|function| function());
        }
    }
}

impl OnCancel<'_> {
    pub(crate) fn new(token: CancelToken, function: Box<dyn FnOnce() + Send>) -> Self {
        let sources = token.0.sources.clone();
        let (has_fired, function) = (AtomicBool::new(false), Mutex::new(Some(function)));
        let callback = Arc::new(Callback { token, has_fired, function });
        let waker = Waker::from(Arc::clone(&callback));
        let _subscription = sources.host.as_ref().map(|host| host.subscribe(&sources, &waker));
        waker.wake();
        Self { callback, _subscription, context: PhantomData }
    }
}

impl Drop for OnCancel<'_> {
    fn drop(&mut self) {
        let withdrawn = self.callback.function.lock().take();
        drop(withdrawn);
    }
}

impl fmt::Debug for OnCancel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnCancel").finish_non_exhaustive()
    }
}
