//! How a thread waits without sleeping.
//!
//! Waking a thread costs tens of microseconds, and a cache line crosses between cores in 50 to 300
//! nanoseconds. So a short wait is cheapest if the thread stays awake, and seldom reads the cache
//! lines that the other side is writing. Nothing here changes what a pool does, only how fast, and
//! the loom models skip all of it.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{hint, mem};

use crossbeam_utils::CachePadded;

use super::clock::{Moment, nanos};
use super::machine::thread;

/// Checks before the first yield: about a microsecond, a small task's round trip between cores.
const SPINS: u32 = 24;
/// Idle steps between two checks. Each check takes the line away from the thread that is writing it.
const SPIN_GAP: u32 = 2;
/// Yields before a thread sleeps: about what waking it would cost.
const YIELDS: u32 = 24;
/// A yield that takes longer than this has given a time slice away.
const SLOW_YIELD: Duration = Duration::from_micros(500);
/// A slow yield does no harm if other workers meanwhile end a task at least this often.
const BRISK_SERVICE: Duration = Duration::from_micros(50);
const LONGEST_PENALTY: Duration = Duration::from_secs(1);
/// A wait whose deadline is nearer than this does not yield, since one slow yield could make it
/// late.
const NEAR_DEADLINE: Duration = Duration::from_millis(500);
/// How long a thread pauses after losing a race for the queue. The winner meanwhile moves about a
/// hundred tasks, with the queue's cache lines to itself.
const CONTENTION_PAUSE: Duration = Duration::from_micros(5);
/// How long to sleep once yielding has not helped. A yield does not let a thread of a lower
/// priority run, and a sleep does.
const NAP: Duration = Duration::from_micros(50);
/// A consumer lets a producer lead for this many slices of this length. Twice as long, and large tasks leave the cache
/// before they run.
const PAUSE_SLICES: u32 = 3;
const PAUSE_SLICE: Duration = Duration::from_micros(4);
/// Spinning that keeps failing is skipped at most this many times in a row, in case the load has
/// changed.
const LONGEST_SKIP: u32 = 255;

/// Waits a few microseconds for `is_ready`, and returns whether it came. The wait must end by `deadline`.
pub(crate) fn spin_until(deadline: Moment, is_ready: impl FnMut() -> bool) -> bool {
    spin_beside(|| 0, deadline, is_ready)
}

/// Like [`spin_until`], for a worker. `served` counts the tasks that the pool's other workers end,
/// as for [`Yields::beside`].
pub(crate) fn spin_beside(
    served: impl Fn() -> u64,
    deadline: Moment,
    mut is_ready: impl FnMut() -> bool,
) -> bool {
    // Spinning fails every time that the other thread needs this CPU, or its task is long.
    thread_local!(static SPINNING: Cell<Adaptive> = const { Cell::new(Adaptive::NEW) });

    let was_ready = is_ready();
    if was_ready || cfg!(pooltask_loom) || deadline.has_passed() {
        return was_ready;
    }
    let mut spinning = SPINNING.get();
    let came = spinning.attempt(|| spin(|| is_ready().then_some(())).is_some());
    SPINNING.set(spinning);
    if came || (deadline != Moment::NEVER && deadline < Moment::after(NEAR_DEADLINE)) {
        return came;
    }
    Yields::beside(served).take(YIELDS as usize).any(|_| is_ready())
}

/// Tells a queue's consumers that some thread has begun to wait for them. It orders nothing.
#[derive(Default)]
pub(crate) struct Hurry(CachePadded<AtomicU32>);

impl Hurry {
    /// Signals that race may count as one, which is enough.
    #[inline]
    pub(crate) fn signal(&self) {
        self.0.store(self.0.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Stays away from the queue for a few microseconds, while a producer keeps pushing and nobody
    /// waits. A consumer that took each task as it was pushed would move the queue's cache lines
    /// between cores for every one.
    pub(crate) fn let_producer_lead(&self, pushed: impl Fn() -> u64) {
        // The count of signals at this thread's last call, and how its pauses have gone.
        thread_local!(static LAST: Cell<(u32, Adaptive)> = const { Cell::new((0, Adaptive::NEW)) });

        let (signals, mut pausing) = LAST.get();
        let is_hurried = || cfg!(pooltask_loom) || self.0.load(Relaxed) != signals;
        let producer_is_busy = |_| {
            let (before, end) = (pushed(), Moment::after(PAUSE_SLICE));
            let mut yields = Yields::beside(&pushed).take_while(|_| !is_hurried());
            yields.any(|now| now >= end) && pushed() > before + 1
        };
        if !is_hurried() {
            pausing.attempt(|| (0..PAUSE_SLICES).all(producer_is_busy));
        }
        LAST.set((self.0.load(Relaxed), pausing));
    }
}

/// Tries again for about a microsecond.
#[cold]
pub(crate) fn retry_briefly<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    if cfg!(pooltask_loom) { None } else { spin(attempt) }
}

#[inline]
fn spin<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    (0..SPINS).find_map(|_| {
        (0..SPIN_GAP).for_each(|_| hint::spin_loop());
        attempt()
    })
}

