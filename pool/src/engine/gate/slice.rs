//! How long a worker stays with one order key while other tasks are queued.
//!
//! Going through the queue for each task would cost more than a small task does, and would leave a key that has half
//! of the work with a hundredth of the turns. So any key keeps its worker for a [`SLICE`]. Up to half of the workers
//! may be *dedicated* to a key for longer, for as long as the other workers keep the queue moving.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use crate::sync::Moment;

const SLICE: Duration = Duration::from_micros(50);
/// A dedicated worker goes back to the queue if no other worker has done so for this long. The system seldom keeps
/// a worker off its processor for longer.
const PATIENCE: Duration = Duration::from_millis(5);

/// What a pool's time slices know of each other. These are hints, and order nothing.
#[derive(Default)]
pub(crate) struct TimeSlices {
    ended: AtomicU64,
    dedicated: AtomicUsize,
}

/// One worker's stay with one key.
pub(crate) struct TimeSlice<'a> {
    all: &'a TimeSlices,
    review_at: Moment,
    /// For a dedicated worker: how many slices had ended at its last review.
    ended_seen: Option<u64>,
}

impl TimeSlices {
    #[inline]
    pub(crate) fn begin(&self) -> TimeSlice<'_> {
        TimeSlice { all: self, review_at: Moment::after(SLICE), ended_seen: None }
    }
}

impl TimeSlice<'_> {
    /// Whether the worker may run the key's next task, though other work is waiting for one of the pool's `threads`.
    #[inline]
    pub(crate) fn may_go_on(&mut self, threads: impl FnOnce() -> usize) -> bool {
        let now = Moment::now();
        now < self.review_at && !cfg!(pooltask_loom) || self.review(now, threads())
    }

    fn review(&mut self, now: Moment, threads: usize) -> bool {
        let ended = self.all.ended.load(Relaxed);
        let dedicate = |count| (count < threads / 2).then_some(count + 1);
        let goes_on = match self.ended_seen {
            Some(seen) => seen != ended,
            // One long task may have used up the patience already.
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

impl Drop for TimeSlice<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.ended_seen.is_some() {
            self.all.dedicated.fetch_sub(1, Relaxed);
        }
        // Two slices that end at once may count as one, which is enough.
        self.all.ended.store(self.all.ended.load(Relaxed) + 1, Relaxed);
    }
}

#[cfg(all(test, not(pooltask_loom)))]
mod tests {
    use super::*;

    fn goes_on(slice: &mut TimeSlice<'_>) -> bool {
        slice.review(slice.review_at, 4)
    }

    #[test]
    fn half_of_the_workers_may_be_dedicated_at_once() {
        let all = TimeSlices::default();
        let mut slices = [(); 3].map(|()| all.begin());
        assert_eq!(slices.each_mut().map(goes_on), [true, true, false]);
        drop(slices);
        assert!(goes_on(&mut all.begin()));
    }

    #[test]
    fn a_dedicated_worker_stays_only_while_other_slices_end() {
        let all = TimeSlices::default();
        let mut slice = all.begin();
        assert!(goes_on(&mut slice));
        drop(all.begin());
        assert!(goes_on(&mut slice));
        assert!(!goes_on(&mut slice));
    }

    #[test]
    fn a_worker_is_not_dedicated_after_one_long_task() {
        let all = TimeSlices::default();
        let mut slice = all.begin();
        assert!(!slice.review(slice.review_at + 2 * PATIENCE, 4));
    }
}
