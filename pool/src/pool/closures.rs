//! A pool's methods for closures. Each wraps its closure as a task, and unwraps it again if the
//! pool rejects it.

use std::any::type_name;
use std::fmt;
use std::time::Duration;

use pooltask_config::{Origin, Reject};

use super::PoolRef;
use super::handle::Handle;
use super::periodic::{Period, Periodic};
use super::rejected::{Rejected, RunError};
use super::request::Policy;
use crate::task::{Context, Task};

/// A closure as a task.
pub(crate) struct Plain<F>(pub(crate) F);

/// A closure that takes its [`Context`], as a [`Task`]. See [`task_fn`].
#[derive(Clone, Copy)]
#[must_use = "a task does nothing until it is submitted"]
pub struct TaskFn<F>(F);

/// Makes a [`Task`] of a closure, so that it can have a [`Context`] on a timer or in a batch.
///
/// ```
/// let pool = pooltask::ThreadPool::builder("search").build()?;
/// let shards = (0..4).map(|shard| pooltask::task_fn(move |cx| (!cx.is_cancelled()).then_some(shard)));
/// let found: Result<Vec<_>, _> = pool.executor().map(shards).collect();
/// assert_eq!(found?, [Some(0), Some(1), Some(2), Some(3)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn task_fn<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static>(f: F) -> TaskFn<F> {
    TaskFn(f)
}

impl<F> fmt::Debug for TaskFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskFn").field(&type_name::<F>()).finish()
    }
}

impl<R: Send + 'static, F: FnOnce() -> R + Send + 'static> Task for Plain<F> {
    type Output = R;

    fn run(self, _: &Context) -> R {
        (self.0)()
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

#[diagnostic::do_not_recommend]
impl<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static> Task for TaskFn<F> {
    type Output = R;

    fn run(self, cx: &Context) -> R {
        (self.0)(cx)
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

/// Running closures. Each method behaves and fails as its namesake on [`Executor`](crate::Executor)
/// does, and an error hands the closure back.
///
/// Only the `_with` methods pass a [`Context`], through which a running closure can see a cancel.
/// To get one in a batch or on a timer, use [`task_fn`] and [`executor`](Self::executor).
impl PoolRef {
    /// Runs a closure whose result nobody waits for. For a task type, call
    /// [`executor()`](Self::executor) first: `pool.executor().execute(task)`.
    #[inline]
    pub fn execute<F>(&self, f: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static, // For a task type, use `executor().execute(task)`.
    {
        self.send(Plain(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// [`execute`](Self::execute) for a closure that takes its [`Context`].
    pub fn execute_with<F: FnOnce(&Context) + Send + 'static>(
        &self,
        f: F,
    ) -> Result<(), Rejected<F>> {
        self.send(TaskFn(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// Runs a closure, under the pool's `reject` policy. For a task type, call
    /// [`executor()`](Self::executor) first: `pool.executor().submit(task)`.
    #[inline]
    pub fn submit<R: Send + 'static, F>(&self, f: F) -> Result<Handle<R>, Rejected<F>>
    where
        // The compiler quotes the next line, with its comment, to a caller that passes a task.
        F: FnOnce() -> R + Send + 'static, // For a task type, use `executor().submit(task)`.
    {
        self.send(Plain(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// [`submit`](Self::submit) for a closure that takes its [`Context`].
    pub fn submit_with<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static>(
        &self,
        f: F,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send(TaskFn(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// Runs a closure if there is room now, whatever the policy.
    pub fn try_submit<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send(Plain(f), Policy::Fixed(Reject::Abort)).map_err(|error| error.map(|task| task.0))
    }

    /// [`try_submit`](Self::try_submit) for a closure whose result nobody waits for.
    pub fn try_execute<F: FnOnce() + Send + 'static>(&self, f: F) -> Result<(), Rejected<F>> {
        self.send(Plain(f), Policy::Fixed(Reject::Abort)).map_err(|error| error.map(|task| task.0))
    }

    /// Submits a closure from async code, never blocking and never running it inline.
    pub fn submit_async<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<Handle<R>, Rejected<F>>> + Send + use<R, F> {
        self.send_async(Plain(f), |task| task.0)
    }

    /// Runs a closure from async code. Dropping the future cancels it.
    pub fn run<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<R, RunError<F>>> + Send + use<R, F> {
        self.run_async(Plain(f), |task| task.0)
    }

    /// [`run`](Self::run) for a closure that takes its [`Context`].
    pub fn run_with<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<R, RunError<F>>> + Send + use<R, F> {
        self.run_async(TaskFn(f), |task| task.0)
    }

    /// Runs a closure after a delay.
    pub fn schedule<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
        delay: Duration,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send_later(Plain(f), delay).map_err(|error| error.map(|task| task.0))
    }

    /// Calls a closure after `first_delay`, and then every `period`. What it captures is kept
    /// between calls.
    #[track_caller]
    pub fn schedule_at_fixed_rate<F: FnMut() + Send + 'static>(
        &self,
        f: F,
        first_delay: Duration,
        period: Duration,
    ) -> Result<Periodic, Rejected<F>> {
        self.repeat(f, first_delay, Period::FixedRate(period))
    }

    /// Calls a closure after `first_delay`, and again `delay` after each call ends. What it
    /// captures is kept between calls.
    #[track_caller]
    pub fn schedule_with_fixed_delay<F: FnMut() + Send + 'static>(
        &self,
        f: F,
        first_delay: Duration,
        delay: Duration,
    ) -> Result<Periodic, Rejected<F>> {
        self.repeat(f, first_delay, Period::FixedDelay(delay))
    }

    #[track_caller]
    fn repeat<F: FnMut() + Send + 'static>(
        &self,
        f: F,
        first_delay: Duration,
        period: Period,
    ) -> Result<Periodic, Rejected<F>> {
        let call_site = Origin::caller().to_string();
        let labelled = self.with(|options| _ = options.label.get_or_insert(call_site.into()));
        let sent = labelled.send_periodic(Plain(f), |task, _| (task.0)(), first_delay, period);
        sent.map_err(|error| error.map(|task| task.0))
    }
}
