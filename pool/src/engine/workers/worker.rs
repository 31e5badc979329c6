//! What other threads can see of one worker.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use super::broadcasts::BroadcastQueue;
use crate::os::ThreadMeter;
use crate::stats::Sighting;
use crate::sync::{AtomicBool, AtomicU64, Moment, Mutex};
use crate::task::{Label, RunId, TypeLabel};

#[derive(Default)]
pub(crate) struct Worker {
    /// Reused by a later worker.
    pub(crate) index: usize,
    /// Never reused.
    serial: u64,
    /// Odd while the worker has a task, and different for each task.
    steps: CachePadded<AtomicU64>,
    /// Cleared under the workers' lock by whoever takes this one off the stack of sleepers.
    is_asleep: AtomicBool,
    /// The label of the running task's type, or `None` if the task has `given_label` instead. So
    /// showing a type's label takes no lock and calls nothing.
    type_label: AtomicCell<Option<TypeLabel>>,
    given_label: Mutex<Label>,
    /// When `run_timeout` strikes the running task. `deadline` is reset to `Moment::NEVER` before
    /// the overrun is counted, so `stats` cannot count it twice.
    deadline: AtomicU64,
    /// When the running task started, if the pool reads the clock for its tasks. Otherwise
    /// `Moment::NEVER`.
    started: AtomicU64,
    /// The last of `steps` that has been cancelled. A task may have no cell, so a cancel by the id
    /// of a run cannot be kept with the task. The task's `Context` reads this.
    pub(crate) cancelled_step: Arc<AtomicU64>,
    pub(crate) broadcasts: BroadcastQueue,
    /// How many edges the worker has in the wait graph. Each future that it polls may leave one.
    pub(crate) waits: AtomicU64,
    /// Both are set as the thread begins.
    pub(crate) meter: OnceLock<ThreadMeter>,
    pub(crate) thread: OnceLock<std::thread::Thread>,
    /// Only those who list the running tasks touch this.
    pub(crate) sighting: Sighting,
}

/// A task that is running.
#[derive(Clone, Debug)]
pub(crate) struct Running {
    pub(crate) id: RunId,
    /// `Moment::NEVER` if that is not known.
    pub(crate) started: Moment,
    pub(crate) label: Label,
}

impl Worker {
    pub(super) fn new(index: usize) -> Self {
        /// It orders nothing.
        static SERIALS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        let serial = SERIALS.fetch_add(1, Relaxed);
        let [started, deadline] = [Moment::NEVER.to_bits(); 2].map(AtomicU64::new);
        let given_label = Mutex::new(Label::new_static("(starting)"));
        Self { index, serial, started, deadline, given_label, ..Self::default() }
    }

    #[inline]
    pub(crate) fn set_times(&self, started: Moment, deadline: Moment) {
        self.started.store(started.to_bits(), Relaxed);
        self.deadline.store(deadline.to_bits(), Relaxed);
    }

    pub(crate) fn is_overrunning(&self, now: Moment) -> bool {
        Moment::from_bits(self.deadline.load(Relaxed)) <= now
    }

    /// Rises with each task. For the worker's own thread.
    pub(super) fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// Marks the worker as having a task if it had none, and else as having none. One thread at a
    /// time calls this.
    #[inline(always)]
    pub(crate) fn step(&self) {
        // Pairs with the load in `run_id`.
        self.steps.store(self.steps.load(Relaxed) + 1, Release);
    }

    /// Gives the worker's task a new id, with no moment of having no task. `None` shows the label
    /// that was last [given](Self::give_label). The label comes first, so no run's id is ever seen
    /// with an earlier run's label.
    #[inline(always)]
    pub(crate) fn begin_run(&self, type_label: Option<TypeLabel>) -> RunId {
        self.type_label.store(type_label);
        let steps = self.steps.load(Relaxed) + 2;
        // Pairs with the load in `run_id`.
        self.steps.store(steps, Release);
        (self.serial, steps)
    }

    pub(crate) fn give_label(&self, label: Label) {
        *self.given_label.lock() = label;
    }

    /// The [`Running::id`] of the worker's task, if it has one.
    pub(crate) fn run_id(&self) -> Option<RunId> {
        Some((self.serial, self.steps.load(Acquire))).filter(|(_, steps)| steps % 2 == 1)
    }

    /// Calls user code for the label.
    pub(crate) fn running(&self) -> Option<Running> {
        let (id, started) = (self.run_id()?, Moment::from_bits(self.started.load(Relaxed)));
        let label = self.type_label.load().map(|label| Label::new_static(label()));
        let label = label.unwrap_or_else(|| self.given_label.lock().clone());
        Some(Running { id, started, label })
    }

    /// Asks one run to stop, and returns whether it is still going on. The caller then wakes the
    /// run's waiters, who register and then load `cancelled_step`.
    pub(crate) fn cancel(&self, run @ (_, step): RunId) -> bool {
        self.cancelled_step.fetch_max(step, SeqCst);
        self.run_id() == Some(run)
    }

    pub(crate) fn is_asleep(&self) -> bool {
        self.is_asleep.load(SeqCst)
    }

    pub(super) fn set_asleep(&self, is_asleep: bool) {
        self.is_asleep.store(is_asleep, SeqCst);
    }
}
