//! Running one task: its context, hooks, timing and panic.

use std::borrow::BorrowMut;
use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::callbacks::{Outcome, TaskInfo, TaskReport};
use super::clock::Moment;
use super::envelope::{Envelope, Label};
use super::job::{Claimed, Job};
use super::panics::{Faults, Panic};
use super::tally::{Tally, bump};
use super::task::label_of;
use super::worker::Worker;
use super::{Context, Engine, JoinError, Task};

/// Runs a pool's tasks on the current thread, one after another.
pub(crate) struct Runner<'a> {
    engine: &'a Arc<Engine>,
    /// `None` for an inline run.
    worker: Option<&'a Worker>,
    cx: Context,
    /// The type label that the worker shows, so that a run of one type takes no lock to show it.
    shown: Cell<Option<&'static str>>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(engine: &'a Arc<Engine>, worker: Option<&'a Worker>) -> Self {
        let cx = Context { engine: Some(Arc::clone(engine)), ticket: None };
        Self { engine, worker, cx, shown: Cell::new(None) }
    }

    /// Runs a job and disposes of all that it leaves, counts it as finished, and only then resolves
    /// it. So a joiner finds the room free, and nothing but wakers runs after the count.
    #[inline(always)]
    pub(super) fn run(&mut self, job: Claimed<impl BorrowMut<Job>>) {
        match job {
            Claimed::Bare(mut job) => {
                job.borrow_mut().run_bare(self);
                self.finish();
            }
            Claimed::Cell(ticket) => {
                self.cx.ticket = Some(ticket);
                if let Some(ticket) = &self.cx.ticket {
                    ticket.run(self);
                    self.finish();
                    if let Some(watchers) = ticket.status.resolve() {
                        self.look_away();
                        watchers.wake(self.faults());
                    }
                }
                self.cx.ticket = None;
            }
        }
    }

    /// Like [`run`](Self::run), unless the job has waited too long.
    #[inline(always)]
    pub(super) fn run_unless_expired(&mut self, job: Claimed<impl BorrowMut<Job>>) {
        if self.engine.rules.expiry(|| job.queued_at()).has_passed() {
            self.expire(job);
        } else {
            self.run(job);
        }
    }

    #[cold]
    fn expire(&self, job: Claimed<impl BorrowMut<Job>>) {
        bump(&self.engine.counters.expired);
        self.engine.unpack(job, JoinError::Expired, |task| {
            self.faults().dispose(task);
            self.finish();
            self.look_away();
        });
    }

    #[inline(always)]
    fn finish(&self) {
        let Some(worker) = self.worker else { return self.engine.end_inline() };
        worker.put_down_and_look();
        self.engine.count_finished();
        if self.engine.has_waiters() {
            worker.look_away();
            self.engine.announce_room();
        }
    }

    /// A sweep must not wait for a waker.
    fn look_away(&self) {
        if let Some(worker) = self.worker {
            worker.look_away();
        }
    }

    pub(super) fn faults(&self) -> &Faults {
        &self.engine.faults
    }

    #[inline]
    pub(super) fn perform<T: Task>(
        &self,
        task: T,
        envelope: Option<Arc<Envelope>>,
        queued_at: Option<Moment>,
    ) -> Result<T::Output, Panic> {
        let Engine { callbacks, rules, .. } = &**self.engine;
        let label = label_of::<T>();
        if envelope.is_none() && !callbacks.surround_tasks() && !rules.timing() {
            self.show_type(label);
            return self.count(label, Panic::catch(|| task.run(&self.cx)));
        }
        let (mut task, mut output) = (Some(task), None);
        let mut body = || output = task.take().map(|task| task.run(&self.cx));
        self.observe(label, envelope, queued_at, &mut body)?;
        Ok(output.expect("the body ran and returned"))
    }

    /// The part of [`perform`](Self::perform) that plain tasks on plain pools skip.
    fn observe(
        &self,
        type_label: &'static str,
        envelope: Option<Arc<Envelope>>,
        queued_at: Option<Moment>,
        body: &mut dyn FnMut(),
    ) -> Result<(), Panic> {
        let label = Label::of(envelope.as_deref(), type_label);
        match &label {
            Label::OfType(_) => self.show_type(type_label),
            Label::Given(_) => self.show(label.clone(), None),
        }
        let Some(envelope) = envelope else { return self.between_hooks(&label, queued_at, body) };
        let mut result = Ok(());
        envelope.open(self.faults(), &mut || result = self.between_hooks(&label, queued_at, body));
        self.faults().dispose(envelope);
        result
    }

    fn between_hooks(
        &self,
        label: &str,
        queued_at: Option<Moment>,
        body: &mut dyn FnMut(),
    ) -> Result<(), Panic> {
        let Engine { callbacks, faults, rules, .. } = &**self.engine;
        let task = TaskInfo { pool: self.engine.name(), label };
        faults.call_each("a `before_task` hook", &callbacks.before_task, |hook| hook(&task));

        let start = self.engine.measures_runs().then(Moment::now);
        let result = Panic::catch(body);
        let times =
            start.map(|start| (queued_at.map(|at| start.since(at)), Moment::now().since(start)));
        let result = self.count(label, result);

        if let Some((waited, ran)) = times {
            if rules.timing() {
                self.record(|tally| tally.record_times(waited, ran));
            }
            let outcome = if result.is_ok() { Outcome::Completed } else { Outcome::Panicked };
            let report = TaskReport { outcome, waited: waited.unwrap_or_default(), ran };
            faults.call_each("an `after_task` hook", &callbacks.after_task, |hook| {
                hook(&task, &report);
            });
        }
        result
    }

    #[inline]
    fn count<R>(&self, label: &str, result: Result<R, Panic>) -> Result<R, Panic> {
        match &result {
            Ok(_) => self.record(Tally::count_completed),
            Err(panic) => self.report(label, panic),
        }
        result
    }

    #[cold]
    fn report(&self, label: &str, panic: &Panic) {
        let Engine { callbacks, counters, faults, .. } = &**self.engine;
        bump(&counters.panicked);
        let message = panic.message();
        faults.log(log::Level::Error, format_args!("task {label:?} panicked: {message:?}"));
        let task = TaskInfo { pool: self.engine.name(), label };
        faults.call_each("an `on_panic` hook", &callbacks.panic, |hook| hook(&task, panic));
    }

    #[inline]
    fn record(&self, record: impl FnOnce(&Tally)) {
        match self.worker {
            Some(worker) => record(&worker.tally),
            None => record(&self.engine.counters.other_runs.lock()),
        }
    }

    #[inline]
    fn show_type(&self, label: &'static str) {
        if !self.shown.get().is_some_and(|shown| ptr::eq(shown, label)) {
            self.show(Label::OfType(label), Some(label));
        }
    }

    fn show(&self, label: Label, type_label: Option<&'static str>) {
        self.shown.set(type_label);
        if let Some(worker) = self.worker {
            *worker.label.lock() = label;
        }
    }
}
