//! What became of each task, as the tasks themselves and their submitters saw it.
//!
//! Every access is `Relaxed`, so that the ledger lends the pool no ordering that it lacks.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use pooltask::{JoinError, Rejected, Stats};

const RAN: u8 = 1 << 0;
const DROPPED: u8 = 1 << 1;
/// It reached `on_dropped`.
pub const LOST: u8 = 1 << 2;
/// A shutdown handed it back.
pub const RETURNED: u8 = 1 << 3;
/// Its owner gave it up, or was told that the pool had refused it.
pub const WAIVED: u8 = 1 << 4;
pub const BATCHED: u8 = 1 << 5;
pub const SCOPED: u8 = 1 << 6;

thread_local! {
    /// The mark for the tasks that this thread drops.
    static DROPPING_AS: Cell<u8> = const { Cell::new(0) };
}

/// Marks every task in `tasks`. Closures cannot be taken out of those, so their destructors do it.
pub fn drop_as<T>(mark: u8, tasks: T) {
    let outer = DROPPING_AS.replace(mark);
    drop(tasks);
    DROPPING_AS.set(outer);
}

#[derive(Default)]
pub struct Ledger {
    marks: Vec<AtomicU8>,
    /// Whether the pool has an `on_dropped` hook.
    hears_of_losses: bool,
    issued: AtomicUsize,
    /// Checks that failed. The pool would contain a panic, so they are counted instead.
    faults: AtomicU64,
    pub refused: AtomicU64,
    pub removed: AtomicU64,
    pub panics: AtomicU64,
    pub failures: AtomicU64,
    /// Tasks that saw their deadline pass. Others may have overrun without looking.
    pub overruns: AtomicU64,
    /// The runs of ticks and of broadcasts, which have no entries.
    pub other_runs: AtomicU64,
    /// A broadcast's copies, or one if it was refused.
    pub copies: AtomicU64,
    /// Entries that a pipe did not take, so that the pool never counted them.
    pub unsent: AtomicU64,
    /// Entries of batches that a cancel cut short, which the pool may not have counted.
    pub maybe_unsent: AtomicU64,
    pub reports_running: AtomicUsize,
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
        self.mark(DROPPED | DROPPING_AS.get());
    }
}

impl Ledger {
    pub fn new(tasks: usize, hears_of_losses: bool) -> Arc<Self> {
        let marks = (0..tasks).map(|_| AtomicU8::new(0)).collect();
        Arc::new(Self { marks, hears_of_losses, ..Self::default() })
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
        if !holds && self.faults.fetch_add(1, Relaxed) < 10 {
            crate::say(fault);
        }
    }

    pub fn mark(&self, number: usize, mark: u8) {
        self.marks[number].fetch_or(mark, Relaxed);
    }

    pub fn is_dropped(&self, number: usize) -> bool {
        self.marks[number].load(Relaxed) & DROPPED != 0
    }

    /// The error must hold the task, untouched.
    pub fn note_refusal<T>(&self, number: usize, refused: &Rejected<T>) {
        self.refused.fetch_add(1, Relaxed);
        let marks = self.marks[number].fetch_or(WAIVED, Relaxed);
        self.expect(marks == 0, format_args!("{refused}, with marks {marks:#b}"));
    }

    /// A handle or a batch must tell the truth about its own task.
    pub fn note_result(&self, number: usize, result: &Result<usize, JoinError>) {
        let marks = self.marks[number].load(Relaxed);
        let fate = marks & (RAN | DROPPED | LOST | RETURNED);
        let is_heard_of = self.hears_of_losses && marks & SCOPED == 0;
        let is_true = match result {
            Ok(output) => *output == number && fate == RAN | DROPPED,
            Err(JoinError::Panicked(_)) => fate == RAN | DROPPED,
            Err(JoinError::Cancelled) => fate == DROPPED && marks & WAIVED != 0,
            Err(JoinError::Discarded | JoinError::Expired) => {
                fate == if is_heard_of { DROPPED | LOST } else { DROPPED }
            }
            // Whoever shut the pool down may still hold the task.
            Err(JoinError::ShutDown | JoinError::SpawnFailed) => {
                self.mark(number, if marks & BATCHED == 0 { 0 } else { WAIVED });
                marks & RAN == 0
            }
            Err(_) => false,
        };
        self.expect(is_true, format_args!("task {number} gave {result:?}, with marks {marks:#b}"));
    }

    /// Compares the last stats of a pool, of whose submissions `series` were periodic tasks.
    pub fn audit(&self, stats: &Stats, series: usize) {
        let marks = &self.marks[..self.issued()];
        let count = |mask, value| {
            marks.iter().filter(|marks| marks.load(Relaxed) & mask == value).count() as u64
        };
        assert_eq!(self.faults.load(Relaxed), 0);
        assert_eq!(count(DROPPED, 0), 0, "a task is still alive");
        for mark in [LOST, RETURNED] {
            assert_eq!(count(RAN | mark, RAN | mark), 0, "a task ran and was handed over");
            assert_eq!(count(SCOPED | mark, SCOPED | mark), 0, "a scoped task was handed over");
        }
        let ran = count(RAN, RAN) + self.other_runs.load(Relaxed);
        assert_eq!(stats.completed + stats.panicked, ran);
        assert_eq!(stats.panicked, self.panics.load(Relaxed));
        assert_eq!(stats.failed, self.failures.load(Relaxed));
        assert!((self.overruns.load(Relaxed)..=ran).contains(&stats.overran), "{stats:?}");

        // A scope answers for its own tasks.
        let unexplained = count(RAN | LOST | RETURNED | WAIVED | SCOPED, 0);
        let losses = stats.discarded + stats.expired + stats.returned;
        let unheard = if self.hears_of_losses { 0 } else { losses };
        assert!(unexplained <= unheard, "{unexplained} tasks vanished: {stats:?}");

        // A batch does not tell which of its items it cancelled, or the pool refused.
        let unrun_items = count(BATCHED | RAN | RETURNED, BATCHED);
        let within = |least: &AtomicU64| least.load(Relaxed)..=least.load(Relaxed) + unrun_items;
        assert!(within(&self.removed).contains(&stats.cancelled), "{stats:?}");
        // Nobody sees the ticks that do not run.
        if series == 0 {
            let offered = marks.len() as u64 + self.copies.load(Relaxed);
            let sent = offered - self.unsent.load(Relaxed);
            let surely_sent = sent - self.maybe_unsent.load(Relaxed);
            assert!((surely_sent..=sent).contains(&stats.submitted), "{sent} were sent: {stats:?}");
            assert!(within(&self.refused).contains(&stats.rejected), "{stats:?}");
        }
    }
}
