//! What a worker does on finding the queue empty, before it sleeps. This changes only speed.

use std::mem;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::stock;
use crate::sync::Moment;
use crate::sync::backoff::{Adaptive, Backoff, Yields, spin_beside};

/// A worker that slept longer than this is serving a trickle, where waiting awake only burns CPU.
const SHORT_SLEEP: Duration = Duration::from_micros(100);
/// A worker that has run this many tasks and caught up may be just behind a producer.
const STREAK: u64 = 8;
/// It then lets the producer get ahead, for this many slices of this length. Twice as long, and
/// large tasks leave the cache before they run.
const PAUSE_SLICES: u32 = 3;
const PAUSE_SLICE: Duration = Duration::from_micros(4);
/// A producer that submits fewer tasks than this in a slice gains nothing from the pause.
const TASKS_IN_SLICE: u64 = 2;
/// A worker that has run this many tasks wakes once, after this long idle, to free the memory for reuse.
const BURST: u64 = 128;
const TIDY_AFTER: Duration = Duration::from_millis(100);

/// Tells pausing workers that someone has begun to wait for their results. It orders nothing.
#[derive(Default)]
pub(crate) struct Hurry(AtomicU32);

impl Hurry {
    /// Signals that race may count as one, which is enough.
    #[inline]
    pub(crate) fn signal(&self) {
        self.0.store(self.0.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

/// What a worker has learnt of how its tasks arrive.
pub(crate) struct Pace {
    /// How many tasks it has run, and how many it had when its streak began and when it last freed memory.
    ran: u64,
    streak_began: u64,
    tidied: u64,
    expects_more: bool,
    hurry_seen: u32,
    pausing: Adaptive,
    backoff: Backoff,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self {
            ran: 0,
            streak_began: 0,
            tidied: 0,
            expects_more: true,
            hurry_seen: 0,
            pausing: Adaptive::NEW,
            backoff: Backoff::new(),
        }
    }

    #[inline]
    pub(crate) fn ran_tasks(&mut self, count: u64) {
        self.ran += count;
    }

    /// Frees the memory for reuse if that is due, and else says when it will be.
    pub(super) fn tidy_up(&mut self, idle_since: Moment) -> Moment {
        if self.ran - self.tidied >= BURST && (idle_since + TIDY_AFTER).has_passed() {
            stock::release();
            self.tidied = self.ran;
        }
        if self.ran - self.tidied >= BURST { idle_since + TIDY_AFTER } else { Moment::NEVER }
    }

    /// Taking each task as it is pushed would move the queue's lines between cores for every one, so a
    /// worker stays away while a producer is busy and nobody is waiting.
    pub(crate) fn let_producer_lead(&mut self, hurry: &Hurry, admitted: impl Fn() -> u64) {
        static OFF: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| std::env::var_os("NOPAUSE").is_some());
        if *OFF || self.ran - self.streak_began < STREAK || cfg!(pooltask_loom) {
            return;
        }
        (self.streak_began, self.expects_more) = (self.ran, true);
        let seen = hurry.0.load(Relaxed);
        if seen == self.hurry_seen {
            self.pausing.attempt(|| pause(|| hurry.0.load(Relaxed) != seen, admitted));
        }
        self.hurry_seen = hurry.0.load(Relaxed);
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
        if !self.expects_more {
            self.streak_began = self.ran;
        }
    }
}

/// Returns whether the producer kept submitting for the whole pause. One that had to wait has only lost by it.
fn pause(is_hurried: impl Fn() -> bool, admitted: impl Fn() -> u64) -> bool {
    let mut before = admitted();
    for _ in 0..PAUSE_SLICES {
        let end = Moment::after(PAUSE_SLICE);
        if Yields::beside(&admitted)
            .find(|&now| now >= end || is_hurried())
            .is_none_or(|now| now < end)
        {
            return false;
        }
        let now = admitted();
        if now < mem::replace(&mut before, now) + TASKS_IN_SLICE {
            return false;
        }
    }
    true
}
