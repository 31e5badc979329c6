//! What became of each task, as the tasks themselves and their submitters saw it.
//!
//! Every access is `Relaxed`, so that the ledger lends the pool no ordering that it lacks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use pooltask::{JoinError, Rejected, Stats};

const RAN: u8 = 1 << 0;
const DROPPED: u8 = 1 << 1;

pub struct Ledger {
    marks: Vec<AtomicU8>,
    issued: AtomicUsize,
    /// Checks that failed. The pool would contain a panic, so they are counted instead.
    faults: AtomicU64,
    refused: AtomicU64,
    pub removed: AtomicU64,
    pub panics: AtomicU64,
    pub ticks: AtomicU64,
}

/// One task's line in the ledger. The task owns it.
pub struct Entry {
    pub ledger: Arc<Ledger>,
    pub number: usize,
}

impl Entry {
    pub fn mark_run(&self) {
        self.mark(RAN);
    }

    fn mark(&self, mark: u8) {
        let before = self.ledger.marks[self.number].fetch_or(mark, Relaxed);
        self.ledger.expect(before & (mark | DROPPED) == 0, format_args!("ran or dropped twice"));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.mark(DROPPED);
    }
}

impl Ledger {
    pub fn new(tasks: usize) -> Arc<Self> {
        Arc::new(Self {
            marks: (0..tasks).map(|_| AtomicU8::new(0)).collect(),
            issued: AtomicUsize::new(0),
            faults: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            removed: AtomicU64::new(0),
            panics: AtomicU64::new(0),
            ticks: AtomicU64::new(0),
        })
    }

    /// `None` once the round has had all its tasks.
    pub fn issue(self: &Arc<Self>) -> Option<Entry> {
        let number = self.issued.fetch_add(1, Relaxed);
        (number < self.marks.len()).then(|| Entry { ledger: Arc::clone(self), number })
    }

    pub fn issued(&self) -> usize {
        self.issued.load(Relaxed).min(self.marks.len())
    }

    pub fn expect(&self, holds: bool, fault: std::fmt::Arguments<'_>) {
        if !holds {
            self.faults.fetch_add(1, Relaxed);
            crate::say(fault);
        }
    }

    /// The error must hold the task, untouched.
    pub fn note_refusal<T>(&self, number: usize, refused: &Rejected<T>) {
        self.refused.fetch_add(1, Relaxed);
        let marks = self.marks[number].load(Relaxed);
        self.expect(marks == 0, format_args!("{refused}, with marks {marks}"));
    }

    /// A handle must tell the truth about its own task.
    pub fn note_result(&self, number: usize, result: &Result<usize, JoinError>) {
        let marks = self.marks[number].load(Relaxed);
        let is_true = match result {
            Ok(output) => *output == number && marks == RAN | DROPPED,
            Err(JoinError::Panicked(_)) => marks == RAN | DROPPED,
            // Whoever shut the pool down may still hold the task.
            Err(JoinError::ShutDown) => marks & RAN == 0,
            Err(_) => marks == DROPPED,
        };
        self.expect(is_true, format_args!("task {number} gave {result:?}, with marks {marks}"));
    }

    /// Compares the last stats of a pool, of whose submissions `series` were periodic tasks.
    pub fn audit(&self, stats: &Stats, series: usize) {
        let marks = &self.marks[..self.issued()];
        let count = |mark| marks.iter().filter(|marks| marks.load(Relaxed) & mark != 0).count();
        assert_eq!(self.faults.load(Relaxed), 0);
        assert_eq!(count(DROPPED), marks.len(), "a task is still alive");
        assert_eq!(stats.completed + stats.panicked, count(RAN) as u64 + self.ticks.load(Relaxed));
        assert_eq!(stats.panicked, self.panics.load(Relaxed));
        assert_eq!(stats.cancelled, self.removed.load(Relaxed));
        // Nobody sees the ticks that do not run.
        if series == 0 {
            assert_eq!(stats.submitted, marks.len() as u64);
            assert_eq!(stats.rejected, self.refused.load(Relaxed));
        }
    }
}
