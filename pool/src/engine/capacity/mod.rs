//! How much a pool has taken on: its places, held tasks, weight and threads, and its phase.
//!
//! A task takes a *place* from its admission until it has ended. Some of those tasks are *held* at
//! the gate, and need no thread. Some threads are *engaged* in what takes no place: a batch or a
//! broadcast. So
//!
//! ```text
//! places = admitted − finished          which the bounds limit
//! work   = places − held + engaged      which decides how many workers are awake
//! ```
//!
//! Each access is `SeqCst` unless a comment says otherwise, as one side of a handshake in the
//! engine's README.

mod ctl;
mod limits;
mod weight;

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crossbeam_utils::CachePadded;

pub(crate) use self::ctl::{Ctl, Phase};
pub(crate) use self::limits::Limits;
use self::weight::Weight;
use super::gate::Class;
use crate::raw::ring::{Tail, Vacancy};
use crate::sync::backoff::Backoff;
use crate::sync::{AtomicBool, AtomicU64, SpinLock};
use crate::task::Job;

/// Fields are padded apart by who writes them.
pub(crate) struct Capacity {
    /// The [`Ctl`] word. Submitters write it.
    ctl: Tail<Job>,
    /// A copy of `ctl`'s phase having reached `Stop`, which workers read without sharing `ctl`'s
    /// cache line.
    is_stopped: AtomicBool,
    /// [`own_places`](Self::own_places) is this, less half of `finished`. Nearly always zero.
    own_mark: AtomicU64,
    ended: CachePadded<Ended>,
    /// The submitters' copy of `ended.finished`. The copy is never too high, so it never admits too
    /// much.
    finished_lately: CachePadded<AtomicU64>,
    holds: CachePadded<Holds>,
    pub(crate) weight: Weight,
    engaged: CachePadded<AtomicU64>,
    /// The count of each kind of [`Pin`], in one word, so that one load shows whether there is any.
    pins: CachePadded<AtomicU64>,
}

/// Workers write these.
#[derive(Default)]
struct Ended {
    /// How many admitted tasks have given up their places.
    finished: AtomicU64,
    /// How many tasks have stopped being held.
    released: AtomicU64,
}

/// Submitters write these.
#[derive(Default)]
struct Holds {
    /// How many tasks have ever been held. Written under the lock, with `Release` for the load in
    /// `held`.
    count: AtomicU64,
    /// The submitters' copy of `ended.released`. Its lock makes the bound on held tasks exact.
    released_lately: SpinLock<u64>,
}

/// What a task needs besides a place.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) weight: u64,
    pub(crate) is_held: bool,
}

/// The most that the pool may have taken on, once a task is in.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) places: u64,
    pub(crate) held: u64,
    pub(crate) weight: u64,
    /// The unfinished tasks of the task's order key.
    pub(crate) per_key: usize,
    /// How much of the `queue` of the task's type is kept for others. `None` lifts that bound.
    pub(crate) type_queue: Option<u64>,
    /// The last phase that lets the task in.
    pub(crate) phase: Phase,
    /// How many threads the pool had when `places` was worked out. If one has retired since, the
    /// task is refused.
    pub(crate) threads: usize,
}

impl Bounds {
    /// For a task that would deadlock if it kept to the bounds.
    pub(crate) fn lifted(self) -> Self {
        let [places, held, weight] = [u64::MAX; 3];
        Self { places, held, weight, per_key: usize::MAX, type_queue: None, ..self }
    }
}

/// What keeps a task out of a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lack {
    Place,
    Weight,
    /// The task would be held behind its key, and the queue's bound of held tasks is reached.
    Held,
    /// The same, for a task of this class that the throttle would hold.
    Throttled(Class),
    /// The `queue` of the task's type is full.
    TypeQueue(Class),
    /// The task's key has `max_per_key` tasks, or an earlier task of the key waits in the line.
    Key,
    /// The pool has been shut down.
    Phase,
}

/// What keeps a pool from being idle, and from terminating, without taking a place.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Pin {
    /// A task that runs on its submitter's or its joiner's thread, or a copy of a broadcast.
    InlineRun = 1,
    /// A batch's runner, accepted jobs in the line, or a task on its way to the `on_dropped` hook.
    Other = 1 << 32,
}

