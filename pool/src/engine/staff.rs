//! Giving a batch its runners, and taking them away.

use std::sync::Arc;

use super::Engine;
use super::batch::{Batch, Chunk, Order, Runner, Watch};
use super::permit::Permit;
use crate::raw::cell::{Kind, Purpose};
use crate::sync::Moment;
use crate::task::{
    Claimed, Job, JoinError, RejectReason, Removal, TaskMeta, TaskRef, Terms, Unstarted,
};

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

    /// Tells of a chunk that has an item again. If it could not be [listed](Batch::list), that item fails.
    pub(crate) fn announce_chunk(&self, batch: &Batch, chunk: &Chunk, is_listed: bool) {
        if !is_listed {
            let why = Removal::Refused(RejectReason::ShutDown);
            drop(self.remove_items(batch, chunk, why, || why.error()));
            return self.batches.tally_late_items(batch);
        }
        if self.is_prioritized() {
            self.promote_runner(batch, chunk.plan().meta.priority);
        }
        self.announce(batch, Watch::Anything);
    }

    /// Puts a runner in a place. It gets a thread of its own, up to `max`, whatever `grow` says.
    /// Returns `false` if it needed one that could not be had.
    pub(super) fn hire(
        self: &Arc<Self>,
        batch: &Arc<Batch>,
        solo: Option<Arc<Chunk>>,
        permit: Permit<'_>,
    ) -> bool {
        let runner = Runner::new(batch, solo.clone());
        match &solo {
            None => self.seat(runner, None, permit),
            Some(chunk) => {
                let (cell, priority) = (self.runner_cell(runner), chunk.plan().meta.priority);
                match batch.seat_solo(chunk, &cell) {
                    true => permit.fill(|| Job::Cell(cell), priority),
                    false => permit.give_back(),
                }
            }
        }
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
        let (kind, terms) = match runner.solo() {
            Some(chunk) => (Kind::Solo, chunk.plan().meta.terms),
            None => (Kind::Runner, Terms::NONE),
        };
        Job::unwatched(runner, TaskMeta { submitted, terms, ..TaskMeta::default() }, kind)
    }

    /// Moves a runner that is queued below `priority` up to the batch's highest.
    fn promote_runner(&self, batch: &Batch, priority: i32) {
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
            match self.claim(&cell, Purpose::Remove) {
                Some((solo, held)) if cell.kind() == Kind::Solo => {
                    self.remove(solo, held, Removal::Cancelled)
                }
                Some((_runner, held)) => self.release(1, held),
                None => _ = self.request_cancel(&cell),
            }
        }
    }

    /// For an item that was admitted alone, and that its batch's consumer would wait for in vain.
    pub(crate) fn abandon_solo(&self, cell: &TaskRef) {
        let Some((mut solo, held)) = self.claim(cell, Purpose::Remove) else { return };
        let why = Removal::Cancelled;
        self.count_out(std::slice::from_ref(&solo), held, why);
        Runner::take_from(&mut solo)
            .map(|it| self.fail_solo(&it, why, || JoinError::WouldDeadlock));
        self.wake(cell.resolve(why.to_byte()));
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
    pub(super) fn take_back_items(&self) -> Unstarted {
        let mut taken = Unstarted::none();
        for batch in self.batches.all() {
            batch.close();
            let (why, error) = (Removal::ShutDown, || JoinError::ShutDown);
            batch.take_all().for_each(|it| taken.push(self.remove_items(&batch, &it, why, error)));
        }
        taken
    }

    /// Finds runners for the items that were accepted before a change of settings or phase.
    pub(super) fn flush_batches(&self) {
        for supplier in self.batches.all().iter().flat_map(|batch| batch.suppliers()) {
            self.callbacks.contain("a destructor", || supplier.flush());
        }
    }

    /// After a change of settings or phase.
    pub(super) fn wake_batches(&self) {
        for batch in self.batches.all() {
            self.wake_watchers(&batch);
            self.wake_senders(&batch);
        }
    }

    pub(super) fn has_items_that_need_weight(&self) -> bool {
        let batches = self.batches.all();
        batches
            .iter()
            .filter_map(|batch| batch.next_pending())
            .any(|it| it.plan().meta.terms.weight > 0)
    }

    /// How many items wait in batches, and how many runners hold a place with no item in hand.
    pub(super) fn batch_load(&self) -> (usize, usize) {
        self.batches.all().iter().fold((0, 0), |(items, idle), batch| {
            let staff = batch.staff(usize::MAX);
            (
                items + staff.unstarted + staff.pending,
                idle + batch.seats().saturating_sub(staff.active + staff.solos),
            )
        })
    }
}
