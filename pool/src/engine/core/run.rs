//! Taking a claimed task to its end: on a worker, or inline on its submitter's or joiner's thread.

use super::admit::Refusal;
use super::remove::Pinned;
use super::throttle::{start_joined, start_or_hold};
use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::ThreadRole;
use crate::engine::gate::{Class, TimeSlice};
use crate::engine::runner::{Call, Runner};
use crate::raw::InlineTask;
use crate::raw::cell::{Claim, Purpose};
use crate::stats::Event;
use crate::task::{Claimed, Job, Removal, TaskRef, Terms, Types};

impl Runner<'_> {
    /// Returns whether the queue had a job.
    #[inline(always)]
    pub(super) fn start_next(&mut self) -> bool {
        let (Engine { queue, throttle, spec, .. }, worker) = (self.engine, self.worker);
        let mut priority = 0;
        let mut job = queue.pop(&mut priority);
        let is_plain = !throttle.is_active();
        // A small task runs in `job`, where the pop wrote it. A move would have to wait for those
        // writes, which costs more than the rest of the task.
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
        let (engine, Some(job)) = (self.engine, job.take()) else { return };
        let is_overdue = engine.spec.expiry(|| job.submitted()).has_passed();
        let started = match engine.throttle.tracked_class(job.type_path()) {
            None => engine.queue.claim(job, Purpose::Run).map(|task| (task, None)),
            Some(class) => start_or_hold(engine, class, (job.into_cell(), priority), is_overdue),
        };
        let Some((task, class)) = started else { return };
        self.worker.step();
        if is_overdue { self.expire(task) } else { self.start(task, class) }
    }

    /// Runs an admitted task, which the throttle may count as a running task of `class`.
    #[inline(never)]
    pub(super) fn start(&mut self, task: Claimed, class: Option<Class>) {
        let _role = class.map(|class| self.engine.id.enter(ThreadRole::RunOfClass(class)));
        self.class = class;
        match task {
            Claimed::Inline(mut task) => self.run_inline(&mut task),
            Claimed::Cell(claim) => self.start_cell(claim),
        }
    }

    /// Runs a task that was never admitted, and so has no terms and cannot expire.
    pub(super) fn run_unadmitted(&mut self, task: Claimed) {
        match task {
            Claimed::Inline(mut task) => self.run_inline(&mut task),
            Claimed::Cell(claim) => self.run_cell(claim),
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
        let (type_label, type_path) = (task.label(), task.type_path());
        let call = Call { type_label, type_path, submitted: None, meta: None };
        drop(self.call(call, |cx| task.run(cx)));
        self.finish(Terms::NONE, None);
    }

    /// Runs a task and disposes of all that it leaves, counts it as finished, and only then
    /// resolves its handle. So a joiner finds the room free.
    #[inline(always)]
    fn run_cell(&mut self, mut claim: Claim<Types>) {
        self.perform(&mut claim);
        self.finish(Terms::NONE, None);
        self.engine.resolve(claim, 0);
    }

    /// Like [`run_cell`](Self::run_cell), for a task with a key or a weight. A worker may go on
    /// with the later tasks of the key.
    #[inline(never)]
    fn start_with_terms(&mut self, mut claim: Claim<Types>) {
        let (engine, has_key) = (self.engine, claim.terms().key.is_some());
        let is_on_key = has_key && self.pin.is_none();
        let mut slice = is_on_key.then(|| engine.gate.slices.begin());
        while !self.is_overdue(&claim) {
            let role = has_key.then(|| engine.id.enter(ThreadRole::RunWithKey(claim.id())));
            self.perform(&mut claim);
            drop(role);
            let next = self.finish(claim.terms(), slice.as_mut());
            engine.resolve(claim, 0);
            let Some(next) = next else { return };
            self.worker.step();
            claim = next;
        }
        self.expire(Claimed::Cell(claim));
    }

    #[inline(always)]
    fn is_overdue(&self, claim: &Claim<Types>) -> bool {
        self.engine.spec.expiry(|| claim.submitted()).has_passed()
    }

    #[inline(always)]
    fn perform(&mut self, claim: &mut Claim<Types>) {
        let callbacks = &self.engine.callbacks;
        self.lend_context(Some(claim.lend()));
        let (type_label, type_path) = (claim.label(), claim.type_path());
        let call = Call { type_label, type_path, submitted: claim.submitted(), meta: None };
        let panic = match claim.take_meta() {
            None => self.call(call, |cx| claim.run(cx)),
            Some(meta) => {
                let panic = self.call(Call { meta: Some(&meta), ..call }, |cx| claim.run(cx));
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
        if let Some(lent) = self.lend_context(None) {
            claim.take_back(lent);
        }
    }

    /// Drops an overdue task, and only then frees its place. A worker that has freed its place
    /// counts as looking for work, which it would not be during a slow destructor.
    #[cold]
    fn expire(&mut self, task: Claimed) {
        let (engine, why) = (self.engine, Removal::Expired);
        let terms = task.cell().map_or(Terms::NONE, TaskRef::terms);
        engine.record(Event::Removed(why, 1));
        engine.counters.remove_of_type(engine.throttle.counted_class(task.type_path()), why);
        engine.dismiss(task, why, || _ = self.finish(terms, None));
    }

    /// Frees all that the task had. Returns its key's next task, if the time `slice` lets this
    /// worker go on with the key.
    #[inline(always)]
    fn finish(
        &mut self,
        terms: Terms,
        mut slice: Option<&mut TimeSlice<'_>>,
    ) -> Option<Claim<Types>> {
        let engine = self.engine;
        self.worker.step();
        if self.class.is_some() || self.retry.is_some() {
            self.finish_throttled(terms);
            return None;
        }
        let stays = || slice.as_deref_mut().is_some_and(|slice| may_stay(engine, slice));
        let next = engine.release_terms(terms, stays);
        if self.pin.is_none() {
            engine.capacity.finish(1);
            engine.announce_room();
            engine.announce_if_idle();
        } else {
            // No worker was awake for this task, so the key's next task may have to wake one.
            (!terms.is_none()).then(|| engine.settle());
            self.pin = None;
        }
        next
    }

    /// Like [`finish`](Self::finish), for a task that the throttle counts as running, or that has
    /// asked for a retry.
    #[inline(never)]
    fn finish_throttled(&mut self, terms: Terms) {
        let engine = self.engine;
        if !self.retry.take().is_some_and(|retry| retry.admit(engine)) {
            engine.release_terms(terms, || false);
        }
        engine.edit_throttle(|counts| {
            self.class.take().inspect(|&class| counts.end(class));
            // The place is freed before the throttle releases the next task. The other way round,
            // the pool would wake a second worker for that task.
            engine.capacity.finish(self.pin.is_none().into());
        });
        self.pin.take().inspect(|_| engine.ensure_workers());
        engine.announce_if_idle();
    }
}

/// Whether a worker may run its key's next task, without going through the queue.
#[inline]
fn may_stay(engine: &Engine, slice: &mut TimeSlice<'_>) -> bool {
    let Engine { capacity, queue, sources, workers, spec, throttle, .. } = engine;
    let is_in_the_way = || queue.top().is_some() || sources.has_waiting();
    let has_time = |slice: &mut TimeSlice<'_>| {
        !spec.is_prioritized() && slice.may_go_on(|| workers.usable(capacity.ctl()))
    };
    !workers.has_surplus()
        && !capacity.is_stopped()
        && !throttle.is_active()
        && (has_time(slice) || !is_in_the_way())
}

/// Runs a waiting task for the worker that joins it. Returns `false` if another thread has claimed
/// the task, or if it may not start just now.
pub(crate) fn run_joined(engine: &Engine, task: &TaskRef) -> bool {
    let Some((task, class)) = start_joined(engine, task) else { return false };
    // The task trades its place for a pin, or the pool would keep another worker awake for it.
    let pin = Pinned::new(engine, Pin::InlineRun);
    engine.capacity.finish(1);
    engine.announce_room();
    Runner::inline(pin, |runner| {
        runner.cx.retry.has_place = true;
        runner.start(task, class);
    });
    true
}

/// Permission to run one task on the current thread. It pins the pool, which is therefore not idle
/// and cannot terminate.
#[must_use]
pub(crate) struct InlineRun<'a>(Pinned<'a>);

impl<'a> InlineRun<'a> {
    /// Fails if the pool takes no more tasks from the current thread.
    pub(crate) fn admit(engine: &'a Engine) -> Result<Self, Refusal> {
        // Pinned first: a shutdown sees this run, or this run sees the shutdown.
        let run = Self(Pinned::new(engine, Pin::InlineRun));
        if engine.accepts_tasks() { Ok(run) } else { Err(Refusal::ShutDown) }
    }

    /// Runs a new job under `caller_runs`.
    pub(crate) fn run_for_caller(self, job: Job) {
        let (engine, pin) = (self.0.0, self.0);
        engine.record(Event::CallerRan);
        let _role = engine.id.enter(ThreadRole::CallerRun);
        let task = job.claim(Purpose::Run).expect("a new job is unclaimed");
        engine.callbacks.in_runtime(|| Runner::inline(pin, |it| it.run_unadmitted(task)));
    }
}
