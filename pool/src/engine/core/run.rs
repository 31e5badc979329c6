//! Taking a claimed task to its end: on a worker, or inline on its submitter's or its joiner's thread.

use super::throttle::{Started, hold_retry, start_joined, start_or_hold, take_place_again};
use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::{self, ThreadRole};
use crate::engine::gate::{Class, TimeSlice};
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
    /// The class that counts the current task as running.
    class: Option<Class>,
}

impl<'a> Run<'a> {
    pub(super) fn new(mut runner: Runner<'a>, standing: Standing) -> Self {
        runner.cx.retry.has_place = standing == Standing::Worker;
        Self { runner, standing, class: None }
    }

    /// Returns whether the queue had a job.
    #[inline(always)]
    pub(super) fn start_next(&mut self) -> bool {
        let (Engine { queue, throttle, spec, .. }, worker) =
            (self.runner.engine, self.runner.worker);
        let mut priority = 0;
        let mut job = queue.pop(&mut priority);
        let is_plain = !throttle.is_active();
        // A small task runs where it was popped to. Each move of it would stall the next on its stores.
        match job {
            None => return false,
            Some(Job::Inline(ref mut task)) if is_plain && spec.queue_timeout().is_none() => {
                worker.step();
                self.run_inline(task);
            }
            Some(Job::Cell(task)) if is_plain => {
                if let Some(claim) = queue.claim_cell(task, Purpose::Run) {
                    worker.step();
                    self.start_cell(claim);
                }
            }
            Some(_) => self.start_checked(&mut job, priority),
        }
        true
    }

    /// Starts a job that the throttle may hold, or that may have expired.
    #[inline(never)]
    fn start_checked(&mut self, job: &mut Option<Job>, priority: i32) {
        let (engine, worker) = (self.runner.engine, self.runner.worker);
        let Some(job) = job.take() else { return };
        let Some(class) = engine.throttle.tracked_class(job.type_path()) else {
            let task = engine.queue.claim(job, Purpose::Run).inspect(|_| worker.step());
            return task.into_iter().for_each(|task| self.start(task));
        };
        if let Some(started) = start_or_hold(engine, class, job.into_cell(), priority) {
            worker.step();
            self.start_counted(started);
        }
    }

    fn start_counted(&mut self, (claim, class): Started) {
        self.class = class;
        current::running_class(class, || self.start(Claimed::Cell(claim)));
    }

