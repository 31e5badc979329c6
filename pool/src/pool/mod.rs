//! One running pool, and the views through which an application uses it.

mod active;
mod broadcast;
mod change;
mod closures;
mod context;
mod executor;
mod handle;
mod hooks;
mod overflow;
mod per_worker;
mod periodic;
#[cfg(feature = "rayon")]
mod rayon;
mod rejected;
mod reply;
mod request;
mod retry;
mod schedule;
mod shutdown;
mod submission;
mod submit;

use std::fmt::{self, Display};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use pooltask_config::{Changes, ConfigError, Grow, Origin, Settings, Spec};

pub use self::active::ActiveTask;
pub(crate) use self::closures::Plain;
pub use self::closures::{TaskFn, task_fn};
pub use self::executor::Executor;
pub use self::handle::{Cancel, Handle};
pub use self::hooks::Hooks;
use self::overflow::{HandlerSlot, erase_handler};
pub use self::overflow::{Overflow, Remedy};
pub use self::per_worker::{PerWorker, StateError};
pub use self::periodic::{Periodic, PeriodicTask};
pub use self::rejected::{NoPools, Rejected, RunError};
#[cfg(feature = "derive")]
pub(crate) use self::{rejected::Cause, reply::Reply, request::Policy};
use crate::engine::{Cost, Engine, Phase};
use crate::sizing::{Sizer, Sizing};
use crate::stats::Stats;
use crate::sync::{Moment, Mutex, MutexGuard};
use crate::task::{Label, OrderKey, PoolSetId};
use crate::timer::Timers;

/// What every view of a pool, and every handle from it, points to.
struct Shared {
    engine: Arc<Engine>,
    timers: Arc<Timers>,
    periodic: periodic::LiveSeries,
    /// Made when `grow` is first `auto`.
    sizer: OnceLock<Arc<Sizer>>,
    /// Held from validating a change until the engine has its spec.
    settings: Mutex<Settings>,
    rejection_handler: HandlerSlot,
    /// Each `PerWorker` holds a clone, so the count tells whether the pool has per-worker state.
    /// While it has, `caller_runs` must not run a task on its submitter.
    worker_states: Arc<()>,
    /// Set only for a declared pool, when that is made.
    instances: OnceLock<change::ListInstances>,
    #[cfg(feature = "rayon")]
    rayon: Arc<rayon::RayonSlot>,
}

/// A view of one pool, which runs closures. It owns no thread, and is cheap to clone.
///
/// [`ThreadPool`](crate::ThreadPool) derefs to one, and a [`Registry`](crate::Registry) has one
/// for each declared pool. Once the owner is dropped, every submit returns an error.
#[derive(Clone)]
pub struct PoolRef {
    shared: Arc<Shared>,
    options: ViewOptions,
}

/// What a view gives each task that is submitted through it.
#[derive(Clone, Default)]
struct ViewOptions {
    label: Option<Label>,
    priority: Option<i32>,
    order_key: Option<OrderKey>,
    weight: Option<u64>,
    /// Whether the view came from a task's context, so that a drain waits for its timers.
    schedules_follow_ups: bool,
}

/// Where a pool is in its life. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "config", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum RunState {
    /// It accepts tasks.
    Running,
    /// It runs the tasks that it has, and refuses new ones. During a drain, tasks that are running
    /// on the same owner's pools may still submit.
    Shutdown,
    /// It has handed its queued tasks back, and asked the running ones to stop.
    Stop,
    /// No task or worker is left, and the `on_terminated` hooks are running.
    Tidying,
    /// Those hooks have returned.
    Terminated,
}

impl Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Shutdown => "shutdown",
            Self::Stop => "stop",
            Self::Tidying => "tidying",
            Self::Terminated => "terminated",
        })
    }
}

impl PoolRef {
    /// Starts no thread. The caller must then call [`converge`](Self::converge), which acts on
    /// `prestart` and `grow`.
    pub(crate) fn new(settings: Settings, hooks: Hooks, set: Option<PoolSetId>) -> Self {
        #[cfg(feature = "rayon")]
        let (rayon, hooks) = rayon::RayonSlot::new(hooks);
        let (hooks, handler) = hooks.into_parts();
        let engine = Engine::new(&settings, hooks, set);
        let (timers, settings) = (Timers::new(Arc::clone(&engine)), Mutex::new(settings));
        let shared = Arc::new(Shared {
            engine,
            timers,
            periodic: periodic::LiveSeries::default(),
            sizer: OnceLock::new(),
            settings,
            rejection_handler: HandlerSlot::new(handler),
            worker_states: Arc::default(),
            instances: OnceLock::new(),
            #[cfg(feature = "rayon")]
            rayon,
        });
        context::register(&shared);
        Self { shared, options: ViewOptions::default() }
    }

