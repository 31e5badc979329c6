//! How many tasks and threads a pool has, and its phase.
//!
//! A task is *unfinished* from its admission until it has ended, and all that time it takes one of
//! the pool's places. Each access here is `SeqCst` unless it says otherwise, as one side of the
//! handshakes that the README lists.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crossbeam_utils::CachePadded;

use super::ctl::{Ctl, Phase};
use crate::raw::ring::{Tail, Vacancy};
use crate::sync::{AtomicBool, AtomicU64};
use crate::task::Job;

const PIN: u64 = 1 << 32;

/// Fields are padded apart by who writes them.
pub(super) struct State {
    /// The [`Ctl`] word. Submitters write it.
    ctl: Tail<Job>,
    /// A copy of `ctl`'s phase having reached `Stop`, which workers read without sharing its line.
    is_stopped: AtomicBool,
    /// How far past the queue's bound the pool's own tasks may go. It is nearly always zero.
    extra_room: AtomicU64,
    parked: CachePadded<Parked>,
    /// How many parked tasks have taken over the place of one that ended, which then does not count as finished.
    succeeded: CachePadded<AtomicU64>,
    /// How many admitted tasks have ended or been parked. Workers write it.
    finished: CachePadded<AtomicU64>,
    /// The submitters' copy of `finished`. It is never too high, so it never admits too much. It passes on
    /// what its writer saw of `parked`.
    finished_lately: CachePadded<AtomicU64>,
    /// Tasks that run on a submitter's or a joiner's thread. They take no place. The count of
    /// [pins](Self::pin) is above theirs, so that one load shows both.
    inline_runs: CachePadded<AtomicU64>,
}

/// Tasks that wait for an earlier one of their key. They are not among the unfinished ones, and still take places.
/// A task that moves is added to one count before it leaves the other.
#[derive(Default)]
struct Parked {
    /// The parked tasks, and those that have `succeeded`. Submitters write it.
    count: AtomicU64,
    /// The submitters' copy of `succeeded`, which is never too high.
    succeeded_lately: AtomicU64,
}

/// The control word, and no more unfinished tasks than there were when it was read.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) ctl: Ctl,
    pub(super) unfinished: u64,
    pub(super) parked: u64,
}

impl Load {
    /// Tasks that no thread is counted for. This does not depend on how fast a worker wakes.
    pub(super) fn queued(self) -> usize {
        (self.unfinished as usize).saturating_sub(self.ctl.threads())
    }
}

impl State {
    pub(super) fn new(ctl: Tail<Job>) -> Self {
        Self {
            ctl,
            is_stopped: AtomicBool::new(false),
            extra_room: AtomicU64::new(0),
            parked: CachePadded::default(),
            succeeded: CachePadded::default(),
            finished: CachePadded::default(),
            finished_lately: CachePadded::default(),
            inline_runs: CachePadded::default(),
        }
    }

    #[inline(always)]
    pub(super) fn ctl(&self) -> Ctl {
        Ctl(self.ctl.load())
    }

    pub(super) fn load(&self) -> Load {
        let (ctl, unfinished) = self.unfinished();
        Load { ctl, unfinished, parked: self.parked() }
    }

    /// The control word, and no more unfinished tasks than there were when it was read.
    #[inline]
    pub(super) fn unfinished(&self) -> (Ctl, u64) {
        let ctl = self.ctl();
        (ctl, ctl.unfinished(self.finished.load(SeqCst)))
    }

    /// Read it after the unfinished tasks, or one that is being parked may be in neither.
    pub(super) fn parked(&self) -> u64 {
        self.parked_after(self.succeeded.load(SeqCst))
    }

    #[inline(always)]
    fn parked_after(&self, succeeded: u64) -> u64 {
        self.parked.count.load(SeqCst) - succeeded
    }

    /// Moves an unfinished task to the parked ones.
    pub(super) fn park(&self) {
        self.add_parked();
        self.finish(1);
    }

    #[inline]
    pub(super) fn add_parked(&self) {
        self.parked.count.fetch_add(1, SeqCst);
    }

    /// Gives the place of a task that has ended to a parked one.
    #[inline]
    pub(super) fn succeed(&self) {
        self.succeeded.fetch_add(1, SeqCst);
    }

    /// Rises whenever a task ends.
    pub(super) fn progress(&self) -> u64 {
        self.finished() + self.succeeded.load(SeqCst)
    }

