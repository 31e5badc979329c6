//! Counting a new thread in. It is counted first and spawned afterwards, outside the lock, since the
//! spawner may be user code.

use std::sync::Arc;

use super::Workers;
use super::worker::Worker;
use crate::engine::ctl::Ctl;
use crate::engine::state::{Load, State};
use crate::raw::ring::Vacancy;
use crate::sync::thread::JoinHandle;
use crate::task::Job;

/// A thread that `ctl` counts, and that has yet to be spawned or given up.
#[must_use]
pub(in crate::engine) struct Starting {
    worker: Arc<Worker>,
    /// Whether a task was admitted with it.
    is_busy: bool,
}

impl Starting {
    pub(in crate::engine) fn worker(&self) -> &Arc<Worker> {
        &self.worker
    }
}

impl Workers {
    /// Admits a task together with a thread for it, if the control word is still `ctl`.
    pub(in crate::engine) fn reserve_with_task<'a>(
        &self,
        state: &'a State,
        ctl: Ctl,
    ) -> Option<(Starting, Vacancy<'a, Job>)> {
        let mut set = self.set.lock();
        let slot = state.admit(ctl, ctl.plus_thread())?;
        set.starting_busy += 1;
        let worker = set.new_worker();
        self.unlock(state, set);
        Some((Starting { worker, is_busy: true }, slot))
    }

    /// Counts a thread that comes with no task, if one `is_wanted`.
    pub(in crate::engine) fn reserve(
        &self,
        state: &State,
        is_wanted: impl Fn(Load) -> bool,
    ) -> Option<Starting> {
        let mut set = self.set.lock();
        let mut load = Some(state.load()).filter(|&load| is_wanted(load))?;
        // Published first, so that no submitter ever takes the new thread for one that is awake.
        set.starting_idle += 1;
        self.publish(&set);
        while !state.replace(load.ctl, load.ctl.plus_thread()) {
            load = state.load();
            if !is_wanted(load) {
                set.starting_idle -= 1;
                self.unlock(state, set);
                return None;
            }
        }
        let worker = set.new_worker();
        self.unlock(state, set);
        Some(Starting { worker, is_busy: false })
    }

    pub(in crate::engine) fn spawned(&self, state: &State, new: Starting, thread: JoinHandle<()>) {
        let mut set = self.set.lock();
        if new.is_busy {
            set.starting_busy -= 1;
            new.worker.step();
        }
        set.members.insert(new.worker.index(), (new.worker, thread));
        set.live += 1;
        set.largest = set.largest.max(set.live);
        state.update(|ctl| ctl.with_staffed(true));
        self.unlock(state, set);
    }

    /// Takes back the count of a thread that the system refused. Its task stays admitted if there is
    /// a live worker and it `may_queue`. Returns whether it has.
    pub(in crate::engine) fn refused(
        &self,
        state: &State,
        new: Starting,
        may_queue: impl FnOnce(Load) -> bool,
    ) -> bool {
        let mut set = self.set.lock();
        set.release_index(&new.worker);
        state.update(Ctl::minus_thread);
        *(if new.is_busy { &mut set.starting_busy } else { &mut set.starting_idle }) -= 1;
        let is_queued = new.is_busy && set.live > 0 && may_queue(state.load());
        if new.is_busy && !is_queued {
            state.finish(1);
        }
        self.unlock(state, set);
        is_queued
    }

    /// For a thread that came with no task, once it is through its start hooks.
    pub(in crate::engine) fn mark_ready(&self, state: &State) {
        let mut set = self.set.lock();
        set.starting_idle -= 1;
        self.unlock(state, set);
    }
}
