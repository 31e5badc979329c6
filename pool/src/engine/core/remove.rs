//! Freeing what a task holds, and ending a task that never ran.

use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::{RoleGuard, ThreadRole};
use crate::engine::gate::Held;
use crate::raw::cell::{Claim, Home, Kind, Purpose, Turn};
use crate::stats::Event;
use crate::task::{Claimed, Job, Removal, TaskRef, Terms, Types};

/// Keeps a pool from being idle, and from terminating, until it is dropped.
pub(crate) struct Pinned<'a>(pub(crate) &'a Engine, pub(super) Pin);

impl<'a> Pinned<'a> {
    pub(super) fn new(engine: &'a Engine, pin: Pin) -> Self {
        engine.capacity.pin(pin);
        Self(engine, pin)
    }

    /// Keeps the pool from ending, and the program with it, before the `on_dropped` hook has had
    /// the tasks that are about to be removed. `None` if the hook will not be called.
    #[inline]
    pub(super) fn for_hook(engine: &'a Engine, why: Removal) -> Option<(RoleGuard, Self)> {
        let is_called = why.is_loss() && engine.callbacks.takes_dropped_tasks();
        is_called.then(|| (engine.id.enter(ThreadRole::Removal), Self::new(engine, Pin::Other)))
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        self.0.unpin(self.1);
    }
}

impl Engine {
    /// Claims a task through its cell to remove it, wherever it waits. `None` if another thread has
    /// claimed it.
    #[inline]
    pub(crate) fn claim(&self, task: &TaskRef) -> Option<Claimed> {
        loop {
            if let Some(claim) = task.claim(Purpose::Remove) {
                if claim.home() == Home::Queue {
                    self.queue.mark_stale(&self.capacity);
                }
                return Some(Claimed::Cell(claim));
            } else if task.is_claimed() {
                return None;
            }
            self.edit_line(|line| line.withdraw(task.id()));
        }
    }

    /// Counts tasks, frees their room, drops them and resolves their handles, in that order. So a
    /// slow destructor keeps no room from others, and a joiner returns only when all of that is
    /// done.
    #[inline]
    pub(crate) fn remove(
        &self,
        tasks: impl AsRef<[Claimed]> + IntoIterator<Item = Claimed>,
        why: Removal,
    ) {
        let _pin = Pinned::for_hook(self, why);
        if self.count_out(tasks.as_ref(), why) {
            self.settle();
        }
        tasks.into_iter().for_each(|task| self.dismiss(task, why, || ()));
    }

    /// Removes tasks for a shutdown, and returns them for its report. A scoped task borrows from
    /// its scope, so it is dropped instead.
    pub(crate) fn hand_back(&self, mut tasks: Vec<Claimed>) -> Vec<Claimed> {
        let why = Removal::ShutDown;
        if self.count_out(&tasks, why) {
            self.settle();
        }
        let scoped = Vec::from_iter(tasks.extract_if(.., |task| task.kind() == Kind::Scoped));
        for cell in tasks.iter().filter_map(Claimed::cell) {
            self.wake(cell.resolve(why.to_byte()));
        }
        scoped.into_iter().for_each(|task| self.dismiss(task, why, || ()));
        tasks
    }

    /// Counts claimed tasks as removed, and frees what each had where it waited. Returns whether
    /// they had anything, in which case the caller [settles](Self::settle).
    #[inline]
    pub(super) fn count_out(&self, tasks: &[Claimed], why: Removal) -> bool {
        self.record(Event::Removed(why, tasks.len() as u64));
        let (mut places, mut needs_settling) = (0, false);
        for task in tasks {
            self.counters.remove_of_type(self.throttle.counted_class(task.type_path()), why);
            if let Some(cell) = task.cell().filter(|cell| cell.turn() != Turn::Uncounted) {
                self.throttle.lock().forget(self.throttle.class_of(cell.type_path()), cell);
                needs_settling = true;
            }
            let terms = task.cell().map_or(Terms::NONE, TaskRef::terms);
            match (task.cell().map_or(Home::Queue, TaskRef::home), terms.key) {
                (Home::Timer | Home::Line | Home::Outside, _) => continue,
                (Home::Worker, _) => {
                    self.capacity.unpin(Pin::InlineRun);
                    needs_settling = true;
                    continue;
                }
                (Home::Gate, Some(key)) => {
                    if let Some(lane) = self.gate.lock(key).lane() {
                        lane.mark_stale();
                    }
                    self.capacity.weight.release(terms.weight);
                    self.capacity.release_held();
                    self.line.retry_key(key);
                }
                (home, _) => {
                    (home == Home::Throttle).then(|| self.capacity.release_held());
                    self.release_terms(terms, || false);
                }
            }
            places += 1;
        }
        if places > 0 {
            self.capacity.finish(places);
        }
        needs_settling || places > 0
    }

    /// Frees the weight of a task that was queued or running, and passes its key on. The key's next
    /// task is queued, or else claimed and returned if the caller `runs_next`. The caller frees the
    /// task's place afterwards.
    #[inline(always)]
    pub(super) fn release_terms(
        &self,
        terms: Terms,
        mut runs_next: impl FnMut() -> bool,
    ) -> Option<Claim<Types>> {
        self.capacity.weight.release(terms.weight);
        let key = terms.key?;
        let next = self.gate.lock(key).advance(|Held { mut task, priority, .. }| {
            if runs_next() {
                let claim = task.into_claim(Purpose::Run)?;
                self.capacity.release_held();
                return Some(Some(claim));
            }
            // Queued under the lane's lock, so that a shutdown finds the task at the gate or in the
            // queue.
            task.relocate(Home::Gate, Home::Queue).then(|| {
                self.capacity.release_held();
                self.queue.push_released(Job::Cell(task), priority);
                None
            })
        });
        self.line.retry_key(key);
        next.flatten()
    }

    /// Drops a task or gives it to the `on_dropped` hook, calls `meanwhile`, and resolves its
    /// handle.
    #[inline]
    pub(super) fn dismiss(&self, mut task: Claimed, why: Removal, meanwhile: impl FnOnce()) {
        if let Some(reason) = why.reject_reason() {
            self.callbacks.task_refused(&task.label(), reason);
        }
        if why.is_loss() && task.kind() == Kind::Task && self.callbacks.takes_dropped_tasks() {
            let cell = task.cell().cloned();
            self.callbacks.task_dropped(task, &why.error());
            meanwhile();
            return cell.into_iter().for_each(|cell| self.wake(cell.resolve(why.to_byte())));
        }
        self.callbacks.contain("a destructor", || task.drop_task());
        meanwhile();
        if let Claimed::Cell(claim) = task {
            self.resolve(claim, why.to_byte());
        }
    }

    /// Does all that a change of the pool's counts may call for. It is always safe to call, under
    /// no lock.
    #[inline(never)]
    pub(crate) fn settle(&self) {
        if self.throttle.is_active() {
            self.edit_throttle(|_| ());
        }
        self.announce_room();
        self.ensure_workers();
        self.announce_if_idle();
        self.try_terminate();
    }

    pub(super) fn unpin(&self, pin: Pin) {
        self.capacity.unpin(pin);
        self.announce_if_idle();
        self.try_terminate();
    }
}
