//! Starting a worker's thread, and that thread's life.
//!
//! A thread gets its first task only once the spawn has succeeded, so a failure loses nothing.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::ctl::Phase;
use super::current::ThreadRole;
use super::limits::Destination;
use super::serve::Start;
use super::state::Load;
use super::wait::Topic;
use super::workers::{Reserved, Starting, Worker};
use crate::os::Launcher;
use crate::os::ThreadPlan;
use crate::sync::{Moment, mpsc, thread};
use crate::task::Claimed;

/// How long someone who needs a thread waits before asking again for one that the system refused.
pub(crate) const SPAWN_RETRY: Duration = Duration::from_millis(250);
/// The first such wait where tasks have no other thread. It doubles up to the usual one.
const FIRST_RETRY: Duration = Duration::from_micros(500);

/// A worker that has been spawned and waits to be told how to begin.
pub(super) struct NewWorker {
    worker: Arc<Worker>,
    start: mpsc::Sender<Start>,
}

impl NewWorker {
    /// `None` takes away the task that the worker was counted as holding.
    #[cold]
    pub(super) fn begin_with(self, task: Option<Claimed>) {
        if task.is_none() {
            self.worker.step();
        }
        self.begin(Start::Busy(task));
    }

    fn begin(self, start: Start) {
        // The thread is known to have reached the worker, which waits for this.
        let _ = self.start.send(start);
    }
}

/// The system refused a thread.
pub(super) struct SpawnFailure {
    pub(super) error: io::Error,
    /// Whether a task that it was meant for is admitted all the same.
    pub(super) has_task: bool,
}

impl Engine {
    /// Starts threads up to `core`, and returns how many.
    pub(crate) fn prestart(self: &Arc<Self>) -> usize {
        self.spawn_while(|Load { ctl, .. }| {
            ctl.phase() == Phase::Running && ctl.threads() < self.spec.limits().core()
        })
    }

    /// Starts threads until there are `wanted` or `max`, whatever `grow` says. Returns how many.
    pub(crate) fn grow_to(self: &Arc<Self>, wanted: usize) -> usize {
        self.spawn_while(|Load { ctl, .. }| {
            ctl.phase() < Phase::Stop && ctl.threads() < wanted.min(self.spec.limits().max())
        })
    }

    /// Brings the spec in force to sleeping workers, queued tasks and waiting submitters.
    pub(crate) fn converge(self: &Arc<Self>) {
        self.workers.notify_sleepers(&self.state);
        self.spawn_deferred();
        // The queued tasks get the threads that they would have started under these limits.
        self.spawn_while(|load @ Load { ctl, unfinished, .. }| {
            let destination = || self.spec.limits().destination(ctl.threads(), unfinished - 1);
            ctl.phase() < Phase::Stop
                && load.queued() > 0
                && destination() == Destination::NewThread
        });
        if self.spec.get().prestart() {
            self.prestart();
        }
        self.wake_line();
        self.flush_batches();
        self.wake_batches();
    }

    fn spawn_while(self: &Arc<Self>, is_wanted: impl Fn(Load) -> bool) -> usize {
        let mut started = 0;
        while let Some(reserved) = self.workers.reserve(&self.state, &is_wanted) {
            if let Reserved::Now(new) = reserved
                && self.spawn_idle(new).is_err()
            {
                break;
            }
            started += 1;
        }
        started
    }

    /// Spawns the deferred threads that have room. If tasks have no other thread to rely on, a refusal
    /// is waited out here, since no submit may come to try again.
    fn spawn_deferred(self: &Arc<Self>) {
        let mut pause = FIRST_RETRY;
        while let Some(new) = self.workers.next_deferred(&self.state) {
            if self.spawn_idle(new).is_err_and(|failure| failure.has_task) {
                self.waiters.wait(Topic::Stop, Moment::after(pause), || self.state.is_stopped());
                pause = SPAWN_RETRY.min(2 * pause);
            }
        }
        self.try_terminate();
    }

    fn spawn_idle(self: &Arc<Self>, new: Starting) -> Result<(), SpawnFailure> {
        let spawned = self.spawn(new, |_| false).map(|worker| worker.begin(Start::Idle));
        self.announce_threads();
        spawned.inspect_err(|failure| self.callbacks.thread_refused(&failure.error))
    }

    /// Spawns a thread that has been counted. The caller [announces](Self::announce_threads) that.
    pub(super) fn spawn(
        self: &Arc<Self>,
        new: Starting,
        may_queue: impl FnOnce(Load) -> bool,
    ) -> Result<NewWorker, SpawnFailure> {
        let worker = Arc::clone(new.worker());
        let (spec, has_spawner) = (self.spec.get(), self.callbacks.has_spawner());
        let plan = ThreadPlan::worker(&spec, worker.index());
        let (start, orders) = mpsc::channel();
        let (engine, own) = (Arc::clone(self), Arc::clone(&worker));
        let role = self.id.enter(ThreadRole::Spawner);
        let spawned = self.scheduling.spawn(spec, has_spawner, move |placement| {
            // This may be another thread, which the submitter waits for.
            let _role = engine.id.enter(ThreadRole::Spawner);
            Arc::clone(&engine).callbacks.spawn(plan.builder(), move || {
                plan.apply();
                let _placement = placement.apply();
                let start = { orders }.recv();
                start.into_iter().for_each(|start| engine.work(&own, start));
            })
        });
        drop(role);
        match spawned {
            Ok(thread) => {
                self.workers.spawned(&self.state, new, thread);
                Ok(NewWorker { worker, start })
            }
            Err(error) => {
                let has_task = self.workers.refused(&self.state, new, may_queue);
                Err(SpawnFailure { error, has_task })
            }
        }
    }

    /// Tells everyone who waited to learn whether a thread would start.
    pub(super) fn announce_threads(&self) {
        self.callbacks.wake(self.waiters.take(Topic::FirstThread));
        self.announce_room();
        self.announce_if_idle();
        self.try_terminate();
    }

    fn work(self: &Arc<Self>, worker: &Arc<Worker>, mut start: Start) {
        let _role = self.id.enter(ThreadRole::Worker);
        loop {
            self.live(worker, start);
            match self.spawn_reaper(worker) {
                Some(reaper) => return self.workers.set_reaper(worker, reaper),
                None if self.workers.rehire() => start = Start::Idle,
                None => return self.bury(worker),
            }
        }
    }

    fn spawn_reaper(self: &Arc<Self>, worker: &Arc<Worker>) -> Option<thread::JoinHandle<()>> {
        let (engine, worker) = (Arc::clone(self), Arc::clone(worker));
        // The reaper is as nice as the worker, and may start its replacement after it has gone.
        let launcher = Launcher::running();
        let reap = move || {
            let _launcher = launcher;
            let _role = engine.id.enter(ThreadRole::Termination);
            engine.callbacks.join(engine.workers.take_thread(&worker));
            engine.bury(&worker);
        };
        // A model has too few threads to spare.
        let builder = thread::Builder::new().name("pooltask-exit".into());
        (!cfg!(pooltask_loom)).then(|| builder.spawn(reap).ok())?
    }

    /// Counts out a thread that has gone, and starts its replacement if one is waiting.
    fn bury(self: &Arc<Self>, worker: &Worker) {
        let earlier = self.workers.mark_gone(worker);
        self.announce_room();
        self.spawn_deferred();
        self.callbacks.join(earlier);
    }
}
