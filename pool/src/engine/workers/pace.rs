//! What a worker does on finding the queue empty, before it sleeps. This changes only speed.

use std::time::Duration;

use crate::stock;
use crate::sync::Moment;
use crate::sync::backoff::{Backoff, spin_beside};

/// A worker that slept longer than this is serving a trickle, where waiting awake only burns CPU.
const SHORT_SLEEP: Duration = Duration::from_micros(100);
/// After a burst of this many [steps](super::Worker::steps), which is about 128 tasks, a worker wakes once to free the
/// memory that was kept for reuse. It does so when it has been idle for [`TIDY_AFTER`].
const BURST: u64 = 512;
const TIDY_AFTER: Duration = Duration::from_millis(100);

/// What a worker has learnt of how its tasks arrive.
pub(crate) struct Pace {
    /// The worker's steps when it last freed memory.
    tidied: u64,
    expects_more: bool,
    backoff: Backoff,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { tidied: 0, expects_more: true, backoff: Backoff::new() }
    }

    /// Frees the memory for reuse if that is due, and else says when it will be.
    pub(super) fn tidy_up(&mut self, steps: u64, idle_since: Moment) -> Moment {
        if steps - self.tidied >= BURST && (idle_since + TIDY_AFTER).has_passed() {
            stock::release();
            self.tidied = steps;
        }
        if steps - self.tidied >= BURST { idle_since + TIDY_AFTER } else { Moment::NEVER }
    }

    /// Returns whether work came soon enough to wait for it awake.
    pub(crate) fn await_work(
        &self,
        has_work: impl Fn() -> bool,
        finished: impl Fn() -> u64,
    ) -> bool {
        self.expects_more && spin_beside(finished, Moment::NEVER, has_work)
    }

    /// Lets a submitter that has been admitted put its job in the queue.
    pub(super) fn await_push(&mut self) {
        self.backoff.snooze();
    }

    pub(super) fn was_woken(&mut self) {
        self.backoff = Backoff::new();
    }

    pub(super) fn slept(&mut self, duration: Duration) {
        self.expects_more = duration < SHORT_SLEEP;
    }
}
