//! The trait that `#[derive(PoolTask)]` implements, and the ways to submit such a task.

use std::convert::identity;
use std::pin::Pin;
use std::time::Duration;

use super::ambient::InUse;
use super::{Pool, Registry};
use crate::pool::{Policy, Reply};
use crate::{Context, Executor, Handle, NoPools, PoolRef, Rejected, RunError, Task};

/// The future of `task.await`: [`Executor::run`] on the pools that were
/// [in use](crate::Pools#pools-in-use) when it was made.
pub type TaskFuture<T> =
    Pin<Box<dyn Future<Output = Result<<T as Task>::Output, RunError<T>>> + Send>>;

/// A [`Task`] that knows which pool it runs on.
///
/// Implemented by [`#[derive(PoolTask)]`](derive@crate::PoolTask) and [`#[task]`](macro@crate::task),
/// never by hand. They also implement [`IntoFuture`], so that `task.await` runs the task. Code that is
/// generic over a `T: PoolTask` writes `T::executor()?.run(task).await`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a task with a pool",
    label = "this type lacks `#[derive(PoolTask)]` or `impl Task`",
    note = "write `#[derive(PoolTask)]` on the type, and `impl Task for {Self}`",
    note = "a closure goes to one pool: `pools.pool::<P>().submit(..)`"
)]
pub trait PoolTask: Task + Pool + Sized {
    /// This type's executor in the pools that are [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// If no pools are in use.
    fn executor() -> Result<Executor<Self>, NoPools> {
        InUse::find().pool(Self::DECLARATION).map(PoolRef::executor).map_err(|_| NoPools)
    }

    /// [`Executor::submit`] on the pools that are [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// As [`Executor::submit`], and if no pools are in use.
    fn submit(self) -> Result<Handle<Self::Output>, Rejected<Self>> {
        send(&InUse::find(), self)
    }

    /// [`Executor::execute`] on the pools that are [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// As [`Executor::execute`], and if no pools are in use.
    fn execute(self) -> Result<(), Rejected<Self>>
    where
        Self: Task<Output = ()>,
    {
        send(&InUse::find(), self)
    }
}

impl Registry {
    /// The executor for a task type, on the pool that it declares or names with `on`.
    #[must_use]
    pub fn executor<T: PoolTask>(&self) -> Executor<T> {
        self.pool::<T>().executor()
    }

    /// [`Executor::submit`] on the task's pool.
    ///
    /// # Errors
    ///
    /// As [`Executor::submit`].
    #[inline]
    pub fn submit<T: PoolTask>(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        self.pool::<T>().send(task, Policy::OfPool)
    }

    /// [`Executor::execute`] on the task's pool.
    ///
    /// # Errors
    ///
    /// As [`Executor::execute`].
    #[inline]
    pub fn execute<T: PoolTask + Task<Output = ()>>(&self, task: T) -> Result<(), Rejected<T>> {
        self.pool::<T>().send(task, Policy::OfPool)
    }

    /// [`Executor::run`] on the task's pool: the way to submit from async code.
    ///
    /// # Errors
    ///
    /// As [`Executor::run`].
    pub fn run<T: PoolTask>(
        &self,
        task: T,
    ) -> impl Future<Output = Result<T::Output, RunError<T>>> + Send + use<T> {
        self.pool::<T>().run_async(task, identity)
    }
}

impl Context {
    /// Submits follow-up work to its pool in the running task's [`Pools`](crate::Pools), which
    /// accept it even while they drain. A task outside any `Pools` uses those
    /// [in use](crate::Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// As [`Executor::submit`](crate::Executor::submit), and if there are no such pools.
    pub fn submit<T: PoolTask>(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        send(&InUse::of_context(self), task)
    }

    /// Like [`submit`](Self::submit), for a task whose result nobody waits for.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub fn execute<T: PoolTask + Task<Output = ()>>(&self, task: T) -> Result<(), Rejected<T>> {
        send(&InUse::of_context(self), task)
    }

    /// Like [`submit`](Self::submit), after a delay. The pools accept the timer even while they
    /// drain. A shutdown with a timeout runs the task if it falls due before the timeout, and
    /// otherwise hands it back at once. Dropping the pools does not wait for a timer that is not
    /// yet due.
    ///
    /// # Errors
    ///
    /// As [`Executor::schedule`](crate::Executor::schedule), and if there are no pools.
    pub fn schedule<T: PoolTask>(
        &self,
        task: T,
        delay: Duration,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        match InUse::of_context(self).pool(T::DECLARATION) {
            Ok(pool) => pool.for_follow_ups().send_later(task, delay),
            Err(cause) => Err(Rejected::new(task, T::DECLARATION.name(), cause)),
        }
    }
}

/// Submits a task to its own pool among `pools`.
#[inline]
fn send<T: PoolTask, R: Reply<T>>(pools: &InUse, task: T) -> Result<R, Rejected<T>> {
    match pools.pool(T::DECLARATION) {
        Ok(pool) => pool.send(task, Policy::OfPool),
        Err(cause) => Err(Rejected::new(task, T::DECLARATION.name(), cause)),
    }
}
