//! Shutting one pool down, and the tasks that it hands back.

use std::fmt;
use std::time::Duration;

use pooltask_config::Escaped;

use super::PoolRef;
use crate::engine::Phase;
use crate::notice::warn;
use crate::sync::Moment;
use crate::task::{Claimed, Context, Label, Panic, Task};

impl PoolRef {
    /// Refuses new tasks and lets the queued ones run, without waiting for them. Timers that are
    /// not yet due, or find no room, resolve as [`ShutDown`](crate::JoinError::ShutDown).
    pub fn shutdown(&self) {
        self.close_and_drop_timers(Phase::Shutdown);
    }

    /// Refuses new tasks, hands back the queued and scheduled ones, and asks the running ones to
    /// [stop](crate::Context::is_cancelled), without waiting for them.
    pub fn shutdown_now(&self) -> Unstarted {
        let (timers, _) = self.close(Phase::Stop);
        let mut tasks = self.take_back_queued();
        tasks.0.extend(timers.0);
        tasks
    }

    /// Waits for a shut-down pool to be [`Terminated`](crate::RunState::Terminated), and returns
    /// whether it is. By then its workers have gone, with their thread-locals. Called from one of
    /// the pool's own tasks or threads, it returns `false` at once.
    #[must_use = "the pool may still be running tasks"]
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.engine().await_termination(Moment::after(timeout))
    }

    /// Moves to a later phase, and takes out the timers, which no later phase runs. If queued tasks
    /// will still run, the due timers that fit join them first. Returns the one-shots that are left,
    /// and how many series have ended.
    pub(crate) fn close(&self, phase: Phase) -> (Unstarted, usize) {
        let pending = self.shared.timers.close(phase);
        self.engine().advance(phase);
        let (one_shots, series) = pending.remove(self.engine());
        (Unstarted(vec![one_shots]), series)
    }

    /// Like [`close`](Self::close), for a caller that has nobody to hand the timers to.
    pub(crate) fn close_and_drop_timers(&self, phase: Phase) {
        let (one_shots, _) = self.close(phase);
        if !one_shots.is_empty() {
            let (name, count) = (Escaped(self.name()), one_shots.len());
            warn(&format!("pool `{name}` is shutting down; scheduled tasks dropped: {count}"));
        }
        one_shots.0.into_iter().flatten().for_each(|task| self.engine().callbacks().dispose(task));
    }

    /// For a pool whose phase is `Stop`.
    pub(crate) fn take_back_queued(&self) -> Unstarted {
        Unstarted(self.engine().take_back_queued())
    }

    /// Waits for the threads of a terminated pool to be gone.
    pub(crate) fn join_threads(&self) {
        self.engine().join_threads();
        self.shared.timers.join_thread();
    }
}

/// The tasks that [`shutdown_now`](PoolRef::shutdown_now) took out, in the order that they would have
/// run. Their handles have resolved as [`ShutDown`](crate::JoinError::ShutDown).
pub struct Unstarted(
    // In the queue's own segments, since joining those of a deep queue would take long.
    Vec<Vec<Claimed>>,
);

impl Unstarted {
    /// How many tasks are left.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// Whether no task is left.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes out the tasks of one type, to store or to submit elsewhere.
    pub fn take<T: Task>(&mut self) -> Vec<T> {
        let mut taken = Vec::new();
        for segment in &mut self.0 {
            segment.retain_mut(|task| task.take().map(|task| taken.push(task)).is_none());
        }
        taken
    }

    /// Runs every task on this thread, with a [detached](Context::detached) context, and drops their
    /// outputs.
    ///
    /// # Panics
    ///
    /// With the first panic of a task, once all have run.
    pub fn run_all(self) {
        let run = |mut task: Claimed| Panic::catch(move || task.run(&Context::detached())).err();
        if let Some(first) = self.0.into_iter().flatten().filter_map(run).reduce(|first, _| first) {
            first.resume();
        }
    }

    pub(crate) fn none() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn labels(&mut self) -> impl Iterator<Item = Label> {
        self.0.iter_mut().flatten().map(Claimed::label)
    }
}

impl fmt::Debug for Unstarted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unstarted").field("len", &self.len()).finish_non_exhaustive()
    }
}
