//! How long a thread stays awake before it sleeps. Every tuned constant of the engine is here.
//!
//! Waking a thread costs tens of microseconds, and a cache line crosses between cores in a few
//! hundred nanoseconds. So a short wait is cheapest awake, and cheapest off the lines that the
//! other side is writing. Nothing here affects what a pool does, only how fast.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::clock::Moment;
use super::sync::{hint, thread};

/// Checks before the first yield.
const SPINS: u32 = 32;
/// Yields before a thread sleeps.
const YIELDS: u32 = 24;
/// A worker whose last sleep was longer than this expects a trickle, and sleeps without spinning.
const SHORT_SLEEP: Duration = Duration::from_micros(100);
/// A worker that ran this many tasks in a row is following a producer.
const STREAK: u32 = 8;
/// How long such a worker lets the producer get ahead.
const PAUSE: Duration = Duration::from_micros(9);

/// Waits a few microseconds for `ready`, and returns whether it came.
pub(crate) fn linger(mut ready: impl FnMut() -> bool) -> bool {
    if cfg!(loom) {
        return ready();
    }
    for attempt in 0..SPINS + YIELDS {
        if ready() {
            return true;
        }
        if attempt < SPINS { hint::spin_loop() } else { thread::yield_now() }
    }
    false
}

/// Lets another thread finish a step that takes it a few instructions, unless it was preempted.
pub(crate) fn give_way() {
    thread::yield_now();
}

/// Losses of a compare-and-swap in a row.
pub(super) struct Contention(());

impl Contention {
    #[inline]
    pub(super) fn new() -> Self {
        Self(())
    }

    /// Leaves the contested line to the winner for a while.
    #[cold]
    pub(super) fn back_off(&mut self) {
        thread::yield_now();
    }
}

/// Tells pausing workers that someone is waiting for their results.
#[derive(Default)]
pub(crate) struct Hurry(AtomicU32);

impl Hurry {
    #[inline]
    pub(crate) fn signal(&self) {
        self.0.store(self.0.load(Relaxed).wrapping_add(1), Relaxed);
    }
}

/// What a worker has learnt of the rate at which tasks arrive.
pub(super) struct Pace {
    streak: u32,
    expects_more: bool,
    hurry_seen: u32,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { streak: 0, expects_more: true, hurry_seen: 0 }
    }

    #[inline]
    pub(super) fn ran_task(&mut self) {
        self.streak = self.streak.saturating_add(1);
    }

    /// Waits on an empty queue for as long as is likely to pay, and returns whether work came.
    pub(super) fn await_work(&mut self, hurry: &Hurry, has_work: impl Fn() -> bool) -> bool {
        if std::mem::take(&mut self.streak) >= STREAK && !cfg!(loom) {
            self.expects_more = true;
            let end = Moment::after(PAUSE);
            while hurry.0.load(Relaxed) == self.hurry_seen && !end.has_passed() {
                thread::yield_now();
            }
            self.hurry_seen = hurry.0.load(Relaxed);
        }
        self.expects_more && linger(has_work)
    }

    pub(super) fn slept(&mut self, duration: Duration) {
        self.expects_more = duration < SHORT_SLEEP;
    }
}
