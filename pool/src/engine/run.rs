//! Running tasks: on a worker, or inline on their submitter's or their joiner's thread.

use std::sync::Arc;

use super::Engine;
use super::batch::Runner;
use super::current::ThreadRole;
use super::remove::Held;
use super::workers::{Next, Pace, Worker};
use crate::hooks::{Outcome, TaskReport};
use crate::raw::InlineTask;
use crate::raw::cell::{Claim, Purpose};
use crate::stats::{Event, Recorder};
use crate::sync::Moment;
use crate::sync::backoff::Backoff;
use crate::task::{
    Claimed, Context, Job, Label, Panic, Removal, TaskMeta, TaskRef, TypeLabel, Types,
};

/// Runs a pool's tasks on the current thread, one after another.
pub(super) struct Harness<'a> {
    engine: &'a Engine,
    /// `None` for an inline run.
    worker: Option<&'a Worker>,
    recorder: &'a Recorder,
    cx: Context,
    /// The label that the worker was last given, so that a run of tasks with one label takes no lock.
    given_label: Option<Label>,
}

impl<'a> Harness<'a> {
    fn new(engine: &'a Arc<Engine>, worker: Option<&'a Worker>, recorder: &'a Recorder) -> Self {
        Self { engine, worker, recorder, cx: Context::on(engine.clone()), given_label: None }
    }

    /// Returns whether the queue had a job.
    #[inline(always)]
    fn run_next(&mut self, worker: &Worker) -> bool {
        let queue = &self.engine.queue;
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

    #[inline(never)]
    fn run_unless_expired(&mut self, task: Claimed) {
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
        if claim.is_runner() {
            self.run_items(claim);
        } else if self.engine.spec.expiry(|| claim.submitted()).has_passed() {
            self.expire(Claimed::Cell(claim));
        } else {
            self.run_cell(claim);
        }
    }

    #[inline(never)]
    fn run_items(&mut self, mut claim: Claim<Types>) {
        let runner: Runner = claim.take().expect("the cell holds a runner");
        self.lend_context(Some(claim.lend()));
        let stays = self.engine.take_turn(self, runner.batch(), &claim);
        self.lend_context(None);
        if stays {
            self.worker.map(Worker::step);
            self.engine.requeue(runner, &claim);
        } else {
            self.finish();
        }
    }

    /// Sets the cell that tasks hear of a cancel through.
    pub(super) fn lend_context(&mut self, cell: Option<TaskRef>) {
        self.cx.replace_task(cell);
    }

    /// Calls `body` as one item of a batch, and returns its panic.
    #[inline(always)]
    pub(super) fn call_item(
        &mut self,
        type_label: TypeLabel,
        submitted: Option<Moment>,
        meta: Option<&TaskMeta>,
        body: impl FnMut(&Context),
    ) -> Option<Panic> {
        self.worker.map(Worker::step_over);
        self.call(type_label, submitted, meta, body)
    }

    /// A worker that has freed its place counts as looking for work, so it drops the task first.
    #[cold]
    fn expire(&self, mut task: Claimed) {
        self.engine.callbacks.contain("a destructor", || task.drop_task());
        let held = self.worker.map(Worker::step).map_or(Held::Nothing, |()| Held::Place);
        self.engine.remove_one(task, held, Removal::Expired);
        if self.worker.is_none() {
            self.finish();
        }
    }

    #[inline(never)]
    fn run(&mut self, task: Claimed) {
        match task {
            Claimed::Inline(task) => self.run_inline(task),
            Claimed::Cell(claim) => self.run_cell(claim),
        }
    }

    #[inline(always)]
    fn run_inline(&mut self, mut task: InlineTask<Types>) {
        drop(self.call(task.label(), None, None, |cx| task.run(cx)));
        self.finish();
    }

    /// Runs a task and disposes of all that it leaves, counts it as finished, and only then resolves
    /// it. So a joiner finds the room free, and nothing but wakers runs after the count.
    #[inline(always)]
    fn run_cell(&mut self, mut claim: Claim<Types>) {
        let callbacks = &self.engine.callbacks;
        self.cx.replace_task(Some(claim.lend()));
        let (label, submitted) = (claim.label(), claim.submitted());
        let panic = match claim.take_meta() {
            None => self.call(label, submitted, None, |cx| claim.run(cx)),
            Some(meta) => {
                let panic = self.call(label, submitted, Some(&meta), |cx| claim.run(cx));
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
        if let Some(lent) = self.cx.replace_task(None) {
            claim.take_back(lent);
        }
        self.finish();
        self.engine.resolve(claim, 0);
    }

    #[inline(always)]
    fn finish(&self) {
        let Some(worker) = self.worker else { return self.engine.end_inline_run() };
        worker.step();
        self.engine.state.finish(1);
        self.engine.announce_room();
        self.engine.announce_if_idle();
    }

    /// Calls `body` as one task, and returns its panic.
    #[inline(always)]
    fn call(
        &mut self,
        type_label: TypeLabel,
        submitted: Option<Moment>,
        meta: Option<&TaskMeta>,
        mut body: impl FnMut(&Context),
    ) -> Option<Panic> {
        let Engine { callbacks, spec, .. } = self.engine;
        if let Some(meta) = meta {
            return self.call_in_context(type_label, submitted, meta, &mut body);
        }
        self.worker.inspect(|worker| worker.show(Some(type_label)));
        if callbacks.surrounds_tasks() || spec.timing() {
            return self.call_between_hooks(type_label(), submitted, &mut body);
        }
        self.count(type_label, Panic::catch(|| body(&self.cx)))
    }

    #[inline(never)]
    fn call_in_context(
        &mut self,
        type_label: TypeLabel,
        submitted: Option<Moment>,
        meta: &TaskMeta,
        body: &mut dyn FnMut(&Context),
    ) -> Option<Panic> {
        if let Some(worker) = self.worker {
            if let Some(given) = meta.label.as_ref().filter(|_| meta.label != self.given_label) {
                worker.give_label(self.given_label.insert(given.clone()).clone());
            }
            worker.show(meta.label.is_none().then_some(type_label));
        }
        let label = meta.label.as_deref().unwrap_or_else(|| type_label());
        self.engine.callbacks.in_context(meta, || self.call_between_hooks(label, submitted, body))
    }

    #[inline(never)]
    fn call_between_hooks(
        &self,
        label: &str,
        submitted: Option<Moment>,
        body: &mut dyn FnMut(&Context),
    ) -> Option<Panic> {
        let Engine { callbacks, spec, .. } = self.engine;
        callbacks.before_task(label);
        let start = (spec.timing() || callbacks.needs_times()).then(Moment::now);
        let result = Panic::catch(|| body(&self.cx));
        let ran = start.map(|start| Moment::now().since(start));
        let panic = self.count(|| label, result);

        if let Some((start, ran)) = start.zip(ran) {
            let waited = submitted.map(|submitted| start.since(submitted));
            if spec.timing() {
                self.recorder.record(Event::Timed { waited, ran });
            }
            let outcome = if panic.is_none() { Outcome::Completed } else { Outcome::Panicked };
            let waited = waited.unwrap_or_default();
            callbacks.after_task(label, &TaskReport { outcome, waited, ran });
        }
        panic
    }

    #[inline(always)]
    fn count<'l>(
        &self,
        label: impl FnOnce() -> &'l str,
        result: Result<(), Panic>,
    ) -> Option<Panic> {
        self.recorder.record(if result.is_ok() { Event::Completed } else { Event::Panicked });
        result.inspect_err(|panic| self.engine.callbacks.task_panicked(label(), panic)).err()
    }
}

/// Permission to run one task inline. The pool is not idle, and cannot terminate, until it is used.
#[must_use]
pub(crate) struct InlineRun<'a>(&'a Arc<Engine>);

impl InlineRun<'_> {
    pub(super) fn harness(&self) -> Harness<'_> {
        Harness::new(self.0, None, self.0.counters.shared())
    }

    /// Runs a new job under `caller_runs`.
    pub(crate) fn run(self, job: Job) {
        self.0.record(Event::CallerRan);
        let _role = self.0.id.enter(ThreadRole::CallerRun);
        self.harness().run(job.claim(Purpose::Run).expect("a new job is unclaimed"));
    }
}

