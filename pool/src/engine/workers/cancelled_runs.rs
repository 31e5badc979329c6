//! The runs that have been cancelled by their ids. A task may have no cell, so the cancel cannot be kept with the task.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::worker::Worker;
use crate::sync::{AtomicU64, Mutex};
use crate::task::RunId;

#[derive(Default)]
pub(crate) struct CancelledRuns {
    runs: Mutex<BTreeMap<RunId, Arc<Worker>>>,
    /// The `bit` of each of `runs`, so that other workers' tasks can poll without the lock. A canceller stores it and
    /// then looks for waiters, and a waiter registers and then loads it.
    filter: AtomicU64,
}

fn bit((serial, _): RunId) -> u64 {
    1 << (serial % 64)
}

impl CancelledRuns {
    /// Returns whether `worker` is still on that run.
    pub(crate) fn insert(&self, run: RunId, worker: &Arc<Worker>) -> bool {
        self.runs.lock().insert(run, Arc::clone(worker));
        self.sweep_and_find(run)
    }

    #[inline]
    pub(crate) fn contains(&self, run: RunId) -> bool {
        self.filter.load(SeqCst) & bit(run) != 0 && self.sweep_and_find(run)
    }

    fn sweep_and_find(&self, run: RunId) -> bool {
        let mut runs = self.runs.lock();
        runs.retain(|&run, worker| worker.run_id() == Some(run));
        self.filter.store(runs.keys().fold(0, |bits, &run| bits | bit(run)), SeqCst);
        runs.contains_key(&run)
    }
}
