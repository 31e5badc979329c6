//! Finding the pools for code that was handed none.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{Arc, PoisonError, RwLock};

use super::{PoolTask, Pools, Registry};
use crate::engine::{Context, Family, Task, current};
use crate::rejected::Cause;
use crate::submit::{Policy, Reply};
use crate::{Handle, Rejected};

/// Latest last.
static INSTALLED: RwLock<Vec<Registry>> = RwLock::new(Vec::new());

thread_local! {
    /// Latest last.
    static ENTERED: RefCell<Vec<Registry>> = const { RefCell::new(Vec::new()) };
}

/// The pools of the running task, else the entered ones, else the installed ones.
#[inline]
pub(super) fn registry() -> Result<Registry, Cause> {
    let entered = || ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok()?;
    let installed = || INSTALLED.read().unwrap_or_else(PoisonError::into_inner).last().cloned();
    current::find_in_running(|engine| engine.family.as_ref().map(registry_of))
        .unwrap_or_else(|| entered().or_else(installed).ok_or(Cause::NoPools))
}

/// A task can outlive its registry only after a shutdown that did not wait for it.
fn registry_of(family: &Family) -> Result<Registry, Cause> {
    let contents = family.upgrade().and_then(|family| family.downcast().ok());
    contents.map(Registry).ok_or(Cause::ShutDown)
}

#[inline]
pub(super) fn send<T: PoolTask, R: Reply<T>>(
    registry: Result<Registry, Cause>,
    task: T,
) -> Result<R, Rejected<T>> {
    match registry {
        Ok(registry) => registry.pool::<T>().send(task, Policy::OfPool),
        Err(cause) => Err(Rejected::new(task, T::DECLARATION.name(), cause)),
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
        send(self.registry(), task)
    }

    /// Like [`submit`](Self::submit), for a task whose result nobody waits for.
    ///
    /// # Errors
    ///
    /// As [`submit`](Self::submit).
    pub fn execute<T: PoolTask + Task<Output = ()>>(&self, task: T) -> Result<(), Rejected<T>> {
        send(self.registry(), task)
    }

    fn registry(&self) -> Result<Registry, Cause> {
        self.engine().and_then(|engine| engine.family.as_ref()).map_or_else(registry, registry_of)
    }
}

/// Guards may be dropped in any order, so each removes its own entry.
fn remove(stack: &mut Vec<Registry>, pools: &Pools) {
    if let Some(position) = stack.iter().rposition(|entry| Arc::ptr_eq(&entry.0, &pools.registry.0))
    {
        stack.remove(position);
    }
}

/// Owns [installed](Pools::install) pools, and derefs to them. Dropping it drains them.
#[derive(Debug)]
#[must_use = "dropping the guard shuts the pools down"]
pub struct Installed(Pools);

impl Installed {
    pub(super) fn new(pools: Pools) -> Self {
        INSTALLED.write().unwrap_or_else(PoisonError::into_inner).push(pools.registry());
        Self(pools)
    }
}

impl Deref for Installed {
    type Target = Pools;

    fn deref(&self) -> &Pools {
        &self.0
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        // Drained first, so that a submit from outside meanwhile is told that they are shut down.
        self.0.owner.drain();
        remove(&mut INSTALLED.write().unwrap_or_else(PoisonError::into_inner), &self.0);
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
        ENTERED.with_borrow_mut(|entered| entered.push(pools.registry()));
        Self { pools, stays_on_its_thread: PhantomData }
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        let _ = ENTERED.try_with(|entered| remove(&mut entered.borrow_mut(), self.pools));
    }
}
