//! Finding the pools for code that was handed none.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::{ArcSwapOption, Guard};

use super::{PoolTask, Pools, Registry};
use crate::engine::{Context, Family, Task, current};
use crate::rejected::Cause;
use crate::submit::{Policy, Reply};
use crate::{Handle, PoolRef, Rejected};

/// Latest last.
static INSTALLED: Mutex<Vec<Arc<Registry>>> = Mutex::new(Vec::new());
/// The last of those, which a submit borrows without touching a line that other threads write.
static LATEST_INSTALLED: ArcSwapOption<Registry> = ArcSwapOption::const_empty();

thread_local! {
    /// Latest last.
    static ENTERED: RefCell<Vec<Rc<Registry>>> = const { RefCell::new(Vec::new()) };
}

/// A registry, held in the cheapest way that its source allows.
pub(super) enum InUse {
    OfTask(Registry),
    Entered(Rc<Registry>),
    Installed(Guard<Option<Arc<Registry>>>),
    /// A task can outlive its registry only after a shutdown that did not wait for it.
    Gone,
}

impl InUse {
    /// The pools of the running task, else the entered ones, else the installed ones.
    #[inline]
    pub(super) fn find() -> Self {
        let entered = || ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok()?;
        current::find_in_running(|engine| engine.family.as_ref().map(Self::of_task))
            .or_else(|| entered().map(Self::Entered))
            .unwrap_or_else(|| Self::Installed(LATEST_INSTALLED.load()))
    }

    fn of_task(family: &Family) -> Self {
        let contents = family.upgrade().and_then(|family| family.downcast().ok());
        contents.map_or(Self::Gone, |contents| Self::OfTask(Registry(contents)))
    }

    #[inline]
    pub(super) fn registry(&self) -> Result<&Registry, Cause> {
        match self {
            Self::OfTask(registry) => Ok(registry),
            Self::Entered(registry) => Ok(registry),
            Self::Installed(registry) => registry.as_deref().ok_or(Cause::NoPools),
            Self::Gone => Err(Cause::ShutDown),
        }
    }

    #[inline]
    pub(super) fn send<T: PoolTask, R: Reply<T>>(&self, task: T) -> Result<R, Rejected<T>> {
        match self.registry() {
            Ok(registry) => registry.pool::<T>().send(task, Policy::OfPool),
            Err(cause) => Err(Rejected::new(task, T::DECLARATION.name(), cause)),
        }
    }
}

impl Context {
    /// Submits follow-up work to its pool in the running task's [`Pools`], which accept it even
    /// while they drain. A task outside any `Pools` uses those [in use](Pools#pools-in-use).
    ///
    /// # Errors
    ///
    /// As [`Executor::submit`](crate::Executor::submit), and if there are no such pools.
    pub fn submit<T: PoolTask>(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        self.pools().send(task)
    }

    /// Like [`submit`](Self::submit), for a task whose result nobody waits for.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub fn execute<T: PoolTask + Task<Output = ()>>(&self, task: T) -> Result<(), Rejected<T>> {
        self.pools().send(task)
    }

    fn pools(&self) -> InUse {
        let family = self.engine().and_then(|engine| engine.family.as_ref());
        family.map_or_else(InUse::find, InUse::of_task)
    }
}

/// Guards may be dropped in any order, so each removes its own entry.
fn remove(stack: &mut Vec<impl Deref<Target = Registry>>, pools: &Pools) {
    let is_ours = |entry: &Registry| Arc::ptr_eq(&entry.0, &pools.registry.0);
    if let Some(position) = stack.iter().rposition(|entry| is_ours(entry)) {
        stack.remove(position);
    }
}

fn edit_installed(edit: impl FnOnce(&mut Vec<Arc<Registry>>)) {
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    edit(&mut installed);
    LATEST_INSTALLED.store(installed.last().cloned());
}

/// Owns [installed](Pools::install) pools, and derefs to them. Dropping it drains them.
#[derive(Debug)]
#[must_use = "dropping the guard shuts the pools down"]
pub struct Installed(Pools);

impl Installed {
    pub(super) fn new(pools: Pools) -> Self {
        edit_installed(|installed| installed.push(Arc::new(pools.registry())));
        Self(pools)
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

impl Drop for Installed {
    fn drop(&mut self) {
        // Drained first, so that a submit from outside meanwhile is told that they are shut down.
        self.0.owner.drain();
        edit_installed(|installed| remove(installed, &self.0));
    }
}

/// Keeps [entered](Pools::enter) pools in use on this thread.
#[derive(Debug)]
#[must_use = "the pools are in use only until the guard is dropped"]
pub struct Entered<'a> {
    pools: &'a Pools,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<'a> Entered<'a> {
    pub(super) fn new(pools: &'a Pools) -> Self {
        ENTERED.with_borrow_mut(|entered| entered.push(Rc::new(pools.registry())));
        Self { pools, stays_on_its_thread: PhantomData }
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        let _ = ENTERED.try_with(|entered| remove(&mut entered.borrow_mut(), self.pools));
    }
}
