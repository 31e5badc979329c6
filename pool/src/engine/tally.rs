//! The counters behind [`Stats`](crate::Stats). No decision reads them.
//!
//! They are `Relaxed`. Each is bumped before its task counts as finished or resolves, which is what
//! shows it to a thread that waited for either.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::histogram::AtomicHistogram;
use super::sync::BriefLock;

#[inline]
pub(crate) fn bump(counter: &AtomicU64) {
    counter.fetch_add(1, Relaxed);
}

/// For a counter with one writer at a time, which needs no atomic addition.
#[inline]
pub(super) fn add_alone(counter: &AtomicU64, more: u64) {
    counter.store(counter.load(Relaxed) + more, Relaxed);
}

/// What every run adds to. It has one writer at a time: each worker has its own.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) completed: AtomicU64,
    pub(super) wait: AtomicHistogram,
    pub(super) run: AtomicHistogram,
}

impl Tally {
    #[inline]
    pub(super) fn count_completed(&self) {
        add_alone(&self.completed, 1);
    }

    /// The wait is unknown for a task that was queued before `timing` was turned on.
    pub(super) fn record_times(&self, waited: Option<Duration>, ran: Duration) {
        if let Some(waited) = waited {
            self.wait.record(waited);
        }
        self.run.record(ran);
    }

    pub(super) fn absorb(&self, other: &Self) {
        add_alone(&self.completed, other.completed.load(Relaxed));
        self.wait.absorb(&other.wait);
        self.run.absorb(&other.run);
    }
}

/// What is rare enough for a whole pool to share.
#[derive(Default)]
pub(crate) struct Counters {
    /// Submissions that were not an admission: refused, scheduled, or put in an evicted task's
    /// seat. Caller-runs are counted apart.
    pub(crate) unseated: AtomicU64,
    /// Admissions that were not a submission: due timers, and tasks whose thread was refused.
    pub(crate) reseated: AtomicU64,
    pub(crate) caller_ran: AtomicU64,
    pub(crate) panicked: AtomicU64,
    pub(crate) cancelled: AtomicU64,
    pub(crate) discarded: AtomicU64,
    pub(crate) expired: AtomicU64,
    pub(crate) rejected: AtomicU64,
    pub(crate) returned: AtomicU64,
    pub(crate) skipped: AtomicU64,
    /// Inline runs, and those of workers that have left.
    pub(super) other_runs: BriefLock<Tally>,
}
