//! The unfinished tasks of one order key.

use std::collections::VecDeque;

use crate::engine::ages::Age;
use crate::stock::capacity_for;
use crate::task::TaskRef;

/// A task that waits at the gate.
pub(crate) struct Held {
    pub(crate) task: TaskRef,
    pub(crate) priority: i32,
    /// Rises with each admission to the pool.
    pub(crate) serial: u64,
}

pub(crate) struct Lane {
    /// The key's one task that is queued or running.
    pub(crate) head: TaskRef,
    /// Oldest first. A task that is cancelled stays here for a while, *stale*.
    pub(super) held: VecDeque<Held>,
    /// About how many of `held` are stale.
    stale: usize,
}

impl Lane {
    #[inline]
    pub(super) fn new(head: TaskRef) -> Self {
        Self { head, held: VecDeque::new(), stale: 0 }
    }

    /// The held tasks that are not stale, oldest first.
    pub(crate) fn held(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| !held.task.is_claimed())
    }

    pub(super) fn oldest(&self) -> Option<Age> {
        self.held.front().map(|held| held.task.submitted())
    }

    /// Counts a held task that has been claimed. Stale tasks are dropped once they outnumber the others.
    pub(crate) fn mark_stale(&mut self) {
        self.stale += 1;
        while self.held.front().is_some_and(|held| held.task.is_claimed()) {
            self.held.pop_front();
            self.stale = self.stale.saturating_sub(1);
        }
        if 2 * self.stale > self.held.len() {
            self.held.retain(|held| !held.task.is_claimed());
            self.stale = 0;
        }
        self.release_memory();
    }

    #[inline]
    pub(super) fn release_memory(&mut self) {
        self.held.shrink_to(capacity_for(self.held.len(), self.held.capacity()));
    }
}
