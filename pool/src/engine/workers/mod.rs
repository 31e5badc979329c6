//! A pool's threads: counting them in, putting them to sleep, waking them and counting them out.
//!
//! The wake rule: at least `min(unfinished, threads)` workers are awake. A submitter restores it after
//! an admission, and whoever changes the set restores it as it unlocks.

mod exit;
mod guests;
mod idle;
mod mailbox;
mod pace;
mod set;
mod start;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use crossbeam_utils::CachePadded;
use pooltask_config::Spec;

pub(super) use self::guests::Guests;
pub(super) use self::idle::Next;
pub(super) use self::pace::{Hurry, Pace};
use self::set::{WorkerSet, shortfall};
pub(super) use self::start::{Reserved, Starting};
pub(crate) use self::worker::Running;
pub(super) use self::worker::Worker;
use super::ctl::Ctl;
use super::state::{Load, State};
use crate::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard};

pub(super) struct Workers {
    set: CachePadded<Mutex<WorkerSet>>,
    /// Copies of what `set` says, written under its lock. Every submit or every run reads them.
    idle: AtomicUsize,
    has_surplus: AtomicBool,
    /// Written under the lock too.
    was_refused: AtomicBool,
}

pub(super) struct ThreadCounts {
    /// Those that `ctl` counts, less the deferred ones.
    pub(super) threads: usize,
    pub(super) exiting: usize,
    pub(super) largest: usize,
}

impl Workers {
    pub(super) fn new(spec: Arc<Spec>) -> Self {
        let (idle, has_surplus, was_refused) = Default::default();
        Self { set: Mutex::new(WorkerSet::new(spec)).into(), idle, has_surplus, was_refused }
    }

    /// Restores the wake rule after the admission that made `ctl`.
    #[inline(always)]
    pub(super) fn wake_for(&self, state: &State, ctl: Ctl) {
        // Pairs with the store in `publish`: this sees a new sleeper, or the sleeper sees the task.
        let idle = self.idle.load(SeqCst);
        if idle > 0
            && !state.has_few_enough(ctl, |tasks| shortfall(ctl.threads(), idle, tasks) == 0)
        {
            self.wake(state);
        }
    }

    #[inline(never)]
    fn wake(&self, state: &State) {
        self.unlock(state, self.set.lock());
    }

    /// Puts a new spec in force, in one step with what `replace` does.
    pub(super) fn set_spec(&self, state: &State, replace: impl FnOnce() -> Arc<Spec>) {
        let mut set = self.set.lock();
        set.spec = replace();
        self.unlock(state, set);
    }

    /// Has every sleeper reconsider, after a change of spec or phase. They keep their order.
    pub(super) fn notify_sleepers(&self, state: &State) {
        let set = self.set.lock();
        let wakers = Vec::from_iter(set.sleepers.iter().map(|(_, waker)| waker.clone()));
        self.unlock(state, set);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Those that have not gone.
    pub(super) fn all(&self) -> Vec<Arc<Worker>> {
        self.set.lock().members.values().map(|it| Arc::clone(&it.worker)).collect()
    }

    /// The pool's load, and how its threads stand at the same moment.
    pub(super) fn counts(&self, state: &State) -> (Load, ThreadCounts) {
        let set = self.set.lock();
        let load = state.load();
        let threads = load.ctl.threads() - set.deferred;
        (load, ThreadCounts { threads, exiting: set.exiting(), largest: set.largest.max(threads) })
    }

    /// Whether each unfinished task is with a worker, or with a thread that is being started for it.
    pub(super) fn hold_every_task(&self, state: &State) -> bool {
        let set = self.set.lock();
        let unfinished = state.load().unfinished;
        let running = set.members.values().filter_map(|it| it.worker.run_id()).count();
        unfinished <= (running + set.starting_busy) as u64
    }

    /// Publishes a change to the set, and wakes the workers that the rule now calls for.
    fn unlock(&self, state: &State, mut set: MutexGuard<'_, WorkerSet>) {
        self.publish(&set);
        let load = state.load();
        let wanted = shortfall(load.ctl.threads(), set.idle(), load.unfinished);
        let staying = set.sleepers.len().saturating_sub(wanted);
        let mut woken = set.sleepers.drain(staying..).map(|(worker, waker)| {
            worker.set_asleep(false);
            waker
        });
        // Nearly always there is at most one, which needs no allocation.
        let (first, others) = (woken.next(), Vec::from_iter(woken));
        self.publish(&set);
        drop(set);
        first.into_iter().chain(others).for_each(Waker::wake);
    }

    /// Writes only what has changed, since a write takes the cache line from every submitter.
    fn publish(&self, set: &WorkerSet) {
        if self.idle.load(SeqCst) != set.idle() {
            self.idle.store(set.idle(), SeqCst);
        }
        if self.has_surplus.load(SeqCst) != set.has_surplus() {
            self.has_surplus.store(set.has_surplus(), SeqCst);
        }
    }
}
