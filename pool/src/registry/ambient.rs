//! The pools in use: those that `task.submit()` goes to, though it is given no `Pools`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex, Weak};

use arc_swap::{ArcSwapOption, Guard};

use super::declaration::Declaration;
use crate::engine::current;
use crate::owner::PoolSet;
use crate::pool::{Cause, PoolRef};
use crate::sync::lock;
use crate::task::{Context, Host, PoolSetId};

/// The `Rc` lets a submit hold an entered set without touching the count that all threads share.
type EnteredSet = Rc<Arc<PoolSet>>;

/// The set of every `Pools`. A running task knows only the id of its own set, and looks it up here.
static SETS: Mutex<BTreeMap<PoolSetId, Weak<PoolSet>>> = Mutex::new(BTreeMap::new());
/// A stack, whose top is in use on every thread that has entered no pools.
static INSTALLED: Mutex<Vec<Arc<PoolSet>>> = Mutex::new(Vec::new());
/// The top of `INSTALLED`. A submit reads it with no lock and no shared reference count.
static LATEST_INSTALLED: ArcSwapOption<PoolSet> = ArcSwapOption::const_empty();

thread_local! {
    /// A stack, whose top is in use on this thread.
    static ENTERED: RefCell<Vec<EnteredSet>> = const { RefCell::new(Vec::new()) };
    /// The latest entry of `SETS` that this thread used, so that a worker takes that lock once.
    static LAST_SET: RefCell<Option<(PoolSetId, Weak<PoolSet>)>> = const { RefCell::new(None) };
}

/// The set in use. The variant says where the set was found, and holds it in the cheapest way that
/// is possible there.
pub(super) enum InUse {
    OfTask(Arc<PoolSet>),
    Entered(EnteredSet),
    Installed(Guard<Option<Arc<PoolSet>>>),
    /// The running task's `Pools` have been dropped, which happens only after a shutdown that did
    /// not wait for the task.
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

    /// The pools of the task that `cx` belongs to. The task may have lent `cx` to another thread,
    /// so the current thread cannot tell.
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
    pub(super) fn set(&self) -> Result<&Arc<PoolSet>, Cause> {
        match self {
            Self::OfTask(set) => Ok(set),
            Self::Entered(set) => Ok(set),
            Self::Installed(set) => set.as_ref().ok_or(Cause::NoPools),
            Self::Gone => Err(Cause::ShutDown),
        }
    }

    #[inline]
    pub(super) fn pool<'a>(&'a self, declaration: &'a Declaration) -> Result<&'a PoolRef, Cause> {
        match self.set() {
            Ok(set) => Ok(&set.pools[declaration.position()]),
            Err(Cause::NoPools) => declaration.pool_without_pools(),
            Err(cause) => Err(cause),
        }
    }
}

/// Lets the set's tasks find it.
pub(super) fn register(id: PoolSetId, set: &Arc<PoolSet>) {
    let mut sets = lock(&SETS);
    sets.retain(|_, set| set.strong_count() > 0);
    sets.insert(id, Arc::downgrade(set));
}

pub(super) fn install(set: &Arc<PoolSet>) {
    edit_installed(|installed| installed.push(Arc::clone(set)));
}

pub(super) fn install_if_first(set: &Arc<PoolSet>) {
    edit_installed(|installed| installed.extend(installed.is_empty().then(|| Arc::clone(set))));
}

pub(super) fn uninstall(set: &Arc<PoolSet>) {
    edit_installed(|installed| installed.retain(|entry| !Arc::ptr_eq(entry, set)));
}

pub(super) fn enter(set: &Arc<PoolSet>) {
    ENTERED.with_borrow_mut(|entered| entered.push(Rc::new(Arc::clone(set))));
}

/// Guards may be dropped in any order, so each removes its own entry and not the top one.
pub(super) fn exit(set: &Arc<PoolSet>) {
    let _ = ENTERED.try_with(|entered| {
        let mut entered = entered.borrow_mut();
        let position = entered.iter().rposition(|entry| Arc::ptr_eq(entry, set));
        position.map(|position| entered.remove(position))
    });
}

fn edit_installed(edit: impl FnOnce(&mut Vec<Arc<PoolSet>>)) {
    let mut installed = lock(&INSTALLED);
    edit(&mut installed);
    LATEST_INSTALLED.store(installed.last().cloned());
}
