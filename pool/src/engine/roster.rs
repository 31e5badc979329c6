//! A pool's threads, and the rules for waking and retiring them. The pool's lock guards all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use super::clock::Moment;
use super::ctl::Phase;
use super::sync::thread::JoinHandle;
use super::worker::Worker;

#[derive(Default)]
pub(super) struct Roster {
    /// By index, from a successful spawn until the stop hooks have run.
    pub(super) members: BTreeMap<usize, Member>,
    /// Newest last. Waking from the top lets those at the bottom expire under a trickle.
    pub(super) sleepers: Vec<Sleeper>,
    /// Members that have not retired.
    pub(super) live: usize,
    /// Threads that `ctl` counts, that are still being spawned, and that come with a task.
    pub(super) launching_with_task: usize,
    /// Threads that `ctl` counts, that come with no task, and that have yet to finish their start
    /// hooks. The queue cannot rely on them.
    pub(super) warming: usize,
    /// The thread that left last. The next to leave joins it, and the pool's owner joins the final
    /// one, so every thread is joined and no handle piles up.
    pub(super) departed: Option<JoinHandle<()>>,
    pub(super) largest: usize,
    /// The highest `submitted` reported so far.
    pub(super) submitted: u64,
    launches: u64,
    free_indexes: BTreeSet<usize>,
    highest_index: usize,
}

pub(super) struct Member {
    pub(super) worker: Arc<Worker>,
    pub(super) thread: JoinHandle<()>,
}

pub(super) struct Sleeper {
    pub(super) worker: Arc<Worker>,
    pub(super) waker: Waker,
}

impl Roster {
    pub(super) fn workers(&self) -> impl Iterator<Item = &Arc<Worker>> {
        self.members.values().map(|member| &member.worker)
    }

    /// Threads that will not look at the queue soon unless they are woken.
    pub(super) fn resting(&self) -> usize {
        self.sleepers.len() + self.warming
    }

    pub(super) fn new_worker(&mut self) -> Arc<Worker> {
        let index = self.free_indexes.pop_first().unwrap_or_else(|| {
            self.highest_index += 1;
            self.highest_index
        });
        self.launches += 1;
        Arc::new(Worker::new(index, self.launches))
    }

    pub(super) fn release_index(&mut self, worker: &Worker) {
        self.free_indexes.insert(worker.index);
    }
}

/// How many more workers must be awake for every unfinished task that can have a thread to have one.
#[inline]
pub(super) fn shortfall(threads: usize, resting: usize, unfinished: u64) -> usize {
    let needed = unfinished.min(threads as u64) as usize;
    (needed + resting).saturating_sub(threads)
}

/// The pool as an idle worker finds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdleView {
    pub(super) phase: Phase,
    pub(super) threads: usize,
    pub(super) live: usize,
    pub(super) warming: usize,
    pub(super) unfinished: u64,
    /// How many threads never expire.
    pub(super) kept: usize,
    pub(super) max: usize,
    /// When this worker's keep-alive ends.
    pub(super) expiry: Moment,
    pub(super) now: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Retire,
    /// A task is on its way that no other worker can be relied on for.
    Work,
    SleepUntil(Moment),
}

impl IdleView {
    pub(super) fn verdict(self) -> Verdict {
        let may_expire = self.threads > self.kept;
        if self.phase >= Phase::Stop || self.live > self.max {
            Verdict::Retire
        } else if self.unfinished >= (self.threads - self.warming) as u64 {
            Verdict::Work
        } else if self.phase == Phase::Shutdown || (may_expire && self.expiry <= self.now) {
            Verdict::Retire
        } else {
            Verdict::SleepUntil(if may_expire { self.expiry } else { Moment::NEVER })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    #[test]
    fn as_many_are_woken_as_there_are_tasks_without_a_worker() {
        // (threads, resting, unfinished)
        let table =
            [((4, 4, 0), 0), ((4, 4, 1), 1), ((4, 3, 1), 0), ((4, 3, 3), 2), ((4, 3, 99), 3)];
        for (row @ (threads, resting, unfinished), expected) in table {
            assert_eq!(shortfall(threads, resting, unfinished), expected, "{row:?}");
        }
    }

    #[test]
    fn an_index_is_used_again_and_a_serial_is_not() {
        let mut roster = Roster::default();
        let first = roster.new_worker();
        roster.release_index(&first);
        let second = roster.new_worker();
        assert_eq!(first.index, second.index);
        assert_ne!(first.serial, second.serial);
    }

    #[test]
    fn an_idle_worker_retires_only_when_the_pool_can_spare_it() {
        let (now, later) = (Moment::from_bits(10), Moment::from_bits(11));
        let expired = IdleView {
            phase: Phase::Running,
            threads: 3,
            live: 3,
            warming: 0,
            unfinished: 2,
            kept: 2,
            max: 3,
            expiry: now,
            now,
        };
        let table = [
            (expired, Retire),
            (IdleView { expiry: later, ..expired }, SleepUntil(later)),
            (IdleView { kept: 3, ..expired }, SleepUntil(Moment::NEVER)),
            (IdleView { unfinished: 3, ..expired }, Work),
            (IdleView { warming: 1, ..expired }, Work),
            (IdleView { max: 2, unfinished: 9, expiry: later, ..expired }, Retire),
            (IdleView { phase: Phase::Draining, expiry: later, ..expired }, SleepUntil(later)),
            (IdleView { phase: Phase::Shutdown, kept: 3, ..expired }, Retire),
            (IdleView { phase: Phase::Shutdown, unfinished: 3, ..expired }, Work),
            (IdleView { phase: Phase::Stop, unfinished: 3, ..expired }, Retire),
        ];
        for (view, expected) in table {
            assert_eq!(view.verdict(), expected, "{view:?}");
        }
    }
}
