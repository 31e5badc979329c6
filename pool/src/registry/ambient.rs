//! The pools in use: those that `task.submit()` goes to, though it is given no `Pools`.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::{ArcSwapOption, Guard};

use super::{Pool, Registry};
use crate::Rejected;
use crate::engine::{Context, Family, Task, current};
use crate::rejected::Cause;
use crate::submit::{Policy, Reply};

/// A stack, whose top is in use on every thread that has entered no pools.
static INSTALLED: Mutex<Vec<Arc<Registry>>> = Mutex::new(Vec::new());
/// The top of that stack. A submit reads it with no lock and no shared reference count.
static LATEST_INSTALLED: ArcSwapOption<Registry> = ArcSwapOption::const_empty();

thread_local! {
    /// A stack, whose top is in use on this thread.
    static ENTERED: RefCell<Vec<Rc<Registry>>> = const { RefCell::new(Vec::new()) };
}

/// The registry in use. Each variant is where it was found, and holds it as cheaply as it can.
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
    pub(super) fn send<T: Pool + Task, R: Reply<T>>(&self, task: T) -> Result<R, Rejected<T>> {
        match self.registry() {
            Ok(registry) => registry.pool::<T>().send(task, Policy::OfPool),
            Err(cause) => Err(Rejected::new(task, T::DECLARATION.name(), cause)),
        }
    }
}

impl Context {
    pub(super) fn pools(&self) -> InUse {
        let family = self.engine().and_then(|engine| engine.family.as_ref());
        family.map_or_else(InUse::find, InUse::of_task)
    }
}

pub(super) fn install(registry: &Registry) {
    edit_installed(|installed| installed.push(Arc::new(registry.clone())));
}

pub(super) fn uninstall(registry: &Registry) {
    edit_installed(|installed| remove(installed, registry));
}

pub(super) fn enter(registry: &Registry) {
    ENTERED.with_borrow_mut(|entered| entered.push(Rc::new(registry.clone())));
}

pub(super) fn exit(registry: &Registry) {
    let _ = ENTERED.try_with(|entered| remove(&mut entered.borrow_mut(), registry));
}

/// Guards may be dropped in any order, so each removes its own entry and not the top one.
fn remove(stack: &mut Vec<impl Deref<Target = Registry>>, registry: &Registry) {
    if let Some(position) = stack.iter().rposition(|entry| Arc::ptr_eq(&entry.0, &registry.0)) {
        stack.remove(position);
    }
}

fn edit_installed(edit: impl FnOnce(&mut Vec<Arc<Registry>>)) {
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    edit(&mut installed);
    LATEST_INSTALLED.store(installed.last().cloned());
}
