//! Starting threads.
//!
//! A thread is counted first and spawned afterwards, outside the lock, since the spawner may be
//! user code. It gets its first task only once the spawn has succeeded, so a failure loses nothing.

use std::io;
use std::sync::Arc;

use pooltask_config::Spec;

use super::Engine;
use super::callbacks::WorkerMain;
use super::ctl::{Ctl, Phase};
use super::current::Duty;
use super::job::Job;
use super::limits::{Destination, Limits};
use super::roster::{Member, Roster};
use super::sync::{MutexGuard, mpsc, thread};
use super::tally::bump;
use super::worker::{Start, Worker};

/// Linux cuts a thread's name to this many bytes.
const THREAD_NAME_BYTES: usize = 15;

/// A worker that has been spawned and waits to be told how to begin.
pub(super) struct Recruit {
    worker: Arc<Worker>,
    orders: mpsc::Sender<Start>,
}

impl Recruit {
    #[cold]
    pub(super) fn begin_with(self, job: Job) {
        self.send(Start::With(Job::claim_to_run(job).expect("a new job is unclaimed")));
    }

    /// Takes away the task that the worker was counted as holding.
    pub(super) fn begin_idle(self) {
        self.worker.step();
        self.send(Start::Awake);
    }

    fn send(self, start: Start) {
        // The thread is known to have reached the worker, which waits for this.
        let _ = self.orders.send(start);
    }
}

/// What came of starting a thread for a task.
pub(super) enum Launch {
    /// The control word had changed, and nothing was done.
    Outdated,
    Started(Recruit),
    /// The thread was refused, and the task is admitted to the queue.
    Queued(Ctl),
    Failed(io::Error),
}

impl Engine {
    /// Admits a task together with a thread for it, if the control word is still `ctl`.
    #[cold]
    pub(super) fn launch_for_task(self: &Arc<Self>, ctl: Ctl, limits: Limits) -> Launch {
        let mut roster = self.roster.lock();
        if !self.intake.ctl.replace(ctl, ctl.plus_task().plus_thread()) {
            return Launch::Outdated;
        }
        roster.launching_with_task += 1;
        let (mut roster, spawned) = self.spawn(roster);
        roster.launching_with_task -= 1;

        let launch = match spawned {
            Ok(recruit) => {
                recruit.worker.step();
                Launch::Started(recruit)
            }
            Err(error) => {
                let (ctl, unfinished) = self.load();
                let others = unfinished.saturating_sub(1);
                if roster.live > 0
                    && ctl.phase() < Phase::Stop
                    && limits.has_room(ctl.threads(), others)
                {
                    Launch::Queued(ctl)
                } else {
                    bump(&self.counters.reseated);
                    self.count_finished();
                    Launch::Failed(error)
                }
            }
        };
        self.settle(roster);
        launch
    }

    /// Starts threads up to `core`, and returns how many.
    pub(crate) fn prestart(self: &Arc<Self>) -> usize {
        self.launch_while(|ctl, _, limits| {
            ctl.phase() == Phase::Running && ctl.threads() < limits.core()
        })
    }

    /// Starts the threads that the queued tasks would have started under the limits now in force.
    pub(super) fn launch_for_queue(self: &Arc<Self>) {
        self.launch_while(|ctl, unfinished, limits| {
            ctl.phase() < Phase::Stop
                && unfinished > ctl.threads() as u64
                && limits.destination(ctl.threads(), unfinished - 1) == Destination::NewThread
        });
    }

    fn launch_while(self: &Arc<Self>, is_wanted: impl Fn(Ctl, u64, Limits) -> bool) -> usize {
        let mut started = 0;
        loop {
            let mut roster = self.roster.lock();
            let (ctl, unfinished) = self.load();
            if !is_wanted(ctl, unfinished, self.rules.limits()) {
                return started;
            }
            // Published first, so that no submit ever takes the new thread for one that is awake.
            roster.warming += 1;
            self.publish(&roster);
            if !self.intake.ctl.replace(ctl, ctl.plus_thread()) {
                roster.warming -= 1;
                self.unlock(roster);
                continue;
            }
            let (mut roster, spawned) = self.spawn(roster);
            roster.warming -= usize::from(spawned.is_err());
            self.settle(roster);
            match spawned {
                Ok(recruit) => recruit.send(Start::Warming),
                Err(error) => {
                    self.faults.warn_of_refused_thread(&error);
                    return started;
                }
            }
            started += 1;
        }
    }

    /// Spawns the thread that `ctl` has just counted, and enrols it or takes the count back.
    fn spawn<'a>(
        self: &'a Arc<Self>,
        mut roster: MutexGuard<'a, Roster>,
    ) -> (MutexGuard<'a, Roster>, io::Result<Recruit>) {
        let worker = roster.new_worker();
        self.unlock(roster);

        let (orders, inbox) = mpsc::channel();
        let (engine, recruit) = (Arc::clone(self), Arc::clone(&worker));
        let spawned = self.call_spawner(
            worker.index,
            WorkerMain(Box::new(move || {
                if let Ok(start) = inbox.recv() {
                    drop(inbox);
                    engine.work(&recruit, start);
                }
            })),
        );

        let mut roster = self.roster.lock();
        match spawned {
            Ok(thread) => {
                roster.members.insert(worker.index, Member { worker: Arc::clone(&worker), thread });
                roster.live += 1;
                roster.largest = roster.largest.max(roster.live);
                self.intake.ctl.update(|ctl| ctl.with_staffed(true));
                (roster, Ok(Recruit { worker, orders }))
            }
            Err(error) => {
                roster.release_index(&worker);
                self.intake.ctl.update(Ctl::minus_thread);
                (roster, Err(error))
            }
        }
    }

    fn call_spawner(
        self: &Arc<Self>,
        index: usize,
        main: WorkerMain,
    ) -> io::Result<thread::JoinHandle<()>> {
        let spec = self.rules.spec();
        let mut builder = thread::Builder::new().name(thread_name(&spec, index));
        if let Some(size) = spec.stack_size() {
            builder = builder.stack_size(size);
        }
        let _on_duty = self.go_on_duty(Duty::Spawner);
        let spawned = self.faults.contain("the thread spawner", || match &self.callbacks.spawner {
            Some(spawner) => {
                // The spawner's code on the new thread may fail before it reaches the worker.
                let (arrive, arrived) = mpsc::channel();
                let announced = move || {
                    let _ = arrive.send(());
                    main.run();
                };
                let thread = spawner(builder, WorkerMain(Box::new(announced)))?;
                let lost = |_| io::Error::other("the spawner's thread did not run its worker");
                arrived.recv().map(|()| thread).map_err(lost)
            }
            None => builder.spawn(|| main.run()),
        });
        spawned.unwrap_or_else(|| Err(io::Error::other("the thread spawner panicked")))
    }

    /// Tells everyone who waited to learn whether a thread would start.
    fn settle(self: &Arc<Self>, roster: MutexGuard<'_, Roster>) {
        self.unlock(roster);
        self.staffing.wake_all();
        self.announce_room();
        self.try_terminate();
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
