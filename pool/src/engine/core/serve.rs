//! A worker's life on its thread: its tasks, its broadcasts and its sleep.

use std::sync::Arc;

use super::remove::Pinned;
use super::run::InlineRun;
use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::{self, ThreadRole};
use crate::engine::runner::Runner;
use crate::engine::workers::{Idle, Next, Worker, local};
use crate::engine::{Refusal, wait};
use crate::os::ThreadMeter;
use crate::raw::cell::Purpose;
use crate::stats::Event;
use crate::sync::thread_waker;
use crate::task::{Claimed, Job, TaskRef};

/// From a worker's start hooks until it has retired, and dropped its state.
pub(super) fn live(engine: &Arc<Engine>, worker: &Arc<Worker>, first: Option<Claimed>) {
    let Engine { id, callbacks, workers, capacity, .. } = &**engine;
    let _role = id.enter(ThreadRole::Worker);
    worker.meter.get_or_init(ThreadMeter::of_current_thread);
    worker.thread.get_or_init(std::thread::current);
    worker.broadcasts.open(thread_waker());
    current::set_worker(Some((Arc::clone(engine), Arc::clone(worker))));
    callbacks.thread_start(worker.index);
    if first.is_none() {
        workers.mark_ready(capacity);
    }
    serve(engine, worker, first);
    wait::nudge(engine);
    worker.broadcasts.close();
    run_broadcasts();
    callbacks.thread_stop(worker.index);
    current::set_worker(None);
    local::drop_unused(*id, callbacks);
}

/// Runs `first` and then the pool's work, until the worker retires.
#[inline(never)]
fn serve(engine: &Engine, worker: &Arc<Worker>, first: Option<Claimed>) {
    let Engine { capacity, queue, sources, workers, .. } = engine;
    let recorder = engine.counters.of_worker(worker.index);
    let mut runner = Runner::new(engine, worker, &recorder);
    runner.cx.retry.has_place = true;
    let mut idle = Idle::new();
    first.into_iter().for_each(|task| runner.start(task, None));
    while !workers.has_surplus() || workers.retire_surplus(capacity) == Next::Work {
        if worker.broadcasts.is_pending() {
            // This worker may have been woken for a task. That task now needs another worker.
            capacity.engage();
            engine.ensure_workers();
            run_broadcasts();
            capacity.disengage();
        }
        let must_sleep = capacity.is_stopped() || workers.has_surplus();
        if !must_sleep && (sources.has_waiting() && runner.take_turn() || runner.start_next()) {
            continue;
        }
        let has_work = || queue.top().is_some() || sources.has_waiting();
        if must_sleep || !idle.await_work(capacity, &engine.hurry, worker, has_work) {
            let before_park = || {
                capacity.reset_own_queue();
                wait::nudge(engine);
            };
            if workers.sleep(capacity, worker, &mut idle, before_park) == Next::Exit {
                return;
            }
        }
    }
}

/// Runs the current worker's copies of broadcasts, if it has any.
#[cold]
pub(crate) fn run_broadcasts() {
    let Some((engine, worker)) = current::worker_with_broadcasts() else { return };
    while let Some(copy) = worker.broadcasts.pop() {
        if let Some(copy) = Job::Cell(copy).claim(Purpose::Run) {
            // The copy has pinned the pool since it was posted.
            let pin = Pinned(&engine, Pin::InlineRun);
            engine.callbacks.in_place(|| Runner::inline(pin, |it| it.run_unadmitted(copy)));
        }
    }
    local::drop_unused(engine.id, &engine.callbacks);
}

impl Engine {
    /// Gives each live worker a task from `copy`, which runs no user code.
    pub(crate) fn broadcast(&self, mut copy: impl FnMut() -> TaskRef) -> Result<(), Refusal> {
        let _until_posted = InlineRun::admit(self)?;
        self.workers.post(|| {
            self.capacity.pin(Pin::InlineRun);
            self.record(Event::Offered(1));
            Some(copy())
        });
        Ok(())
    }
}
