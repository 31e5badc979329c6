//! What the workers' lock guards, and the rules for waking and retiring a worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use pooltask_config::Spec;

use super::worker::Worker;
use crate::engine::ctl::Phase;
use crate::sync::Moment;
use crate::sync::thread::JoinHandle;

pub(super) struct WorkerSet {
    pub(super) spec: Arc<Spec>,
    /// By index, from a successful spawn until the thread has gone.
    pub(super) members: BTreeMap<usize, Member>,
    /// Newest last. Waking from the top lets those at the bottom expire under a trickle.
    pub(super) sleepers: Vec<(Arc<Worker>, Waker)>,
    /// Members that have not retired.
    pub(super) live: usize,
    /// Threads that `ctl` counts, that are still being spawned, and that come with a task.
    pub(super) starting_busy: usize,
    /// Threads that `ctl` counts, that have no task, and that have yet to finish their start hooks or their
    /// mail. The queue cannot rely on them.
    pub(super) unready: usize,
    /// Those of `unready` that wait for an exiting thread to go.
    pub(super) deferred: usize,
    /// Those of `unready` that did so, and are now being spawned.
    pub(super) replacing: usize,
    /// The reaper that finished last. The next joins it, and the pool's owner joins the final one, so
    /// every thread is joined and no handle piles up.
    pub(super) last_reaper: Option<JoinHandle<()>>,
    pub(super) largest: usize,
    /// Admissions that were undone as their threads were refused. They count as finished.
    pub(super) turned_back: u64,
    serials: u64,
    free_indexes: BTreeSet<usize>,
    highest_index: usize,
}

pub(super) struct Member {
    pub(super) worker: Arc<Worker>,
    /// `None` once its reaper has taken it.
    pub(super) thread: Option<JoinHandle<()>>,
    pub(super) reaper: Option<JoinHandle<()>>,
}

impl WorkerSet {
    pub(super) fn new(spec: Arc<Spec>) -> Self {
        Self {
            spec,
            members: BTreeMap::new(),
            sleepers: Vec::new(),
            live: 0,
            starting_busy: 0,
            unready: 0,
            deferred: 0,
            replacing: 0,
            last_reaper: None,
            largest: 0,
            turned_back: 0,
            serials: 0,
            free_indexes: BTreeSet::new(),
            highest_index: 0,
        }
    }

    /// Threads that will not look at the queue soon unless they are woken.
    pub(super) fn idle(&self) -> usize {
        self.sleepers.len() + self.unready
    }

    /// Threads that a queued task may rely on: they exist, or will be asked for until they do.
    pub(super) fn dependable(&self) -> usize {
        self.live + self.deferred + self.replacing
    }

    /// Members that have retired, and have yet to go.
    pub(super) fn exiting(&self) -> usize {
        self.members.len() - self.live
    }

    /// Whether the first of `waiting` starts may go ahead. It never waits for an exit that is not coming,
    /// as it might after `max` was lowered.
    pub(super) fn can_spawn(&self, waiting: usize) -> bool {
        self.highest_index - self.free_indexes.len() < self.spec.max() || waiting > self.exiting()
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.live > self.spec.max()
    }

    pub(super) fn new_worker(&mut self) -> Arc<Worker> {
        let index = self.free_indexes.pop_first().unwrap_or_else(|| {
            self.highest_index += 1;
            self.highest_index
        });
        self.serials += 1;
        Arc::new(Worker::new(index, self.serials))
    }

    pub(super) fn release_index(&mut self, worker: &Worker) {
        self.free_indexes.insert(worker.index());
    }
}

/// How many more workers must be awake for every unfinished task that can have a thread to have one.
#[inline]
pub(super) fn shortfall(threads: usize, idle: usize, unfinished: u64) -> usize {
    let needed = unfinished.min(threads as u64) as usize;
    (needed + idle).saturating_sub(threads)
}

/// The pool as an idle worker finds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdleView {
    pub(super) phase: Phase,
    pub(super) threads: usize,
    pub(super) live: usize,
    pub(super) unready: usize,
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
        } else if self.unfinished >= (self.threads - self.unready) as u64 {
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
        // (threads, idle, unfinished)
        let table =
            [((4, 4, 0), 0), ((4, 4, 1), 1), ((4, 3, 1), 0), ((4, 3, 3), 2), ((4, 3, 99), 3)];
        for (row @ (threads, idle, unfinished), expected) in table {
            assert_eq!(shortfall(threads, idle, unfinished), expected, "{row:?}");
        }
    }

    #[test]
    fn an_index_is_used_again_and_a_serial_is_not() {
        let mut set =
            WorkerSet::new(Arc::new(crate::ThreadPool::builder("set").build().unwrap().spec()));
        let first = set.new_worker();
        set.release_index(&first);
        let second = set.new_worker();
        assert_eq!(first.index(), second.index());
        let [first, second] = [first, second].map(|worker| (worker.step(), worker.running()).1);
        assert_ne!(first.unwrap().id, second.unwrap().id);
    }

    #[test]
    fn an_idle_worker_retires_only_when_the_pool_can_spare_it() {
        let (now, later) = (Moment::from_bits(10), Moment::from_bits(11));
        let expired = IdleView {
            phase: Phase::Running,
            threads: 3,
            live: 3,
            unready: 0,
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
            (IdleView { unready: 1, ..expired }, Work),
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
