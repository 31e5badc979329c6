//! A worker thread's life, and what other threads can see of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use super::Engine;
use super::callbacks::ThreadInfo;
use super::current::Duty;
use super::envelope::Label;
use super::idle::Next;
use super::job::Claimed;
use super::patience::Pace;
use super::runner::Runner;
use super::sync::{AtomicBool, AtomicU64, Mutex};
use super::tally::Tally;

pub(super) struct Worker {
    /// Reused by a later worker.
    pub(super) index: usize,
    /// Never reused.
    pub(super) serial: u64,
    /// Rises by one when the worker claims a task, and again before that task counts as finished.
    /// So whoever reads `finished` and then an odd value has found a task that it did not count.
    steps: AtomicU64,
    /// Whether the worker may steal on the strength of having found no detour. A sweep waits for
    /// this to clear, so it is never set while user code runs.
    is_looking: AtomicBool,
    /// Set under the pool's lock by whoever takes the worker off the stack of sleepers.
    pub(super) is_called: AtomicBool,
    /// Of the task that is running, or that ran last.
    pub(super) label: Mutex<Label>,
    pub(super) tally: CachePadded<Tally>,
}

impl Worker {
    pub(super) fn new(index: usize, serial: u64) -> Self {
        Self {
            index,
            serial,
            steps: AtomicU64::new(0),
            is_looking: AtomicBool::new(false),
            is_called: AtomicBool::new(false),
            label: Mutex::new(Label::OfType("(starting)")),
            tally: CachePadded::default(),
        }
    }

    /// Picks a task up or puts it down. One thread at a time calls this.
    #[inline]
    pub(super) fn step(&self) {
        self.steps.store(self.steps.load(Relaxed) + 1, Release);
    }

    /// A number for the task that the worker holds, if it holds one.
    pub(super) fn current_run(&self) -> Option<u64> {
        Some(self.steps.load(Acquire)).filter(|steps| steps % 2 == 1)
    }

    /// Says so before the worker looks at the queue, unless it has already.
    #[inline]
    pub(super) fn look(&self) {
        if !self.is_looking.load(Relaxed) {
            self.is_looking.store(true, SeqCst);
        }
    }

    /// The caller adds to `finished` next, which publishes this and spares `look` its fence.
    #[inline]
    pub(super) fn put_down_and_look(&self) {
        self.step();
        self.is_looking.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn look_away(&self) {
        self.is_looking.store(false, Release);
    }

    pub(super) fn is_looking(&self) -> bool {
        self.is_looking.load(SeqCst)
    }
}

/// How a new worker begins.
pub(super) enum Start {
    /// With the task that it was started for, which it holds already.
    With(Claimed),
    /// Awake, as the task that it was started for is gone.
    Awake,
    /// Among the roster's `warming`.
    Warming,
}

impl Engine {
    pub(super) fn work(self: &Arc<Self>, worker: &Arc<Worker>, start: Start) {
        let _on_duty = self.go_on_duty(Duty::Worker);
        let thread = ThreadInfo { pool: self.name(), index: worker.index };
        let Self { callbacks, faults, .. } = &**self;
        faults.call_each("a thread's start hook", &callbacks.thread_start, |hook| hook(&thread));
        self.serve(worker, start);
        worker.look_away();
        faults.call_each("a thread's stop hook", &callbacks.thread_stop, |hook| hook(&thread));
        self.depart(worker);
    }

    fn serve(self: &Arc<Self>, worker: &Arc<Worker>, start: Start) {
        let mut runner = Runner::new(self, Some(worker));
        let mut pace = Pace::new();
        match start {
            Start::With(job) => runner.run_unless_expired(job),
            Start::Awake => {}
            Start::Warming => {
                let mut roster = self.roster.lock();
                roster.warming -= 1;
                self.unlock(roster);
            }
        }
        while self.shed_surplus() == Next::Work {
            if !self.is_stopped() {
                let ran = self.queue.take(worker, |job| {
                    worker.step();
                    runner.run_unless_expired(job);
                });
                if ran {
                    pace.ran_task();
                    continue;
                }
                pace.let_producer_lead(&self.hurry, || self.admitted());
                if pace.await_work(|| !self.queue.is_empty()) {
                    continue;
                }
            }
            worker.look_away();
            if self.rest(worker, &mut pace) == Next::Leave {
                return;
            }
        }
    }

    fn depart(self: &Arc<Self>, worker: &Worker) {
        let mut roster = self.roster.lock();
        self.counters.other_runs.lock().absorb(&worker.tally);
        roster.release_index(worker);
        let member = roster.members.remove(&worker.index).expect("a worker leaves once");
        let previous = roster.departed.replace(member.thread);
        drop(roster);
        self.try_terminate();
        self.join(previous);
    }
}
