//! Calling one task's code: in its context, between its hooks, and under the clock. Every task
//! starts here.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::core::{Pinned, run_broadcasts};
use super::gate::Class;
use super::workers::Worker;
use crate::hooks::{Outcome, TaskReport};
use crate::raw::with_context;
use crate::stats::{Event, Recorder};
use crate::sync::Moment;
use crate::task::{Context, Panic, Retry, TaskMeta, TaskRef, TypeLabel, TypePath};

/// How long a source's runner goes on while other work waits.
const TURN: Duration = Duration::from_millis(1);

/// What is known of a task besides its code.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) type_label: TypeLabel,
    pub(crate) type_path: TypePath,
    pub(crate) submitted: Option<Moment>,
    pub(crate) meta: Option<&'a TaskMeta>,
}

/// Calls a pool's tasks on the current thread, one after another.
pub(crate) struct Runner<'a> {
    pub(super) engine: &'a Engine,
    /// What shows the running task to other threads.
    pub(super) worker: &'a Worker,
    /// For an inline run, whose task has no place: what keeps the pool from being idle instead.
    pub(super) pin: Option<Pinned<'a>>,
    /// During a source's turn on a worker: the source's priority, and when the turn began.
    pub(super) turn: Option<(i32, Moment)>,
    recorder: &'a Recorder,
    pub(super) cx: Context,
    /// The throttle's class that counts the current task as running.
    pub(super) class: Option<Class>,
    /// The class of the last task that needed it, since finding a class compares names.
    last_type: Option<(TypePath, Class)>,
    /// The retry that the last task asked for.
    pub(super) retry: Option<Retry>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(engine: &'a Engine, worker: &'a Worker, recorder: &'a Recorder) -> Self {
        let cx = Context::on(engine.arc(), Arc::clone(&worker.cancelled_step));
        Self {
            engine,
            worker,
            pin: None,
            turn: None,
            recorder,
            cx,
            class: None,
            last_type: None,
            retry: None,
        }
    }

    /// Gives `run` a runner for a thread that submits or joins. The runner is shown as busy until
    /// `run` finishes a task, or else [steps](Worker::step) the runner's worker itself.
    pub(super) fn inline<R>(pin: Pinned<'_>, run: impl FnOnce(&mut Runner<'_>) -> R) -> R {
        let engine = pin.0;
        engine.inline_runs.show(|worker| {
            worker.step();
            run(&mut Runner {
                pin: Some(pin),
                ..Runner::new(engine, worker, engine.counters.shared())
            })
        })
    }

    pub(crate) fn worker_index(&self) -> usize {
        self.worker.index
    }

    /// Whether a source must give this thread up before its next item.
    #[inline(always)]
    pub(crate) fn must_yield(&self) -> bool {
        let Engine { capacity, workers, queue, sources, .. } = self.engine;
        let is_in_the_way = |(priority, began): (i32, Moment)| {
            let is_due = || (began + TURN).has_passed();
            workers.has_surplus()
                || queue.top() >= Some(priority) && is_due()
                || sources.has_waiting()
                    && is_due()
                    && sources.edit(|it| it.top()) >= Some(priority)
        };
        capacity.is_stopped() || self.turn.is_some_and(is_in_the_way)
    }

    /// Sets the cell that tasks hear of a cancel through, and returns the earlier one.
    #[inline(always)]
    pub(crate) fn lend_context(&mut self, cell: Option<TaskRef>) -> Option<TaskRef> {
        self.cx.replace_task(cell)
    }

    /// Calls `body`, which says whether it failed, as one task. Returns its panic.
    #[inline(always)]
    pub(crate) fn call(
        &mut self,
        call: Call<'_>,
        mut body: impl FnMut(&Context) -> bool,
    ) -> Option<Panic> {
        let Engine { callbacks, spec, .. } = self.engine;
        // A task must not run before a broadcast that was sent before it, and that broadcast may
        // have come since the worker last looked.
        if self.worker.broadcasts.is_pending() {
            run_broadcasts();
        }
        if let Some(meta) = call.meta {
            return self.call_in_context(call, meta, &mut body);
        }
        self.cx.set_run(self.worker.begin_run(Some(call.type_label)));
        if callbacks.surrounds_tasks() || spec.is_observed() {
            return self.call_between_hooks((call.type_label)(), call, &mut body);
        }
        let result = self.call_bare(body);
        self.count(call.type_label, result, None)
    }

    #[inline(never)]
    fn call_in_context(
        &mut self,
        call: Call<'_>,
        meta: &TaskMeta,
        body: &mut dyn FnMut(&Context) -> bool,
    ) -> Option<Panic> {
        // The label is copied only when it changes, so tasks that share a label take no lock.
        if let Some(given) =
            meta.label.as_ref().filter(|&it| it.is_empty() || *it != self.cx.retry.label)
        {
            self.cx.retry.label = given.clone();
            self.worker.give_label(given.clone());
        }
        self.cx.set_run(self.worker.begin_run(meta.label.is_none().then_some(call.type_label)));
        self.cx.retry.has_label = meta.label.is_some();
        let label = meta.label.as_deref().unwrap_or_else(|| (call.type_label)());
        let panic =
            self.engine.callbacks.in_context(meta, || self.call_between_hooks(label, call, body));
        self.cx.retry.has_label = false;
        panic
    }

    #[inline(never)]
    fn call_between_hooks(
        &mut self,
        label: &str,
        Call { submitted, type_path, .. }: Call<'_>,
        body: &mut dyn FnMut(&Context) -> bool,
    ) -> Option<Panic> {
        let Engine { callbacks, counters, spec, throttle, .. } = self.engine;
        self.last_type.take_if(|&mut (path, _)| !ptr::fn_addr_eq(path, type_path));
        let (_, class) =
            *self.last_type.get_or_insert_with(|| (type_path, throttle.class_of(type_path)));
        let of_type = throttle.is_counted(class).then(|| counters.of_type(self.recorder, class));
        of_type.inspect(|recorder| recorder.record(Event::Offered(1)));
        callbacks.before_task(label);
        let timeout = throttle.run_timeout(class);
        if timeout.is_none() && !spec.timing() && !callbacks.needs_times() {
            let result = self.call_bare(body);
            return self.count(|| label, result, of_type);
        }
        let start = Moment::now();
        let deadline = timeout.map_or(Moment::NEVER, |timeout| start + timeout);
        self.set_times(start, deadline);
        let result = self.call_bare(body);
        let end = Moment::now();
        self.set_times(Moment::NEVER, Moment::NEVER);

        let outcome = match result {
            Ok(false) => Outcome::Completed,
            Ok(true) => Outcome::Failed,
            Err(_) => Outcome::Panicked,
        };
        let (waited, ran) = (submitted.map(|submitted| start.since(submitted)), end.since(start));
        if deadline <= end {
            self.recorder.record_also(of_type, Event::Overran);
        }
        let panic = self.count(|| label, result, of_type);
        if spec.timing() {
            self.recorder.record_also(of_type, Event::Timed { waited, ran });
        }
        let report = TaskReport { outcome, waited: waited.unwrap_or_default(), ran };
        callbacks.after_task(label, &report);
        panic
    }

    #[inline]
    fn set_times(&mut self, started: Moment, deadline: Moment) {
        self.cx.set_deadline(deadline);
        self.worker.set_times(started, deadline);
    }

    #[inline(always)]
    fn call_bare(&mut self, mut body: impl FnMut(&Context) -> bool) -> Result<bool, Panic> {
        let result = with_context(&self.cx, || Panic::catch(|| body(&self.cx)));
        self.cx.end_run();
        if self.cx.retry.asked.get().is_some() {
            self.retry = self.cx.retry.asked.take().flatten();
        }
        result
    }

    #[inline(always)]
    fn count<'l>(
        &self,
        label: impl FnOnce() -> &'l str,
        result: Result<bool, Panic>,
        of_type: Option<&Recorder>,
    ) -> Option<Panic> {
        match result {
            Ok(has_failed) => {
                self.recorder.record_also(of_type, Event::Completed);
                if has_failed {
                    self.recorder.record_also(of_type, Event::Failed);
                }
                None
            }
            Err(panic) => Some(self.count_panic(label(), panic, of_type)),
        }
    }

    #[cold]
    fn count_panic(&self, label: &str, panic: Panic, of_type: Option<&Recorder>) -> Panic {
        self.recorder.record_also(of_type, Event::Panicked);
        self.engine.callbacks.task_panicked(label, &panic);
        panic
    }
}