impl Engine {
    /// Runs `first` and then the queue's tasks, until the worker retires.
    #[inline(never)]
    pub(super) fn serve(self: &Arc<Self>, worker: &Arc<Worker>, first: Option<Claimed>) {
        let recorder = self.counters.of_worker(worker.index());
        let mut harness = Harness::new(self, Some(worker), &recorder);
        let (mut pace, mut backoff) = (Pace::new(), Backoff::new());
        let Self { state, queue, workers, .. } = &**self;
        first.into_iter().for_each(|task| harness.run_unless_expired(task));
        while workers.retire_if_surplus(state) == Next::Work {
            if !state.is_stopped() && harness.run_next(worker) {
                pace.ran_task();
                continue;
            }
            pace.let_producer_lead(&self.hurry, || self.admitted());
            if state.is_stopped() || !pace.await_work(|| !queue.is_empty(), || state.finished()) {
                let idle_since = Moment::now();
                if workers.sleep(state, worker, idle_since, &mut pace, &mut backoff) == Next::Exit {
                    return;
                }
                pace.slept(Moment::now().since(idle_since));
            }
        }
    }

    pub(super) fn begin_inline_run(self: &Arc<Self>) -> InlineRun<'_> {
        self.state.begin_inline_run();
        InlineRun(self)
    }

    pub(super) fn end_inline_run(&self) {
        self.state.end_inline_run();
        self.announce_if_idle();
        self.try_terminate();
    }

    /// Runs a task on the pool's own worker that joins it, which might else wait forever.
    ///
    /// The task gives up its place first. While it held one, the pool would keep a worker awake for it.
    pub(crate) fn run_joined(self: &Arc<Self>, task: Claimed, held: Held) {
        let run = self.begin_inline_run();
        self.release(1, held);
        match held {
            // A timer that was never queued cannot expire.
            Held::Nothing => run.harness().run(task),
            _ => run.harness().run_unless_expired(task),
        }
    }
}
