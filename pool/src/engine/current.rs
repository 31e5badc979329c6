//! Which pools the current thread is working for.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::sync::thread_local;
use super::{Engine, EngineId};

thread_local! {
    /// The pool that owns this thread. It has no destructor, so it outlives every other local.
    static HOME: Cell<Option<EngineId>> = const { Cell::new(None) };
    /// Innermost last.
    static DUTIES: RefCell<Vec<(Arc<Engine>, Duty)>> = const { RefCell::new(Vec::new()) };
}

/// Why a thread is in user code on a pool's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    Worker,
    CallerRun,
    Spawner,
    /// Timers, and the `terminated` hooks.
    Housekeeping,
}

impl Duty {
    fn runs_tasks(self) -> bool {
        matches!(self, Self::Worker | Self::CallerRun)
    }
}

/// Ends the innermost duty.
pub(crate) struct OnDuty(());

impl Drop for OnDuty {
    fn drop(&mut self) {
        // Dropped outside the borrow: the last owner of an engine drops the user's hooks.
        drop(DUTIES.try_with(|duties| duties.borrow_mut().pop()));
    }
}

fn with_duties<R>(read: impl Fn(&[(Arc<Engine>, Duty)]) -> R) -> R {
    DUTIES.try_with(|duties| read(&duties.borrow())).unwrap_or_else(|_| read(&[]))
}

/// The pool whose worker this thread is.
#[inline]
pub(crate) fn home() -> Option<EngineId> {
    HOME.with(Cell::get)
}

/// How many caller-runs are nested on this thread.
pub(crate) fn caller_run_depth() -> usize {
    with_duties(|duties| duties.iter().filter(|(_, duty)| *duty == Duty::CallerRun).count())
}

/// Searches the pools whose tasks this thread is running, innermost first.
#[inline]
pub(crate) fn find_in_running<R>(find: impl Fn(&Engine) -> Option<R>) -> Option<R> {
    with_duties(|duties| {
        let mut running = duties.iter().rev().filter(|(_, duty)| duty.runs_tasks());
        running.find_map(|(engine, _)| find(engine))
    })
}

impl Engine {
    pub(crate) fn go_on_duty(self: &Arc<Self>, duty: Duty) -> OnDuty {
        if duty == Duty::Worker {
            HOME.with(|home| home.set(Some(self.id)));
        }
        let _ = DUTIES.try_with(|duties| duties.borrow_mut().push((Arc::clone(self), duty)));
        OnDuty(())
    }

    #[inline]
    pub(crate) fn owns_current_thread(&self) -> bool {
        home() == Some(self.id)
    }

    /// Whether waiting for this pool would be the current thread waiting for itself.
    pub(crate) fn needs_current_thread(&self) -> bool {
        self.owns_current_thread() || self.has_duty(|_| true)
    }

    pub(super) fn has_duty(&self, matches: impl Fn(Duty) -> bool) -> bool {
        with_duties(|all| all.iter().any(|(engine, duty)| engine.id == self.id && matches(*duty)))
    }

    /// Whether the current thread is running a task of this pool, or of one with the same owner.
    pub(super) fn is_called_from_inside(&self) -> bool {
        let is_kin = |other: &Engine| match (&self.family, &other.family) {
            (Some(ours), Some(theirs)) => ours.ptr_eq(theirs),
            _ => other.id == self.id,
        };
        find_in_running(|other| is_kin(other).then_some(())).is_some()
    }
}
