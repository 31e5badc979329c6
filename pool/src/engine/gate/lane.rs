//! The unfinished tasks of one order key.

use std::collections::VecDeque;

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
    /// The key's first task, which its key does not hold back.
    pub(crate) head: TaskRef,
    /// Oldest first. A task that is cancelled stays here for a while, *stale*.
    pub(super) held: VecDeque<Held>,
    /// No fewer than are stale in `held`.
    stale: usize,
    /// Whether a shutdown has handed the head back. No later task of the key may run.
    pub(crate) is_closed: bool,
}

impl Lane {
    #[inline]
    pub(super) fn new(head: TaskRef) -> Self {
        Self { head, held: VecDeque::new(), stale: 0, is_closed: false }
    }

    /// The held tasks that are not stale, oldest first.
    pub(crate) fn held(&self) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(|held| !held.task.is_claimed())
    }

    /// Whether the key has `count` unfinished tasks, or more.
    #[inline]
    pub(crate) fn has_at_least(&self, count: usize) -> bool {
        1 + self.held.len() >= count && (self.stale == 0 || 1 + self.held().count() >= count)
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
