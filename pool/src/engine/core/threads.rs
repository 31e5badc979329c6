//! Starting the threads that a pool needs, and noticing that one has gone.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use super::admit::{Patience, Refusal};
use crate::engine::Engine;
use crate::engine::capacity::{Limits, Load, Phase};
use crate::engine::current::ThreadRole;
use crate::engine::wait::{self, Topic};
use crate::engine::workers::Worker;
use crate::os::{Placement, ThreadPlan};
use crate::sync::{Moment, mpsc, thread, thread_local};
use crate::task::Claimed;

thread_local! {
    /// A worker touches this before any other thread-local, so it is destroyed after them all.
    static EXIT: RefCell<Option<Exit>> = const { RefCell::new(None) };
}

/// A thread that has been spawned, and waits for its first task. If this is dropped, it begins with none.
pub(super) struct NewWorker<'a> {
    engine: &'a Engine,
    worker: Arc<Worker>,
    start: mpsc::Sender<Option<Claimed>>,
    first: Option<Claimed>,
}

impl<'a> NewWorker<'a> {
    /// Starts a thread for a task that is about to be admitted, if the pool's limits call for one. If the system
    /// refuses, the task may still be queued for the workers that there are.
    pub(super) fn for_newcomer(
        engine: &'a Engine,
        patience: Patience,
    ) -> Result<Option<Self>, Refusal> {
        let Engine { spec, workers, capacity, .. } = engine;
        let is_wanted = |threads, load: Load| {
            let limits = engine.growth_limits();
            limits.is_below_core(threads)
                || limits.needs_thread(threads, load.places + 1, load.work + 1)
        };
        let refusal = loop {
            let ctl = capacity.ctl();
            if ctl.threads() >= engine.growth_limits().max() || ctl.phase() >= Phase::Stop {
                return Ok(None);
            }
            match Self::spawn(engine, is_wanted) {
                Some(Ok(worker)) => return Ok(Some(worker)),
                Some(Err(refusal)) => break refusal,
                None if ctl.threads() > 0 || workers.counts(capacity).exiting > 0 => {
                    return Ok(None);
                }
                None if engine.id.is_in_spawner() => {
                    break io::Error::other(
                        "the spawner submitted to the pool that is waiting for its first thread",
                    );
                }
                // The system may yet refuse the only thread that is starting, and the task would have none.
                None => {
                    let is_known =
                        || workers.counts(capacity).starting == 0 || capacity.ctl().threads() > 0;
                    engine.waiters.wait(Topic::Spawn, Moment::NEVER, is_known);
                }
            }
        };
        // Accepted work, or a shutdown, may have been counting on the thread.
        engine.settle();
        let Load { ctl, places, .. } = capacity.load();
        let has_room = places < ctl.threads() as u64 + spec.limits().bound();
        match ctl.threads() > 0 && (has_room || patience != Patience::None) {
            true => Ok(None),
            false => Err(Refusal::SpawnFailed(refusal)),
        }
    }

    /// `None` if no thread `is_wanted`, or `max` allows none.
    fn spawn(
        engine: &'a Engine,
        is_wanted: impl FnOnce(usize, Load) -> bool,
    ) -> Option<io::Result<Self>> {
        let Engine { spec, workers, capacity, callbacks, scheduling, id, .. } = engine;
        let worker = workers.reserve(capacity, is_wanted)?;
        let (spec, (start, orders)) = (spec.get(), mpsc::channel());
        let (plan, own_engine, own_worker) =
            (ThreadPlan::worker(&spec, worker.index()), engine.arc(), Arc::clone(&worker));
        let role = id.enter(ThreadRole::Spawner);
        let spawned = scheduling.spawn(spec, callbacks.has_spawner(), move |placement| {
            // This may be another thread, which the submitter waits for.
            let _role = own_engine.id.enter(ThreadRole::Spawner);
            Arc::clone(&own_engine).callbacks.spawn(plan.builder(), move || {
                EXIT.with(|_| ());
                plan.apply();
                let placement = placement.apply();
                let Ok(first) = { orders }.recv() else { return };
                super::serve::live(&own_engine, &own_worker, first);
                let exit =
                    Exit { engine: own_engine, worker: own_worker, placement: Some(placement) };
                // A model's threads do not run the destructors of thread-locals in order.
                if !cfg!(pooltask_loom) {
                    EXIT.with(|slot| slot.replace(Some(exit)));
                }
            })
        });
        drop(role);
        let spawned = match spawned {
            Ok(thread) => {
                workers.spawned(capacity, Arc::clone(&worker), thread);
                Ok(Self { engine, worker, start, first: None })
            }
            Err(error) => {
                workers.refused(&worker);
                Err(error)
            }
        };
        callbacks.wake(engine.waiters.take(Topic::Spawn));
        Some(spawned)
    }

