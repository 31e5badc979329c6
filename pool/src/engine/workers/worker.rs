//! What other threads can see of one worker.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicBool, AtomicU64, Mutex};
use crate::task::Label;

pub(in crate::engine) struct Worker {
    /// Reused by a later worker.
    index: usize,
    /// Never reused.
    serial: u64,
    /// Rises by one when the worker claims a task, and again before that task counts as finished.
    /// So whoever reads `finished` and then an odd value has found a task that it did not count.
    steps: CachePadded<AtomicU64>,
    /// Cleared under the workers' lock by whoever takes this one off the stack of sleepers.
    is_asleep: AtomicBool,
    /// Of the task that is running, or that ran last.
    label: Mutex<Label>,
}

/// A task that a worker is running.
#[derive(Clone, Debug)]
pub(crate) struct Running {
    /// The same in two samples only if it is the same run: the worker's serial, and its run's.
    pub(crate) id: (u64, u64),
    pub(crate) label: Label,
}

impl Worker {
    pub(super) fn new(index: usize, serial: u64) -> Self {
        let (steps, is_asleep) = Default::default();
        Self { index, serial, steps, is_asleep, label: Mutex::new(Label::new_static("(starting)")) }
    }

    pub(in crate::engine) fn index(&self) -> usize {
        self.index
    }

    /// Picks a task up or puts it down. One thread at a time calls this.
    #[inline(always)]
    pub(in crate::engine) fn step(&self) {
        // Pairs with the load in `running`.
        self.steps.store(self.steps.load(Relaxed) + 1, Release);
    }

    /// Goes from one item of a batch to the next.
    #[inline(always)]
    pub(in crate::engine) fn step_over(&self) {
        self.steps.store(self.steps.load(Relaxed) + 2, Release);
    }

    pub(in crate::engine) fn show(&self, label: Label) {
        *self.label.lock() = label;
    }

    pub(super) fn running(&self) -> Option<Running> {
        let steps = Some(self.steps.load(Acquire)).filter(|steps| steps % 2 == 1)?;
        Some(Running { id: (self.serial, steps), label: self.label.lock().clone() })
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.is_asleep.load(SeqCst)
    }

    pub(super) fn set_asleep(&self, is_asleep: bool) {
        self.is_asleep.store(is_asleep, SeqCst);
    }
}
