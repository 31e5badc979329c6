//! Which pools the current thread is working for.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Worker;
use crate::engine::Engine;
use crate::engine::gate::Class;
use crate::sync::thread_local;
use crate::task::PoolSetId;

// None has a destructor, so all work in the destructors of other thread-locals.
thread_local! {
    /// The pool that owns this thread.
    static HOME: Cell<Option<PoolId>> = const { Cell::new(None) };
    /// Innermost last. The outermost role frees the memory as it ends.
    static ROLES: RefCell<ManuallyDrop<Vec<(PoolId, ThreadRole)>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    static CONTEXT: RefCell<ManuallyDrop<Option<WorkerContext>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// What a worker's thread knows of itself, from its start hooks to its stop hooks.
struct WorkerContext {
    engine: Arc<Engine>,
    worker: Arc<Worker>,
    /// The ids of the tasks with order keys that the thread is running, innermost last.
    keyed_tasks: Vec<usize>,
    /// The classes that count a task that the thread is running against their `max`.
    classes: Vec<Class>,
}

/// Calls `serve` as the life of a worker.
pub(crate) fn as_worker(engine: Arc<Engine>, worker: Arc<Worker>, serve: impl FnOnce()) {
    CONTEXT.with(|it| {
        it.borrow_mut().replace(WorkerContext {
            engine,
            worker,
            keyed_tasks: Vec::new(),
            classes: Vec::new(),
        })
    });
    serve();
    drop(CONTEXT.with(|it| it.borrow_mut().take()));
}

#[inline]
fn with_context<R>(using: impl FnOnce(&mut WorkerContext) -> R) -> Option<R> {
    CONTEXT.with(|context| context.borrow_mut().as_mut().map(using))
}

/// The pool that this thread is serving as a worker.
pub(in crate::engine) fn engine() -> Option<Arc<Engine>> {
    with_context(|context| Arc::clone(&context.engine))
}

/// The worker that this thread is, if it has broadcasts to run.
pub(in crate::engine) fn worker_with_broadcasts() -> Option<(Arc<Engine>, Arc<Worker>)> {
    with_context(|WorkerContext { engine, worker, .. }| {
        worker.broadcasts().is_pending().then(|| (Arc::clone(engine), Arc::clone(worker)))
    })?
}

/// Calls `run`, which does not panic, as the run of a task that has an order key.
#[inline]
pub(crate) fn holding_key<R>(task: usize, run: impl FnOnce() -> R) -> R {
    with_context(|context| context.keyed_tasks.push(task));
    let result = run();
    with_context(|context| context.keyed_tasks.pop());
    result
}

/// Whether this thread is inside the keyed task with this id.
pub(crate) fn holds_key_of(task: usize) -> bool {
    with_context(|context| context.keyed_tasks.contains(&task)) == Some(true)
}

/// Calls `run`, which does not panic, as the run of a task that `class` counts as running.
pub(crate) fn running_class(class: Option<Class>, run: impl FnOnce()) {
    with_context(|context| context.classes.extend(class));
    run();
    class.and_then(|_| with_context(|context| context.classes.pop()));
}

pub(crate) fn is_running_class(class: Class) -> bool {
    with_context(|context| context.classes.contains(&class)) == Some(true)
}

/// Tells one pool from every other that the process has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId {
    pub(crate) serial: u64,
    pub(crate) set: Option<PoolSetId>,
}

/// Why a thread is in user code on a pool's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadRole {
    Worker,
    CallerRun,
    Spawner,
    Timers,
    Removal,
    Termination,
}

/// Ends the innermost role.
pub(crate) struct RoleGuard(());

impl Drop for RoleGuard {
    fn drop(&mut self) {
        ROLES.with(|roles| {
            let mut roles = roles.borrow_mut();
            roles.pop();
            if roles.is_empty() {
                roles.shrink_to_fit();
            }
        });
    }
}

fn with_roles<R>(read: impl FnOnce(&[(PoolId, ThreadRole)]) -> R) -> R {
    ROLES.with(|roles| read(&roles.borrow()))
}

/// The pool whose worker this thread is.
#[inline]
pub(crate) fn home() -> Option<PoolId> {
    HOME.with(Cell::get)
}

/// Tells this thread from every other that is alive.
pub(crate) fn thread_key() -> usize {
    HOME.with(|home| std::ptr::from_ref(home).addr())
}

/// The pools that cannot fall idle, or terminate, while this thread waits.
pub(crate) fn dependent_pools() -> Vec<PoolId> {
    let mut pools = Vec::from_iter(home());
    with_roles(|roles| {
        pools.extend(roles.iter().filter(|it| it.1 == ThreadRole::CallerRun).map(|it| it.0))
    });
    pools
}

/// How many caller-runs are nested on this thread.
pub(crate) fn caller_run_depth() -> usize {
    with_roles(|roles| roles.iter().filter(|(_, role)| *role == ThreadRole::CallerRun).count())
}

pub(crate) fn is_timer_thread() -> bool {
    with_roles(|roles| matches!(roles.first(), Some((_, ThreadRole::Timers))))
}

/// Searches the pools whose tasks this thread is running, innermost first.
#[inline]
fn find_running<R>(find: impl Fn(PoolId) -> Option<R>) -> Option<R> {
    let runs_tasks = |role| matches!(role, ThreadRole::Worker | ThreadRole::CallerRun);
    with_roles(|roles| roles.iter().rev().filter(|it| runs_tasks(it.1)).find_map(|it| find(it.0)))
}

/// The declared pools of the innermost running task that has any.
#[cfg(feature = "derive")]
#[inline]
pub(crate) fn running_set() -> Option<PoolSetId> {
    find_running(|pool| pool.set)
}

impl PoolId {
    pub(crate) fn new(set: Option<PoolSetId>) -> Self {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self { serial: POOLS.fetch_add(1, Relaxed), set }
    }

    pub(crate) fn enter(self, role: ThreadRole) -> RoleGuard {
        if role == ThreadRole::Worker {
            HOME.with(|home| home.set(Some(self)));
        }
        ROLES.with(|roles| roles.borrow_mut().push((self, role)));
        RoleGuard(())
    }

    #[inline]
    pub(crate) fn owns_current_thread(self) -> bool {
        home() == Some(self)
    }

    /// Whether waiting for this pool would be the current thread waiting for itself.
    pub(crate) fn needs_current_thread(self) -> bool {
        self.owns_current_thread() || with_roles(|roles| roles.iter().any(|it| it.0 == self))
    }

    /// Whether the current thread is in this pool's spawner, where it may hold a place.
    pub(crate) fn is_in_spawner(self) -> bool {
        with_roles(|roles| roles.contains(&(self, ThreadRole::Spawner)))
    }

    /// Whether the current thread is running a task of this pool, or of another pool in the set that this pool is
    /// still part of.
    pub(crate) fn is_called_from_inside(self, has_left_set: bool) -> bool {
        let set = self.set.filter(|_| !has_left_set);
        let is_inside = |other: Self| other == self || (set.is_some() && other.set == set);
        find_running(|other| is_inside(other).then_some(())).is_some()
    }
}
