//! Letting go of what a task's terms hold: its weight, and its key's turn.

use super::Engine;
use crate::stats::Event;
use crate::task::{Job, TaskRef};

/// Whether the next task of a key has joined the queue. A worker that is about to finish one task needs to
/// wake nobody for it, and anyone else does.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(super) enum Successor {
    Queued,
    None,
}

impl Engine {
    /// For an admitted task that has ended or been removed, before its place is freed.
    #[inline]
    pub(super) fn release_terms(&self, task: &TaskRef) -> Successor {
        let Some(terms) = task.terms() else { return Successor::None };
        if terms.weight > 0 {
            self.weights.release(terms.weight);
        }
        let unpark = || {
            self.record(Event::Readmitted);
            self.state.unpark()
        };
        let Some((next, slot)) = terms.key.and_then(|key| self.lanes.leave(key, task, unpark))
        else {
            return Successor::None;
        };
        // At the back, so that a key with a long lane takes no more than its share.
        self.queue.push(Some(slot), || Job::Cell(next.task), next.priority);
        Successor::Queued
    }

    /// Restores the wake rule, after [`release_terms`](Self::release_terms).
    pub(super) fn wake_for(&self, successor: Successor) {
        if successor == Successor::Queued {
            self.workers.wake_for(&self.state, self.state.ctl());
        }
    }
}
