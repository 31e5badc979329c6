//! A pool's scheduled tasks, by time.
//!
//! Cancelling claims a task's cell and drops the task at once, but leaves its entry. Entries are swept
//! when the stale outnumber the others, so a cancel costs O(1) and memory follows the live ones.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use super::wheel::{Timer, Wheel};
use crate::engine::Refusal;
use crate::raw::cell::Home;
use crate::stock::capacity_for;
use crate::sync::Moment;
use crate::task::{Removal, TaskRef, Terms};

/// Fewer stale entries than this are not worth a sweep.
const SWEEP_FLOOR: usize = 32;

/// What is particular to one run of a periodic task.
#[derive(Clone, Copy)]
pub(crate) struct TickTimes {
    /// Since when the series has been waiting for room. A skipped tick passes this on, or a series with
    /// a short period would never reach the head of a long line.
    pub(crate) waiting_since: Moment,
    /// When the tick is skipped, unless it has found room.
    pub(crate) next_due: Moment,
}

/// When and how a task is to be submitted.
#[derive(Clone, Copy)]
pub(crate) struct Appointment {
    pub(crate) now: Moment,
    pub(crate) due: Moment,
    pub(crate) priority: i32,
    pub(crate) tick: Option<TickTimes>,
}

pub(super) struct Entry {
    due: Moment,
    /// Keeps entries with one time in the order that they came.
    serial: u64,
    pub(super) tick: Option<Box<TickTimes>>,
    pub(super) priority: i32,
    pub(super) is_follow_up: bool,
    pub(super) task: TaskRef,
}

/// Since when a due entry has waited for room, and its serial.
type Position = (Moment, u64);

impl Timer for Entry {
    #[inline]
    fn due(&self) -> Moment {
        self.due
    }

    #[inline]
    fn is_live(&self) -> bool {
        self.task.waits_in(Home::Timer)
    }
}

impl Entry {
    fn position(&self) -> Position {
        (self.tick.as_ref().map_or(self.due, |tick| tick.waiting_since), self.serial)
    }

    /// Why it is removed, if its time to wait for room runs out.
    pub(super) fn lapse(&self, expiry: Moment) -> Removal {
        match &self.tick {
            Some(tick) if tick.next_due <= expiry => Removal::Refused(Refusal::Saturated.reason()),
            _ => Removal::Expired,
        }
    }
}

#[derive(Default)]
pub(super) struct TimerQueue {
    future: Wheel<Entry>,
    /// Due, and so waiting for room. Earliest first.
    one_shots: VecDeque<Entry>,
    /// The same, each with when it stops waiting, which `tick_lapses` has in order.
    ticks: BTreeMap<Position, (Entry, Moment)>,
    tick_lapses: BTreeSet<(Moment, Position)>,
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
        let mut stale =
            (self.future.len() + self.one_shots.len() + self.ticks.len()).saturating_sub(live);
        if stale > live.max(SWEEP_FLOOR) {
            stale = 0;
            self.future.sweep();
            self.one_shots.retain(Entry::is_live);
            self.ticks.retain(|_, (entry, _)| entry.is_live());
            self.tick_lapses.retain(|(_, position)| self.ticks.contains_key(position));
            self.release_memory();
        }
        (live.max(SWEEP_FLOOR) - stale) / 2
    }

    /// Marks what is due by `now`. `expiry` says when a task that was due at some moment expires.
    pub(super) fn advance(&mut self, now: Moment, expiry: impl Fn(Moment) -> Moment) {
        for entry in self.future.take_due(now) {
            match entry.tick.as_ref().map(|tick| tick.next_due.min(expiry(entry.due))) {
                Some(lapse) => {
                    self.tick_lapses.insert((lapse, entry.position()));
                    self.ticks.insert(entry.position(), (entry, lapse));
                }
                None => self.one_shots.push_back(entry),
            }
        }
        self.release_memory();
    }

    /// When an entry next falls due, or stops waiting for room.
    pub(super) fn next_event(&self, expiry: impl Fn(Moment) -> Moment) -> Moment {
        let expiry = self.one_shots.front().map(|oldest| expiry(oldest.due));
        let lapse = self.tick_lapses.first().map(|&(lapse, _)| lapse);
        [expiry, lapse].into_iter().flatten().fold(self.future.next_due(), Moment::min)
    }

    /// How many tasks are due.
    pub(super) fn waiting(&self) -> usize {
        let ticks = self.ticks.values().map(|(entry, _)| entry);
        self.one_shots.iter().chain(ticks).filter(|entry| entry.is_live()).count()
    }

    /// Since when the first due task has waited, and its terms.
    pub(super) fn first_waiting(&mut self) -> Option<(Moment, Terms)> {
        loop {
            let first = self.first()?;
            if first.is_live() {
                return Some((first.position().0, first.task.terms().unwrap_or_default()));
            }
            self.pop_due();
        }
    }

    fn first(&self) -> Option<&Entry> {
        let tick = self.ticks.values().next().map(|(entry, _)| entry);
        self.one_shots.front().into_iter().chain(tick).min_by_key(|entry| entry.position())
    }

    pub(super) fn pop_due(&mut self) -> Option<Entry> {
        match self.first()? {
            Entry { tick: None, .. } => self.one_shots.pop_front(),
            tick => self.remove_tick(tick.position()),
        }
    }

    /// A due task that has waited for room as long as it may.
    pub(super) fn pop_lapsed(
        &mut self,
        now: Moment,
        expiry: impl Fn(Moment) -> Moment,
    ) -> Option<Entry> {
        if self.one_shots.front().is_some_and(|oldest| expiry(oldest.due) <= now) {
            return self.one_shots.pop_front();
        }
        let &(_, position) = self.tick_lapses.first().filter(|(lapse, _)| *lapse <= now)?;
        self.remove_tick(position)
    }

    fn remove_tick(&mut self, position: Position) -> Option<Entry> {
        let (entry, lapse) = self.ticks.remove(&position)?;
        self.tick_lapses.remove(&(lapse, position));
        Some(entry)
    }

    /// Takes out the ticks that are due, for a pool that is about to end their series.
    pub(super) fn take_due_ticks(&mut self) -> Vec<Entry> {
        self.tick_lapses.clear();
        mem::take(&mut self.ticks).into_values().map(|(entry, _)| entry).collect()
    }

    /// For an entry that was taken out.
    pub(super) fn put_back(&mut self, entry: Entry, now: Moment) {
        self.future.insert(entry, now);
    }

    /// Earliest first.
    pub(super) fn take_all(&mut self) -> Vec<Entry> {
        let mut entries = self.take_due_ticks();
        entries.extend(mem::take(&mut self.one_shots));
        entries.extend(mem::take(&mut self.future).into_timers());
        entries.sort_unstable();
        entries
    }

    fn release_memory(&mut self) {
        self.one_shots.shrink_to(capacity_for(self.one_shots.len(), self.one_shots.capacity()));
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.due, self.serial).cmp(&(other.due, other.serial))
    }
}

impl PartialOrd for Entry {
    #[inline]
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
