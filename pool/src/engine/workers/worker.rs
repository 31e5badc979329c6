//! What other threads can see of one worker.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use super::mailbox::Mailbox;
use crate::sync::{AtomicBool, AtomicU64, Moment, Mutex};
use crate::task::{Label, TypeLabel};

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
    /// The label of the task that is running, or that ran last: its type's, or if that is `None` the one
    /// that it was given. So showing a type's takes no lock and calls nothing.
    type_label: AtomicCell<Option<TypeLabel>>,
    given_label: Mutex<Label>,
    /// When `run_timeout` strikes the running task. It is never again before that counts as having overrun.
    deadline: AtomicU64,
    mailbox: Mailbox,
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
        let (steps, is_asleep, type_label, mailbox) = Default::default();
        let deadline = AtomicU64::new(Moment::NEVER.to_bits());
        let given_label = Mutex::new(Label::new_static("(starting)"));
        Self { index, serial, steps, is_asleep, type_label, given_label, deadline, mailbox }
    }

    pub(in crate::engine) fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(in crate::engine) fn mailbox(&self) -> &Mailbox {
        &self.mailbox
    }

    #[inline]
    pub(in crate::engine) fn set_deadline(&self, deadline: Moment) {
        self.deadline.store(deadline.to_bits(), Relaxed);
    }

    pub(in crate::engine) fn is_overrunning(&self, now: Moment) -> bool {
        Moment::from_bits(self.deadline.load(Relaxed)) <= now
    }

    /// Picks a task up or puts it down. One thread at a time calls this.
    #[inline(always)]
    pub(in crate::engine) fn step(&self) {
        // Pairs with the load in `run_id`.
        self.steps.store(self.steps.load(Relaxed) + 1, Release);
    }

    /// Goes from one item of a batch to the next.
    #[inline(always)]
    pub(in crate::engine) fn step_over(&self) {
        self.steps.store(self.steps.load(Relaxed) + 2, Release);
    }

    /// `None` shows the label that was last [given](Self::give_label).
    #[inline(always)]
    pub(in crate::engine) fn show(&self, type_label: Option<TypeLabel>) {
        self.type_label.store(type_label);
    }

    pub(in crate::engine) fn give_label(&self, label: Label) {
        *self.given_label.lock() = label;
    }

    /// Tells the run that it is in from every other.
    pub(super) fn run_id(&self) -> Option<(u64, u64)> {
        Some((self.serial, self.steps.load(Acquire))).filter(|(_, steps)| steps % 2 == 1)
    }

    /// Calls user code for the label.
    pub(in crate::engine) fn running(&self) -> Option<Running> {
        let (id, of_type) = (self.run_id()?, self.type_label.load());
        let label = of_type.map(|label| Label::new_static(label()));
        Some(Running { id, label: label.unwrap_or_else(|| self.given_label.lock().clone()) })
    }

    pub(super) fn is_asleep(&self) -> bool {
        self.is_asleep.load(SeqCst)
    }

    pub(super) fn set_asleep(&self, is_asleep: bool) {
        self.is_asleep.store(is_asleep, SeqCst);
    }
}
