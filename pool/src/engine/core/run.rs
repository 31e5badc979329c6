//! Taking a claimed task to its end: on a worker, or inline on its submitter's or its joiner's thread.

use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::{self, ThreadRole};
use crate::engine::gate::TimeSlice;
use crate::engine::runner::{Call, Runner};
use crate::raw::InlineTask;
use crate::raw::cell::{Claim, Purpose};
use crate::stats::Event;
use crate::task::{Claimed, Job, Removal, TaskRef, Terms, Types};

/// What a thread's task counts as until it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// It has a place.
    Worker,
    /// It pins the pool.
    Inline,
}

pub(super) struct Run<'a> {
    pub(super) runner: Runner<'a>,
    standing: Standing,
}

impl<'a> Run<'a> {
    pub(super) fn new(runner: Runner<'a>, standing: Standing) -> Self {
        Self { runner, standing }
    }

    /// Returns whether the queue had a job.
    #[inline(always)]
    pub(super) fn start_next(&mut self) -> bool {
        let (queue, worker) = (&self.runner.engine.queue, self.runner.worker);
        match queue.pop() {
            None => return false,
            Some(Job::Inline(task)) => {
                worker.step();
                self.start_inline(task);
            }
            Some(Job::Cell(task)) => {
                if let Some(claim) = queue.claim_cell(task, Purpose::Run) {
                    worker.step();
                    self.start_cell(claim);
                }
            }
        }
        true
    }

    /// Runs an admitted task, unless it has expired.
    #[inline(never)]
    pub(super) fn start(&mut self, task: Claimed) {
        match task {
            Claimed::Inline(task) => self.start_inline(task),
            Claimed::Cell(claim) => self.start_cell(claim),
        }
    }

    #[inline(always)]
    fn start_inline(&mut self, task: InlineTask<Types>) {
        match self.runner.engine.spec.expiry(|| None).has_passed() {
            true => self.expire(Claimed::Inline(task)),
            false => self.run_inline(task),
        }
    }

    #[inline(always)]
    fn start_cell(&mut self, claim: Claim<Types>) {
        if claim.has_terms() {
            self.start_with_terms(claim);
        } else if self.is_overdue(&claim) {
            self.expire(Claimed::Cell(claim));
        } else {
            self.run_cell(claim);
        }
    }

    #[inline(always)]
    fn run_inline(&mut self, mut task: InlineTask<Types>) {
        let call = Call { type_label: task.label(), submitted: None, meta: None };
        drop(self.runner.call(call, |cx| task.run(cx)));
        self.finish();
    }

    /// Runs a task and disposes of all that it leaves, counts it as finished, and only then resolves its handle. So a
    /// joiner finds the room free.
    #[inline(always)]
    fn run_cell(&mut self, mut claim: Claim<Types>) {
        self.perform(&mut claim);
        self.finish();
        self.runner.engine.resolve(claim, 0);
    }

    /// Like [`run_cell`](Self::run_cell), for a task with a key or a weight. A worker may go on with the later tasks
    /// of the key.
    #[inline(never)]
    fn start_with_terms(&mut self, mut claim: Claim<Types>) {
        let (engine, has_key) = (self.runner.engine, claim.terms().key.is_some());
        let may_stay = has_key && self.standing == Standing::Worker;
        let mut slice = may_stay.then(|| engine.gate.slices.begin());
        while !self.is_overdue(&claim) {
            match has_key {
                true => current::holding_key(claim.id(), || self.perform(&mut claim)),
                false => self.perform(&mut claim),
            }
            let next = self.finish_with_terms(Some(&claim), slice.as_mut());
            engine.resolve(claim, 0);
            let Some(next) = next else { return };
            self.runner.worker.step();
            claim = next;
        }
        self.expire(Claimed::Cell(claim));
    }

    #[inline(always)]
    fn is_overdue(&self, claim: &Claim<Types>) -> bool {
        self.runner.engine.spec.expiry(|| claim.submitted()).has_passed()
    }

