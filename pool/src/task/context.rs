//! What a running task can learn from its pool.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::cancel::{CancelToken, OnCancel, Sources};
use super::host::{Host, RunId};
use super::{RetrySlot, TaskRef};
use crate::sync::{AtomicU64, Moment, block_until};

/// A running task's link to its pool.
///
/// Rust cannot interrupt a thread, so cancelling a running task only asks it to stop. This is where
/// the task hears the request.
pub struct Context {
    sources: Sources,
    /// The running task's token, once it has asked for one.
    token: OnceLock<CancelToken>,
    pub(crate) retry: RetrySlot,
}

impl Context {
    /// A context that belongs to no pool and is never cancelled, for testing a
    /// [`Task::run`](crate::Task::run) directly.
    #[must_use]
    pub fn detached() -> Self {
        let (run, deadline) = ((0, 0), Moment::NEVER);
        let sources = Sources { host: None, task: None, run, cancelled_step: None, deadline };
        Self { sources, token: OnceLock::new(), retry: RetrySlot::default() }
    }

    /// Whether the task has been asked to stop: through its handle or an [`ActiveTask`](crate::ActiveTask), by
    /// `run_timeout` or by `shutdown_now`.
    #[must_use]
    pub fn is_cancelled(&self) -> bool {
        self.sources.is_cancelled()
    }

    /// Whether the pool has been shut down, or its owner is being dropped.
    #[must_use]
    pub fn is_shutting_down(&self) -> bool {
        self.host().is_some_and(Host::is_shutting_down)
    }

    /// When `run_timeout` will cancel the task, if the pool had one when it started.
    #[must_use]
    pub fn deadline(&self) -> Option<Instant> {
        self.sources.deadline.to_instant()
    }

    /// Whether the task has run past its [`deadline`](Self::deadline). This tells a task that was too slow from
    /// one that a shutdown or its handle cancelled, and that may be worth running again.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = pooltask::ThreadPool::builder("slow").set("run_timeout", "10ms").build()?;
    /// let wait = |cx: &pooltask::Context| !cx.sleep(Duration::MAX) && cx.has_overrun();
    /// assert!(pool.submit_with(wait)?.join()?);
    ///
    /// pool.reconfigure([("run_timeout", "1h")])?;
    /// let stopped = pool.submit_with(|cx| {
    ///     drop(cx.pool().unwrap().shutdown_now());
    ///     (cx.is_cancelled(), cx.has_overrun())
    /// })?;
    /// assert_eq!(stopped.join()?, (true, false));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn has_overrun(&self) -> bool {
        self.sources.deadline.has_passed()
    }

    /// [`is_cancelled`](Self::is_cancelled) as a value, for callbacks and other threads.
    #[must_use]
    pub fn token(&self) -> CancelToken {
        self.token.get_or_init(|| CancelToken::new(self.sources.clone())).clone()
    }

    /// Calls `interrupt` when the task is cancelled, to end a call that blocks. `interrupt` runs at
    /// most once, on the cancelling thread and under none of the pool's locks. If the task is
    /// cancelled already, it runs at once. For `run_timeout` the cancelling thread is the pool's
    /// timer thread, so keep it short.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("fetch").set("run_timeout", "10ms").build()?;
    /// let reply = pool.submit_with(|cx| {
    ///     let (sender, receiver) = std::sync::mpsc::channel();
    ///     let _guard = cx.on_cancel(move || _ = sender.send("interrupted"));
    ///     receiver.recv()
    /// })?;
    /// assert_eq!(reply.join()??, "interrupted");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_cancel(&self, interrupt: impl FnOnce() + Send + 'static) -> OnCancel<'_> {
        OnCancel::new(self.token(), Box::new(interrupt))
    }

    /// Sleeps, and returns `false` if a cancel came first or cut the sleep short.
    pub fn sleep(&self, duration: Duration) -> bool {
        !self.sleep_unless(duration, &|| self.is_cancelled())
    }

    /// Sleeps, and returns `true` if a [shutdown](Self::is_shutting_down) or a cancel came first or cut the
    /// sleep short.
    pub fn wait_for_shutdown(&self, timeout: Duration) -> bool {
        self.sleep_unless(timeout, &|| self.is_shutting_down() || self.is_cancelled())
    }

    fn sleep_unless(&self, duration: Duration, holds: &dyn Fn() -> bool) -> bool {
        let end = Moment::after(duration).min(self.sources.deadline);
        match self.host() {
            Some(host) => host.sleep(&self.sources, end, holds) || holds(),
            None => block_until(end, |_| false),
        }
    }

    pub(crate) fn on(host: Arc<dyn Host>, cancelled_step: Arc<AtomicU64>) -> Self {
        let mut context = Self::detached();
        (context.sources.host, context.sources.cancelled_step) = (Some(host), Some(cancelled_step));
        context
    }

    /// The running task's cell, if it has one.
    pub(crate) fn task(&self) -> Option<&TaskRef> {
        self.sources.task.as_ref()
    }

    pub(crate) fn is_cancel_requested(&self) -> bool {
        self.sources.is_requested()
    }

    #[inline(always)]
    pub(crate) fn set_run(&mut self, run: RunId) {
        self.sources.run = run;
    }

    pub(crate) fn host(&self) -> Option<&dyn Host> {
        self.sources.host.as_deref()
    }

    #[inline(always)]
    pub(crate) fn replace_task(&mut self, task: Option<TaskRef>) -> Option<TaskRef> {
        std::mem::replace(&mut self.sources.task, task)
    }

    #[inline]
    pub(crate) fn set_deadline(&mut self, deadline: Moment) {
        self.sources.deadline = deadline;
    }

    /// Called as each task ends. A worker reuses its context, so this fixes the answer of the
    /// task's token, which must not report a later cancel.
    #[inline(always)]
    pub(crate) fn end_run(&mut self) {
        if self.token.get().is_some() {
            self.freeze_token();
        }
    }

    #[cold]
    fn freeze_token(&mut self) {
        self.token.take().into_iter().for_each(CancelToken::freeze);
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
