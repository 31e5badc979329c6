//! Starting a worker's thread, and that thread's life.
//!
//! A thread gets its first task only once the spawn has succeeded, so a failure loses nothing.

use std::io;
use std::sync::Arc;

use pooltask_config::Spec;

use super::Engine;
use super::ctl::Phase;
use super::current::ThreadRole;
use super::limits::Destination;
use super::state::Load;
use super::wait::Topic;
use super::workers::{Starting, Worker};
use crate::raw::cell::Purpose;
use crate::sync::{mpsc, thread};
use crate::task::{Claimed, Job};

/// Linux cuts a thread's name to this many bytes.
const THREAD_NAME_BYTES: usize = 15;

/// How a new worker begins.
enum Start {
    /// With the task that it was started for, unless that has gone.
    Busy(Option<Claimed>),
    Idle,
}

/// A worker that has been spawned and waits to be told how to begin.
pub(super) struct NewWorker {
    worker: Arc<Worker>,
    start: mpsc::Sender<Start>,
}

impl NewWorker {
    /// `None` takes away the task that the worker was counted as holding.
    #[cold]
    pub(super) fn begin_with(self, job: Option<Job>) {
        let task = job.and_then(|job| job.claim(Purpose::Run));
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

impl Engine {
    /// Starts threads up to `core`, and returns how many.
    pub(crate) fn prestart(self: &Arc<Self>) -> usize {
        self.spawn_while(|Load { ctl, .. }| {
            ctl.phase() == Phase::Running && ctl.threads() < self.spec.limits().core()
        })
    }

    /// Brings the spec in force to sleeping workers, queued tasks and waiting submitters.
    pub(crate) fn converge(self: &Arc<Self>) {
        self.workers.notify_sleepers(&self.state);
        // The queued tasks get the threads that they would have started under these limits.
        self.spawn_while(|load @ Load { ctl, unfinished }| {
            let destination = || self.spec.limits().destination(ctl.threads(), unfinished - 1);
            ctl.phase() < Phase::Stop
                && load.queued() > 0
                && destination() == Destination::NewThread
        });
        if self.spec.get().prestart() {
            self.prestart();
        }
        self.callbacks.wake(self.room.take_all());
    }

    fn spawn_while(self: &Arc<Self>, is_wanted: impl Fn(Load) -> bool) -> usize {
        let mut started = 0;
        while let Some(new) = self.workers.reserve(&self.state, &is_wanted) {
            match self.spawn(new, |_| false) {
                Ok(worker) => worker.into_iter().for_each(|worker| worker.begin(Start::Idle)),
                Err(error) => {
                    self.callbacks.thread_refused(&error);
                    break;
                }
            }
            started += 1;
        }
        started
    }

    /// Spawns a thread that has been counted. `Ok(None)` if the system refused it, and the task that
    /// came with it is admitted all the same, since it `may_queue`.
    pub(super) fn spawn(
        self: &Arc<Self>,
        new: Starting,
        may_queue: impl FnOnce(Load) -> bool,
    ) -> io::Result<Option<NewWorker>> {
        let (spec, worker) = (self.spec.get(), Arc::clone(new.worker()));
        let mut builder = thread::Builder::new().name(thread_name(&spec, worker.index()));
        if let Some(size) = spec.stack_size() {
            builder = builder.stack_size(size);
        }
        let (start, orders) = mpsc::channel();
        let (engine, own) = (Arc::clone(self), Arc::clone(&worker));
        let role = self.id.enter(ThreadRole::Spawner);
        let spawned = self.callbacks.spawn(builder, move || {
            if let Ok(start) = { orders }.recv() {
                engine.work(&own, start);
            }
        });
        drop(role);

        let result = match spawned {
            Ok(thread) => {
                self.workers.spawned(&self.state, new, thread);
                Ok(Some(NewWorker { worker, start }))
            }
            Err(_) if self.workers.refused(&self.state, new, may_queue) => Ok(None),
            Err(error) => Err(error),
        };
        self.callbacks.wake(self.waiters.take(Topic::FirstThread));
        self.announce_room(1);
        self.try_terminate();
        result
    }

    fn work(self: &Arc<Self>, worker: &Arc<Worker>, start: Start) {
        let _role = self.id.enter(ThreadRole::Worker);
        self.callbacks.thread_start(worker.index());
        let first = match start {
            Start::Busy(task) => task,
            Start::Idle => {
                self.workers.mark_ready(&self.state);
                None
            }
        };
        self.serve(worker, first);
        self.callbacks.thread_stop(worker.index());
        let earlier = self.workers.exit(worker);
        self.try_terminate();
        self.callbacks.join(earlier);
    }
}

/// The pool's prefix and `suffix`, with the prefix cut so that the suffix stays visible.
pub(crate) fn thread_name(spec: &Spec, suffix: impl std::fmt::Display) -> String {
    let suffix = format!("-{suffix}");
    let room = THREAD_NAME_BYTES - suffix.len();
    let fitting =
        (spec.thread_name().char_indices()).take_while(|(at, c)| at + c.len_utf8() <= room);
    fitting.map(|(_, c)| c).chain(suffix.chars()).collect()
}
