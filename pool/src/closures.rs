//! The closure front of a pool. Each method wraps its closure as a task, and unwraps it again if it
//! is handed back.

use std::any::type_name;
use std::sync::Arc;
use std::time::Duration;

use pooltask_config::Reject;

use crate::engine::{Context, JoinError, Moment, Task};
use crate::schedule::{Recurring, Rhythm};
use crate::submit::Policy;
use crate::{Handle, Map, MapUnordered, NoneSucceeded, Periodic, PoolRef, Rejected, RunError};

/// A closure as a task.
struct Plain<F>(F);

/// A closure that takes the task's context.
struct WithContext<F>(F);

/// One item of a `map`.
struct Call<A, F>(A, Arc<F>);

impl<R: Send + 'static, F: FnOnce() -> R + Send + 'static> Task for Plain<F> {
    type Output = R;

    fn run(self, _: &Context) -> R {
        (self.0)()
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

impl<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static> Task for WithContext<F> {
    type Output = R;

    fn run(self, cx: &Context) -> R {
        (self.0)(cx)
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

impl<A: Send + 'static, R: Send + 'static, F: Fn(A) -> R + Send + Sync + 'static> Task
    for Call<A, F>
{
    type Output = R;

    fn run(self, _: &Context) -> R {
        (self.1)(self.0)
    }

    fn type_label() -> &'static str {
        type_name::<F>()
    }
}

fn calls<I: Iterator, F>(items: I, f: F) -> impl Iterator<Item = Call<I::Item, F>> {
    let f = Arc::new(f);
    items.map(move |item| Call(item, Arc::clone(&f)))
}

/// Running closures. Each method behaves and fails as its namesake on [`Executor`](crate::Executor)
/// does, and an error hands the closure back.
///
/// Only the `_with` forms get a [`Context`], and so can hear a cancel once they run. In a batch or
/// on a timer, that takes a [`Task`] and [`executor`](Self::executor).
impl PoolRef {
    /// Runs a closure whose result nobody waits for.
    #[inline]
    pub fn execute<F: FnOnce() + Send + 'static>(&self, f: F) -> Result<(), Rejected<F>> {
        self.send(Plain(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// [`execute`](Self::execute) for a closure that takes its [`Context`].
    pub fn execute_with<F: FnOnce(&Context) + Send + 'static>(
        &self,
        f: F,
    ) -> Result<(), Rejected<F>> {
        self.send(WithContext(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// Runs a closure, under the pool's `reject` policy.
    #[inline]
    pub fn submit<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send(Plain(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// [`submit`](Self::submit) for a closure that takes its [`Context`].
    pub fn submit_with<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static>(
        &self,
        f: F,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send(WithContext(f), Policy::OfPool).map_err(|error| error.map(|task| task.0))
    }

    /// Runs a closure if there is room now, whatever the policy.
    pub fn try_submit<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send(Plain(f), Policy::Fixed(Reject::Abort)).map_err(|error| error.map(|task| task.0))
    }

    /// Submits a closure from async code, never blocking and never running it inline.
    pub fn submit_async<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<Handle<R>, Rejected<F>>> + Send + use<R, F> {
        let pool = self.clone();
        async { pool.send_async(Plain(f)).await.map_err(|error| error.map(|task| task.0)) }
    }

    /// Runs a closure from async code. Dropping the future cancels it.
    pub fn run<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<R, RunError<F>>> + Send + use<R, F> {
        let pool = self.clone();
        async { pool.run_async(Plain(f)).await.map_err(|error| error.map(|task| task.0)) }
    }

    /// [`run`](Self::run) for a closure that takes its [`Context`].
    pub fn run_with<R: Send + 'static, F: FnOnce(&Context) -> R + Send + 'static>(
        &self,
        f: F,
    ) -> impl Future<Output = Result<R, RunError<F>>> + Send + use<R, F> {
        let pool = self.clone();
        async { pool.run_async(WithContext(f)).await.map_err(|error| error.map(|task| task.0)) }
    }

    /// Calls `f` on each item, a window at a time, and yields the results in order.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("squares").build()?;
    /// let squares: Result<Vec<u64>, _> = pool.map(1.., |n: u64| n * n).take(4).collect();
    /// assert_eq!(squares?, [1, 4, 9, 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn map<I, R, F>(
        &self,
        items: I,
        f: F,
    ) -> Map<impl Iterator<Item = impl Task<Output = R> + use<I, R, F>> + use<I, R, F>>
    where
        I: IntoIterator<Item: Send + 'static>,
        R: Send + 'static,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
    {
        Map::new(self, calls(items.into_iter(), f), Moment::NEVER)
    }

    /// Like [`map`](Self::map), but yields each result as soon as it comes.
    pub fn map_unordered<I, R, F>(
        &self,
        items: I,
        f: F,
    ) -> MapUnordered<impl Iterator<Item = impl Task<Output = R> + use<I, R, F>> + use<I, R, F>>
    where
        I: IntoIterator<Item: Send + 'static>,
        R: Send + 'static,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
    {
        MapUnordered::new(self, calls(items.into_iter(), f), Moment::NEVER)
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
        self.send_all(closures.into_iter().map(Plain), timeout)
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
        self.send_for_any(closures.into_iter().map(Plain), timeout)
    }

    /// Runs a closure after a delay.
    pub fn schedule<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(
        &self,
        f: F,
        delay: Duration,
    ) -> Result<Handle<R>, Rejected<F>> {
        self.send_later(Plain(f), delay).map_err(|error| error.map(|task| task.0))
    }

    /// Calls a closure after `first_delay`, and then every `period`. It keeps its state.
    pub fn schedule_at_fixed_rate<F: FnMut() + Send + 'static>(
        &self,
        f: F,
        first_delay: Duration,
        period: Duration,
    ) -> Result<Periodic, Rejected<F>> {
        self.repeat(f, first_delay, Rhythm::FixedRate(period))
    }

    /// Calls a closure after `first_delay`, and again `delay` after each call ends. It keeps its state.
    pub fn schedule_with_fixed_delay<F: FnMut() + Send + 'static>(
        &self,
        f: F,
        first_delay: Duration,
        delay: Duration,
    ) -> Result<Periodic, Rejected<F>> {
        self.repeat(f, first_delay, Rhythm::FixedDelay(delay))
    }

    fn repeat<F: FnMut() + Send + 'static>(
        &self,
        f: F,
        first_delay: Duration,
        rhythm: Rhythm,
    ) -> Result<Periodic, Rejected<F>> {
        let recurring = Recurring { task: Plain(f), run: |task, _| (task.0)(), rhythm };
        self.send_periodic(recurring, first_delay).map_err(|error| error.map(|task| task.0))
    }
}
