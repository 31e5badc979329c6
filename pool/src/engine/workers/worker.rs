//! What other threads can see of one worker.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use super::broadcasts::BroadcastQueue;
use crate::sync::{AtomicBool, AtomicU64, Moment, Mutex};
use crate::task::{Label, TypeLabel};

pub(crate) struct Worker {
    /// Reused by a later worker.
    index: usize,
    /// Never reused.
    serial: u64,
    /// Odd while the worker has a task, and different for each task.
    steps: CachePadded<AtomicU64>,
    /// Cleared under the workers' lock by whoever takes this one off the stack of sleepers.
    is_asleep: AtomicBool,
    /// The label of the running task's type, or `None` if the task has `given_label` instead. So showing a type's
    /// label takes no lock and calls nothing.
    type_label: AtomicCell<Option<TypeLabel>>,
    given_label: Mutex<Label>,
    /// When `run_timeout` strikes the running task. `deadline` is reset to `Moment::NEVER` before the overrun is
    /// counted, so `stats` cannot count it twice.
    deadline: AtomicU64,
    broadcasts: BroadcastQueue,
}

/// A task that is running.
#[derive(Clone, Debug)]
pub(crate) struct Running {
    /// The same in two samples only if it is the same run: the worker's serial, and its run's.
    pub(crate) id: (u64, u64),
    pub(crate) label: Label,
}

impl Worker {
    pub(super) fn new(index: usize, serial: u64) -> Self {
        let (steps, is_asleep, type_label, broadcasts) = Default::default();
        let deadline = AtomicU64::new(Moment::NEVER.to_bits());
        let given_label = Mutex::new(Label::new_static("(starting)"));
        Self { index, serial, steps, is_asleep, type_label, given_label, deadline, broadcasts }
    }

    pub(crate) fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(crate) fn broadcasts(&self) -> &BroadcastQueue {
        &self.broadcasts
    }

    #[inline]
    pub(crate) fn set_deadline(&self, deadline: Moment) {
        self.deadline.store(deadline.to_bits(), Relaxed);
    }

    pub(crate) fn is_overrunning(&self, now: Moment) -> bool {
        Moment::from_bits(self.deadline.load(Relaxed)) <= now
    }

    /// Rises with each task. For the worker's own thread.
    pub(super) fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// Picks a task up or puts it down. One thread at a time calls this.
    #[inline(always)]
    pub(crate) fn step(&self) {
        // Pairs with the load in `running`.
        self.steps.store(self.steps.load(Relaxed) + 1, Release);
    }

    /// Goes from one task to the next, with no moment of having none.
    #[inline(always)]
    pub(crate) fn step_over(&self) {
        self.steps.store(self.steps.load(Relaxed) + 2, Release);
    }

    /// `None` shows the label that was last [given](Self::give_label).
    #[inline(always)]
    pub(crate) fn show(&self, type_label: Option<TypeLabel>) {
        self.type_label.store(type_label);
    }

    pub(crate) fn give_label(&self, label: Label) {
        *self.given_label.lock() = label;
    }

    /// Calls user code for the label.
    pub(crate) fn running(&self) -> Option<Running> {
        let id =
            Some((self.serial, self.steps.load(Acquire))).filter(|(_, steps)| steps % 2 == 1)?;
        let label = self.type_label.load().map(|label| Label::new_static(label()));
        Some(Running { id, label: label.unwrap_or_else(|| self.given_label.lock().clone()) })
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.is_asleep.load(SeqCst)
    }

    pub(super) fn set_asleep(&self, is_asleep: bool) {
        self.is_asleep.store(is_asleep, SeqCst);
    }
}
