//! How a thread waits before it sleeps. Every tuned length of a wait is here.
//!
//! Waking a thread costs tens of microseconds, and a cache line crosses between cores in 50 to 300
//! nanoseconds. So a short wait is cheapest awake, and off the lines that the other side writes.
//! Nothing here changes what a pool does, only how fast, and the models skip all of it.

use std::cell::Cell;
use std::mem;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::clock::Moment;
use super::sync::{Mutex, MutexGuard, hint, thread};

/// Looks before the first yield: about a microsecond, a small task's round trip between cores.
const SPINS: u32 = 24;
/// Idle steps between two looks. Each look takes the line away from the thread that is writing it.
const SPIN_GAP: u32 = 2;
/// Yields before a thread sleeps: about what waking it would cost.
const YIELDS: u32 = 24;
/// A worker that slept longer than this is serving a trickle, where waiting awake only burns CPU.
const SHORT_SLEEP: Duration = Duration::from_micros(100);
/// How long the loser of a race for the queue leaves it to the winner, who meanwhile moves a hundred
/// tasks with the lines in its own cache.
const BACK_OFF: Duration = Duration::from_micros(5);
/// A worker that has run this many tasks and caught up may be on a producer's heels.
const STREAK: u32 = 8;
/// It then lets the producer get ahead, for this many slices of this length. Twice as long, and
/// large tasks leave the cache before they run.
const PAUSE_SLICES: u32 = 3;
const PAUSE_SLICE: Duration = Duration::from_micros(4);
/// A producer that submits fewer tasks than this in a slice gains nothing from the pause.
const TASKS_IN_SLICE: u64 = 2;
/// What keeps failing is still tried once in this many times, in case the load has changed.
const LONGEST_SKIP: u32 = 255;

/// Skips a tactic for twice as long each time that it fails in a row.
#[derive(Clone, Copy)]
struct Doubt {
    skips_left: u32,
    next_skip: u32,
}

impl Doubt {
    const NONE: Self = Self { skips_left: 0, next_skip: 0 };

    /// Returns whether the tactic was tried and worked.
    fn try_out(&mut self, tactic: impl FnOnce() -> bool) -> bool {
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return false;
        }
        let worked = tactic();
        let next_skip = LONGEST_SKIP.min(2 * self.next_skip + 1);
        *self = if worked { Self::NONE } else { Self { skips_left: self.next_skip, next_skip } };
        worked
    }
}

/// Waits a few microseconds for `ready`, and returns whether it came.
pub(crate) fn linger(mut ready: impl FnMut() -> bool) -> bool {
    // Spinning fails every time that the other thread needs this CPU, or its task is long.
    thread_local!(static SPINNING: Cell<Doubt> = const { Cell::new(Doubt::NONE) });

    let is_ready = ready();
    if is_ready || cfg!(loom) {
        return is_ready;
    }
    let mut ready_after = |wait: fn()| {
        wait();
        ready()
    };
    let spin = || (0..SPIN_GAP).for_each(|_| hint::spin_loop());
    let mut doubt = SPINNING.get();
    let came = doubt.try_out(|| (0..SPINS).any(|_| ready_after(spin)));
    SPINNING.set(doubt);
    came || (0..YIELDS).any(|_| ready_after(give_way))
}

/// Lets another thread finish a step that takes it a few instructions, unless it was preempted.
pub(crate) fn give_way() {
    thread::yield_now();
}

/// For the loser of a compare-and-swap.
#[cold]
pub(super) fn back_off() {
    let end = Moment::after(BACK_OFF);
    give_way();
    while !cfg!(loom) && !end.has_passed() {
        give_way();
    }
}

/// Takes a lock that every task passes through, without the system calls of sleeping on it.
#[inline]
pub(super) fn lock_in_turn<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in (0..YIELDS).filter(|_| !cfg!(loom)) {
        match mutex.try_lock() {
            Some(guard) => return guard,
            None => back_off(),
        }
    }
    mutex.lock()
}

/// Tells pausing workers that someone has begun to wait for their results.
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
pub(super) struct Pace {
    streak: u32,
    expects_more: bool,
    hurry_seen: u32,
    pausing: Doubt,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { streak: 0, expects_more: true, hurry_seen: 0, pausing: Doubt::NONE }
    }

    #[inline]
    pub(super) fn ran_task(&mut self) {
        self.streak = self.streak.saturating_add(1);
    }

    /// On an empty queue. Taking each task as it is pushed would move the queue's lines between
    /// cores for every one, so a worker stays away while a producer is busy and nobody is waiting.
    pub(super) fn let_producer_lead(&mut self, hurry: &Hurry, admitted: impl Fn() -> u64) {
        if self.streak < STREAK || cfg!(loom) {
            return;
        }
        (self.streak, self.expects_more) = (0, true);
        let seen = hurry.0.load(Relaxed);
        if seen == self.hurry_seen {
            self.pausing.try_out(|| pause(|| hurry.0.load(Relaxed) != seen, admitted));
        }
        self.hurry_seen = hurry.0.load(Relaxed);
    }

    /// Returns whether work came soon enough to wait for it awake.
    pub(super) fn await_work(&self, has_work: impl Fn() -> bool) -> bool {
        self.expects_more && linger(has_work)
    }

    pub(super) fn slept(&mut self, duration: Duration) {
        self.expects_more = duration < SHORT_SLEEP;
        if !self.expects_more {
            self.streak = 0;
        }
    }
}

/// Returns whether the producer kept submitting for as long as the pause lasted.
fn pause(is_hurried: impl Fn() -> bool, admitted: impl Fn() -> u64) -> bool {
    let mut before = admitted();
    for _ in 0..PAUSE_SLICES {
        let end = Moment::after(PAUSE_SLICE);
        while !end.has_passed() {
            if is_hurried() {
                return true;
            }
            give_way();
        }
        let now = admitted();
        if now < mem::replace(&mut before, now) + TASKS_IN_SLICE {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_tactic_is_tried_ever_less_often_until_it_works() {
        let (mut doubt, mut tried) = (Doubt::NONE, Vec::new());
        for chance in 0..1_030 {
            let worked = doubt.try_out(|| {
                tried.push(chance);
                chance > 1_000
            });
            assert_eq!(worked, chance >= 1_023);
        }
        assert_eq!(tried[..13], [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 767, 1_023, 1_024]);
    }
}
