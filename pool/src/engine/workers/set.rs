//! What the workers' lock guards, and the rules for waking and retiring a worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use pooltask_config::Spec;

use super::worker::Worker;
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
        }
    }

    /// Workers that will not look at the queue soon.
    pub(super) fn idle(&self) -> usize {
        self.sleepers.len() + self.unready
    }

    /// Counts a worker as starting. With no free index, each lower one belongs to a member or a starting worker.
    pub(super) fn new_worker(&mut self) -> Arc<Worker> {
        self.starting += 1;
        let index = self.free_indexes.pop_first().unwrap_or(self.members.len() + self.starting);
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

#[cfg(test)]
mod tests {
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
}
