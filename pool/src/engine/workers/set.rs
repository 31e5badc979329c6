//! What the workers' lock guards, and the rules for waking and retiring a worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use pooltask_config::Spec;

use super::worker::Worker;
use crate::engine::capacity::Phase;
use crate::sync::Moment;
use crate::sync::thread::JoinHandle;

pub(super) struct WorkerSet {
    pub(super) spec: Arc<Spec>,
    /// By index, from a successful spawn until the thread has gone.
    pub(super) members: BTreeMap<usize, Member>,
    /// Newest last. Waking the newest lets the oldest expire under a trickle of tasks.
    pub(super) sleepers: Vec<(Arc<Worker>, Waker)>,
    /// Threads that are being spawned.
    pub(super) starting: usize,
    /// New workers that have no task, and may be in their start hooks for any time. The queue cannot rely on them.
    pub(super) unready: usize,
    pub(super) largest: usize,
    /// If the system refused the last thread: when to ask again, and how long that wait is.
    pub(super) retry: Option<(Moment, Duration)>,
    /// The threads that have ended since the pool's owner began to drain it.
    pub(super) to_join: Option<Vec<JoinHandle<()>>>,
    serials: u64,
    free_indexes: BTreeSet<usize>,
    highest_index: usize,
}

pub(super) struct Member {
    pub(super) worker: Arc<Worker>,
    pub(super) thread: JoinHandle<()>,
}

impl WorkerSet {
    pub(super) fn new(spec: Arc<Spec>) -> Self {
        Self {
            spec,
            members: BTreeMap::new(),
            sleepers: Vec::new(),
            starting: 0,
            unready: 0,
            largest: 0,
            retry: None,
            to_join: None,
            serials: 0,
            free_indexes: BTreeSet::new(),
            highest_index: 0,
        }
    }

    /// Workers that will not look at the queue soon.
    pub(super) fn idle(&self) -> usize {
        self.sleepers.len() + self.unready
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

    pub(super) fn remove_sleeper(&mut self, worker: &Worker) {
        self.sleepers.retain(|(sleeper, _)| sleeper.index() != worker.index());
        worker.set_asleep(false);
    }
}

/// How many more workers must be awake for the wake rule to hold.
#[inline]
pub(super) fn shortfall(threads: usize, idle: usize, work: u64) -> usize {
    let needed = work.min(threads as u64) as usize;
    (needed + idle).saturating_sub(threads)
}

/// The pool as an idle worker finds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct IdleView {
    pub(super) phase: Phase,
    pub(super) threads: usize,
    pub(super) unready: usize,
    pub(super) work: u64,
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
        if self.phase >= Phase::Stop || self.threads > self.max {
            Verdict::Retire
        } else if self.work >= (self.threads - self.unready) as u64 {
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
        // (threads, idle, work)
        let table =
            [((4, 4, 0), 0), ((4, 4, 1), 1), ((4, 3, 1), 0), ((4, 3, 3), 2), ((4, 3, 99), 3)];
        for (row @ (threads, idle, work), expected) in table {
            assert_eq!(shortfall(threads, idle, work), expected, "{row:?}");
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
            unready: 0,
            work: 2,
            kept: 2,
            max: 3,
            expiry: now,
            now,
        };
        let table = [
            (expired, Retire),
            (IdleView { expiry: later, ..expired }, SleepUntil(later)),
            (IdleView { kept: 3, ..expired }, SleepUntil(Moment::NEVER)),
            (IdleView { work: 3, ..expired }, Work),
            (IdleView { unready: 1, ..expired }, Work),
            (IdleView { max: 2, work: 9, expiry: later, ..expired }, Retire),
            (IdleView { phase: Phase::Draining, expiry: later, ..expired }, SleepUntil(later)),
            (IdleView { phase: Phase::Shutdown, kept: 3, ..expired }, Retire),
            (IdleView { phase: Phase::Shutdown, work: 3, ..expired }, Work),
            (IdleView { phase: Phase::Stop, work: 3, ..expired }, Retire),
        ];
        for (view, expected) in table {
            assert_eq!(view.verdict(), expected, "{view:?}");
        }
    }
}