/// The counts, read one after another. A race can make `places` too low and `work` too high, but
/// never the reverse, so that no task is refused beside a free place, and no worker sleeps beside a
/// task.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) ctl: Ctl,
    pub(crate) places: u64,
    pub(crate) held: u64,
    pub(crate) engaged: u64,
    pub(crate) work: u64,
}

impl Capacity {
    pub(crate) fn new(ctl: Tail<Job>) -> Self {
        let (is_stopped, own_mark, ended, finished_lately, holds, weight, engaged, pins) =
            Default::default();
        Self { ctl, is_stopped, own_mark, ended, finished_lately, holds, weight, engaged, pins }
    }

    #[inline(always)]
    pub(crate) fn ctl(&self) -> Ctl {
        Ctl(self.ctl.load())
    }

    /// Takes a place and `cost`. Returns the control word as the admission left it, and the task's
    /// slot in the ring.
    ///
    /// A failure may have held weight for a moment, so the caller then offers that weight to the
    /// line.
    #[inline(always)]
    pub(crate) fn try_acquire(
        &self,
        cost: Cost,
        bounds: Bounds,
    ) -> Result<(Ctl, Vacancy<'_, Job>), Lack> {
        let mut holding = cost.is_held.then(|| self.holds.released_lately.lock_ahead());
        if let Some(released) = &mut holding
            && self.holds.count.load(Acquire) - **released >= bounds.held
        {
            **released = self.ended.released.load(SeqCst);
            if self.holds.count.load(Acquire) - **released >= bounds.held {
                return Err(Lack::Held);
            }
        }
        if cost.weight > 0 && !self.weight.acquire(cost.weight, bounds.weight) {
            return Err(Lack::Weight);
        }
        let place = self.take_place(bounds).inspect_err(|_| self.weight.release(cost.weight))?;
        // Counted after the place, so that `work` is never too low.
        if cost.is_held {
            self.holds.count.store(self.holds.count.load(Acquire) + 1, Release);
        }
        Ok(place)
    }

    #[inline(always)]
    fn take_place(&self, bounds: Bounds) -> Result<(Ctl, Vacancy<'_, Job>), Lack> {
        loop {
            let ctl = self.ctl();
            if ctl.phase() > bounds.phase {
                return Err(Lack::Phase);
            } else if ctl.threads() < bounds.threads || !self.has_fewer(ctl, bounds.places) {
                return Err(Lack::Place);
            } else if let Some(slot) = self.ctl.claim(ctl.0, ctl.0) {
                return Ok((ctl.plus_task(), slot));
            }
            Backoff::new().after_contention();
        }
    }

    /// Whether [`try_acquire`](Self::try_acquire) would succeed just now.
    pub(crate) fn check(&self, cost: Cost, bounds: Bounds) -> Result<(), Lack> {
        let ctl = self.ctl();
        if ctl.phase() > bounds.phase {
            Err(Lack::Phase)
        } else if cost.is_held && self.held() >= bounds.held {
            Err(Lack::Held)
        } else if self.weight.shortfall(cost.weight, bounds.weight) > 0 {
            Err(Lack::Weight)
        } else if !self.has_fewer(ctl, bounds.places) {
            Err(Lack::Place)
        } else {
            Ok(())
        }
    }

    /// Whether `ctl` has fewer than `places` taken. The workers' cache line is read only if the
    /// submitters' copy of `finished` does not show that.
    #[inline(always)]
    pub(crate) fn has_fewer(&self, ctl: Ctl, places: u64) -> bool {
        // `finished_lately` is stored with `Release` and loaded with `Acquire`, so a submitter that
        // trusts the copy also sees all that the finished tasks did.
        ctl.unfinished(self.finished_lately.load(Acquire)) < places || {
            let finished = self.finished();
            self.finished_lately.store(finished, Release);
            ctl.unfinished(finished) < places
        }
    }

    pub(crate) fn load(&self) -> Load {
        // `work` is too high at worst, since the counts that it subtracts are read before the
        // counts that it adds.
        let (ctl, finished) = (self.ctl(), self.finished());
        let (held, engaged) = (self.held(), self.engaged());
        let work = self.ctl().unfinished(finished).saturating_sub(held) + engaged;
        Load { ctl, places: ctl.unfinished(finished), held, engaged, work }
    }

