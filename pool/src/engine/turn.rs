//! A runner's turn on a thread: running a batch's items until none is left, or it must give way.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::batch::{Batch, Chunk, Runner, Sharing, Verdict, Watch};
use super::harness::{Call, Harness};
use crate::raw::cell::Purpose;
use crate::sync::Moment;
use crate::sync::backoff::{Yields, spin_until};
use crate::task::{JoinError, TaskRef};

/// How long a runner goes on while others wait.
const SLICE: Duration = Duration::from_millis(1);
/// How long a runner that has caught up lets the consumer get ahead, before it looks for the last time.
const LINGER: Duration = Duration::from_micros(5);

/// The turn of the runner that has `cell`, which is also what its items' contexts look at.
struct Turn<'a, 'h> {
    engine: &'a Engine,
    harness: &'a mut Harness<'h>,
    batch: &'a Batch,
    cell: &'a TaskRef,
    now: Moment,
}

impl Turn<'_, '_> {
    fn is_stopped(&self) -> bool {
        self.cell.is_cancel_requested() || self.engine.state.is_stopped()
    }

    /// Runs items until there is none or `is_over`, which is asked after each.
    fn run(&mut self, mut is_over: impl FnMut(&Chunk) -> bool) {
        let (mut spent, mut has_lingered, mut priority) = (Vec::new(), false, i32::MIN);
        while !self.is_stopped() {
            let chunk = self.batch.next_chunk(&mut spent);
            self.engine.callbacks.contain("a destructor", || spent.clear());
            let Some(chunk) = chunk else {
                if std::mem::replace(&mut has_lingered, true) || !self.linger() {
                    return;
                }
                continue;
            };
            // Other tasks may rank between two chunks, so the lower waits for a turn of its own.
            let is_lower = chunk.plan().meta.priority < priority;
            priority = chunk.plan().meta.priority;
            let goes_on = !is_lower && self.visit(&chunk, &mut is_over);
            chunk.set_visited(false);
            self.engine.callbacks.dispose(chunk);
            if !goes_on {
                return;
            }
            has_lingered = false;
        }
    }

    /// Returns whether more items may have come.
    fn linger(&mut self) -> bool {
        let (end, batch) = (self.now + LINGER, self.batch);
        if cfg!(pooltask_loom) || !batch.is_feeding() {
            return false;
        }
        let paused = Yields::beside(|| 0).find(|&now| now >= end || !batch.is_feeding());
        self.now = paused.unwrap_or(self.now);
        true
    }

    /// Returns whether the turn goes on.
    fn visit(&mut self, chunk: &Chunk, is_over: &mut impl FnMut(&Chunk) -> bool) -> bool {
        let (plan, mut count, mut goes_on) = (chunk.plan(), 0, true);
        let meta = Some(&plan.meta).filter(|meta| meta.has_context());
        let call = Call { type_label: plan.label, submitted: plan.meta.submitted, meta };
        let mut next = chunk.claim(1).next();
        while let Some(index) = next {
            let mut verdict = Verdict::default();
            self.harness.worker().step_over();
            let panic = self.harness.call(call, |cx| {
                verdict = chunk.items().run(index, cx);
                verdict.is_failure
            });
            // Only a deadline's cancel leaves anyone to read the result.
            if self.cell.is_cancel_requested() || panic.is_some() {
                let error = panic.map_or(JoinError::TimedOut, JoinError::Panicked);
                self.engine.callbacks.contain("a destructor", || chunk.items().fail(index, error));
            }
            chunk.end(index, self.batch.next_rank(plan.sharing));
            if verdict.has_won {
                self.engine.cancel_runners(self.batch);
            }
            goes_on = !self.is_stopped() && !is_over(chunk);
            next = chunk.claim(goes_on.into()).next();
            self.engine.announce(self.batch, Watch::Item(plan.first + index as u64));
            count += 1;
        }
        let start = std::mem::replace(&mut self.now, Moment::now());
        self.now.since(start).checked_div(count).inspect(|&each| self.batch.note_item_time(each));
        goes_on
    }
}

impl Engine {
    /// Gives a runner its turn on a worker. Returns whether it must go to the back of the queue.
    pub(super) fn take_turn(
        &self,
        harness: &mut Harness<'_>,
        runner: &Runner,
        cell: &TaskRef,
    ) -> bool {
        let batch = runner.batch();
        if let Some(chunk) = runner.solo() {
            batch.begin_turn();
            let mut turn = Turn { engine: self, harness, batch, cell, now: Moment::now() };
            turn.visit(chunk, &mut |_| false);
            batch.end_turn(cell, turn.now, |_, _| false);
            self.unseat_solo(runner);
            return false;
        }
        self.expire_items(batch);
        batch.begin_turn();
        let (now, progress) = (Moment::now(), self.state.progress());
        let mut turn = Turn { engine: self, harness, batch, cell, now };
        turn.run(|_| self.is_runner_in_the_way() && (now + SLICE).has_passed());

        let max = self.spec.limits().max();
        // One that was stopped stays in the book, so the consumer leaves the items to be taken back.
        let is_stopped = turn.is_stopped();
        let may_leave = |runners, has_items: bool| !is_stopped && (!has_items || runners > max);
        let stays = !batch.end_turn(cell, turn.now, may_leave) && !is_stopped;
        self.announce(batch, Watch::Rest);
        // Where runners hold every place, no task ends to make room for the line.
        if !stays || !self.line.needs_room() {
            self.batches.set_lending(batch, false);
        } else if self.state.progress() == progress && turn.now >= now + SLICE {
            let admitted = self.admitted();
            self.batches.set_lending(batch, true);
            self.announce_room();
            // Or the runner would be back in the queue ahead of the task that it gave way to.
            spin_until(Moment::NEVER, || self.admitted() != admitted);
        }
        stays
    }

    #[inline]
    fn is_runner_in_the_way(&self) -> bool {
        !self.queue.is_empty() || self.line.needs_room() || self.workers.has_surplus()
    }

    /// Runs items on the pool's own worker that waits for them, until `has_result` or there is none. Given a
    /// chunk, it runs no other's.
    pub(crate) fn help(
        self: &Arc<Self>,
        batch: &Arc<Batch>,
        only: Option<&Chunk>,
        mut has_result: impl FnMut() -> bool,
    ) {
        let cell = self.runner_cell(Runner::new(batch, None));
        let _claim = cell.claim(Purpose::Run);
        if batch.seat(&cell, None).is_none() {
            return;
        }
        self.begin_inline_run().begin(|run| {
            run.harness.lend_context(Some(cell.clone()));
            batch.begin_turn();
            let harness = &mut run.harness;
            let mut turn = Turn { engine: self, harness, batch, cell: &cell, now: Moment::now() };
            match only {
                Some(chunk) => _ = turn.visit(chunk, &mut |_| has_result()),
                None => turn.run(|chunk| {
                    (chunk.plan().sharing == Sharing::InOrder || chunk.unclaimed().is_empty())
                        && has_result()
                }),
            }
            batch.end_turn(&cell, turn.now, |_, _| true);
            self.announce(batch, Watch::Rest);
            run.finish();
        });
    }

    /// Whether a task is queued that no thread is counted for.
    pub(crate) fn has_backlog(&self) -> bool {
        self.state.load().queued() > 0
    }
}
