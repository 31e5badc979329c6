//! Letting go of what a task's terms hold: its weight, and its key's turn.

use super::Engine;
use super::ctl::Phase;
use super::streak::Streak;
use crate::stats::Event;
use crate::task::{Job, TaskRef};

/// What has become of the next task of a key.
#[must_use]
pub(super) enum Successor {
    /// At the back. It needs a wake-up only if its head ran inline, and so had no worker counted for it.
    Queued,
    /// It counts as queued, in the place of the task that has ended, and only this worker has its job.
    InPlace(TaskRef),
    None,
}

impl Engine {
    /// For an admitted task that has ended or been removed, before its place is freed. Given a worker's
    /// `streak`, the key's next task may take that place over.
    #[inline]
    pub(super) fn release_terms(
        &self,
        task: &TaskRef,
        streak: Option<&mut Streak<'_>>,
    ) -> Successor {
        let Some(terms) = task.terms() else { return Successor::None };
        if terms.weight > 0 {
            self.weights.release(terms.weight);
        }
        let Some(key) = terms.key else { return Successor::None };
        let streak = streak.filter(|streak| streak.lease.is_some() || self.state.parked() > 0);
        let lease = streak.and_then(|streak| self.may_go_on(streak).then_some(&mut streak.lease));
        let leased =
            lease.as_ref().and_then(|lease| lease.as_ref()?.advance(|| self.state.succeed()));
        if let Some(next) = leased {
            return Successor::InPlace(next);
        }
        let goes_on = lease.is_some();
        let unpark = || {
            if goes_on {
                self.state.succeed();
                return None;
            }
            self.record(Event::Readmitted);
            Some(self.state.unpark())
        };
        match self.lanes.leave(key, task, lease, unpark) {
            None => Successor::None,
            Some((next, None)) => Successor::InPlace(next.task),
            Some((next, slot)) => {
                self.queue.push(slot, || Job::Cell(next.task), next.priority);
                Successor::Queued
            }
        }
    }

    #[inline]
    fn may_go_on(&self, streak: &mut Streak<'_>) -> bool {
        let (ctl, unfinished) = self.state.unfinished();
        !self.workers.has_surplus()
            && ctl.phase() < Phase::Stop
            && (unfinished <= ctl.threads() as u64
                || !self.is_prioritized() && streak.may_go_on(ctl.threads()))
    }

    /// Restores the wake rule, once a successor has been [queued](Successor::Queued).
    pub(super) fn wake_for_successor(&self) {
        self.workers.wake_for(&self.state, self.state.ctl());
    }
}
