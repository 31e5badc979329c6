//! The public methods that start a batch, for task types and for closures.

use std::sync::Arc;
use std::time::Duration;

use super::invoke::{self, NoneSucceeded};
use super::map::{Map, MapUnordered};
use super::work::{Apply, RunUntil};
use crate::pool::{Executor, Plain, PoolRef};
use crate::task::{JoinError, Task};

/// Batches.
impl<T: Task> Executor<T> {
    /// Runs a stream of tasks, a window at a time, and yields their results in order. It waits for
    /// room whatever the policy.
    pub fn map<I: IntoIterator<Item = T>>(&self, tasks: I) -> Map<I::IntoIter> {
        Map::new(self.pool(), tasks.into_iter(), RunUntil::END)
    }

    /// Like [`map`](Self::map), but yields each result as soon as it comes.
    pub fn map_unordered<I: IntoIterator<Item = T>>(&self, tasks: I) -> MapUnordered<I::IntoIter> {
        MapUnordered::new(self.pool(), tasks.into_iter(), RunUntil::END)
    }

    /// Runs every task and returns their results in order. It waits for room whatever the policy.
    #[must_use = "a task may have panicked, or never run"]
    pub fn invoke_all(
        &self,
        tasks: impl IntoIterator<Item = T>,
    ) -> Vec<Result<T::Output, JoinError>> {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_all`](Self::invoke_all), but when the time is up it cancels the unfinished
    /// tasks, without waiting for them, and gives [`JoinError::TimedOut`] for each.
    ///
    /// The pool's own worker runs a task itself if no other thread can. It then returns only when that
    /// task has heeded the cancel.
    #[must_use = "a task may have panicked, or never run"]
    pub fn invoke_all_timeout(
        &self,
        tasks: impl IntoIterator<Item = T>,
        timeout: Duration,
    ) -> Vec<Result<T::Output, JoinError>> {
        invoke::all(self.pool(), tasks.into_iter(), timeout)
    }

    /// Runs tasks until one returns `Ok`, cancels the rest, and returns its value. For tasks that
    /// cannot fail, take the first of [`map_unordered`](Self::map_unordered).
    ///
    /// # Errors
    ///
    /// With every failure, if no task succeeds.
    pub fn invoke_any<V: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item = T>,
    ) -> Result<V, NoneSucceeded<E>>
    where
        T: Task<Output = Result<V, E>>,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// Like [`invoke_any`](Self::invoke_any), with a time limit as in
    /// [`invoke_all_timeout`](Self::invoke_all_timeout).
    ///
    /// # Errors
    ///
    /// With every failure so far, if no task succeeds in time.
    pub fn invoke_any_timeout<V: Send + 'static, E: Send + 'static>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        timeout: Duration,
    ) -> Result<V, NoneSucceeded<E>>
    where
        T: Task<Output = Result<V, E>>,
    {
        invoke::any(self.pool(), tasks.into_iter(), timeout)
    }
}

/// Batches of closures. Each method behaves as its namesake on [`Executor`] does.
impl PoolRef {
    /// Calls `f` on each item, a window at a time, and yields the results in order.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("squares").build()?;
    /// let squares: Result<Vec<u64>, _> = pool.map(1.., |n: u64| n * n).take(4).collect();
    /// assert_eq!(squares?, [1, 4, 9, 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn map<I, R, F>(&self, items: I, f: F) -> Map<I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        R: Send + 'static,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
    {
        Map::new(self, items.into_iter(), Apply(Arc::new(f)))
    }

    /// Like [`map`](Self::map), but yields each result as soon as it comes.
    pub fn map_unordered<I, R, F>(&self, items: I, f: F) -> MapUnordered<I::IntoIter, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        R: Send + 'static,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
    {
        MapUnordered::new(self, items.into_iter(), Apply(Arc::new(f)))
    }

    /// Runs every closure, and returns their results in order.
    #[must_use = "a closure may have panicked, or never run"]
    pub fn invoke_all<R: Send + 'static>(
        &self,
        closures: impl IntoIterator<Item: FnOnce() -> R + Send + 'static>,
    ) -> Vec<Result<R, JoinError>> {
        self.invoke_all_timeout(closures, Duration::MAX)
    }

    /// Like [`invoke_all`](Self::invoke_all), but cancels what is unfinished when the time is up.
    #[must_use = "a closure may have panicked, or never run"]
    pub fn invoke_all_timeout<R: Send + 'static>(
        &self,
        closures: impl IntoIterator<Item: FnOnce() -> R + Send + 'static>,
        timeout: Duration,
    ) -> Vec<Result<R, JoinError>> {
        invoke::all(self, closures.into_iter().map(Plain), timeout)
    }

    /// Runs closures until one returns `Ok`, cancels the rest, and returns its value.
    pub fn invoke_any<V: Send + 'static, E: Send + 'static>(
        &self,
        closures: impl IntoIterator<Item: FnOnce() -> Result<V, E> + Send + 'static>,
    ) -> Result<V, NoneSucceeded<E>> {
        self.invoke_any_timeout(closures, Duration::MAX)
    }

    /// Like [`invoke_any`](Self::invoke_any), with a time limit.
    pub fn invoke_any_timeout<V: Send + 'static, E: Send + 'static>(
        &self,
        closures: impl IntoIterator<Item: FnOnce() -> Result<V, E> + Send + 'static>,
        timeout: Duration,
    ) -> Result<V, NoneSucceeded<E>> {
        invoke::any(self, closures.into_iter().map(Plain), timeout)
    }
}