/// An iterator that yields the processor once for each item, and ends when yielding is no longer
/// cheap. Each item is the time after its yield.
///
/// If another thread wants the CPU for long, a yield gives it a whole time slice, whereas a sleeper
/// that is woken gets the CPU back at once. So the iterator ends after a slow yield. Unless other
/// workers kept the tasks moving meanwhile, this thread also gets a [`Penalty`]: it does not yield
/// for a while, and for longer each time that yields are still slow.
pub(crate) struct Yields<F> {
    now: Moment,
    served: F,
    served_at_first: u64,
}

#[derive(Clone, Copy)]
struct Penalty {
    until: Moment,
    length: Duration,
}

thread_local! {
    static PENALTY: Cell<Penalty> =
        const { Cell::new(Penalty { until: Moment::START, length: Duration::ZERO }) };
}

impl<F: Fn() -> u64> Yields<F> {
    /// `served` counts the tasks that other threads end in this one's stead.
    pub(crate) fn beside(served: F) -> Self {
        Self { now: Moment::now(), served_at_first: served(), served }
    }

    fn was_covered_for(&self, absence: Duration) -> bool {
        (self.served)() - self.served_at_first >= nanos(absence) / nanos(BRISK_SERVICE)
    }
}

impl<F: Fn() -> u64> Iterator for Yields<F> {
    type Item = Moment;

    fn next(&mut self) -> Option<Moment> {
        let Penalty { until, length } = PENALTY.get();
        if self.now < until {
            return None;
        }
        thread::yield_now();
        let before = mem::replace(&mut self.now, Moment::now());
        let took = self.now.since(before);
        if took <= SLOW_YIELD {
            return Some(self.now);
        }
        if !self.was_covered_for(took) {
            let is_still_slow = before < until + length;
            let length = if is_still_slow { 8 * length } else { took }.min(LONGEST_PENALTY);
            PENALTY.set(Penalty { until: self.now + length, length });
        }
        None
    }
}

/// The pauses of a loop that waits for another thread to finish a step. The step takes a few
/// instructions, unless that thread has been preempted.
pub(crate) struct Backoff {
    waits: u32,
}

impl Backoff {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { waits: 0 }
    }

    /// Lets the other thread finish its step.
    #[cold]
    pub(crate) fn snooze(&mut self) {
        self.waits = self.waits.saturating_add(1);
        if self.waits < 10 * YIELDS || cfg!(pooltask_loom) {
            thread::yield_now();
        } else {
            std::thread::sleep(NAP);
        }
    }

    /// For the loser of a compare-and-swap.
    #[cold]
    pub(crate) fn after_contention(&mut self) {
        let end = Moment::after(CONTENTION_PAUSE);
        self.snooze();
        while !cfg!(pooltask_loom) && !end.has_passed() {
            thread::yield_now();
        }
    }
}

/// Skips a tactic for twice as long each time that it fails in a row.
#[derive(Clone, Copy)]
struct Adaptive {
    skips_left: u32,
    next_skip: u32,
}

impl Adaptive {
    const NEW: Self = Self { skips_left: 0, next_skip: 0 };

    /// Returns whether the tactic was tried and worked.
    fn attempt(&mut self, tactic: impl FnOnce() -> bool) -> bool {
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return false;
        }
        let worked = tactic();
        let next_skip = LONGEST_SKIP.min(2 * self.next_skip + 1);
        *self = if worked { Self::NEW } else { Self { skips_left: self.next_skip, next_skip } };
        worked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_tactic_is_tried_ever_less_often_until_it_works() {
        let (mut adaptive, mut tried) = (Adaptive::NEW, Vec::new());
        for chance in 0..1_030 {
            let worked = adaptive.attempt(|| {
                tried.push(chance);
                chance > 1_000
            });
            assert_eq!(worked, chance >= 1_023);
        }
        assert_eq!(tried[..13], [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 767, 1_023, 1_024]);
    }
}
