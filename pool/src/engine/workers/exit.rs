//! Counting a retired thread out.

use super::Workers;
use super::worker::Worker;
use crate::engine::ctl::Phase;
use crate::engine::state::State;
use crate::sync::thread::JoinHandle;

impl Workers {
    /// For a worker that has run its stop hooks. Returns an earlier thread, for it to join.
    pub(in crate::engine) fn exit(&self, worker: &Worker) -> Option<JoinHandle<()>> {
        let mut set = self.set.lock();
        set.release_index(worker);
        let (_, thread) = set.members.remove(&worker.index()).expect("a worker exits once");
        set.last_exited.replace(thread)
    }

    pub(in crate::engine) fn take_last_exited(&self) -> Option<JoinHandle<()>> {
        self.set.lock().last_exited.take()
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
