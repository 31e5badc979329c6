//! Taking a claimed task to its end: on a worker, or inline on its submitter's or its joiner's thread.

use std::sync::Arc;

use super::Engine;
use super::batch::Runner;
use super::current::{self, ThreadRole};
use super::harness::{Call, Harness};
use super::remove::Held;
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
        if self.engine.spec.expiry(|| claim.submitted()).has_passed()
            && claim.kind() != Kind::Runner
        {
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

    /// Like [`run_cell`](Self::run_cell), for a cell with terms or of another kind.
    #[inline(never)]
    fn run_special(&mut self, mut claim: Claim<Types>) {
        let (engine, id) = (self.engine, claim.id());
        let runner = claim.take::<Runner>();
        let has_key = claim.terms().is_some_and(|terms| terms.key.is_some());
        let mut stays = false;
        let mut perform = || match &runner {
            None => self.perform(&mut claim),
            Some(runner) => {
                self.harness.lend_context(Some(claim.lend()));
                stays = engine.take_turn(&mut self.harness, runner, &claim);
                self.harness.lend_context(None);
            }
        };
        if has_key {
            current::holding_key(id, perform)
        } else {
            perform()
        }
        match runner {
            Some(runner) if stays => {
                self.harness.worker().step();
                engine.requeue(runner, &claim);
            }
            _ => {
                self.finish_with_terms(Some(&claim));
                engine.resolve(claim, 0);
            }
        }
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
        self.engine.dismiss(task, Removal::Expired, |cell| self.finish_with_terms(cell));
    }

    fn finish_with_terms(&self, task: Option<&TaskRef>) {
        let successor = task.map(|task| self.engine.release_terms(task));
        if let Some(successor) = successor.filter(|_| self.standing == Standing::InlineRun) {
            self.engine.wake_for(successor);
            self.engine.announce_room();
        }
        self.finish();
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
            run(&mut Run { engine, harness, standing: Standing::InlineRun });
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
