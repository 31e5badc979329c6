//! A worker's life on its thread: its tasks, its broadcasts and its sleep.

use std::sync::Arc;

use super::run::{InlineRun, Run, Standing};
use crate::engine::Engine;
use crate::engine::capacity::Pin;
use crate::engine::current::{self, ThreadRole};
use crate::engine::runner::Runner;
use crate::engine::workers::{Next, Pace, Worker, local};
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
    worker.broadcasts().open(thread_waker());
    let life = || {
        callbacks.thread_start(worker.index());
        if first.is_none() {
            workers.mark_ready(capacity);
        }
        serve(engine, worker, first);
        wait::nudge(engine);
        worker.broadcasts().close();
        run_broadcasts();
        callbacks.thread_stop(worker.index());
    };
    current::as_worker(Arc::clone(engine), Arc::clone(worker), || {
        local::keeping(*id, callbacks, life)
    });
}

/// Runs `first` and then the pool's work, until the worker retires.
#[inline(never)]
fn serve(engine: &Engine, worker: &Arc<Worker>, first: Option<Claimed>) {
    let Engine { capacity, queue, sources, workers, .. } = engine;
    let recorder = engine.counters.of_worker(worker.index());
    let mut run = Run::new(Runner::new(engine, worker, &recorder), Standing::Worker);
    let mut pace = Pace::new();
    first.into_iter().for_each(|task| run.start(task));
    while workers.retire_if_surplus(capacity) == Next::Work {
        if worker.broadcasts().is_pending() {
            // This worker may have been awake for a task, which then needs another.
            capacity.engage();
            engine.ensure_workers();
            run_broadcasts();
            capacity.disengage();
        }
        let must_sleep = capacity.is_stopped() || workers.has_surplus();
        if !must_sleep && (sources.has_waiting() && run.runner.take_turn() || run.start_next()) {
            continue;
        }
        let has_work = || queue.top().is_some() || sources.has_waiting();
        if must_sleep || !pace.await_work(has_work, || capacity.finished()) {
            let before_park = || {
                capacity.reset_own_queue();
                wait::nudge(engine);
            };
            if workers.sleep(capacity, worker, &mut pace, before_park) == Next::Exit {
                return;
            }
        }
    }
}

/// Runs the current worker's copies of broadcasts, if it has any.
#[cold]
pub(crate) fn run_broadcasts() {
    let Some((engine, worker)) = current::worker_with_broadcasts() else { return };
    while let Some(copy) = worker.broadcasts().pop() {
        if let Some(copy) = Job::Cell(copy).claim(Purpose::Run) {
            engine.callbacks.in_place(|| InlineRun::of_copy(&engine).perform(copy));
        }
    }
    local::drop_dead(&engine.callbacks);
}

impl Engine {
    /// Gives each live worker a task from `copy`, which runs no user code.
    pub(crate) fn broadcast(&self, mut copy: impl FnMut() -> TaskRef) -> Result<(), Refusal> {
        let _until_posted = self.admit_inline()?;
        self.workers.post(|| {
            self.capacity.pin(Pin::InlineRun);
            self.record(Event::Offered(1));
            Some(copy())
        });
        Ok(())
    }
}
