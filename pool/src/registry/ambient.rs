//! The pools in use: those that `task.submit()` goes to, though it is given no `Pools`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::{ArcSwapOption, Guard};

use super::declaration::Declaration;
use crate::engine::current;
use crate::owner::{PoolSet, WeakPoolSet};
use crate::pool::{Cause, Policy, PoolRef, Rejected, Reply};
use crate::task::{Context, Host, PoolSetId, Task};

/// The sets that running tasks can belong to. A task knows only the id of its own.
static SETS: Mutex<BTreeMap<PoolSetId, WeakPoolSet>> = Mutex::new(BTreeMap::new());
/// A stack, whose top is in use on every thread that has entered no pools.
static INSTALLED: Mutex<Vec<Arc<PoolSet>>> = Mutex::new(Vec::new());
/// The top of that stack. A submit reads it with no lock and no shared reference count.
static LATEST_INSTALLED: ArcSwapOption<PoolSet> = ArcSwapOption::const_empty();

thread_local! {
    /// A stack, whose top is in use on this thread.
    static ENTERED: RefCell<Vec<Rc<PoolSet>>> = const { RefCell::new(Vec::new()) };
    /// The latest entry of `SETS` that this thread used, so that a worker takes that lock once.
    static LAST_SET: RefCell<Option<(PoolSetId, WeakPoolSet)>> = const { RefCell::new(None) };
}

/// The set in use. Each variant is where it was found, and holds it as cheaply as it can.
pub(super) enum InUse {
    OfTask(PoolSet),
    Entered(Rc<PoolSet>),
    Installed(Guard<Option<Arc<PoolSet>>>),
    /// A task can outlive its set only after a shutdown that did not wait for it.
    Gone,
}

impl InUse {
    /// The pools of the running task, else the entered ones, else the installed ones.
    #[inline]
    pub(super) fn find() -> Self {
        let entered = || ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok()?;
        (current::running_set().map(Self::of_task))
            .or_else(|| entered().map(Self::Entered))
            .unwrap_or_else(|| Self::Installed(LATEST_INSTALLED.load()))
    }

    /// The pools of this task, which may have lent its context to another thread.
    pub(super) fn of_context(cx: &Context) -> Self {
        cx.host().and_then(Host::set).map_or_else(Self::find, Self::of_task)
    }

    fn of_task(id: PoolSetId) -> Self {
        let look_up = || lock(&SETS).get(&id).cloned();
        let set = LAST_SET.try_with(|last| match &mut *last.borrow_mut() {
            Some((last, set)) if *last == id => set.upgrade(),
            other => other.insert((id, look_up()?)).1.upgrade(),
        });
        set.unwrap_or_else(|_| look_up()?.upgrade()).map_or(Self::Gone, Self::OfTask)
    }

    #[inline]
    pub(super) fn set(&self) -> Result<&PoolSet, Cause> {
        match self {
            Self::OfTask(set) => Ok(set),
            Self::Entered(set) => Ok(set),
            Self::Installed(set) => set.as_deref().ok_or(Cause::NoPools),
            Self::Gone => Err(Cause::ShutDown),
        }
    }

    #[inline]
    pub(super) fn pool<'a>(&'a self, declaration: &'a Declaration) -> Result<&'a PoolRef, Cause> {
        match self.set() {
            Ok(set) => Ok(declaration.pool_in(set)),
            Err(Cause::NoPools) => declaration.pool_without_pools(),
            Err(cause) => Err(cause),
        }
    }

    #[inline]
    pub(super) fn send<T: Task, R: Reply<T>>(
        &self,
        declaration: &Declaration,
        task: T,
    ) -> Result<R, Rejected<T>> {
        self.offer(
            declaration,
            task,
            #[inline(always)]
            |pool, task| pool.send(task, Policy::OfPool),
        )
    }

    #[inline]
    pub(super) fn offer<T, R>(
        &self,
        declaration: &Declaration,
        task: T,
        submit: impl FnOnce(&PoolRef, T) -> Result<R, Rejected<T>>,
    ) -> Result<R, Rejected<T>> {
        match self.pool(declaration) {
            Ok(pool) => submit(pool, task),
            Err(cause) => Err(Rejected::new(task, declaration.name(), cause)),
        }
    }
}

/// Lets the set's tasks find it.
pub(super) fn register(id: PoolSetId, set: &PoolSet) {
    let mut sets = lock(&SETS);
    sets.retain(|_, set| set.is_alive());
    sets.insert(id, WeakPoolSet::of(set));
}

pub(super) fn install(set: &PoolSet) {
    edit_installed(|installed| installed.push(Arc::new(set.clone())));
}

pub(super) fn install_if_first(set: &PoolSet) {
    edit_installed(|installed| installed.extend(installed.is_empty().then(|| set.clone().into())));
}

pub(super) fn uninstall(set: &PoolSet) {
    edit_installed(|installed| installed.retain(|entry| !entry.is(set)));
}

pub(super) fn enter(set: &PoolSet) {
    ENTERED.with_borrow_mut(|entered| entered.push(Rc::new(set.clone())));
}

/// Guards may be dropped in any order, so each removes its own entry and not the top one.
pub(super) fn exit(set: &PoolSet) {
    let _ = ENTERED.try_with(|entered| {
        let mut entered = entered.borrow_mut();
        entered.iter().rposition(|entry| entry.is(set)).map(|position| entered.remove(position))
    });
}

fn edit_installed(edit: impl FnOnce(&mut Vec<Arc<PoolSet>>)) {
    let mut installed = lock(&INSTALLED);
    edit(&mut installed);
    LATEST_INSTALLED.store(installed.last().cloned());
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
