//! What the workers' lock guards, and the rules for waking and retiring a worker.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use pooltask_config::{Grow, Spec};

use super::worker::Worker;
use crate::engine::capacity::Load;
use crate::sync::Moment;
use crate::sync::thread::JoinHandle;

pub(super) struct WorkerSet {
    pub(super) spec: Arc<Spec>,
    /// The size that has been asked for. Only a pool that sizes itself heeds this.
    pub(super) wanted_size: usize,
    /// Woken, once, when the pool [has a backlog](Self::has_backlog).
    pub(super) sampler: Option<Waker>,
    /// By index, from a successful spawn until the thread has gone.
    pub(super) members: BTreeMap<usize, (Arc<Worker>, JoinHandle<()>)>,
    /// Newest last. Waking the newest lets the oldest expire under a trickle of tasks.
    pub(super) sleepers: Vec<(Arc<Worker>, Waker)>,
    /// Threads that are being spawned.
    pub(super) starting: usize,
    /// New workers that have no task, and may be in their start hooks for any time. The queue
    /// cannot rely on them.
    pub(super) unready: usize,
    pub(super) largest: usize,
    /// If the system refused the last thread: when to ask again, and how long that wait is.
    pub(super) retry: Option<(Moment, Duration)>,
    /// The threads that have ended since the pool's owner began to drain it.
    pub(super) to_join: Option<Vec<JoinHandle<()>>>,
    pub(super) free_indexes: BTreeSet<usize>,
}

impl WorkerSet {
    pub(super) fn new(spec: Arc<Spec>) -> Self {
        Self {
            spec,
            wanted_size: 1,
            sampler: None,
            members: BTreeMap::new(),
            sleepers: Vec::new(),
            starting: 0,
            unready: 0,
            largest: 0,
            retry: None,
            to_join: None,
            free_indexes: BTreeSet::new(),
        }
    }

    /// How many of the pool's `threads` have a task, or will look at the queue soon.
    pub(super) fn awake(&self, threads: usize) -> usize {
        threads - self.sleepers.len() - self.unready
    }

    pub(super) fn size(&self) -> usize {
        let least = if self.spec.grow() == Grow::Auto { self.spec.core() } else { self.spec.max() };
        self.wanted_size.clamp(least, self.spec.max())
    }

    /// Whether a pool that sizes itself has more work than its size. A batch never has more than
    /// `max` runners, so work that equals `max` and includes runners may hide any number of waiting
    /// items.
    pub(super) fn has_backlog(&self, Load { work, engaged, .. }: Load) -> bool {
        self.spec.grow() == Grow::Auto
            && (work > self.size() as u64 || engaged > 0 && work == self.spec.max() as u64)
    }

    /// The most work that calls for neither a sleeper nor the sampler to be woken.
    pub(super) fn wake_above(&self, threads: usize) -> u64 {
        if !self.sleepers.is_empty() && self.awake(threads) < self.size() {
            self.awake(threads) as u64
        } else if self.sampler.is_some() && self.spec.grow() == Grow::Auto {
            self.size().min(self.spec.max() - 1) as u64
        } else {
            u64::MAX
        }
    }

    /// Counts a worker as starting, and gives it the lowest unused index, from 1. If no index has
    /// been freed, the members and the starting workers have exactly the lowest ones.
    pub(super) fn new_worker(&mut self) -> Arc<Worker> {
        self.starting += 1;
        let index = self.free_indexes.pop_first().unwrap_or(self.members.len() + self.starting);
        Arc::new(Worker::new(index))
    }

    pub(super) fn remove_sleeper(&mut self, worker: &Worker) {
        self.sleepers.retain(|(sleeper, _)| sleeper.index != worker.index);
        worker.set_asleep(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_wakes_a_sleeper_within_the_size_and_the_sampler_beyond_it() {
        let pool = crate::ThreadPool::builder("set").max(4).grow(Grow::Auto).build().unwrap();
        const NEVER: u64 = u64::MAX;
        // Of four threads: (size, sleepers, whether the sampler waits)
        let table = [
            ((4, 4, false), 0),
            ((4, 3, false), 1),
            ((4, 0, false), NEVER),
            ((2, 3, true), 1),
            ((2, 2, true), 2),
            ((2, 1, true), 2),
            ((2, 2, false), NEVER),
        ];
        for (row @ (size, sleepers, has_sampler), expected) in table {
            let mut set = WorkerSet::new(Arc::new(pool.spec()));
            set.sleepers = vec![(set.new_worker(), Waker::noop().clone()); sleepers];
            (set.wanted_size, set.sampler) = (size, has_sampler.then(|| Waker::noop().clone()));
            assert_eq!(set.wake_above(4), expected, "{row:?}");
        }
    }

    #[test]
    fn an_index_is_used_again_and_a_serial_is_not() {
        let mut set =
            WorkerSet::new(Arc::new(crate::ThreadPool::builder("set").build().unwrap().spec()));
        let first = set.new_worker();
        set.free_indexes.insert(first.index);
        let second = set.new_worker();
        assert_eq!(first.index, second.index);
        let [first, second] = [first, second].map(|worker| (worker.step(), worker.running()).1);
        assert_ne!(first.unwrap().id, second.unwrap().id);
    }
}
