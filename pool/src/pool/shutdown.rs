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
    /// [stop](crate::Context::is_cancelled), without waiting for them. Tasks that are not taken from
    /// the result go to [`on_dropped`](crate::Hooks::on_dropped), or else are dropped with a warning.
    pub fn shutdown_now(&self) -> Unstarted {
        let (timers, _) = self.close(Phase::Stop, Moment::START);
        let mut tasks = self.engine().take_back_queued();
        tasks.append(timers);
        self.hand_out(tasks)
    }

    /// Prepares tasks to be returned to the application. Any that it leaves in the `Unstarted` go
    /// to `on_dropped`, or else are counted in a warning.
    pub(crate) fn hand_out(&self, tasks: Unstarted) -> Unstarted {
        let pool = self.clone();
        tasks.or_else(move |left| {
            pool.drop_unstarted(
                left,
                "was shut down; unstarted tasks that nobody took, now dropped",
            );
        })
    }

    /// Waits for a shut-down pool to be [`Terminated`](crate::RunState::Terminated), and returns
    /// whether it is. By then its workers have gone, with their thread-locals. Called from one of
    /// the pool's own tasks or threads, it returns `false` at once.
    #[must_use = "the pool may still be running tasks"]
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.engine().await_termination(Moment::after(timeout))
    }

    /// Moves the pool to `phase`, and takes out the timers that will no longer run. In
    /// `Phase::Draining`, timers that tasks have scheduled as follow-ups stay if they are due by
    /// `until`. Returns the one-shot timers that were taken out, and how many periodic tasks were
    /// ended.
    pub(crate) fn close(&self, phase: Phase, until: Moment) -> (Unstarted, usize) {
        let unfired = self.shared.timers.close(phase, until);
        (Unstarted::of(unfired.one_shots), unfired.series)
    }

    /// Like [`close`](Self::close), for an ending that gives no report, such as a drop. Nobody
    /// could take a paused task back, so the pool ignores `paused` from now on.
    pub(crate) fn close_and_drop_timers(&self, phase: Phase) {
        let (one_shots, _) = self.close(phase, Moment::START);
        let has_tasks = !self.engine().capacity.is_idle();
        let was_paused = self.engine().throttle.lock().ignore_pause();
        was_paused.then(|| self.engine().converge());
        if was_paused && has_tasks {
            warn(&format!(
                "pool `{}` is ending, so it ignores `paused` and runs its tasks",
                Escaped(self.name())
            ));
        }
        self.drop_unstarted(one_shots, "is shutting down; scheduled tasks dropped");
    }

    /// Gives tasks that a shutdown took out to `on_dropped`, or else counts them in a `warning`.
    fn drop_unstarted(&self, tasks: Unstarted, warning: &str) {
        let (callbacks, mut count) = (self.engine().callbacks(), 0_usize);
        for task in tasks.into_tasks() {
            if task.kind() == Kind::Task {
                count += 1;
                callbacks.task_dropped(task, &JoinError::ShutDown);
            } else {
                callbacks.dispose(task);
            }
        }
        if count > 0 && !callbacks.takes_dropped_tasks() {
            warn(&format!("pool `{}` {warning}: {count}", Escaped(self.name())));
        }
    }

    /// During a drain, waits until every follow-up timer has fallen due. Returns `false` if the
    /// deadline came first.
    pub(crate) fn await_follow_ups(&self, deadline: Moment) -> bool {
        self.shared.timers.wait_empty(deadline)
    }

    /// Waits for the threads of a terminated pool to be gone.
    pub(crate) fn join_threads(&self) {
        self.shared.timers.join_thread();
        // A thread that is being joined may add another to the list.
        let ended = std::iter::from_fn(|| self.engine().workers.pop_ended());
        ended.for_each(|thread| self.engine().callbacks().join(thread));
    }
}
