//! Taking a claimed task to its end: on a worker, or inline on its submitter's or its joiner's thread.

use std::sync::Arc;

use super::Engine;
use super::batch::Runner;
use super::current::{self, ThreadRole};
use super::harness::{Call, Harness};
use super::remove::Held;
use super::streak::Streak;
use super::terms::Successor;
use crate::raw::InlineTask;
use crate::raw::cell::{Claim, Kind, Purpose};
use crate::stats::Event;
use crate::task::{Claimed, Job, Removal, TaskRef, Types};

/// What a thread's tasks are counted as until they end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// Unfinished tasks, each in a place.
    Worker,
    InlineRun,
}

pub(super) struct Run<'a> {
    pub(super) engine: &'a Engine,
    pub(super) harness: Harness<'a>,
    pub(super) standing: Standing,
    /// How many tasks it has run that did not come from the queue.
    pub(super) successors: u64,
}

impl Run<'_> {
    /// Returns whether the queue had a job.
    #[inline(always)]
    pub(super) fn take_next(&mut self) -> bool {
        let (queue, worker) = (&self.engine.queue, self.harness.worker());
        match queue.pop() {
            None => return false,
            Some(Job::Inline(task)) => {
                worker.step();
                self.take_inline(task);
            }
            Some(Job::Cell(task)) => {
                if let Some(claim) = queue.claim_cell(task, Purpose::Run) {
                    worker.step();
                    self.take_cell(claim);
                }
            }
        }
        true
    }

    /// Runs an admitted task, unless it has expired.
    #[inline(never)]
    pub(super) fn take(&mut self, task: Claimed) {
        match task {
            Claimed::Inline(task) => self.take_inline(task),
            Claimed::Cell(claim) => self.take_cell(claim),
        }
    }

    #[inline(always)]
    fn take_inline(&mut self, task: InlineTask<Types>) {
        match self.engine.spec.expiry(|| None).has_passed() {
            true => self.expire(Claimed::Inline(task)),
            false => self.run_inline(task),
        }
    }

    #[inline(always)]
    fn take_cell(&mut self, claim: Claim<Types>) {
        if self.is_overdue(&claim) && claim.kind() != Kind::Runner {
            self.expire(Claimed::Cell(claim));
        } else if claim.is_plain() {
            self.run_cell(claim);
        } else {
            self.run_special(claim);
        }
    }

    /// Runs a task that was never queued, and has no terms.
    #[inline(never)]
    fn run(&mut self, task: Claimed) {
        match task {
            Claimed::Inline(task) => self.run_inline(task),
            Claimed::Cell(claim) => self.run_cell(claim),
        }
    }

    #[inline(always)]
    fn run_inline(&mut self, mut task: InlineTask<Types>) {
        let call = Call { type_label: task.label(), submitted: None, meta: None };
        drop(self.harness.call(call, |cx| task.run(cx)));
        self.finish();
    }

    /// Runs a task and disposes of all that it leaves, counts it as finished, and only then resolves
    /// it. So a joiner finds the room free, and nothing but wakers runs after the count.
    #[inline(always)]
    fn run_cell(&mut self, mut claim: Claim<Types>) {
        self.perform(&mut claim);
        self.finish();
        self.engine.resolve(claim, 0);
    }

    /// Like [`run_cell`](Self::run_cell), for a cell with terms or of another kind. A worker may go on with the
    /// later tasks of its key.
    #[inline(never)]
    fn run_special(&mut self, mut claim: Claim<Types>) {
        let (engine, has_key) =
            (self.engine, claim.terms().is_some_and(|terms| terms.key.is_some()));
        let mut streak =
            (has_key && self.standing == Standing::Worker).then(|| engine.streaks.begin());
        loop {
            let runner = claim.take::<Runner>();
            let stays = match has_key {
                true => current::holding_key(claim.id(), || {
                    self.perform_special(&mut claim, runner.as_ref())
                }),
                false => self.perform_special(&mut claim, runner.as_ref()),
            };
            if stays && let Some(runner) = runner {
                self.harness.worker().step();
                return engine.requeue(runner, &claim);
            }
            let next = self.finish_with_terms(Some(&claim), streak.as_mut());
            engine.resolve(claim, 0);
            claim = match next {
                Some(next) if self.is_overdue(&next) => return self.expire(Claimed::Cell(next)),
                Some(next) => next,
                None => return,
            };
            self.successors += 1;
        }
    }

    /// Returns whether it is a runner that must go to the back of the queue.
    #[inline]
    fn perform_special(&mut self, claim: &mut Claim<Types>, runner: Option<&Runner>) -> bool {
        let Some(runner) = runner else {
            self.perform(claim);
            return false;
        };
        self.harness.lend_context(Some(claim.lend()));
        let stays = self.engine.take_turn(&mut self.harness, runner, claim);
        self.harness.lend_context(None);
        stays
    }

    #[inline(always)]
    fn is_overdue(&self, claim: &Claim<Types>) -> bool {
        self.engine.spec.expiry(|| claim.submitted()).has_passed()
    }

    #[inline(always)]
    fn perform(&mut self, claim: &mut Claim<Types>) {
        let (callbacks, harness) = (&self.engine.callbacks, &mut self.harness);
        harness.lend_context(Some(claim.lend()));
        let call = Call { type_label: claim.label(), submitted: claim.submitted(), meta: None };
        let panic = match claim.take_meta() {
            None => harness.call(call, |cx| claim.run(cx)),
            Some(meta) => {
                let panic = harness.call(Call { meta: Some(&meta), ..call }, |cx| claim.run(cx));
                callbacks.dispose(meta);
                panic
            }
        };
        if let Some(panic) = panic {
            claim.fail(panic);
        }
        if claim.needs_store() {
            callbacks.contain("a destructor", || claim.store());
        }
        if let Some(lent) = harness.lend_context(None) {
            claim.take_back(lent);
        }
    }

    /// A worker that has freed its place counts as looking for work, so it drops the task first.
    #[cold]
    fn expire(&self, task: Claimed) {
        self.engine.record(Event::Removed(Removal::Expired, 1));
        self.engine.dismiss(task, Removal::Expired, |cell| _ = self.finish_with_terms(cell, None));
    }

    /// Returns the key's next task, if this worker has claimed it.
    #[inline]
    fn finish_with_terms(
        &self,
        task: Option<&TaskRef>,
        streak: Option<&mut Streak<'_>>,
    ) -> Option<Claim<Types>> {
        let engine = self.engine;
        match task.map_or(Successor::None, |task| engine.release_terms(task, streak)) {
            Successor::InPlace(next) => return self.take_over(next),
            Successor::Queued if self.standing == Standing::InlineRun => {
                engine.wake_for_successor()
            }
            Successor::Queued | Successor::None => {}
        }
        self.finish();
        None
    }

    /// `None` if a canceller or a joiner has claimed the task, and with it the place.
    #[inline]
    fn take_over(&self, next: TaskRef) -> Option<Claim<Types>> {
        let worker = self.harness.worker();
        worker.step();
        let claim = self.engine.queue.claim_cell(next, Purpose::Run).inspect(|_| worker.step());
        self.engine.announce_room();
        claim
    }

    #[inline(always)]
    pub(super) fn finish(&self) {
        self.harness.worker().step();
        if self.standing == Standing::InlineRun {
            return self.engine.release(1, Held::Inline);
        }
        self.engine.state.finish(1);
        self.engine.announce_room();
        self.engine.announce_if_idle();
    }
}

/// Permission to run one task inline. The pool is not idle, and cannot terminate, until it is used.
#[must_use]
pub(crate) struct InlineRun<'a>(pub(super) &'a Arc<Engine>);

impl InlineRun<'_> {
    /// `run` must [finish](Run::finish).
    pub(super) fn begin(self, run: impl FnOnce(&mut Run<'_>)) {
        let Self(engine) = self;
        engine.guests.host(|guest| {
            guest.step();
            let harness = Harness::new(engine, guest, engine.counters.shared());
            run(&mut Run { engine, harness, standing: Standing::InlineRun, successors: 0 });
        });
    }

    /// Runs a new job under `caller_runs`.
    pub(crate) fn run(self, job: Job) {
        self.0.record(Event::CallerRan);
        let _role = self.0.id.enter(ThreadRole::CallerRun);
        self.run_claimed(job.claim(Purpose::Run).expect("a new job is unclaimed"));
    }

    pub(super) fn run_claimed(self, task: Claimed) {
        self.begin(|run| run.run(task));
    }
}

impl Engine {
    pub(super) fn begin_inline_run(self: &Arc<Self>) -> InlineRun<'_> {
        self.state.begin_inline_run();
        InlineRun(self)
    }
}
