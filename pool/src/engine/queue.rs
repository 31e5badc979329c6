//! Where admitted tasks wait. It has no bound of its own, since admission does the counting.
//!
//! A FIFO queue is a lock-free `Injector`. What the `Injector` cannot do (order by priority, look
//! at the oldest, drop the dead) happens in locked [`Levels`], whose jobs all run before any in the
//! `Injector`. A priority queue keeps everything there.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crossbeam_deque::Steal;
use crossbeam_utils::CachePadded;
use pooltask_config::Queue as Kind;

use super::job::{Claimed, Job};
use super::levels::Levels;
use super::patience::{back_off, lock_in_turn};
use super::sync::{AtomicBool, AtomicIsize, Injector, Mutex, MutexGuard};
use super::worker::Worker;

pub(super) struct Queue {
    lock_free: Injector<Job>,
    levels: CachePadded<Mutex<Levels>>,
    /// Set while `levels` has jobs or is being filled, to send workers through its lock.
    detour: CachePadded<AtomicBool>,
    /// About how many jobs were claimed by a canceller or a joiner and left behind. It is exact
    /// at rest, and dips below zero when a worker drops one before its claimant counts it.
    dead: CachePadded<AtomicIsize>,
    is_prioritized: bool,
}

impl Queue {
    pub(super) fn new(kind: Kind) -> Self {
        Self {
            lock_free: Injector::new(),
            levels: CachePadded::default(),
            detour: CachePadded::new(AtomicBool::new(false)),
            dead: CachePadded::new(AtomicIsize::new(0)),
            is_prioritized: kind.is_priority(),
        }
    }

    #[inline]
    pub(super) fn is_prioritized(&self) -> bool {
        self.is_prioritized
    }

    #[inline(always)]
    pub(super) fn push(&self, job: Job, priority: i32) {
        if self.is_prioritized {
            self.push_by_priority(job, priority);
        } else {
            self.lock_free.push(job);
        }
    }

    #[inline(never)]
    fn push_by_priority(&self, job: Job, priority: i32) {
        self.lock().push(job, priority);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lock_free.is_empty() && !self.detour.load(SeqCst)
    }

    /// Claims the next live job for `run`, and returns whether there was one.
    #[inline(always)]
    pub(super) fn take(&self, worker: &Worker, run: impl FnOnce(Claimed<&mut Job>)) -> bool {
        loop {
            let mut next = if self.is_prioritized || self.finds_detour(worker) {
                self.pop_locked(worker)
            } else {
                self.lock_free.steal()
            };
            worker.look_away();
            match &mut next {
                Steal::Empty => return false,
                Steal::Retry => back_off(),
                Steal::Success(job) => match Job::claim_to_run(job) {
                    Some(job) => {
                        run(job);
                        return true;
                    }
                    None => self.count_dead(-1),
                },
            }
        }
    }

    /// The other side of this handshake is `gather`.
    #[inline(always)]
    fn finds_detour(&self, worker: &Worker) -> bool {
        worker.look();
        self.detour.load(SeqCst)
    }

    #[inline(never)]
    fn pop_locked(&self, worker: &Worker) -> Steal<Job> {
        worker.look_away();
        // The levels of a FIFO queue may have been emptied since the detour was seen.
        let none = if self.is_prioritized { Steal::Empty } else { Steal::Retry };
        self.lock().pop().map_or(none, Steal::Success)
    }

    /// Moves every job that has been pushed so far into the levels.
    ///
    /// A worker that stole while this moves older jobs would run its job out of order. So the
    /// detour is set first, and `await_lookers` then waits for each steal that missed it.
    pub(super) fn gather(&self, await_lookers: impl FnOnce()) -> Locked<'_> {
        let mut levels = self.lock();
        let pushed = self.lock_free.len();
        if pushed > 0 && !self.detour.swap(true, SeqCst) {
            await_lookers();
        }
        for _ in 0..pushed {
            let mut steals = std::iter::repeat_with(|| self.lock_free.steal());
            match steals.find(|steal| !steal.is_retry()).and_then(Steal::success) {
                Some(job) => levels.push(job, 0),
                None => break,
            }
        }
        levels
    }

    pub(super) fn count_dead(&self, change: isize) {
        self.dead.fetch_add(change, Relaxed);
    }

    pub(super) fn dead(&self) -> usize {
        self.dead.load(Relaxed).max(0).cast_unsigned()
    }

    fn lock(&self) -> Locked<'_> {
        Locked { levels: lock_in_turn(&self.levels), detour: &self.detour }
    }
}

/// The locked levels. Unlocking them sets or clears the detour.
pub(super) struct Locked<'a> {
    levels: MutexGuard<'a, Levels>,
    detour: &'a AtomicBool,
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let has_jobs = !self.levels.is_empty();
        if self.detour.load(SeqCst) != has_jobs {
            self.detour.store(has_jobs, SeqCst);
        }
    }
}

impl Deref for Locked<'_> {
    type Target = Levels;

    fn deref(&self) -> &Levels {
        &self.levels
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Levels {
        &mut self.levels
    }
}
