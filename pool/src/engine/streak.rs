//! How long a worker stays with one order key while other tasks are queued.
//!
//! Going through the queue for each task would cost more than a small task does, and would leave a key that has half
//! of the work with a hundredth of the turns. So any key keeps its worker for a [`SLICE`]. Up to half of the workers
//! may be *dedicated* to a key for longer, for as long as the others keep the queue moving.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::lanes::Lease;
use crate::sync::Moment;

const SLICE: Duration = Duration::from_micros(50);
/// A dedicated worker goes back to the queue if no other has for this long. The system may keep one waiting for less.
const PATIENCE: Duration = Duration::from_millis(5);

/// What a pool's streaks know of each other. It orders nothing.
#[derive(Default)]
pub(super) struct Streaks {
    ended: AtomicU64,
    dedicated: AtomicUsize,
}

pub(super) struct Streak<'a> {
    all: &'a Streaks,
    review_at: Moment,
    /// For a dedicated worker: how many streaks had ended at its last review.
    ended_seen: Option<u64>,
    pub(super) lease: Option<Lease>,
}

impl Streaks {
    #[inline]
    pub(super) fn begin(&self) -> Streak<'_> {
        Streak { all: self, review_at: Moment::after(SLICE), ended_seen: None, lease: None }
    }
}

impl Streak<'_> {
    /// For a pool of this many threads, in which a task is queued that has none.
    #[inline]
    pub(super) fn may_go_on(&mut self, threads: usize) -> bool {
        let now = Moment::now();
        now < self.review_at && !cfg!(pooltask_loom) || self.review(now, threads)
    }

    fn review(&mut self, now: Moment, threads: usize) -> bool {
        let ended = self.all.ended.load(Relaxed);
        let dedicate = |count| (count < threads / 2).then_some(count + 1);
        let goes_on = match self.ended_seen {
            Some(seen) => seen != ended,
            // One long task has used up the patience already.
            None => {
                now < self.review_at + PATIENCE
                    && self.all.dedicated.fetch_update(Relaxed, Relaxed, dedicate).is_ok()
            }
        };
        if goes_on {
            (self.review_at, self.ended_seen) = (now + PATIENCE, Some(ended));
        }
        goes_on
    }
}

impl Drop for Streak<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.ended_seen.is_some() {
            self.all.dedicated.fetch_sub(1, Relaxed);
        }
        // Two that race may count as one, which is enough.
        self.all.ended.store(self.all.ended.load(Relaxed) + 1, Relaxed);
    }
}