    /// Only `change.rs` writes through the guard, since the engine must be given each change.
    pub(crate) fn lock_settings(&self) -> MutexGuard<'_, Settings> {
        self.shared.settings.lock()
    }

    /// Brings the threads, the timers and the waiting tasks into line with the current settings.
    /// This runs user code, so the settings must not be locked.
    pub(crate) fn converge(&self) {
        if self.engine().spec().get().grow() == Grow::Auto {
            let (engine, cpus) = (self.engine(), self.lock_settings().cpus());
            self.shared.sizer.get_or_init(|| Sizer::new(engine, cpus, context::engines));
        }
        self.engine().converge();
        self.shared.timers.converge();
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.shared.engine
    }

    /// A view whose tasks bear this label in hooks, alerts and reports.
    #[must_use]
    pub fn with_label(&self, label: impl AsRef<str>) -> Self {
        self.with(|options| options.label = Some(label.as_ref().into()))
    }

    /// A view whose tasks have this priority, in place of [`Task::priority`](crate::Task::priority).
    #[must_use]
    pub fn with_priority(&self, priority: i32) -> Self {
        self.with(|options| options.priority = Some(priority))
    }

    /// A view whose tasks have the [key](OrderKey::of) of this value, in place of
    /// [`Task::order_key`](crate::Task::order_key). They run one at a time, in order.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("ledger").core(4).build()?;
    /// let (sender, entries) = std::sync::mpsc::channel();
    /// for entry in 1..=3 {
    ///     let sender = sender.clone();
    ///     pool.with_order_key("alice").execute(move || _ = sender.send(entry))?;
    /// }
    /// assert!(entries.iter().take(3).eq(1..=3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_order_key(&self, key: impl Hash) -> Self {
        self.with(|options| options.order_key = Some(OrderKey::of(key)))
    }

    /// A view whose tasks have this weight, in place of [`Task::weight`](crate::Task::weight).
    #[must_use]
    pub fn with_weight(&self, weight: u64) -> Self {
        self.with(|options| options.weight = Some(weight))
    }

    #[inline]
    fn with(&self, change: impl FnOnce(&mut ViewOptions)) -> Self {
        let mut view = self.clone();
        change(&mut view.options);
        view
    }

    pub(crate) fn label_of_view(&self) -> Option<Label> {
        self.options.label.clone()
    }

    /// The name under which the pool is listed.
    #[must_use]
    pub fn name(&self) -> &str {
        self.engine().name()
    }

    /// The settings in force now.
    #[must_use]
    pub fn spec(&self) -> Spec {
        Spec::clone(&self.engine().spec().get())
    }

    /// The pool's figures now.
    #[must_use]
    pub fn stats(&self) -> Stats {
        let (not_due, stats) = (self.shared.timers.len(), self.engine().stats());
        Stats { scheduled: not_due + stats.scheduled, ..stats }
    }

    /// The figures of each task type, under its name in configuration. A type is counted and listed
    /// only while `timing` is on, or while the type has keys of its own.
    ///
    /// A type's `Stats` has `running`, `timing`, `submitted`, and the counters of outcomes such as
    /// `completed` and `rejected`. A task that has not started counts in the type's `queued` and
    /// `submitted` only if a `max`, `queue`, `rate` or `paused` applied to it when it was
    /// submitted.
    #[must_use]
    pub fn task_stats(&self) -> Vec<(String, Stats)> {
        let (engine, settings) = (self.engine(), self.lock_settings());
        let has_timing = settings.spec().timing();
        let types = settings.tasks().iter().enumerate();
        let kept = types.filter(|(_, task)| has_timing || task.limits().has_own_keys());
        let figures = kept.map(|(position, task)| {
            let queued = engine.throttle.lock().waiting(position);
            let stats = engine.counters.read_type(position, queued);
            (task.name().to_owned(), Stats { timing: stats.timing.filter(|_| has_timing), ..stats })
        });
        figures.collect()
    }

    /// Each key's value in force, its origin and what it overrode: this pool's part of
    /// [`Registry::explain`](crate::Registry::explain).
    #[cfg(feature = "config")]
    #[must_use]
    pub fn explain(&self) -> pooltask_config::PoolExplanation {
        self.lock_settings().explain()
    }

    /// How many tasks may run at once, and why.
    ///
    /// ```
    /// use pooltask::{Grow, ThreadPool};
    ///
    /// let pool = ThreadPool::builder("fetch").grow(Grow::Auto).max(256).build()?;
    /// println!("{}", pool.sizing()); // under load: "16 threads: 18 gave no more, and 14 gave 12% less"
    /// assert_eq!(pool.sizing().size(), pool.stats().size);
    /// # Ok::<(), pooltask::ConfigError>(())
    /// ```
    #[must_use]
    pub fn sizing(&self) -> Sizing {
        Sizer::explain(self.shared.sizer.get(), self.engine())
    }

    /// Whether a submit would find no room now: `max` threads are busy and the queue is full, or
    /// `max_weight` is reached, or the free room is kept for submitters who are already
    /// [waiting](Stats::waiting).
    #[must_use]
    pub fn is_saturated(&self) -> bool {
        self.engine().phase() == Phase::Running
            && self
                .engine()
                .is_saturated(Cost { weight: 1, is_held: self.engine().spec().get().paused() })
    }

    /// Where the pool is in its life.
    #[must_use]
    pub fn state(&self) -> RunState {
        match self.engine().phase() {
            Phase::Running => RunState::Running,
            Phase::Draining | Phase::Shutdown => RunState::Shutdown,
            Phase::Stop => RunState::Stop,
            Phase::Tidying => RunState::Tidying,
            Phase::Terminated => RunState::Terminated,
        }
    }

    /// Starts idle threads until there are `core`, and returns how many it started.
    pub fn prestart(&self) -> usize {
        self.engine().prestart()
    }

    /// Blocks until a moment when no task is queued or running. It does not wait for timers that are not due.
    ///
    /// Called from one of the pool's own tasks or threads, it returns at once.
    pub fn wait_idle(&self) {
        self.engine().wait_idle(Moment::NEVER);
    }

    /// Changes settings while the pool runs, all in one step. They outrank every other source until
    /// [`reset`](Self::reset). Lowering a size drops no task.
    ///
    /// On a declared pool the settings also reach its instances, including those that are made
    /// later. An instance's own `reconfigure` outranks them.
    ///
    /// ```
    /// let pool = pooltask::ThreadPool::builder("io").core(2).max(4).build()?;
    /// let changes = pool.reconfigure([("core", "8"), ("max", "16")])?;
    /// assert_eq!((changes.len(), pool.spec().max()), (2, 16));
    /// # Ok::<(), pooltask::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a key or value is invalid, a fixed key would change, or the queue would change to or from
    /// `priority`, on this pool or on one of its instances. Nothing has changed then.
    #[track_caller]
    pub fn reconfigure(
        &self,
        settings: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) -> Result<Changes, ConfigError> {
        self.reconfigure_from(Origin::caller(), settings)
    }

    /// [`reconfigure`](Self::reconfigure) on behalf of somebody else, such as `Origin::named("alice, ticket 7")`.
    /// Changes, errors and explanations give `origin` in place of the caller's line.
    ///
    /// # Errors
    ///
    /// As `reconfigure`.
    pub fn reconfigure_from(
        &self,
        origin: Origin,
        settings: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
    ) -> Result<Changes, ConfigError> {
        // The iterator and `Display` are the caller's code, and must not run under the lock.
        let pairs =
            settings.into_iter().map(|(key, text)| (key.as_ref().to_owned(), text.to_string()));
        let pairs = Vec::from_iter(pairs);
        self.change(|settings| settings.reconfigured(pairs, origin))
    }

    /// Sets the key `paused`, as [`reconfigure`](Self::reconfigure) would. No task starts until
    /// [`resume`](Self::resume). Running tasks and broadcasts go on, and submits are accepted up to the queue's bound.
    ///
    /// # Errors
    ///
    /// If the pool fixes `paused`.
    #[track_caller]
    pub fn pause(&self) -> Result<Changes, ConfigError> {
        self.reconfigure([("paused", true)])
    }

    /// Sets the key `paused` to `false`.
    ///
    /// # Errors
    ///
    /// If the pool fixes `paused`.
    #[track_caller]
    pub fn resume(&self) -> Result<Changes, ConfigError> {
        self.reconfigure([("paused", false)])
    }

    /// Undoes every [`reconfigure`](Self::reconfigure) that was called on this pool.
    ///
    /// # Errors
    ///
    /// If what the other sources now say cannot apply to the running pool.
    pub fn reset(&self) -> Result<Changes, ConfigError> {
        self.change(Settings::reset)
    }

    /// Decides, in place of the `reject` setting, what becomes of each task that finds the pool
    /// saturated. It runs on the submitting thread; if it panics, the task is handed back.
    /// `try_submit`, batches and timers do not ask it.
    ///
    /// ```
    /// use pooltask::{Queue, Reject, Remedy, ThreadPool};
    ///
    /// let spare = ThreadPool::builder("spare").build()?;
    /// let pool = ThreadPool::builder("main").queue(Queue::Handoff).build()?;
    /// let spare_view = spare.view();
    /// pool.set_rejection_handler(move |overflow| match overflow.label() {
    ///     "payment" => Remedy::Divert(spare_view.clone()),
    ///     _ => Remedy::Apply(Reject::Discard),
    /// });
    /// # Ok::<(), pooltask::ConfigError>(())
    /// ```
    pub fn set_rejection_handler<R: Into<Remedy>>(
        &self,
        handler: impl Fn(&mut Overflow<'_>) -> R + Send + Sync + 'static,
    ) {
        self.shared.rejection_handler.set(erase_handler(handler));
    }
}

impl fmt::Debug for PoolRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolRef")
            .field("name", &self.name())
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}