    pub(crate) fn held(&self) -> u64 {
        self.holds.count.load(SeqCst).saturating_sub(self.ended.released.load(SeqCst))
    }

    /// Counts a task that has a place as held.
    pub(crate) fn hold(&self) {
        let _only_writer = self.holds.released_lately.lock();
        self.holds.count.store(self.holds.count.load(Acquire) + 1, Release);
    }

    /// Counts a held task as runnable. A held task that is removed is released first, and then
    /// finished.
    #[inline]
    pub(crate) fn release_held(&self) {
        self.ended.released.fetch_add(1, SeqCst);
    }

    /// Frees the places of tasks that have ended.
    #[inline(always)]
    pub(crate) fn finish(&self, tasks: u64) {
        self.ended.finished.fetch_add(tasks, SeqCst);
    }

    #[inline]
    pub(crate) fn finished(&self) -> u64 {
        self.ended.finished.load(SeqCst)
    }

    /// How many tasks have ever been admitted.
    pub(crate) fn admitted(&self) -> u64 {
        let finished = self.finished();
        finished + self.ctl().unfinished(finished)
    }

    #[inline]
    pub(crate) fn engaged(&self) -> u64 {
        self.engaged.load(SeqCst)
    }

    pub(crate) fn engage(&self) {
        self.engaged.fetch_add(1, SeqCst);
    }

    pub(crate) fn disengage(&self) {
        self.engaged.fetch_sub(1, SeqCst);
    }

    pub(crate) fn pin(&self, pin: Pin) {
        self.pins.fetch_add(pin as u64, SeqCst);
    }

    pub(crate) fn unpin(&self, pin: Pin) {
        self.pins.fetch_sub(pin as u64, SeqCst);
    }

    pub(crate) fn inline_runs(&self) -> u64 {
        self.pins.load(SeqCst) % Pin::Other as u64
    }

    /// Whether the pool has no task and no pin.
    pub(crate) fn is_idle(&self) -> bool {
        // `finished` is read before the pins, and `ctl` after them. If the two agree, the pool had
        // no task at the moment when the pins were read.
        let finished = self.finished();
        self.pins.load(SeqCst) == 0 && self.ctl().unfinished(finished) == 0
    }

    /// How many places the pool's own tasks may fill, since
    /// [`double_own_queue`](Self::double_own_queue). The number falls by one for every two tasks
    /// that finish. So a tree of tasks keeps its workers busy, and a task that feeds the pool for
    /// ever still comes back under the bound.
    pub(crate) fn own_places(&self) -> u64 {
        self.own_mark.load(SeqCst).saturating_sub(self.finished() / 2)
    }

    /// If the pool is past its `limits`, lets its own tasks queue as many tasks again as are queued
    /// now.
    pub(crate) fn double_own_queue(&self, limits: Limits) {
        let Load { ctl, places, .. } = self.load();
        if places > limits.places(ctl.threads()) {
            self.own_mark.store(2 * places - ctl.threads() as u64 + self.finished() / 2, SeqCst);
        }
    }

    /// Ends the effect of [`double_own_queue`](Self::double_own_queue) at once.
    pub(crate) fn reset_own_queue(&self) {
        if self.own_mark.load(SeqCst) != 0 {
            self.own_mark.store(0, SeqCst);
        }
    }

    pub(crate) fn add_thread(&self) {
        self.update(Ctl::plus_thread);
    }

    /// Fails if the control word is no longer `ctl`, as a task may have been admitted that counts
    /// on the thread.
    pub(crate) fn try_remove_thread(&self, ctl: Ctl) -> bool {
        self.ctl.replace(ctl.0, ctl.minus_thread().0)
    }

    pub(crate) fn advance(&self, phase: Phase) {
        self.update(|ctl| ctl.advanced_to(phase));
        if phase == Phase::Stop {
            self.is_stopped.store(true, SeqCst);
        }
    }

    #[inline(always)]
    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    fn update(&self, change: impl Fn(Ctl) -> Ctl) {
        let mut current = self.ctl();
        while !self.ctl.replace(current.0, change(current).0) {
            current = self.ctl();
        }
    }
}
