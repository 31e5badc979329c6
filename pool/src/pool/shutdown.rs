//! Shutting one pool down, and the tasks that it hands back.

use std::time::Duration;

use pooltask_config::Escaped;

use super::PoolRef;
use crate::engine::Phase;
use crate::notice::warn;
use crate::raw::cell::Kind;
use crate::sync::Moment;
use crate::task::{JoinError, Unstarted};

impl PoolRef {
    /// Refuses new tasks and lets the queued ones run, without waiting for them. Timers that are
    /// not yet due resolve as [`ShutDown`](crate::JoinError::ShutDown).
    pub fn shutdown(&self) {
        self.close_and_drop_timers(Phase::Shutdown);
    }

    /// Refuses new tasks, hands back the queued and scheduled ones, and asks the running ones to
    /// [stop](crate::Context::is_cancelled), without waiting for them.
    pub fn shutdown_now(&self) -> Unstarted {
        let (timers, _) = self.close(Phase::Stop, Moment::START);
        let mut tasks = self.engine().take_back_queued();
        tasks.append(timers);
        tasks
    }

    /// Waits for a shut-down pool to be [`Terminated`](crate::RunState::Terminated), and returns
    /// whether it is. By then its workers have gone, with their thread-locals. Called from one of
    /// the pool's own tasks or threads, it returns `false` at once.
    #[must_use = "the pool may still be running tasks"]
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.engine().await_termination(Moment::after(timeout))
    }

    /// Moves to a later phase, and takes out the timers that will not run in that. A drain keeps the follow-ups
    /// that are due by `until`. Returns the one-shots, and how many series have ended.
    pub(crate) fn close(&self, phase: Phase, until: Moment) -> (Unstarted, usize) {
        let unfired = self.shared.timers.close(phase, until);
        (Unstarted::of(unfired.one_shots), unfired.series)
    }

    /// Like [`close`](Self::close), for a caller that has nobody to hand the timers to.
    pub(crate) fn close_and_drop_timers(&self, phase: Phase) {
        let (one_shots, _) = self.close(phase, Moment::START);
        if !one_shots.is_empty() && !self.engine().callbacks().takes_dropped_tasks() {
            let (name, count) = (Escaped(self.name()), one_shots.len());
            warn(&format!("pool `{name}` is shutting down; scheduled tasks dropped: {count}"));
        }
        self.drop_unstarted(one_shots);
    }

    /// For tasks that a shutdown took out, and that nobody will ask for.
    pub(crate) fn drop_unstarted(&self, tasks: Unstarted) {
        let callbacks = self.engine().callbacks();
        for task in tasks.into_tasks() {
            match task.kind() {
                Kind::Task => callbacks.task_dropped(task, &JoinError::ShutDown),
                _ => callbacks.dispose(task),
            }
        }
    }

    /// For a pool that drains. Returns whether its follow-ups had all fallen due before the deadline.
    pub(crate) fn await_follow_ups(&self, deadline: Moment) -> bool {
        self.shared.timers.wait_empty(deadline)
    }

    /// Waits for the threads of a terminated pool to be gone.
    pub(crate) fn join_threads(&self) {
        self.shared.timers.join_thread();
        self.engine().join_threads();
    }
}
