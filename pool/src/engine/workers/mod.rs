//! A pool's threads: counting them in, putting them to sleep, waking them and counting them out.
//!
//! The *wake rule* is that at least `min(work, threads, size)` workers are awake. Whoever adds work
//! restores the rule afterwards, and so does whoever changes the set of workers, in
//! [`Workers::edit`]. The *size* is `max`, unless the pool sizes itself. Work beyond the size wakes
//! the pool's sampler, by the same handshake.

mod broadcasts;
pub(crate) mod current;
mod idle;
mod inline_runs;
pub(crate) mod local;
mod set;
mod size;
mod threads;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use crossbeam_utils::CachePadded;
use pooltask_config::Spec;

pub(crate) use self::idle::{Idle, Next};
pub(crate) use self::inline_runs::InlineRuns;
use self::set::WorkerSet;
pub(crate) use self::worker::{Running, Worker};
use super::capacity::{Capacity, Ctl, Load};
use crate::sync::{AtomicBool, AtomicU64, AtomicUsize, Mutex};
use crate::task::TaskRef;

pub(crate) struct Workers {
    set: CachePadded<Mutex<WorkerSet>>,
    /// Copies of what `set` says, written under its lock. Every submit reads the first two, and
    /// every run the third.
    wake_above: AtomicU64,
    size: AtomicUsize,
    has_surplus: AtomicBool,
}

/// How a pool's threads stand at one moment.
pub(crate) struct ThreadCounts {
    pub(crate) load: Load,
    /// Threads that are being spawned, which the control word does not count yet.
    pub(crate) starting: usize,
    /// Threads that will make progress, or else wait for something, without being woken.
    pub(crate) awake: usize,
    pub(crate) exiting: usize,
    pub(crate) largest: usize,
    pub(crate) has_backlog: bool,
}

impl Workers {
    pub(crate) fn new(spec: Arc<Spec>) -> Self {
        let set = WorkerSet::new(spec);
        let (wake_above, size) = (AtomicU64::new(u64::MAX), AtomicUsize::new(set.size()));
        Self { set: Mutex::new(set).into(), wake_above, size, has_surplus: AtomicBool::new(false) }
    }

    /// Restores the wake rule after the admission that made `ctl`.
    #[inline(always)]
    pub(crate) fn wake_for(&self, capacity: &Capacity, ctl: Ctl) {
        // Pairs with the store in `publish`: this sees a new sleeper, or the sleeper sees the task.
        let wake_above = self.wake_above.load(SeqCst);
        let spare = || (wake_above + 1).saturating_sub(capacity.engaged());
        if wake_above != u64::MAX && !capacity.has_fewer(ctl, spare()) {
            self.wake(capacity);
        }
    }

    /// Restores the wake rule after any addition to the pool's work.
    #[inline(never)]
    pub(crate) fn wake(&self, capacity: &Capacity) {
        if self.wake_above.load(SeqCst) < capacity.load().work {
            self.edit(capacity, |_| ());
        }
    }

    /// Puts a new spec in force, in one step with what `replace` does.
    pub(crate) fn set_spec(&self, capacity: &Capacity, replace: impl FnOnce() -> Arc<Spec>) {
        self.edit(capacity, |set| set.spec = replace());
    }

    /// Has every sleeper reconsider whether to retire, after a change of spec or phase. They keep
    /// their order.
    pub(crate) fn notify_sleepers(&self) {
        let wakers =
            Vec::from_iter(self.set.lock().sleepers.iter().map(|(_, waker)| waker.clone()));
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Gives each worker what `copy` makes, and has it look at its broadcasts. One lock covers all
    /// the workers, so they all get two broadcasts in the same order.
    pub(crate) fn post(&self, mut copy: impl FnMut() -> Option<TaskRef>) {
        self.set.lock().members.values().for_each(|(worker, _)| worker.broadcasts.post(&mut copy));
    }

    /// The workers whose threads have not gone.
    pub(crate) fn all(&self) -> Vec<Arc<Worker>> {
        self.set.lock().members.values().map(|(worker, _)| Arc::clone(worker)).collect()
    }

    pub(crate) fn counts(&self, capacity: &Capacity) -> ThreadCounts {
        let (set, load) = (self.set.lock(), capacity.load());
        ThreadCounts {
            load,
            starting: set.starting,
            awake: load.ctl.threads() + set.starting - set.sleepers.len(),
            exiting: set.members.len() - load.ctl.threads(),
            largest: set.largest,
            has_backlog: set.has_backlog(load),
        }
    }

    /// Calls `edit` under the lock, publishes the change, and wakes whom the wake rule now calls
    /// for.
    fn edit<R>(&self, capacity: &Capacity, edit: impl FnOnce(&mut WorkerSet) -> R) -> R {
        let mut set = self.set.lock();
        let result = edit(&mut set);
        self.publish(capacity, &set);
        let load = capacity.load();
        let needed = load.work.min(set.size() as u64) as usize;
        let wanted = needed.saturating_sub(set.awake(load.ctl.threads()));
        let sampler = if set.has_backlog(load) { set.sampler.take() } else { None };
        let staying = set.sleepers.len().saturating_sub(wanted);
        let mut woken = set.sleepers.drain(staying..).map(|(worker, waker)| {
            worker.set_asleep(false);
            waker
        });
        // Nearly always there is at most one, which needs no allocation.
        let (first, others) = (woken.next(), Vec::from_iter(woken));
        self.publish(capacity, &set);
        drop(set);
        first.into_iter().chain(others).chain(sampler).for_each(Waker::wake);
        result
    }

    /// Writes only what has changed, since a write takes the cache line from every submitter.
    fn publish(&self, capacity: &Capacity, set: &WorkerSet) {
        let threads = capacity.ctl().threads();
        if self.wake_above.load(SeqCst) != set.wake_above(threads) {
            self.wake_above.store(set.wake_above(threads), SeqCst);
        }
        if self.size() != set.size() {
            self.size.store(set.size(), SeqCst);
        }
        let has_surplus = threads > set.spec.max() || set.awake(threads) > set.size();
        if self.has_surplus() != has_surplus {
            self.has_surplus.store(has_surplus, SeqCst);
        }
    }

    /// Whether the pool has more threads than `max`, or more that are awake than its size.
    #[inline(always)]
    pub(crate) fn has_surplus(&self) -> bool {
        self.has_surplus.load(SeqCst)
    }
}