    #[cold]
    pub(super) fn begin_with(mut self, task: Option<Claimed>) {
        self.first = task;
    }
}

impl Drop for NewWorker<'_> {
    fn drop(&mut self) {
        if self.first.is_some() {
            self.worker.step();
            self.engine.workers.mark_ready(&self.engine.capacity);
        }
        // The thread is known to have reached the worker, which waits for this.
        let _ = self.start.send(self.first.take());
    }
}

/// Counts a retired worker out when it is dropped, with the last of its thread's locals.
struct Exit {
    engine: Arc<Engine>,
    worker: Arc<Worker>,
    /// What the thread needs to start a replacement as the pool's settings say.
    placement: Option<Placement>,
}

impl Drop for Exit {
    fn drop(&mut self) {
        let (engine, placement) = (Arc::clone(&self.engine), self.placement.take());
        let Engine { workers, capacity, callbacks, .. } = &*self.engine;
        workers.mark_gone(&self.worker);
        let counts = workers.counts(capacity);
        let Load { ctl, work, .. } = counts.load;
        let lacks_thread = work > ctl.threads() as u64;
        let is_last = ctl.phase() >= Phase::Shutdown && ctl.threads() + counts.exiting == 0;
        let calls_hook =
            lacks_thread && callbacks.has_spawner() || is_last && callbacks.has_terminated_hooks();
        let settle = move || {
            let _placement = placement;
            // Otherwise this thread could overtake the last one to go, and call the hooks in its place.
            if lacks_thread || is_last {
                engine.settle();
            }
            wait::nudge(&engine);
        };
        // A hook may use thread-locals, and this thread's have gone.
        if !calls_hook || cfg!(pooltask_loom) {
            return settle();
        }
        match thread::Builder::new().name("pooltask-hook".into()).spawn(settle) {
            Ok(thread) => workers.join_or_detach(thread),
            Err(_) => self.engine.settle(),
        }
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn growth_limits(&self) -> Limits {
        self.spec.limits().up_to(self.workers.size())
    }

    /// Wakes and starts the workers that the pool's work calls for, now and when a rate allows. Whoever adds work calls this afterwards.
    pub(crate) fn ensure_workers(&self) {
        let Self { workers, capacity, sources, .. } = self;
        workers.wake(capacity);
        self.clock.review_by(self.throttle.next_release());
        let is_needed = |threads, load: Load| {
            let limits = self.growth_limits();
            let limits = if sources.has_waiting() { limits.eager() } else { limits };
            load.ctl.phase() < Phase::Stop && limits.needs_thread(threads, load.places, load.work)
        };
        while is_needed(capacity.ctl().threads(), capacity.load()) {
            if workers.retry_at().has_passed() {
                match NewWorker::spawn(self, is_needed) {
                    None => return,
                    Some(Ok(_)) => continue,
                    Some(Err(error)) => self.callbacks.thread_refused(&error),
                }
                self.try_terminate();
            }
            if self.clock.review_by(workers.retry_at()) || capacity.ctl().threads() > 0 {
                return;
            }
            // With neither a timer nor a worker, nobody else would ask again.
            self.waiters.wait(Topic::Stop, workers.retry_at(), || capacity.is_stopped());
        }
    }

    /// Starts idle threads for as long as one `is_wanted` beside so many, and returns how many it started.
    pub(crate) fn grow(&self, is_wanted: impl Fn(usize, Load) -> bool) -> usize {
        let refused = |error| {
            self.callbacks.thread_refused(&error);
            self.settle();
        };
        std::iter::from_fn(|| NewWorker::spawn(self, &is_wanted)?.map_err(refused).ok()).count()
    }

    /// Starts one thread if work is waiting for it, whatever `grow` says. Returns whether it did.
    pub(crate) fn grow_by_one(&self) -> bool {
        let before = self.capacity.ctl().threads();
        self.grow(|threads, load| threads <= before && load.work > threads as u64) > 0
    }

    /// Starts threads up to `core`, and returns how many.
    pub(crate) fn prestart(&self) -> usize {
        self.grow(|threads, load| {
            load.ctl.phase() == Phase::Running && threads < self.spec.limits().core()
        })
    }
}
