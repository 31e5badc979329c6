//! Which pools the current thread is working for.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::sync::thread_local;
use super::{Engine, EngineId};

type Duties = Vec<(Arc<Engine>, Duty)>;

// Neither has a destructor, so both work in the destructors of other thread-locals.
thread_local! {
    /// The pool that owns this thread.
    static HOME: Cell<Option<EngineId>> = const { Cell::new(None) };
    /// Innermost last. The outermost duty frees the memory as it ends.
    static DUTIES: RefCell<ManuallyDrop<Duties>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Why a thread is in user code on a pool's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty {
    Worker,
    CallerRun,
    Spawner,
    Timers,
    Termination,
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
        drop(DUTIES.with(|duties| {
            let mut duties = duties.borrow_mut();
            let ended = duties.pop();
            if duties.is_empty() {
                duties.shrink_to_fit();
            }
            ended
        }));
    }
}

fn with_duties<R>(read: impl Fn(&[(Arc<Engine>, Duty)]) -> R) -> R {
    DUTIES.with(|duties| read(&duties.borrow()))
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

pub(crate) fn is_timer_thread() -> bool {
    with_duties(|duties| matches!(duties.first(), Some((_, Duty::Timers))))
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
        DUTIES.with(|duties| duties.borrow_mut().push((Arc::clone(self), duty)));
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

    /// Whether the current thread is in this pool's spawner, where it may hold a seat.
    pub(crate) fn is_in_spawner(&self) -> bool {
        self.has_duty(|duty| duty == Duty::Spawner)
    }

    fn has_duty(&self, matches: impl Fn(Duty) -> bool) -> bool {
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
