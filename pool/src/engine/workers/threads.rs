//! Counting a thread in and out.
//!
//! A thread is *starting* while it is being spawned, which happens outside the lock because the
//! spawner may be user code. The control word then counts it until it retires. After that it is
//! *exiting*, until its thread-locals have gone. `max` covers all three.

use std::sync::Arc;
use std::time::Duration;

use super::Workers;
use super::worker::Worker;
use crate::engine::capacity::{Capacity, Load, Phase};
use crate::sync::Moment;
use crate::sync::thread::JoinHandle;

/// How long a pool waits before it asks again for a thread that the system refused. The wait
/// doubles with each refusal in a row.
const FIRST_RETRY: Duration = Duration::from_micros(500);
const LONGEST_RETRY: Duration = Duration::from_millis(250);

impl Workers {
    /// Counts a thread as starting, if `max` allows and one `is_wanted` beside so many threads. The
    /// caller then calls [`spawned`](Self::spawned) or [`refused`](Self::refused).
    pub(crate) fn reserve(
        &self,
        capacity: &Capacity,
        is_wanted: impl FnOnce(usize, Load) -> bool,
    ) -> Option<Arc<Worker>> {
        let (mut set, load) = (self.set.lock(), capacity.load());
        let is_allowed =
            load.ctl.phase() < Phase::Stop && set.members.len() + set.starting < set.spec.max();
        (is_allowed && is_wanted(load.ctl.threads() + set.starting, load)).then(|| set.new_worker())
    }

    /// The new worker counts as idle until it is [ready](Self::mark_ready).
    pub(crate) fn spawned(&self, capacity: &Capacity, worker: Arc<Worker>, thread: JoinHandle<()>) {
        self.edit(capacity, |set| {
            set.members.insert(worker.index, (worker, thread));
            (set.starting, set.unready, set.retry) = (set.starting - 1, set.unready + 1, None);
            capacity.add_thread();
            set.largest = set.largest.max(capacity.ctl().threads());
        });
    }

    pub(crate) fn refused(&self, worker: &Worker) {
        let mut set = self.set.lock();
        set.starting -= 1;
        set.free_indexes.insert(worker.index);
        let pause = set.retry.map_or(FIRST_RETRY, |(_, pause)| LONGEST_RETRY.min(2 * pause));
        set.retry = Some((Moment::after(pause), pause));
    }

    /// From when to ask for a thread again. That has passed, unless the system has just refused
    /// one.
    pub(crate) fn retry_at(&self) -> Moment {
        self.set.lock().retry.map_or(Moment::START, |(at, _)| at)
    }

    /// For a new worker that has been given a task, or is through its start hooks.
    pub(crate) fn mark_ready(&self, capacity: &Capacity) {
        self.edit(capacity, |set| set.unready -= 1);
    }

    /// Counts out an exiting thread.
    pub(crate) fn mark_gone(&self, worker: &Worker) {
        let mut set = self.set.lock();
        set.free_indexes.insert(worker.index);
        let (_, thread) = set.members.remove(&worker.index).expect("a worker goes once");
        if let Some(threads) = &mut set.to_join {
            threads.push(thread);
        }
    }

    /// From now on, keeps the threads that end for the pool's owner to join. Until then they are
    /// detached, because a thread that is neither joined nor detached keeps its stack.
    pub(crate) fn keep_for_join(&self) {
        self.set.lock().to_join.get_or_insert_default();
    }

    /// For a thread of the pool's that is no worker, and is about to end.
    pub(crate) fn join_or_detach(&self, thread: JoinHandle<()>) {
        if let Some(threads) = &mut self.set.lock().to_join {
            threads.push(thread);
        }
    }

    pub(crate) fn pop_ended(&self) -> Option<JoinHandle<()>> {
        self.set.lock().to_join.as_mut()?.pop()
    }

    /// The phase, for a caller that has just pinned the pool.
    /// [`begin_tidying`](Self::begin_tidying) may have looked just before the pin, so this waits
    /// for it. If the result is `Shutdown` or earlier, the pool cannot terminate until the pin has
    /// gone.
    pub(crate) fn phase_once_pinned(&self, capacity: &Capacity) -> Phase {
        let _not_in_begin_tidying =
            (capacity.ctl().phase() == Phase::Shutdown).then(|| self.set.lock());
        capacity.ctl().phase()
    }

    /// Moves a shut-down pool to `Tidying` if it has no thread or task left. One caller gets
    /// `true`.
    pub(crate) fn begin_tidying(&self, capacity: &Capacity) -> bool {
        let is_closing = || matches!(capacity.ctl().phase(), Phase::Shutdown | Phase::Stop);
        if !is_closing() {
            return false;
        }
        let set = self.set.lock();
        let is_over = is_closing() && set.members.len() + set.starting == 0 && capacity.is_idle();
        if is_over {
            capacity.advance(Phase::Tidying);
        }
        is_over
    }
}
