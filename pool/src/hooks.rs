//! Calling user code, so that no panic in it unwinds through a pool, and what that code is told.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

use pooltask_config::Escaped;

use crate::stats::{Counters, Event};
use crate::sync::mpsc;
use crate::sync::thread::{Builder, JoinHandle};
use crate::task::{Captured, Claimed, JoinError, Panic, RejectReason, TaskMeta, Unstarted, span};

type Spawner = dyn Fn(Builder, WorkerMain) -> io::Result<JoinHandle<()>> + Send + Sync;
type OnThread = dyn Fn(&ThreadInfo<'_>) + Send + Sync;
type OnTask = dyn Fn(&TaskInfo<'_>) + Send + Sync;
type OnReport = dyn Fn(&TaskInfo<'_>, &TaskReport) + Send + Sync;
type OnPanic = dyn Fn(&TaskInfo<'_>, &Panic) + Send + Sync;
type OnReject = dyn Fn(&TaskInfo<'_>, RejectReason) + Send + Sync;
type OnDropped = dyn Fn(&TaskInfo<'_>, &JoinError, Unstarted) + Send + Sync;
type OnPool = dyn Fn(&str) + Send + Sync;
type Capture = dyn Fn() -> Captured + Send + Sync;

/// What [`Hooks`](crate::Hooks) collects.
#[derive(Clone, Default)]
pub(crate) struct HookLists {
    pub(crate) spawner: Option<Arc<Spawner>>,
    pub(crate) thread_start: Vec<Arc<OnThread>>,
    pub(crate) thread_stop: Vec<Arc<OnThread>>,
    pub(crate) before_task: Vec<Arc<OnTask>>,
    pub(crate) after_task: Vec<Arc<OnReport>>,
    pub(crate) panic: Vec<Arc<OnPanic>>,
    pub(crate) reject: Vec<Arc<OnReject>>,
    pub(crate) dropped: Option<Arc<OnDropped>>,
    pub(crate) terminated: Vec<Arc<OnPool>>,
    pub(crate) capture: Vec<Arc<Capture>>,
    #[cfg(feature = "tokio")]
    pub(crate) runtime: Option<tokio::runtime::Handle>,
}

impl HookLists {
    /// Adds hooks that run after these. A pool has only one spawner, `on_dropped` hook and runtime,
    /// so for those the later replaces the earlier.
    pub(crate) fn append(&mut self, later: Self) {
        self.spawner = later.spawner.or(self.spawner.take());
        self.dropped = later.dropped.or(self.dropped.take());
        self.thread_start.extend(later.thread_start);
        self.thread_stop.extend(later.thread_stop);
        self.before_task.extend(later.before_task);
        self.after_task.extend(later.after_task);
        self.panic.extend(later.panic);
        self.reject.extend(later.reject);
        self.terminated.extend(later.terminated);
        self.capture.extend(later.capture);
        #[cfg(feature = "tokio")]
        if later.runtime.is_some() {
            self.runtime = later.runtime;
        }
    }
}

/// Every call from one pool into user code goes through this, which catches, counts and logs a
/// panic.
pub(crate) struct Callbacks {
    pool: String,
    hooks: HookLists,
    counters: Arc<Counters>,
}

impl Callbacks {
    pub(crate) fn new(pool: &str, hooks: HookLists, counters: Arc<Counters>) -> Self {
        Self { pool: pool.to_owned(), hooks, counters }
    }

    pub(crate) fn pool(&self) -> &str {
        &self.pool
    }

    #[inline]
    pub(crate) fn surrounds_tasks(&self) -> bool {
        !self.hooks.before_task.is_empty() || self.needs_times()
    }

    #[inline]
    pub(crate) fn needs_times(&self) -> bool {
        !self.hooks.after_task.is_empty()
    }

    #[inline]
    pub(crate) fn captures_context(&self) -> bool {
        !self.hooks.capture.is_empty()
    }

    pub(crate) fn has_terminated_hooks(&self) -> bool {
        !self.hooks.terminated.is_empty()
    }

    pub(crate) fn has_spawner(&self) -> bool {
        self.hooks.spawner.is_some()
    }

    /// Runs user code, and returns `None` if it panicked. `what` names the code in the log.
    #[inline]
    pub(crate) fn contain<R>(&self, what: &str, code: impl FnOnce() -> R) -> Option<R> {
        Panic::catch(code).map_err(|panic| self.report(what, &panic)).ok()
    }

    #[inline]
    pub(crate) fn dispose<T>(&self, value: T) {
        self.contain("a destructor", || drop(value));
    }

    pub(crate) fn wake(&self, wakers: impl IntoIterator<Item = Waker>) {
        wakers.into_iter().for_each(|waker| _ = self.contain("a waker", || waker.wake()));
    }

    /// Runs `body` in the runtime of `in_tokio`, on a thread that [`spawn`](Self::spawn) did not start.
    pub(crate) fn in_runtime<R>(&self, body: impl FnOnce() -> R) -> R {
        #[cfg(feature = "tokio")]
        let _entered = self.hooks.runtime.as_ref().map(|runtime| runtime.enter());
        body()
    }

    /// Starts a thread, and returns once it is certain to run `main`.
    pub(crate) fn spawn(
        &self,
        builder: Builder,
        main: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        #[cfg(feature = "tokio")]
        let runtime = self.hooks.runtime.clone();
        #[cfg(feature = "tokio")]
        let main = move || {
            let _entered = runtime.as_ref().map(|runtime| runtime.enter());
            main();
        };
        let spawned = self.contain("the thread spawner", || {
            let Some(spawner) = &self.hooks.spawner else { return builder.spawn(main) };
            // The spawner's code on the new thread may fail before it reaches the worker.
            let (arrive, arrived) = mpsc::channel();
            let main = move || {
                let _ = arrive.send(());
                main();
            };
            let thread = spawner(builder, WorkerMain(Box::new(main)))?;
            let lost = |_| io::Error::other("the spawner's thread did not run its worker");
            arrived.recv().map(|()| thread).map_err(lost)
        });
        spawned.unwrap_or_else(|| Err(io::Error::other("the thread spawner panicked")))
    }

    /// Waits for a thread to be gone, its thread-locals included.
    pub(crate) fn join(&self, thread: JoinHandle<()>) {
        // Only a custom spawner's own code can have panicked.
        if let Err(payload) = thread.join() {
            self.contain("a spawned thread", || std::panic::resume_unwind(payload));
        }
    }

    pub(crate) fn thread_start(&self, index: usize) {
        let thread = ThreadInfo { pool: &self.pool, index };
        self.call_each("a thread's start hook", &self.hooks.thread_start, |hook| hook(&thread));
        self.contain("the subscriber", span::note_idle_worker);
    }

    pub(crate) fn thread_stop(&self, index: usize) {
        let thread = ThreadInfo { pool: &self.pool, index };
        self.call_each("a thread's stop hook", &self.hooks.thread_stop, |hook| hook(&thread));
    }

    /// Runs the `carry_context` hooks on the submitting thread, for a task that it submits.
    #[inline]
    pub(crate) fn capture(&self) -> Vec<Captured> {
        if !self.captures_context() {
            return Vec::new();
        }
        let hooks = self.hooks.capture.iter();
        hooks.filter_map(|capture| self.contain("capturing a context", &**capture)).collect()
    }

    /// Runs `body`, which does not panic, in the context of the task's submitter.
    pub(crate) fn in_context<R>(&self, meta: &TaskMeta, body: impl FnOnce() -> R) -> R {
        const WHAT: &str = "entering a context";
        if meta.span.is_none() && meta.captured.is_empty() {
            return body();
        }
        let span = meta.span.as_ref().and_then(|span| self.contain(WHAT, || span.enter()));
        let guards = Vec::from_iter(meta.captured.iter().map(|enter| self.contain(WHAT, &**enter)));
        let result = body();
        guards.into_iter().rev().for_each(|guard| self.dispose(guard));
        self.dispose(span);
        result
    }

    /// For a worker that is in the middle of one task and runs others inside it, as a join does.
    /// During `run` the outer task's spans are exited, so the others are traced as if the worker
    /// had been idle.
    #[inline(always)]
    pub(crate) fn in_place<R>(&self, run: impl FnOnce() -> R) -> R {
        if !cfg!(feature = "tracing") {
            return run();
        }
        let suspended = self.contain("leaving a span", span::leave_task);
        let result = run();
        self.dispose(suspended);
        result
    }

    /// Gives a timer, or the next tick of one, a span of its own that follows from the span in
    /// `meta`. Otherwise the timer would keep its scheduler's span open. The subscriber is user
    /// code, so no lock may be held.
    #[inline]
    pub(crate) fn link_span(&self, meta: &mut TaskMeta) {
        if let Some(span) = &mut meta.span {
            self.contain("opening a span", || span.link());
        }
    }

    #[inline]
    pub(crate) fn before_task(&self, label: &str) {
        let task = TaskInfo { pool: &self.pool, label };
        self.call_each("a `before_task` hook", &self.hooks.before_task, |hook| hook(&task));
    }

    #[inline]
    pub(crate) fn after_task(&self, label: &str, report: &TaskReport) {
        let task = TaskInfo { pool: &self.pool, label };
        self.call_each("an `after_task` hook", &self.hooks.after_task, |hook| hook(&task, report));
    }

    pub(crate) fn task_panicked(&self, label: &str, panic: &Panic) {
        let (task, message) = (TaskInfo { pool: &self.pool, label }, panic.message());
        self.log(log::Level::Error, format_args!("task {label:?} panicked: {message:?}"));
        self.call_each("an `on_panic` hook", &self.hooks.panic, |hook| hook(&task, panic));
    }

    pub(crate) fn task_refused(&self, label: &str, reason: RejectReason) {
        let task = TaskInfo { pool: &self.pool, label };
        self.call_each("an `on_reject` hook", &self.hooks.reject, |hook| hook(&task, reason));
    }

    pub(crate) fn takes_dropped_tasks(&self) -> bool {
        self.hooks.dropped.is_some()
    }

    /// Gives a task that will never run to the `on_dropped` hook, or drops the task if there is no
    /// such hook.
    pub(crate) fn task_dropped(&self, mut task: Claimed, reason: &JoinError) {
        let Some(hook) = &self.hooks.dropped else { return self.dispose(task) };
        let label = task.label();
        let (info, task) =
            (TaskInfo { pool: &self.pool, label: &label }, Unstarted::of(vec![task]));
        self.contain("the `on_dropped` hook", || hook(&info, reason, task));
    }

    pub(crate) fn thread_refused(&self, error: &io::Error) {
        self.log(log::Level::Warn, format_args!("cannot start a thread: {error}"));
    }

    pub(crate) fn terminated(&self) {
        self.call_each("an `on_terminated` hook", &self.hooks.terminated, |hook| hook(&self.pool));
    }

    /// Calls each hook, even if an earlier one panics.
    #[inline]
    fn call_each<H: ?Sized>(&self, what: &str, hooks: &[Arc<H>], call: impl Fn(&H)) {
        hooks.iter().for_each(|hook| _ = self.contain(what, || call(hook)));
    }

    #[cold]
    fn report(&self, what: &str, panic: &Panic) {
        self.counters.record(Event::OtherPanic);
        let message = Escaped(panic.message());
        self.log(log::Level::Error, format_args!("{what} panicked: \"{message}\""));
    }

    fn log(&self, level: log::Level, message: fmt::Arguments<'_>) {
        // The logger is user code too.
        if Panic::catch(|| log::log!(level, "pool `{}`: {message}", Escaped(&self.pool))).is_err() {
            self.counters.record(Event::OtherPanic);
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
    /// Whether it returned, failed or panicked.
    pub outcome: Outcome,
    /// From its submit, or from when it was due, to its start.
    pub waited: Duration,
    /// From its start to its end, without hooks.
    pub ran: Duration,
}

/// How a task's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned. That includes an `Err`, unless the task's type calls that a failure.
    Completed,
    /// It returned an output that [is a failure](crate::Task::is_failure).
    Failed,
    /// It panicked.
    Panicked,
}

/// A worker's whole life, which a [custom spawner](crate::Hooks::spawner) runs on its new thread.
#[must_use = "the pool counts on this worker, so the new thread must run it"]
pub struct WorkerMain(Box<dyn FnOnce() + Send>);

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
