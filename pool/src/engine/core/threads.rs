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

/// A thread that has been spawned, and waits for its first task. If this is dropped, it begins with
/// none.
pub(super) struct NewWorker<'a> {
    engine: &'a Engine,
    worker: Arc<Worker>,
    start: mpsc::Sender<Option<Claimed>>,
    first: Option<Claimed>,
}

impl<'a> NewWorker<'a> {
    /// Starts a thread for a task that is about to be admitted, if the pool's limits call for one.
    /// If the system refuses, the task may still be queued for the workers that there are.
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
                None if engine.id.has_role(ThreadRole::Spawner) => {
                    break io::Error::other(
                        "the spawner submitted to the pool that is waiting for its first thread",
                    );
                }
                // Another submitter is starting the pool's first thread. If the system refuses that
                // one, this task must fail too, so wait for the answer.
                None => {
                    let is_known =
                        || workers.counts(capacity).starting == 0 || capacity.ctl().threads() > 0;
                    engine.waiters.wait(Topic::Spawn, Moment::NEVER, is_known);
                }
            }
        };
        // While the refused thread counted as starting, other work started none, and a shutdown
        // could not end.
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
            (ThreadPlan::worker(&spec, worker.index), engine.arc(), Arc::clone(&worker));
        let role = id.enter(ThreadRole::Spawner);
        let spawned = scheduling.spawn(spec, callbacks.has_spawner(), move |placement| {
            // `scheduling` may run this closure on its launcher thread while the submitter waits,
            // so the role is entered here too.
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

    /// Starts idle threads for as long as one `is_wanted` beside so many, and returns how many.
    fn spawn_while(engine: &'a Engine, is_wanted: impl Fn(usize, Load) -> bool) -> usize {
        let refused = |error| {
            engine.callbacks.thread_refused(&error);
            engine.settle();
        };
        std::iter::from_fn(|| Self::spawn(engine, &is_wanted)?.map_err(refused).ok()).count()
    }

    /// Gives the thread its first task.
    #[cold]
    pub(super) fn begin_with(mut self, task: Claimed) {
        self.worker.step();
        self.engine.workers.mark_ready(&self.engine.capacity);
        self.first = Some(task);
    }
}

impl Drop for NewWorker<'_> {
    fn drop(&mut self) {
        // The new thread waits for this before it does anything as a worker.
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
            // Only then. A thread that settled for no reason could find the pool ended just after
            // the last thread had gone, and call the `on_terminated` hooks with its thread-locals
            // destroyed.
            if lacks_thread || is_last {
                engine.settle();
            }
            wait::nudge(&engine);
        };
        // A hook may use thread-locals, and this thread's have been destroyed. So a short-lived
        // thread settles the pool if that could call a hook.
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

    /// Wakes and starts the workers that the pool's work calls for, and sees that the timer will
    /// release what a rate holds. Whoever adds work calls this afterwards.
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

    /// Starts one thread if work is waiting for it, whatever `grow` says. Returns whether it did.
    pub(crate) fn grow_by_one(&self) -> bool {
        let before = self.capacity.ctl().threads();
        NewWorker::spawn_while(self, |count, load| count <= before && load.work > count as u64) > 0
    }

    /// Starts threads up to `core`, and returns how many.
    pub(crate) fn prestart(&self) -> usize {
        NewWorker::spawn_while(self, |threads, load| {
            load.ctl.phase() == Phase::Running && threads < self.spec.limits().core()
        })
    }
}