    /// Moves a parked task back, whatever the limits and the phase.
    pub(super) fn unpark(&self) -> Vacancy<'_, Job> {
        let slot = std::iter::repeat_with(|| self.ctl()).find_map(|ctl| self.admit(ctl, ctl));
        self.drop_parked(1);
        slot.expect("the search is endless")
    }

    pub(super) fn drop_parked(&self, tasks: u64) {
        self.parked.count.fetch_sub(tasks, SeqCst);
    }

    /// Whether `holds` is true of `ctl`'s unfinished tasks and the parked ones together. It must stay true as those
    /// get fewer, so that the workers' cache lines are read only if the submitters' copies do not show it.
    #[inline(always)]
    pub(super) fn has_few_enough(&self, ctl: Ctl, holds: impl Fn(u64) -> bool) -> bool {
        let (finished_lately, succeeded_lately) =
            (&self.finished_lately, &self.parked.succeeded_lately);
        let tasks = |finished, succeeded| ctl.unfinished(finished) + self.parked_after(succeeded);
        let succeeded_seen = succeeded_lately.load(Acquire);
        holds(tasks(finished_lately.load(Acquire), succeeded_seen)) || {
            let (finished, succeeded) = (self.finished.load(SeqCst), self.succeeded.load(SeqCst));
            finished_lately.store(finished, Release);
            if succeeded != succeeded_seen {
                succeeded_lately.store(succeeded, Release);
            }
            holds(tasks(finished, succeeded))
        }
    }

    /// Admits a task and makes the rest of the word `new`, if it is still `current`.
    #[inline(always)]
    pub(super) fn admit(&self, current: Ctl, new: Ctl) -> Option<Vacancy<'_, Job>> {
        self.ctl.claim(current.0, new.0)
    }

    /// Changes the threads or the phase, if the word is still `current`.
    pub(super) fn replace(&self, current: Ctl, new: Ctl) -> bool {
        self.ctl.replace(current.0, new.0)
    }

    pub(super) fn update(&self, change: impl Fn(Ctl) -> Ctl) {
        let mut current = self.ctl();
        while !self.replace(current, change(current)) {
            current = self.ctl();
        }
    }

    #[inline(always)]
    pub(super) fn finish(&self, tasks: u64) {
        self.finished.fetch_add(tasks, SeqCst);
    }

    pub(super) fn finished(&self) -> u64 {
        self.finished.load(SeqCst)
    }

    #[inline(always)]
    pub(super) fn extra_room(&self) -> u64 {
        self.extra_room.load(SeqCst)
    }

    pub(super) fn replace_extra_room(&self, current: u64, new: u64) -> bool {
        self.extra_room.compare_exchange(current, new, SeqCst, SeqCst).is_ok()
    }

    pub(super) fn advance(&self, phase: Phase) {
        self.update(|ctl| ctl.advanced_to(phase));
        if phase == Phase::Stop {
            self.is_stopped.store(true, SeqCst);
        }
    }

    #[inline(always)]
    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    pub(super) fn begin_inline_run(&self) {
        self.inline_runs.fetch_add(1, SeqCst);
    }

    pub(super) fn end_inline_run(&self) {
        self.inline_runs.fetch_sub(1, SeqCst);
    }

    pub(super) fn inline_runs(&self) -> usize {
        (self.inline_runs.load(SeqCst) % PIN) as usize
    }

    /// Keeps the pool from being idle and from terminating, for accepted work that is in none of its counts.
    pub(super) fn pin(&self) {
        self.inline_runs.fetch_add(PIN, SeqCst);
    }

    pub(super) fn unpin(&self, pins: usize) {
        self.inline_runs.fetch_sub(PIN * pins as u64, SeqCst);
    }

    /// Whether there is an inline run or a pin.
    pub(super) fn has_outside_work(&self) -> bool {
        self.inline_runs.load(SeqCst) > 0
    }

    /// How many tasks have ever been admitted.
    pub(super) fn admitted(&self) -> u64 {
        let finished = self.finished.load(SeqCst);
        finished + self.ctl().unfinished(finished)
    }

    /// Whether no task is queued or running.
    pub(super) fn is_idle(&self) -> bool {
        // If nothing was admitted between the first read and the last, the middle one is the truth.
        let finished = self.finished.load(SeqCst);
        !self.has_outside_work() && self.parked() == 0 && self.ctl().unfinished(finished) == 0
    }
}
