//! The code that an application gives a pool.

use std::sync::Arc;
use std::{fmt, io};

use super::overflow::{Overflow, RejectionHandler, Remedy, erase_handler};
use crate::hooks::{HookLists, TaskInfo, TaskReport, ThreadInfo, WorkerMain};
use crate::sync::thread::{Builder, JoinHandle};
use crate::task::{JoinError, Panic, RejectReason, Unstarted};

/// Code that a pool calls as its threads and tasks come and go.
///
/// Hooks add up, and run in the order given. None runs under a lock, so a hook may call its pool.
/// A hook's panic is caught, logged and [counted](crate::Stats::other_panics), and the pool carries
/// on as if it had returned. A hook that is not set costs nothing.
///
/// ```
/// use pooltask::{Hooks, ThreadPool};
///
/// let hooks = Hooks::new()
///     .on_thread_start(|thread| println!("{} has thread {}", thread.pool, thread.index))
///     .after_task(|task, report| println!("{} took {:?}", task.label, report.ran));
/// let pool = ThreadPool::builder("reports").hooks(hooks).build()?;
/// pool.with_label("monthly").execute(|| ())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Hooks {
    lists: HookLists,
    rejection_handler: Option<RejectionHandler>,
}

impl Hooks {
    /// No hooks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs on each new worker, before its first task.
    pub fn on_thread_start(
        mut self,
        hook: impl Fn(&ThreadInfo<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.lists.thread_start.push(Arc::new(hook));
        self
    }

    /// Runs on each worker as it retires, even if a start hook panicked.
    pub fn on_thread_stop(
        mut self,
        hook: impl Fn(&ThreadInfo<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.lists.thread_stop.push(Arc::new(hook));
        self
    }

    /// Runs before each task, on the task's thread, which under `caller_runs` is the caller's.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.lists.before_task.push(Arc::new(hook));
        self
    }

    /// Runs after each task that ran, before its handle resolves.
    pub fn after_task(
        mut self,
        hook: impl Fn(&TaskInfo<'_>, &TaskReport) + Send + Sync + 'static,
    ) -> Self {
        self.lists.after_task.push(Arc::new(hook));
        self
    }

    /// Runs when a task has panicked, whether or not anyone holds its handle.
    pub fn on_panic(
        mut self,
        hook: impl Fn(&TaskInfo<'_>, &Panic) + Send + Sync + 'static,
    ) -> Self {
        self.lists.panic.push(Arc::new(hook));
        self
    }

    /// Runs for each task that the pool refuses or discards.
    pub fn on_reject(
        mut self,
        hook: impl Fn(&TaskInfo<'_>, RejectReason) + Send + Sync + 'static,
    ) -> Self {
        self.lists.reject.push(Arc::new(hook));
        self
    }

    /// Receives each accepted task that the pool would otherwise drop: one that expired or was
    /// discarded, or a timer that was not yet due when the pool was dropped or [shut
    /// down](crate::PoolRef::shutdown). The hook runs before the task's handle resolves. It also
    /// receives the tasks that nobody took from a [`ShutdownReport`](crate::ShutdownReport) or from
    /// the result of `shutdown_now`. It never receives a run of a periodic task, or a scoped task.
    /// Only one hook can own the task, so this replaces any earlier one.
    ///
    /// ```
    /// use pooltask::{Context, Hooks, Task, ThreadPool};
    ///
    /// struct Webhook(String);
    ///
    /// impl Task for Webhook {
    ///     type Output = ();
    ///
    ///     fn run(self, _: &Context) {}
    /// }
    ///
    /// let hooks = Hooks::new().on_dropped(|_, reason, mut task| {
    ///     for Webhook(url) in task.take() {
    ///         eprintln!("dead letter for {url}: {reason}");
    ///     }
    /// });
    /// let pool = ThreadPool::builder("webhooks").set("queue_timeout", "30s").hooks(hooks).build()?;
    /// # Ok::<(), pooltask::ConfigError>(())
    /// ```
    pub fn on_dropped(
        mut self,
        hook: impl Fn(&TaskInfo<'_>, &JoinError, Unstarted) + Send + Sync + 'static,
    ) -> Self {
        self.lists.dropped = Some(Arc::new(hook));
        self
    }

    /// Runs once, with the pool's name, when it has been shut down and no task or worker is left.
    pub fn on_terminated(mut self, hook: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.lists.terminated.push(Arc::new(hook));
        self
    }

    /// Carries a thread-local from each submitter into its task.
    ///
    /// `capture` runs on the submitting thread. `enter` runs on the task's thread, before the task
    /// and its hooks, and what it returns is dropped after them. That value should restore what
    /// was there, since the thread may be the submitter's own.
    ///
    /// ```
    /// use std::cell::Cell;
    /// use pooltask::{Hooks, ThreadPool};
    ///
    /// thread_local!(static REQUEST: Cell<u64> = const { Cell::new(0) });
    ///
    /// struct Restore(u64);
    ///
    /// impl Drop for Restore {
    ///     fn drop(&mut self) {
    ///         REQUEST.set(self.0);
    ///     }
    /// }
    ///
    /// let hooks = Hooks::new().carry_context(|| REQUEST.get(), |&id| Restore(REQUEST.replace(id)));
    /// let pool = ThreadPool::builder("audit").hooks(hooks).build()?;
    /// REQUEST.set(7);
    /// assert_eq!(pool.submit(|| REQUEST.get())?.join()?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn carry_context<C: Send + Sync + 'static, G: 'static>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        enter: impl Fn(&C) -> G + Send + Sync + 'static,
    ) -> Self {
        let enter = Arc::new(enter);
        self.lists.capture.push(Arc::new(move || {
            let (context, enter) = (capture(), Arc::clone(&enter));
            Arc::new(move || Box::new(enter(&context)))
        }));
        self
    }

    /// Spawns the pool's workers, as Java's `ThreadFactory` does. It replaces any earlier spawner.
    ///
    /// The builder already has the thread's name and stack size. The submit that needs the thread
    /// waits until it calls [`WorkerMain::run`], so code before that call must not use the pool. A
    /// thread that ends without calling it counts as one that the system refused.
    ///
    /// ```
    /// let hooks = pooltask::Hooks::new().spawner(|builder, worker| builder.spawn(|| worker.run()));
    /// ```
    pub fn spawner(
        mut self,
        spawner: impl Fn(Builder, WorkerMain) -> io::Result<JoinHandle<()>> + Send + Sync + 'static,
    ) -> Self {
        self.lists.spawner = Some(Arc::new(spawner));
        self
    }

    /// Makes `Handle::current()` and `tokio::spawn` work in tasks, as they do under `spawn_blocking`. It
    /// replaces any earlier runtime, and needs the feature `tokio`.
    ///
    /// Each of the pool's threads enters the runtime once, so a task pays nothing. A submitter that runs
    /// a task under `caller_runs` enters it for that task.
    ///
    /// ```
    /// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    /// let hooks = pooltask::Hooks::new().in_tokio(runtime.handle().clone());
    /// let pool = pooltask::ThreadPool::builder("bridge").hooks(hooks).build()?;
    /// let spawned = pool.submit(|| tokio::spawn(async { 42 }))?.join()?;
    /// assert_eq!(runtime.block_on(spawned)?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "tokio")]
    pub fn in_tokio(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.lists.runtime = Some(runtime);
        self
    }

    /// The pool's first [rejection handler](crate::PoolRef::set_rejection_handler). It replaces any
    /// earlier one.
    pub fn rejection_handler<R: Into<Remedy>>(
        mut self,
        handler: impl Fn(&mut Overflow<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.rejection_handler = Some(erase_handler(handler));
        self
    }

    pub(super) fn into_parts(self) -> (HookLists, Option<RejectionHandler>) {
        (self.lists, self.rejection_handler)
    }

    pub(crate) fn append(&mut self, later: Self) {
        self.lists.append(later.lists);
        self.rejection_handler = later.rejection_handler.or(self.rejection_handler.take());
    }
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}
