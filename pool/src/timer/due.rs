//! Scheduled tasks that are due, and so wait for room.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use super::entry::{Entry, Position};
use super::wheel::Timer;
use crate::stock::capacity_for;
use crate::sync::Moment;

/// Each `expiry` says when a task that was due at some moment expires.
#[derive(Default)]
pub(super) struct DueList {
    /// Earliest first.
    one_shots: VecDeque<Entry>,
    /// Each with when it stops waiting, which `tick_lapses` has in order.
    ticks: BTreeMap<Position, (Entry, Moment)>,
    tick_lapses: BTreeSet<(Moment, Position)>,
}

impl DueList {
    pub(super) fn push(&mut self, entry: Entry, expiry: impl Fn(Moment) -> Moment) {
        match entry.tick.as_ref().map(|tick| tick.next_due.min(expiry(entry.due))) {
            Some(lapse) => {
                self.tick_lapses.insert((lapse, entry.position()));
                self.ticks.insert(entry.position(), (entry, lapse));
            }
            None => self.one_shots.push_back(entry),
        }
    }

    /// Stale entries included.
    pub(super) fn len(&self) -> usize {
        self.one_shots.len() + self.ticks.len()
    }

    pub(super) fn live(&self) -> usize {
        let ticks = self.ticks.values().map(|(entry, _)| entry);
        self.one_shots.iter().chain(ticks).filter(|entry| entry.is_live()).count()
    }

    pub(super) fn sweep(&mut self) {
        self.one_shots.retain(Entry::is_live);
        self.ticks.retain(|_, (entry, _)| entry.is_live());
        self.tick_lapses.retain(|(_, position)| self.ticks.contains_key(position));
        self.release_memory();
    }

    /// When an entry next stops waiting.
    pub(super) fn next_lapse(&self, expiry: impl Fn(Moment) -> Moment) -> Moment {
        let expiry = self.one_shots.front().map(|oldest| expiry(oldest.due));
        let lapse = self.tick_lapses.first().map(|&(lapse, _)| lapse);
        expiry.into_iter().chain(lapse).fold(Moment::NEVER, Moment::min)
    }

    /// The live entry that has waited longest.
    pub(super) fn first_live(&mut self) -> Option<&Entry> {
        while !self.first()?.is_live() {
            self.pop();
        }
        self.first()
    }

    fn first(&self) -> Option<&Entry> {
        let tick = self.ticks.values().next().map(|(entry, _)| entry);
        self.one_shots.front().into_iter().chain(tick).min_by_key(|entry| entry.position())
    }

    pub(super) fn pop(&mut self) -> Option<Entry> {
        match self.first()? {
            Entry { tick: None, .. } => self.one_shots.pop_front(),
            tick => self.remove_tick(tick.position()),
        }
    }

    /// A task that has waited as long as it may.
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

    pub(super) fn take_ticks(&mut self) -> impl Iterator<Item = Entry> + use<> {
        self.tick_lapses.clear();
        mem::take(&mut self.ticks).into_values().map(|(entry, _)| entry)
    }

    pub(super) fn take_one_shots(&mut self) -> VecDeque<Entry> {
        mem::take(&mut self.one_shots)
    }

    pub(super) fn release_memory(&mut self) {
        self.one_shots.shrink_to(capacity_for(self.one_shots.len(), self.one_shots.capacity()));
    }
}
