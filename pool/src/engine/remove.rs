//! The one way to end a task that never ran.

use super::Engine;
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Claimed, Removal};

/// What a claimed task still takes up in the pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    /// It was never admitted, or its place has gone to another.
    Nothing,
    Place,
    /// It was claimed through its handle, so its job is still in the queue.
    PlaceAndJob,
}

impl Engine {
    /// Counts the tasks, frees their room, drops them and resolves their handles, in that order. So no
    /// destructor holds room up, and a joiner finds all of it done. What a shutdown removes is not
    /// dropped, but left in `tasks` for the caller to hand back.
    pub(crate) fn remove(&self, tasks: &mut [Claimed], held: Held, why: Removal) {
        self.count_out(tasks.len(), held, why);
        for task in tasks {
            self.dismiss(task, why);
            if let Claimed::Cell(claim) = task {
                self.wake(claim.resolve(why.to_byte()));
            }
        }
    }

    /// [`remove`](Self::remove) for a task that is not handed back.
    #[inline]
    pub(crate) fn remove_one(&self, mut task: Claimed, held: Held, why: Removal) {
        self.count_out(1, held, why);
        self.dismiss(&mut task, why);
        if let Claimed::Cell(claim) = task {
            self.resolve(claim, why.to_byte());
        }
    }

    #[inline]
    fn count_out(&self, tasks: usize, held: Held, why: Removal) {
        self.record(Event::Removed(why, tasks as u64));
        self.release(tasks, held);
    }

    #[inline]
    fn dismiss(&self, task: &mut Claimed, why: Removal) {
        if let Some(reason) = why.reject_reason() {
            self.callbacks.task_refused(&task.label(), reason);
        }
        if why != Removal::ShutDown {
            self.callbacks.contain("a destructor", || task.drop_task());
        }
    }

    /// Frees what tasks held, off the path of a worker that has run one.
    #[inline]
    pub(super) fn release(&self, tasks: usize, held: Held) {
        if held == Held::Nothing || tasks == 0 {
            return;
        }
        if held == Held::PlaceAndJob {
            let others = || self.state.load().unfinished.saturating_sub(1);
            (0..tasks).for_each(|_| self.queue.mark_stale(others));
        }
        self.state.finish(tasks as u64);
        self.announce_room();
        self.announce_if_idle();
        self.try_terminate();
    }

    /// Removes the tasks that have waited too long, and returns when the next one will have.
    pub(crate) fn expire_overdue(&self) -> Moment {
        let (mut overdue, next) =
            self.queue.take_overdue(|submitted| self.spec.expiry(|| submitted));
        for runner in overdue.extract_if(.., |task| task.is_runner()) {
            self.requeue_claimed(runner);
        }
        self.remove(&mut overdue, Held::Place, Removal::Expired);
        next
    }
}
