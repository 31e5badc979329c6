//! Which pools the current thread is working for.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::sync::thread_local;
use crate::task::PoolSetId;

// None has a destructor, so all work in the destructors of other thread-locals.
thread_local! {
    /// The pool that owns this thread.
    static HOME: Cell<Option<PoolId>> = const { Cell::new(None) };
    /// Innermost last. The outermost role frees the memory as it ends.
    static ROLES: RefCell<ManuallyDrop<Vec<(PoolId, ThreadRole)>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    /// What a worker has while it serves.
    static DESK: RefCell<ManuallyDrop<Option<Desk>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// A worker's copies of broadcasts.
pub(super) trait Mail {
    fn is_waiting(&self) -> bool;

    /// Runs them, if there are any.
    fn read(&self);
}

struct Desk {
    mail: Rc<dyn Mail>,
    /// The ids of the tasks with order keys that it is running, innermost last.
    keyed_tasks: Vec<usize>,
}

/// Calls `serve` as the life of a worker.
pub(super) fn at_desk(mail: impl Mail + 'static, serve: impl FnOnce()) {
    let desk = Desk { mail: Rc::new(mail), keyed_tasks: Vec::new() };
    DESK.with(|it| it.borrow_mut().replace(desk));
    serve();
    drop(DESK.with(|it| it.borrow_mut().take()));
}

fn with_desk<R>(using: impl FnOnce(&mut Desk) -> R) -> Option<R> {
    DESK.with(|desk| desk.borrow_mut().as_mut().map(using))
}

pub(crate) fn read_mail() {
    with_desk(|desk| Rc::clone(&desk.mail)).inspect(|mail| mail.read());
}

pub(super) fn has_mail() -> bool {
    with_desk(|desk| desk.mail.is_waiting()) == Some(true)
}

/// Calls `run`, which does not panic, as the run of a task that has an order key.
pub(super) fn holding_key<R>(task: usize, run: impl FnOnce() -> R) -> R {
    with_desk(|desk| desk.keyed_tasks.push(task));
    let result = run();
    with_desk(|desk| desk.keyed_tasks.pop());
    result
}

/// Whether this thread is inside that task.
pub(super) fn holds_key_of(task: usize) -> bool {
    with_desk(|desk| desk.keyed_tasks.contains(&task)) == Some(true)
}

/// Tells one pool from every other that the process has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PoolId {
    pub(crate) serial: u64,
    pub(super) set: Option<PoolSetId>,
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
pub(super) fn home() -> Option<PoolId> {
    HOME.with(Cell::get)
}

/// Tells this thread from every other that is alive.
pub(super) fn thread_key() -> usize {
    HOME.with(|home| std::ptr::from_ref(home).addr())
}

/// The pools that cannot fall idle, or terminate, while this thread waits.
pub(super) fn dependent_pools() -> Vec<PoolId> {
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
    pub(super) fn new(set: Option<PoolSetId>) -> Self {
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

    /// Whether the current thread is running a task of this pool, or of another in its set,
    /// unless it has left that.
    pub(super) fn is_called_from_inside(self, has_left_set: bool) -> bool {
        let set = self.set.filter(|_| !has_left_set);
        let is_inside = |other: Self| other == self || (set.is_some() && other.set == set);
        find_running(|other| is_inside(other).then_some(())).is_some()
    }
}
