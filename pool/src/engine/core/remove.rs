//! Freeing what a task holds, and ending a task that never ran.

use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::{RoleGuard, ThreadRole};
use crate::engine::gate::Held;
use crate::raw::cell::{Claim, Home, Kind, Purpose, Turn};
use crate::stats::Event;
use crate::task::{Claimed, Job, Removal, TaskRef, Terms, Types};

/// Keeps the pool from ending, and the program with it, before the `on_dropped` hook has had its tasks.
pub(super) struct HookPin<'a>(&'a Engine, Option<RoleGuard>);

impl<'a> HookPin<'a> {
    #[inline]
    pub(super) fn new(engine: &'a Engine, why: Removal) -> Option<Self> {
        (why.is_loss() && engine.callbacks.takes_dropped_tasks()).then(|| {
            engine.capacity.pin(Pin::Other);
            Self(engine, Some(engine.id.enter(ThreadRole::Removal)))
        })
    }
}

impl Drop for HookPin<'_> {
    fn drop(&mut self) {
        self.1 = None;
        self.0.unpin(Pin::Other);
    }
}

impl Engine {
    /// Claims a task through its cell to remove it, wherever it waits. `None` if another thread has claimed it.
    #[inline]
    pub(crate) fn claim(&self, task: &TaskRef) -> Option<Claimed> {
        loop {
            if let Some(claim) = task.claim(Purpose::Remove) {
                if claim.home() == Home::Queue {
                    self.mark_stale();
                }
                return Some(Claimed::Cell(claim));
            } else if task.is_claimed() {
                return None;
            }
            self.edit_line(|line| line.withdraw(task.id()));
        }
    }

    /// For a queued task that has been claimed through its cell.
    pub(super) fn mark_stale(&self) {
        self.queue.mark_stale(|| self.capacity.load().work.saturating_sub(1));
    }

    /// Counts tasks, frees their room, drops them and resolves their handles, in that order. So no destructor holds
    /// room up, and a joiner finds all of it done.
    #[inline]
    pub(crate) fn remove(
        &self,
        tasks: impl AsRef<[Claimed]> + IntoIterator<Item = Claimed>,
        why: Removal,
    ) {
        let _pin = HookPin::new(self, why);
        if self.count_out(tasks.as_ref(), why) {
            self.settle();
        }
        tasks.into_iter().for_each(|task| self.dismiss(task, why, |_| ()));
    }

    /// Removes tasks for a shutdown, and returns those that it may have. A scoped task borrows, so it is dropped.
    pub(crate) fn hand_back(&self, mut tasks: Vec<Claimed>) -> Vec<Claimed> {
        let why = Removal::ShutDown;
        if self.count_out(&tasks, why) {
            self.settle();
        }
        let scoped = Vec::from_iter(tasks.extract_if(.., |task| task.kind() == Kind::Scoped));
        tasks
            .iter()
            .filter_map(Claimed::cell)
            .for_each(|cell| self.wake(cell.resolve(why.to_byte())));
        scoped.into_iter().for_each(|task| self.dismiss(task, why, |_| ()));
        tasks
    }

    /// Counts claimed tasks as removed, and frees what each had where it waited. Returns whether they had anything,
    /// in which case the caller [settles](Self::settle).
    #[inline]
    pub(super) fn count_out(&self, tasks: &[Claimed], why: Removal) -> bool {
        self.record(Event::Removed(why, tasks.len() as u64));
        let (mut places, mut copies) = (0, 0);
        for task in tasks {
            self.counters.remove_of_type(self.throttle.counted_class(task.type_path()), why);
            let terms = || task.cell().map_or(Terms::NONE, TaskRef::terms);
            if let Some(cell) = task.cell().filter(|cell| cell.turn() != Turn::Uncounted) {
                let class = self.throttle.class_of(cell.type_path());
                self.throttle.lock().recount(class, cell.turn(), Turn::Uncounted);
            }
            match task.cell().map_or(Home::Queue, TaskRef::home) {
                Home::Timer | Home::Line | Home::Outside => continue,
                Home::Worker => {
                    copies += 1;
                    self.capacity.unpin(Pin::InlineRun);
                    continue;
                }
                Home::Gate => {
                    terms().key.map(|key| self.gate.lock(key).lane().map(|lane| lane.mark_stale()));
                    self.capacity.weight.release(terms().weight);
                    self.capacity.release_held();
                    terms().key.inspect(|&key| self.line.retry_key(key));
                }
                Home::Throttle => {
                    self.capacity.release_held();
                    self.release_terms(terms(), || false);
                }
                Home::Queue => _ = self.release_terms(terms(), || false),
            }
            places += 1;
        }
        if places > 0 {
            self.capacity.finish(places);
        }
        places + copies > 0
    }

    /// Frees the weight of a task that was queued or running, and passes its key on. The key's next task is queued,
    /// or else claimed and returned if the caller `runs_next`. The caller frees the task's place afterwards.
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
            // Queued under the lane's lock, so that a shutdown finds the task at the gate or in the queue.
            task.relocate(Home::Gate, Home::Queue).then(|| {
                self.capacity.release_held();
                self.queue.push_released(Job::Cell(task), priority);
                None
            })
        });
        self.line.retry_key(key);
        next.flatten()
    }

    /// Drops a task or gives it to the `on_dropped` hook, calls `meanwhile`, and resolves its handle.
    #[inline]
    pub(super) fn dismiss(
        &self,
        mut task: Claimed,
        why: Removal,
        meanwhile: impl FnOnce(Option<&TaskRef>),
    ) {
        if let Some(reason) = why.reject_reason() {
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

    /// Does all that a change of the pool's counts may call for. It is always safe to call, under no lock.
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