    /// Runs an admitted task, unless it has expired.
    #[inline(never)]
    pub(super) fn start(&mut self, task: Claimed) {
        match task {
            Claimed::Inline(_) if self.runner.engine.spec.expiry(|| None).has_passed() => {
                self.expire(task)
            }
            Claimed::Inline(mut task) => self.run_inline(&mut task),
            Claimed::Cell(claim) => self.start_cell(claim),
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
    fn run_inline(&mut self, task: &mut InlineTask<Types>) {
        let call = Call {
            type_label: task.label(),
            type_path: task.type_path(),
            submitted: None,
            meta: None,
        };
        drop(self.runner.call(call, |cx| task.run(cx)));
        self.finish(Terms::NONE, None);
    }

    /// Runs a task and disposes of all that it leaves, counts it as finished, and only then resolves its handle. So a
    /// joiner finds the room free.
    #[inline(always)]
    fn run_cell(&mut self, mut claim: Claim<Types>) {
        self.perform(&mut claim);
        self.finish(Terms::NONE, None);
        self.runner.engine.resolve(claim, 0);
    }

    /// Like [`run_cell`](Self::run_cell), for a task with a key or a weight. A worker may go on with the later tasks
    /// of the key.
    #[inline(never)]
    fn start_with_terms(&mut self, mut claim: Claim<Types>) {
        let (engine, has_key) = (self.runner.engine, claim.terms().key.is_some());
        let is_on_key = has_key && self.standing == Standing::Worker;
        let mut slice = is_on_key.then(|| engine.gate.slices.begin());
        while !self.is_overdue(&claim) {
            match has_key {
                true => current::holding_key(claim.id(), || self.perform(&mut claim)),
                false => self.perform(&mut claim),
            }
            let next = self.finish(claim.terms(), slice.as_mut());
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
        let call = Call {
            type_label: claim.label(),
            type_path: claim.type_path(),
            submitted: claim.submitted(),
            meta: None,
        };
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
    fn expire(&mut self, task: Claimed) {
        let engine = self.runner.engine;
        engine.record(Event::Removed(Removal::Expired, 1));
        engine.dismiss(task, Removal::Expired, |cell| {
            _ = self.finish(cell.map_or(Terms::NONE, TaskRef::terms), None)
        });
    }

    /// Frees all that the task had. Returns its key's next task, if the time `slice` lets this worker go on with that.
    #[inline(always)]
    fn finish(&mut self, terms: Terms, slice: Option<&mut TimeSlice<'_>>) -> Option<Claim<Types>> {
        let engine = self.runner.engine;
        self.runner.worker.step();
        if self.class.is_some() || self.runner.retry.is_some() {
            self.finish_throttled(terms);
            return None;
        }
        let next =
            engine.release_terms(terms, || slice.is_some_and(|slice| may_stay(engine, slice)));
        match self.standing {
            Standing::Worker => {
                engine.capacity.finish(1);
                engine.announce_room();
                engine.announce_if_idle();
            }
            Standing::Inline => {
                // A worker that was awake for this task is awake for the key's next. An inline run had no worker.
                (!terms.is_none()).then(|| engine.settle());
                engine.unpin(Pin::InlineRun);
            }
        }
        next
    }

    /// Like [`finish`](Self::finish), for a task that the throttle counts as running, or that has asked for a retry.
    #[inline(never)]
    fn finish_throttled(&mut self, terms: Terms) {
        let (engine, retry) = (self.runner.engine, self.runner.retry.take());
        let has_place =
            self.standing == Standing::Worker || retry.is_some() && take_place_again(engine);
        let is_retried = retry.is_some_and(|retry| has_place && hold_retry(engine, retry));
        if !is_retried {
            engine.release_terms(terms, || false);
        }
        engine.edit_throttle(|counts| {
            self.class.take().inspect(|&class| counts.end(class));
            // Before the next task is released, or the pool would wake another worker for that task.
            engine.capacity.finish((has_place && !is_retried).into());
        });
        if self.standing == Standing::Inline {
            engine.ensure_workers();
            engine.unpin(Pin::InlineRun);
        }
        engine.announce_if_idle();
    }
}

/// Whether a worker may run its key's next task, without going through the queue.
#[inline]
fn may_stay(engine: &Engine, slice: &mut TimeSlice<'_>) -> bool {
    let Engine { capacity, queue, sources, workers, spec, throttle, .. } = engine;
    let is_in_the_way = || queue.top().is_some() || sources.has_waiting();
    let has_time = |slice: &mut TimeSlice<'_>| {
        !spec.is_prioritized() && slice.may_go_on(|| capacity.ctl().threads())
    };
    !workers.has_surplus()
        && !capacity.is_stopped()
        && !throttle.is_active()
        && (!is_in_the_way() || has_time(slice))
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

    /// Runs a waiting task for the worker that joins it, unless another thread has claimed the task. The task gives up
    /// its place first, or the pool would keep another worker awake for it.
    pub(crate) fn run_joined(engine: &'a Engine, task: &TaskRef) {
        if let Some(started) = start_joined(engine, task) {
            let inline = Self::new(engine);
            engine.capacity.finish(1);
            engine.announce_room();
            inline.into_run(|run| {
                run.runner.cx.retry.has_place = true;
                run.start_counted(started);
            });
        }
    }

    /// Runs a task that was never queued, so cannot expire, and has no terms.
    pub(super) fn perform(self, task: Claimed) {
        self.into_run(|run| match task {
            Claimed::Inline(mut task) => run.run_inline(&mut task),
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
