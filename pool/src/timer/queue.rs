//! A pool's scheduled tasks, by time.
//!
//! Cancelling claims a task's cell and drops the task at once, but leaves its entry. Entries are
//! swept when the stale outnumber the others, so a cancel costs O(1) and memory follows the live.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};
use std::mem;

use crate::sync::Moment;
use crate::task::TaskRef;

/// Fewer stale entries than this are not worth a sweep.
const SWEEP_FLOOR: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Waits for room once it is due.
    Once,
    /// One run of a periodic task. It is skipped if there is no room.
    Tick,
}

pub(super) struct Entry {
    due: Moment,
    /// Keeps entries with one time in the order that they came.
    serial: u64,
    pub(super) kind: Kind,
    pub(super) priority: i32,
    pub(super) task: TaskRef,
}

impl Entry {
    fn is_live(&self) -> bool {
        !self.task.is_claimed()
    }
}

#[derive(Default)]
pub(super) struct TimerQueue {
    future: BinaryHeap<Reverse<Entry>>,
    /// Indexed by [`Kind`], earliest first.
    due: [VecDeque<Entry>; 2],
    inserted: u64,
}

impl TimerQueue {
    pub(super) fn insert(&mut self, task: TaskRef, due: Moment, priority: i32, kind: Kind) {
        self.inserted += 1;
        self.future.push(Reverse(Entry { due, serial: self.inserted, kind, priority, task }));
    }

    /// Drops the stale entries, if there are enough beside the `live` ones.
    pub(super) fn sweep(&mut self, live: usize) {
        let entries = self.future.len() + self.due.iter().map(VecDeque::len).sum::<usize>();
        if entries.saturating_sub(live) > live.max(SWEEP_FLOOR) {
            self.future.retain(|Reverse(entry)| entry.is_live());
            self.due.iter_mut().for_each(|due| due.retain(Entry::is_live));
            self.release_memory();
        }
    }

    /// Marks what is due by `now`, and returns when the next entry will be.
    pub(super) fn advance(&mut self, now: Moment) -> Moment {
        while let Some(Reverse(next)) = self.future.peek() {
            if next.due > now && next.is_live() {
                break;
            }
            if let Some(Reverse(entry)) = self.future.pop().filter(|entry| entry.0.is_live()) {
                self.due[entry.kind as usize].push_back(entry);
            }
        }
        self.release_memory();
        self.future.peek().map_or(Moment::NEVER, |Reverse(next)| next.due)
    }

    pub(super) fn has_due(&mut self, kind: Kind) -> bool {
        let due = &mut self.due[kind as usize];
        while due.front().is_some_and(|entry| !entry.is_live()) {
            due.pop_front();
        }
        !due.is_empty()
    }

    pub(super) fn pop_due(&mut self, kind: Kind) -> Option<Entry> {
        self.has_due(kind).then(|| self.due[kind as usize].pop_front())?
    }

    /// Earliest first.
    pub(super) fn take_all(&mut self) -> Vec<Entry> {
        let Self { future, due, .. } = mem::take(self);
        let future = future.into_iter().map(|Reverse(entry)| entry);
        let mut entries = Vec::from_iter(due.into_iter().flatten().chain(future));
        entries.sort_unstable();
        entries
    }

    fn release_memory(&mut self) {
        let is_oversized = |len: usize, capacity| capacity > 4 * len.max(SWEEP_FLOOR);
        if is_oversized(self.future.len(), self.future.capacity()) {
            self.future.shrink_to(2 * self.future.len());
        }
        for due in self.due.iter_mut().filter(|due| is_oversized(due.len(), due.capacity())) {
            due.shrink_to(2 * due.len());
        }
    }
}

impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.due, self.serial).cmp(&(other.due, other.serial))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}
