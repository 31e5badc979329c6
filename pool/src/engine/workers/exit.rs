//! Counting a retired thread out, once it has gone.
//!
//! Only a join covers a thread's thread-locals, so each exiting worker starts a *reaper* to join it.

use std::sync::atomic::Ordering::SeqCst;

use super::Workers;
use super::worker::Worker;
use crate::engine::ctl::Phase;
use crate::engine::state::State;
use crate::sync::thread::JoinHandle;

impl Workers {
    /// For the worker's reaper to join.
    pub(in crate::engine) fn take_thread(&self, worker: &Worker) -> Option<JoinHandle<()>> {
        self.set.lock().members.get_mut(&worker.index())?.thread.take()
    }

    pub(in crate::engine) fn set_reaper(&self, worker: &Worker, reaper: JoinHandle<()>) {
        self.set.lock().members.entry(worker.index()).and_modify(|it| it.reaper = Some(reaper));
    }

    /// For a worker that got no reaper, and so could get no replacement either. Returns whether it has
    /// become the deferred thread that was waiting for it to go.
    pub(in crate::engine) fn rehire(&self) -> bool {
        let mut set = self.set.lock();
        let is_needed = set.deferred > 0;
        (set.deferred, set.live) =
            (set.deferred - usize::from(is_needed), set.live + usize::from(is_needed));
        self.publish(&set);
        is_needed
    }

    /// Called by the worker's reaper, or by the worker if it has none. Returns the thread that did so
    /// before, for the caller to join.
    pub(in crate::engine) fn mark_gone(&self, worker: &Worker) -> Option<JoinHandle<()>> {
        let mut set = self.set.lock();
        set.release_index(worker);
        self.was_refused.store(false, SeqCst);
        let member = set.members.remove(&worker.index()).expect("a worker goes once");
        std::mem::replace(&mut set.last_reaper, member.reaper.or(member.thread))
    }

    pub(in crate::engine) fn take_last_reaper(&self) -> Option<JoinHandle<()>> {
        self.set.lock().last_reaper.take()
    }

    /// Moves a shut-down pool to `Tidying` if it has no thread or task left. One caller gets `true`.
    pub(in crate::engine) fn begin_tidying(&self, state: &State) -> bool {
        let is_closing = || matches!(state.ctl().phase(), Phase::Shutdown | Phase::Stop);
        if !is_closing() {
            return false;
        }
        let set = self.set.lock();
        let is_over =
            is_closing() && set.members.is_empty() && state.ctl().threads() == 0 && state.is_idle();
        if is_over {
            state.advance(Phase::Tidying);
        }
        is_over
    }
}
