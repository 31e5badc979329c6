//! A pool's scheduled tasks, by time.
//!
//! Cancelling claims a task's cell and drops the task at once, but leaves its entry. Entries are swept
//! when the stale outnumber the others, so a cancel costs O(1) and memory follows the live ones.

use std::mem;

use super::due::DueList;
use super::entry::{Appointment, Entry};
use super::wheel::Wheel;
use crate::sync::Moment;
use crate::task::{TaskRef, Terms};

/// Fewer stale entries than this are not worth a sweep.
const SWEEP_FLOOR: usize = 32;

/// A value for the due tasks that have no weight, and one for those that have. They wait apart, as submitters
/// do, so that one which lacks weight holds up none that needs none.
pub(super) type ByClass<T> = [T; 2];

pub(super) fn class_of(terms: Terms) -> usize {
    usize::from(terms.weight > 0)
}

#[derive(Default)]
pub(super) struct TimerQueue {
    future: Wheel<Entry>,
    due: ByClass<DueList>,
    inserted: u64,
}

impl TimerQueue {
    #[inline]
    pub(super) fn insert(&mut self, task: TaskRef, at: Appointment, is_follow_up: bool) {
        self.inserted += 1;
        let (Appointment { now, due, priority, tick }, serial) = (at, self.inserted);
        let tick = tick.map(Box::new);
        self.future.insert(Entry { due, serial, tick, priority, is_follow_up, task }, now);
    }

    /// Drops the stale entries, if there are enough beside the `live` ones. Returns how many more must go
    /// before there can be.
    pub(super) fn sweep(&mut self, live: usize) -> usize {
        let entries = self.future.len() + self.due.iter().map(DueList::len).sum::<usize>();
        let mut stale = entries.saturating_sub(live);
        if stale > live.max(SWEEP_FLOOR) {
            stale = 0;
            self.future.sweep();
            self.due.iter_mut().for_each(DueList::sweep);
        }
        (live.max(SWEEP_FLOOR) - stale) / 2
    }

    /// Marks what is due by `now`. `expiry` says when a task that was due at some moment expires.
    pub(super) fn advance(&mut self, now: Moment, expiry: impl Fn(Moment) -> Moment) {
        for entry in self.future.take_due(now) {
            self.due[class_of(entry.terms())].push(entry, &expiry);
        }
        self.due.iter_mut().for_each(DueList::release_memory);
    }

    /// When an entry next falls due, or stops waiting for room.
    pub(super) fn next_event(&self, expiry: impl Fn(Moment) -> Moment) -> Moment {
        self.due.iter().map(|due| due.next_lapse(&expiry)).fold(self.future.next_due(), Moment::min)
    }

    /// How many tasks are due.
    pub(super) fn waiting(&self) -> usize {
        self.due.iter().map(DueList::live).sum()
    }

    /// Since when the first due task of the classes that are not blocked has waited, and its terms.
    pub(super) fn first_waiting(&mut self, is_blocked: ByClass<bool>) -> Option<(Moment, Terms)> {
        let lists = self.due.iter_mut().zip(is_blocked).filter(|(_, is_blocked)| !is_blocked);
        let first = lists.filter_map(|(due, _)| due.first_live()).min_by_key(|it| it.position())?;
        Some((first.position().0, first.terms()))
    }

    /// The first due task of its class, if it has these terms.
    pub(super) fn pop_due(&mut self, terms: Terms) -> Option<Entry> {
        let due = &mut self.due[class_of(terms)];
        due.first_live().filter(|first| first.terms() == terms)?;
        due.pop()
    }

    /// A due task that has waited for room as long as it may.
    pub(super) fn pop_lapsed(
        &mut self,
        now: Moment,
        expiry: impl Fn(Moment) -> Moment,
    ) -> Option<Entry> {
        self.due.iter_mut().find_map(|due| due.pop_lapsed(now, &expiry))
    }

    /// Takes out the ticks that are due, for a pool that is about to end their series.
    pub(super) fn take_due_ticks(&mut self) -> Vec<Entry> {
        self.due.iter_mut().flat_map(DueList::take_ticks).collect()
    }

    /// For an entry that was taken out.
    pub(super) fn put_back(&mut self, entry: Entry, now: Moment) {
        self.future.insert(entry, now);
    }

    /// Earliest first.
    pub(super) fn take_all(&mut self) -> Vec<Entry> {
        let mut entries = self.take_due_ticks();
        entries.extend(self.due.iter_mut().flat_map(DueList::take_one_shots));
        entries.extend(mem::take(&mut self.future).into_timers());
        entries.sort_unstable();
        entries
    }
}
