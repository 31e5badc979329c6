//! Giving a batch its runners and taking them away, and ending the items that never ran.

use std::sync::Arc;

use super::Engine;
use super::admission::Permit;
use super::batch::{Batch, Chunk, Order, Runner};
use super::remove::Held;
use crate::raw::cell::{Home, Purpose};
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Claimed, Job, JoinError, Removal, TaskMeta, TaskRef};

impl Engine {
    /// The caller [ends](Self::end_batch) it.
    pub(crate) fn open_batch(&self, order: Order) -> Arc<Batch> {
        self.batches.open(order)
    }

    /// Removes the items that have not started, and stops the runners.
    pub(crate) fn end_batch(&self, batch: &Arc<Batch>, error: fn() -> JoinError) {
        batch.close();
        self.remove_listed(batch, Removal::Cancelled, error);
        self.cancel_runners(batch);
        self.batches.remove(batch);
    }

    /// Puts a runner in a place. It gets a thread of its own, up to `max`, whatever `grow` says.
    /// Returns `false` if it needed one that could not be had.
    pub(crate) fn hire(self: &Arc<Self>, batch: &Arc<Batch>, permit: Permit<'_>) -> bool {
        self.seat(Runner::new(batch), None, permit);
        let load = self.state.load();
        let needs_thread = load.queued() > 0 && load.ctl.threads() < self.spec.limits().max();
        !needs_thread || self.grow_to(load.ctl.threads() + 1) > 0
    }

    /// Sends a runner to the back of the queue. It keeps its place.
    pub(super) fn requeue(&self, runner: Runner, earlier: &TaskRef) {
        self.seat(runner, Some(earlier), self.kept_place());
    }

    fn seat(&self, runner: Runner, earlier: Option<&TaskRef>, permit: Permit<'_>) {
        let (batch, cell) = (Arc::clone(runner.batch()), self.runner_cell(runner));
        match batch.seat(&cell, earlier) {
            Some(priority) => permit.fill(|| Job::Cell(cell), priority),
            None => permit.give_back(),
        }
    }

    pub(super) fn runner_cell(&self, runner: Runner) -> TaskRef {
        let submitted = self.spec.queue_timeout().map(|_| Moment::now());
        let meta = TaskMeta { submitted, ..TaskMeta::default() };
        Job::with_result(runner, Some(meta), Home::Batch).0
    }

    /// Moves a runner that is queued below `priority` up to the batch's highest.
    pub(crate) fn promote_runner(&self, batch: &Batch, priority: i32) {
        if let Some(claim) = batch.runner_below(priority).and_then(|it| it.claim(Purpose::Remove)) {
            self.queue.mark_stale(|| self.state.load().unfinished);
            self.requeue_claimed(Claimed::Cell(claim));
        }
    }

    pub(super) fn requeue_claimed(&self, task: Claimed) {
        let Claimed::Cell(mut claim) = task else { unreachable!("a runner has a cell") };
        self.requeue(claim.take().expect("the cell holds a runner"), &claim);
    }

    /// Frees the places of the runners that are queued, and asks the others' items to stop.
    pub(crate) fn cancel_runners(&self, batch: &Batch) {
        for cell in batch.cancel() {
            match cell.claim(Purpose::Remove) {
                Some(_runner) => self.release(1, Held::PlaceAndJob),
                None => _ = self.request_cancel(&cell),
            }
        }
    }

    /// Expires the items that have waited too long behind other tasks, and says when to look again.
    pub(crate) fn expire_items(&self, batch: &Batch) -> Moment {
        if self.spec.queue_timeout().is_none() {
            return Moment::NEVER;
        }
        let (overdue, next) = batch.take_overdue(|since| self.spec.expiry(|| since));
        for chunk in overdue {
            self.remove_items(batch, &chunk, Removal::Expired, || JoinError::Expired);
        }
        next
    }

    pub(crate) fn remove_listed(&self, batch: &Batch, why: Removal, error: impl Fn() -> JoinError) {
        batch.take_all().for_each(|chunk| _ = self.remove_items(batch, &chunk, why, &error));
    }

    /// Takes back every batch's items, once the phase is `Stop`.
    pub(super) fn take_back_items(&self) -> Vec<Vec<Claimed>> {
        let mut taken = Vec::new();
        for batch in self.batches.all() {
            batch.close();
            let (why, error) = (Removal::ShutDown, || JoinError::ShutDown);
            taken.extend(batch.take_all().map(|it| self.remove_items(&batch, &it, why, error)));
        }
        taken
    }

    /// What [`remove`](Self::remove) is to tasks, for a chunk's unclaimed items. It returns those that a
    /// shutdown hands back.
    pub(crate) fn remove_items(
        &self,
        batch: &Batch,
        chunk: &Chunk,
        why: Removal,
        error: impl Fn() -> JoinError,
    ) -> Vec<Claimed> {
        let (plan, indexes, mut returned) = (chunk.plan(), chunk.claim(usize::MAX), Vec::new());
        self.record(Event::Removed(why, indexes.len() as u64));
        for index in indexes {
            if let Some(reason) = why.reject_reason() {
                self.callbacks.task_refused(&plan.meta.label_or(plan.label), reason);
            }
            if why == Removal::ShutDown {
                let task = chunk.items().take_task(index, plan.meta.clone());
                returned.extend(Job::Cell(task).claim(Purpose::Remove));
            }
            self.callbacks.contain("a destructor", || chunk.items().fail(index, error()));
            chunk.end(index, batch.next_rank(plan.sharing));
        }
        chunk.claim(0);
        batch.wake();
        returned
    }

    /// How many items wait in batches, and how many runners hold a place with no item in hand.
    pub(super) fn batch_load(&self) -> (usize, usize) {
        self.batches.all().iter().fold((0, 0), |(items, idle), batch| {
            let staff = batch.staff(usize::MAX);
            (items + staff.unstarted, idle + batch.seats().saturating_sub(staff.active))
        })
    }
}
