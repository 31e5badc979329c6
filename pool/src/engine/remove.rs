//! The one way to end a task that never ran.

use std::slice;

use super::Engine;
use super::batch::Runner;
use super::current::{RoleGuard, ThreadRole};
use crate::raw::cell::{Home, Kind, Purpose};
use crate::stats::Event;
use crate::task::{Claimed, JoinError, Removal, TaskRef};

/// What a claimed task still takes up in the pool. All but the first three include its terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    /// It was never admitted.
    Nothing,
    /// It [pins](super::state::State::pin) the pool.
    Pin,
    /// It counts as an inline run, as a worker's copy of a broadcast does from the start.
    Inline,
    /// Its place has gone to another.
    Terms,
    Place,
    /// It was claimed through its handle, so its job is still in the queue.
    PlaceAndJob,
    /// It is parked.
    Lane,
}

/// Keeps the pool from ending, and the program with it, before the `on_dropped` hook has had its tasks.
struct HookPin<'a>(&'a Engine, Option<RoleGuard>);

impl Drop for HookPin<'_> {
    fn drop(&mut self) {
        self.1 = None;
        self.0.release(1, Held::Pin);
    }
}

impl Engine {
    /// Claims a task wherever it waits.
    #[inline]
    pub(crate) fn claim(&self, task: &TaskRef, purpose: Purpose) -> Option<(Claimed, Held)> {
        let claim = task.claim(purpose)?;
        let held = match claim.home() {
            Home::Timer => Held::Nothing,
            Home::Lane => Held::Lane,
            Home::Queue if claim.kind() == Kind::Copy => Held::Inline,
            Home::Queue => Held::PlaceAndJob,
        };
        Some((Claimed::Cell(claim), held))
    }

    /// Counts a task, frees its room, drops it and resolves its handle, in that order. So no destructor holds
    /// room up, and a joiner finds all of it done.
    #[inline]
    pub(crate) fn remove(&self, task: Claimed, held: Held, why: Removal) {
        let _pin = self.pin_for_hook(why);
        self.count_out(slice::from_ref(&task), held, why);
        self.dismiss(task, why, |_| ());
    }

    /// Frees the room of all before it drops any.
    pub(super) fn remove_all(&self, tasks: Vec<Claimed>, held: Held, why: Removal) {
        let _pin = self.pin_for_hook(why);
        self.count_out(&tasks, held, why);
        tasks.into_iter().for_each(|task| self.dismiss(task, why, |_| ()));
    }

    #[inline]
    fn pin_for_hook(&self, why: Removal) -> Option<HookPin<'_>> {
        (why.is_loss() && self.callbacks.takes_dropped_tasks()).then(|| {
            self.state.pin();
            HookPin(self, Some(self.id.enter(ThreadRole::Removal)))
        })
    }

    /// Removes tasks for a shutdown, which gets them.
    pub(crate) fn hand_back(&self, mut tasks: Vec<Claimed>, held: Held) -> Vec<Claimed> {
        let why = Removal::ShutDown;
        self.count_out(&tasks, held, why);
        tasks.retain_mut(|task| {
            let item =
                Runner::take_from(task).map(|solo| self.fail_solo(&solo, why, || why.error()));
            task.cell().inspect(|cell| self.wake(cell.resolve(why.to_byte())));
            item.is_none_or(|item| item.map(|item| *task = item).is_some())
        });
        tasks
    }

    #[inline]
    pub(super) fn count_out(&self, tasks: &[Claimed], held: Held, why: Removal) {
        self.record(Event::Removed(why, tasks.len() as u64));
        if held != Held::Nothing && !tasks.is_empty() {
            self.free_room(tasks, held);
        }
    }

    #[inline(never)]
    fn free_room(&self, tasks: &[Claimed], held: Held) {
        // A successor needs no wake-up, as the wake rule had a worker awake for its head.
        tasks.iter().filter_map(Claimed::cell).for_each(|task| _ = self.release_terms(task, None));
        self.release(tasks.len(), held);
    }

    /// Drops a task or gives it to the `on_dropped` hook, calls `meanwhile`, and resolves its handle.
    #[inline]
    pub(super) fn dismiss(
        &self,
        mut task: Claimed,
        why: Removal,
        meanwhile: impl FnOnce(Option<&TaskRef>),
    ) {
        let solo = Runner::take_from(&mut task);
        if let Some(solo) = &solo {
            // Only a deadline's cancel leaves anyone to read the item's result.
            let error =
                || if why == Removal::Cancelled { JoinError::TimedOut } else { why.error() };
            self.fail_solo(solo, why, error);
        } else if let Some(reason) = why.reject_reason() {
            self.callbacks.task_refused(&task.label(), reason);
        }
        if why.is_loss() && task.kind() == Kind::Task && self.callbacks.takes_dropped_tasks() {
            let cell = task.cell().cloned();
            self.callbacks.task_dropped(task, &why.error());
            meanwhile(cell.as_ref());
            return cell.into_iter().for_each(|cell| self.wake(cell.resolve(why.to_byte())));
        }
        self.callbacks.contain("a destructor", || task.drop_task());
        meanwhile(task.cell());
        if let Claimed::Cell(claim) = task {
            self.resolve(claim, why.to_byte());
        }
    }

    /// Frees what tasks held but for their terms, off the path of a worker that has run one.
    pub(super) fn release(&self, tasks: usize, held: Held) {
        match held {
            Held::Nothing | Held::Terms => {}
            Held::Pin => self.state.unpin(tasks),
            Held::Inline => (0..tasks).for_each(|_| self.state.end_inline_run()),
            Held::Place => self.state.finish(tasks as u64),
            Held::PlaceAndJob => {
                let others = || self.state.load().unfinished.saturating_sub(1);
                (0..tasks).for_each(|_| self.queue.mark_stale(others));
                self.state.finish(tasks as u64);
            }
            Held::Lane => self.state.drop_parked(tasks as u64),
        }
        self.announce_room();
        self.announce_if_idle();
        self.try_terminate();
    }
}
