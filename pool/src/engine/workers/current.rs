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

/// A worker, with its pool.
pub(in crate::engine) type Serving = (Arc<Engine>, Arc<Worker>);

// None of these has a destructor, so they can be used from the destructors of other thread-locals.
thread_local! {
    /// The pool that owns this thread. It is still set while the thread's locals are destroyed.
    static HOME: Cell<Option<PoolId>> = const { Cell::new(None) };
    /// Innermost last. The outermost role frees the memory as it ends.
    static ROLES: RefCell<ManuallyDrop<Vec<(PoolId, ThreadRole)>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    /// What a worker's thread knows of itself, from its start hooks to its stop hooks.
    static WORKER: RefCell<ManuallyDrop<Option<Serving>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// Says which worker the current thread is, or with `None` that it has stopped being one.
pub(crate) fn set_worker(worker: Option<Serving>) {
    WORKER.with(|it| **it.borrow_mut() = worker);
}

/// The worker that this thread is.
pub(in crate::engine) fn serving() -> Option<Serving> {
    WORKER.with(|it| it.borrow().as_ref().cloned())
}

/// The worker that this thread is, if it has broadcasts to run.
pub(in crate::engine) fn worker_with_broadcasts() -> Option<Serving> {
    WORKER.with(|it| it.borrow().as_ref().filter(|it| it.1.broadcasts.is_pending()).cloned())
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
    /// Inside the task with this id, which has an order key.
    RunWithKey(usize),
    /// Inside a task that the throttle counts against the `max` of this class.
    RunOfClass(Class),
    Spawner,
    Timers,
    Removal,
    Termination,
}

/// Ends the innermost role.
pub(crate) struct RoleGuard(());

impl Drop for RoleGuard {
    #[inline]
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

    #[inline]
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

    /// Whether the current thread is one of this pool's workers, and not yet past its stop hooks.
    #[inline]
    pub(crate) fn is_served_here(self) -> bool {
        WORKER.with(|it| it.borrow().as_ref().is_some_and(|it| it.0.id.serial == self.serial))
    }

    /// Whether waiting for this pool would be the current thread waiting for itself.
    pub(crate) fn needs_current_thread(self) -> bool {
        self.owns_current_thread() || with_roles(|roles| roles.iter().any(|it| it.0 == self))
    }

    /// Whether the current thread has this role for this pool, at any depth.
    pub(crate) fn has_role(self, role: ThreadRole) -> bool {
        with_roles(|roles| roles.contains(&(self, role)))
    }

    /// Whether the current thread is running a task of this pool, or of another pool in the set
    /// that this pool is still part of.
    pub(crate) fn is_called_from_inside(self, has_left_set: bool) -> bool {
        let set = self.set.filter(|_| !has_left_set);
        let is_inside = |other: Self| other == self || (set.is_some() && other.set == set);
        find_running(|other| is_inside(other).then_some(())).is_some()
    }
}