    #[inline(always)]
    fn perform(&mut self, claim: &mut Claim<Types>) {
        let (callbacks, runner) = (&self.runner.engine.callbacks, &mut self.runner);
        runner.lend_context(Some(claim.lend()));
        let call = Call { type_label: claim.label(), submitted: claim.submitted(), meta: None };
        let panic = match claim.take_meta() {
            None => runner.call(call, |cx| claim.run(cx)),
            Some(meta) => {
                let panic = runner.call(Call { meta: Some(&meta), ..call }, |cx| claim.run(cx));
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
        if let Some(lent) = runner.lend_context(None) {
            claim.take_back(lent);
        }
    }

    /// A worker that has freed its place counts as looking for work, so it drops the task first.
    #[cold]
    fn expire(&self, task: Claimed) {
        let engine = self.runner.engine;
        engine.record(Event::Removed(Removal::Expired, 1));
        engine.dismiss(task, Removal::Expired, |cell| _ = self.finish_with_terms(cell, None));
    }

    /// Returns the key's next task, if the time `slice` lets this worker go on with it.
    #[inline]
    fn finish_with_terms(
        &self,
        task: Option<&TaskRef>,
        slice: Option<&mut TimeSlice<'_>>,
    ) -> Option<Claim<Types>> {
        let engine @ Engine { capacity, queue, sources, workers, spec, .. } = self.runner.engine;
        let goes_on = |slice: &mut TimeSlice<'_>| {
            let is_in_the_way = || queue.top().is_some() || sources.has_waiting();
            !workers.has_surplus()
                && !capacity.is_stopped()
                && (!is_in_the_way()
                    || !spec.is_prioritized() && slice.may_go_on(|| capacity.ctl().threads()))
        };
        let terms = task.map_or(Terms::NONE, TaskRef::terms);
        let next = engine.release_terms(terms, || slice.is_some_and(goes_on));
        // A worker that was awake for this task is awake for the key's next. An inline run had no worker.
        if self.standing == Standing::Inline {
            engine.settle();
        }
        self.finish();
        next
    }

    #[inline(always)]
    fn finish(&self) {
        let Runner { engine, worker, .. } = self.runner;
        worker.step();
        if self.standing == Standing::Inline {
            return engine.unpin(Pin::InlineRun);
        }
        engine.capacity.finish(1);
        engine.announce_room();
        engine.announce_if_idle();
    }
}

/// Permission to run one task on the current thread. Until then the pool is not idle, and cannot terminate.
#[must_use]
pub(crate) struct InlineRun<'a>(&'a Engine);

impl<'a> InlineRun<'a> {
    pub(super) fn new(engine: &'a Engine) -> Self {
        engine.capacity.pin(Pin::InlineRun);
        Self(engine)
    }

    /// For a copy of a broadcast, which has counted as an inline run since it was posted.
    pub(super) fn of_copy(engine: &'a Engine) -> Self {
        Self(engine)
    }

    /// Runs a new job under `caller_runs`.
    pub(crate) fn run_for_caller(self, job: Job) {
        self.0.record(Event::CallerRan);
        let _role = self.0.id.enter(ThreadRole::CallerRun);
        let task = job.claim(Purpose::Run).expect("a new job is unclaimed");
        self.0.callbacks.in_runtime(|| self.perform(task));
    }

    /// Runs a queued task for the worker that joins it, unless another thread has claimed the task. The task gives up
    /// its place first, or the pool would keep another worker awake for it.
    pub(crate) fn run_joined(engine: &'a Engine, task: &TaskRef) {
        if let Some(task) = engine.claim(task, Purpose::Run) {
            let inline = Self::new(engine);
            engine.capacity.finish(1);
            engine.announce_room();
            inline.into_run(|run| run.start(task));
        }
    }

    /// Runs a task that was never queued, so cannot expire, and has no terms.
    pub(super) fn perform(self, task: Claimed) {
        self.into_run(|run| match task {
            Claimed::Inline(task) => run.run_inline(task),
            Claimed::Cell(claim) => run.run_cell(claim),
        });
    }

    /// `run` [finishes](Run::finish) one task, which unpins the pool before the task's handle resolves.
    fn into_run(self, run: impl FnOnce(&mut Run<'_>)) {
        std::mem::ManuallyDrop::new(self)
            .with_runner(|runner| run(&mut Run::new(runner, Standing::Inline)));
    }

    /// `run` gets a runner that is shown as busy, and steps its worker out.
    pub(super) fn with_runner<R>(&self, run: impl FnOnce(Runner<'_>) -> R) -> R {
        self.0.inline_runs.show(|worker| {
            worker.step();
            run(Runner::new(self.0, worker, self.0.counters.shared()))
        })
    }
}

impl Drop for InlineRun<'_> {
    fn drop(&mut self) {
        self.0.unpin(Pin::InlineRun);
    }
}
