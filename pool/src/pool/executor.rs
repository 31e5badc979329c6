//! A pool's methods for task types.

use std::convert::identity;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::time::Duration;

use pooltask_config::Reject;

use super::PoolRef;
use super::handle::Handle;
use super::periodic::{Period, Periodic};
use super::rejected::{Rejected, RunError};
use super::request::Policy;
use crate::task::{Context, Task};

/// Runs tasks of one type on one pool. It owns no thread, and is cheap to clone.
///
/// ```
/// use pooltask::{Context, PoolTask, Pools, Task};
///
/// #[derive(PoolTask)]
/// #[pool(core = 2)]
/// struct Square(u64);
///
/// impl Task for Square {
///     type Output = u64;
///
///     fn run(self, _: &Context) -> u64 {
///         self.0 * self.0
///     }
/// }
///
/// let pools = Pools::builder().build()?;
/// let squares = pools.executor::<Square>();
/// assert_eq!(squares.submit(Square(3))?.join()?, 9);
///
/// let total: Result<u64, _> = squares.map((1..=100).map(Square)).sum();
/// assert_eq!(total?, 338_350);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Executor<T> {
    pool: PoolRef,
    task: PhantomData<fn(T)>,
}

impl PoolRef {
    /// An executor for a task type on this pool, whichever pool the type declares.
    #[must_use]
    pub fn executor<T: Task>(&self) -> Executor<T> {
        Executor::on(self.clone())
    }
}

impl<T> Executor<T> {
    fn on(pool: PoolRef) -> Self {
        Self { pool, task: PhantomData }
    }
}

impl<T: Task> Executor<T> {
    /// The pool that runs the tasks.
    #[must_use]
    pub fn pool(&self) -> &PoolRef {
        &self.pool
    }

    /// [`PoolRef::with_label`], for tasks of this type.
    #[must_use]
    pub fn with_label(&self, label: impl AsRef<str>) -> Self {
        Self::on(self.pool.with_label(label))
    }

    /// [`PoolRef::with_priority`], for tasks of this type.
    #[must_use]
    pub fn with_priority(&self, priority: i32) -> Self {
        Self::on(self.pool.with_priority(priority))
    }

    /// [`PoolRef::with_order_key`], for tasks of this type.
    #[must_use]
    pub fn with_order_key(&self, key: impl Hash) -> Self {
        Self::on(self.pool.with_order_key(key))
    }

    /// [`PoolRef::with_weight`], for tasks of this type.
    #[must_use]
    pub fn with_weight(&self, weight: u64) -> Self {
        Self::on(self.pool.with_weight(weight))
    }

    /// Submits a task whose result nobody waits for. Its output must be `()`, so that no error is
    /// dropped unseen.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    #[inline]
    pub fn execute(&self, task: T) -> Result<(), Rejected<T>>
    where
        T: Task<Output = ()>,
    {
        self.pool.send(task, Policy::OfPool)
    }

    /// Submits a task. If the pool is saturated, its `reject` policy applies, which may block this
    /// thread or run the task on it.
    ///
    /// # Errors
    ///
    /// With the task, which then never runs, if the pool is shut down, if it is saturated and the
    /// policy gives up, or if the task needs a thread that the system refuses.
    #[inline]
    pub fn submit(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        self.pool.send(task, Policy::OfPool)
    }

    /// Submits a task if there is room now, whatever the policy.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit) under `reject = "abort"`.
    pub fn try_submit(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        self.pool.send(task, Policy::Fixed(Reject::Abort))
    }

    /// [`try_submit`](Self::try_submit) for a task whose result nobody waits for.
    ///
    /// # Errors
    ///
    /// As [`try_submit`](Self::try_submit).
    pub fn try_execute(&self, task: T) -> Result<(), Rejected<T>>
    where
        T: Task<Output = ()>,
    {
        self.pool.send(task, Policy::Fixed(Reject::Abort))
    }

    /// Submits a task from async code, on any runtime. Where the policy would block or run the task
    /// inline, this waits for room. Dropping the future before then drops the task.
    ///
    /// A future that is kept but not polled holds up no other submitter. Its task is not accepted
    /// until it is polled again, and it then has its old position in the line.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub fn submit_async(
        &self,
        task: T,
    ) -> impl Future<Output = Result<Handle<T::Output>, Rejected<T>>> + Send + use<T> {
        self.pool.send_async(task, identity)
    }

    /// [`submit_async`](Self::submit_async), and then the task's output. Dropping the future
    /// [cancels](Handle::cancel) the task.
    ///
    /// # Errors
    ///
    /// If the task is rejected, panics or never runs.
    pub fn run(
        &self,
        task: T,
    ) -> impl Future<Output = Result<T::Output, RunError<T>>> + Send + use<T> {
        self.pool.run_async(task, identity)
    }

    /// Submits a task after a delay, and never sooner. Once due, it waits for room whatever the
    /// policy, and is then queued as any task is. If the pool is shut down before the task is due,
    /// the handle resolves as [`ShutDown`](crate::JoinError::ShutDown).
    ///
    /// # Errors
    ///
    /// If the pool is shut down, or the system refuses it a timer thread.
    pub fn schedule(&self, task: T, delay: Duration) -> Result<Handle<T::Output>, Rejected<T>> {
        self.pool.send_later(task, delay)
    }
}

/// Periodic tasks. Each run's output is dropped, and counted if it [is a failure](Task::is_failure).
impl<T: Task + Clone> Executor<T> {
    /// Runs a clone of the task after `first_delay`, and then every `period`. Runs never overlap: a
    /// tick that falls due while the previous one is still waiting or running is
    /// [skipped](Periodic::skipped).
    ///
    /// # Errors
    ///
    /// As [`schedule`](Self::schedule), and if the period is zero.
    pub fn schedule_at_fixed_rate(
        &self,
        task: T,
        first_delay: Duration,
        period: Duration,
    ) -> Result<Periodic, Rejected<T>> {
        self.pool.send_periodic(task, run_clone, first_delay, Period::FixedRate(period))
    }

    /// Runs a clone of the task after `first_delay`, and again `delay` after each run ends.
    ///
    /// # Errors
    ///
    /// As [`schedule`](Self::schedule), and if `delay` is zero.
    pub fn schedule_with_fixed_delay(
        &self,
        task: T,
        first_delay: Duration,
        delay: Duration,
    ) -> Result<Periodic, Rejected<T>> {
        self.pool.send_periodic(task, run_clone, first_delay, Period::FixedDelay(delay))
    }
}

fn run_clone<T: Task + Clone>(task: &mut T, cx: &Context) -> T::Output {
    task.clone().run(cx)
}

impl<T> Clone for Executor<T> {
    fn clone(&self) -> Self {
        Self::on(self.pool.clone())
    }
}

impl<T> fmt::Debug for Executor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Executor").field(&self.pool.name()).finish()
    }
}
