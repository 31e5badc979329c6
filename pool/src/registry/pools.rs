//! The owner of every declared pool, and the guards that put its pools in use.

use std::marker::PhantomData;
use std::ops::Deref;
use std::slice;
use std::time::Duration;

use super::{Registry, ambient};
use crate::{PoolRef, ShutdownReport};

/// Owns a running pool for each [declaration](super::declarations), and derefs to their [`Registry`].
///
/// # Dropping
///
/// Dropping it *drains* the pools: it finishes the accepted work and joins the threads, so that
/// work survives the end of `main`. The pools first refuse outside submits, and drop each scheduled
/// task that is not yet due. Their running tasks may still submit to any of the pools, until all
/// are idle at once. Then the workers exit side by side, and the drop waits for their thread-locals
/// too.
///
/// The drain covers live [instances](super::Pool::instance), and any that the pools' own tasks make
/// meanwhile. An instance that is made from outside once the drain has begun refuses work.
///
/// One warning counts the scheduled tasks that were dropped. If the drain takes over five seconds,
/// another says what it is waiting for. Both go to stderr as well as to `log`.
///
/// During a panic the drain lasts at most three seconds, and then cancels what is left. On one of
/// the pools' own threads, the drop returns at once and the drain goes on in the background.
///
/// # Pools in use
///
/// `task.await`, [`task.submit()`](super::PoolTask::submit) and [`P::pool()`](super::Pool::pool) take
/// no `Pools`, so a library can call them. They use the pools of the running task, else those that
/// this thread has [entered](Self::enter), else the [installed](Self::install) ones.
/// [`Pools::load`] installs its pools if no others are installed.
///
/// ```
/// use pooltask::{Context, PoolTask, Pools, Task};
///
/// #[derive(PoolTask)]
/// struct Ping;
///
/// impl Task for Ping {
///     type Output = &'static str;
///
///     fn run(self, _: &Context) -> Self::Output {
///         "pong"
///     }
/// }
///
/// assert!(Ping.submit().is_err());
/// let _pools = Pools::builder().build()?.install();
/// assert_eq!(Ping.submit()?.join()?, "pong");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Pools(pub(super) Registry);

impl Pools {
    /// A view of the pools, for tasks, handlers and statics to hold.
    #[must_use]
    pub fn registry(&self) -> Registry {
        self.0.clone()
    }

    /// Drains the pools as a drop would, but only until the timeout. Then it takes out the queued
    /// tasks, asks the running ones to stop, and reports both. The drop that follows does not wait.
    ///
    /// For a pool that has no threads, the `on_terminated` hook runs on this thread, and the
    /// timeout does not limit it. If a task calls this, it cannot wait for its own pool, so that
    /// pool's queued tasks are taken out without running.
    pub fn shutdown(&self, timeout: Duration) -> ShutdownReport {
        self.set().shut_down(timeout)
    }

    /// [`shutdown`](Self::shutdown) for async code, on any runtime. The shutdown begins with this
    /// call and goes on in the background, whether or not the future is polled. The drop that
    /// follows does not wait.
    ///
    /// If the system refuses a thread for that, this call blocks until the shutdown is over.
    ///
    /// ```
    /// # async fn stop(pools: pooltask::Pools) {
    /// let report = pools.shutdown_async(std::time::Duration::from_secs(20)).await;
    /// if !report.is_clean() {
    ///     eprintln!("{report}");
    /// }
    /// # }
    /// ```
    #[must_use = "await it for the report, which holds the tasks that never ran"]
    pub fn shutdown_async(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + use<> {
        self.set().shut_down_async(timeout)
    }

    /// Drains the pools as a [drop](Self#dropping) does, but on another thread, and returns at once.
    /// Nothing keeps the process alive for that, so at the end of `main` drop the pools instead.
    pub fn drain_in_background(self) {
        self.set().drain_in_background();
    }

    /// Puts the pools [in use](Self#pools-in-use) on every thread, until the guard, which now owns
    /// them, is dropped. Of several installed at once, the latest is used.
    pub fn install(self) -> Installed {
        ambient::install(self.set());
        Installed(self)
    }

    /// Puts the pools [in use](Self#pools-in-use) on this thread until the guard is dropped, so that
    /// tests can run in parallel, each on its own.
    pub fn enter(&self) -> Entered<'_> {
        ambient::enter(self.set());
        Entered { pools: self, not_send: PhantomData }
    }
}

impl Drop for Pools {
    fn drop(&mut self) {
        // In this order, a submit during the drain is told "shut down" and not "no pools".
        self.set().drain();
        ambient::uninstall(self.set());
    }
}

impl Deref for Pools {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Pools {
    type Item = &'a PoolRef;
    type IntoIter = slice::Iter<'a, PoolRef>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Owns [installed](Pools::install) pools, and derefs to them. Dropping it drains them.
#[derive(Debug)]
#[must_use = "dropping the guard shuts the pools down"]
pub struct Installed(Pools);

impl Installed {
    /// [`Pools::drain_in_background`], after which the pools are no longer in use.
    pub fn drain_in_background(self) {
        self.0.drain_in_background();
    }
}

impl Deref for Installed {
    type Target = Pools;

    fn deref(&self) -> &Pools {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Installed {
    type Item = &'a PoolRef;
    type IntoIter = slice::Iter<'a, PoolRef>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Keeps [entered](Pools::enter) pools in use on this thread.
#[derive(Debug)]
#[must_use = "the pools are in use only until the guard is dropped"]
pub struct Entered<'a> {
    pools: &'a Pools,
    not_send: PhantomData<*const ()>,
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        ambient::exit(self.pools.set());
    }
}
