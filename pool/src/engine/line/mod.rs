//! Jobs that have no room yet: those of blocked threads and futures, due timers, and items of
//! batches.
//!
//! Whoever frees room admits the first job that fits. A job may pass an earlier one only if the two
//! wait for different things, and never one of its own key. To find that job without a search, each
//! entry is in the [`List`] of what it lacked when it was last tried, and only the first of each
//! list is tried again.

mod offers;

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_utils::CachePadded;

use self::offers::Offers;
use super::capacity::{Bounds, Lack, Phase};
use crate::sync::{AtomicBool, Moment, Mutex, MutexGuard};
use crate::task::{OrderKey, TaskRef, Terms};

/// Whose job an entry is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A blocked thread's, or a `run` future's. The pool has not accepted it yet.
    Submitter,
    /// A `submit_async` future's, which is admitted only while that future is being polled. See
    /// [`offers`].
    PolledSubmitter,
    /// A scheduled task that is due. The pool has accepted it.
    Timer,
    /// An item of a batch that has an order key or a weight. The pool has accepted it.
    Batch,
}

impl Origin {
    pub(crate) fn is_accepted(self) -> bool {
        matches!(self, Self::Timer | Self::Batch)
    }
}

pub(crate) struct Entry {
    /// Its home is `Home::Line`, where nobody can claim it. Only the holder of the line's lock
    /// moves it.
    pub(crate) task: TaskRef,
    pub(crate) priority: i32,
    pub(crate) origin: Origin,
    /// When the job began to wait.
    pub(crate) since: Moment,
    /// The last phase that lets the job in.
    pub(crate) phase: Phase,
}

impl Entry {
    /// For a job that the pool has accepted already. Only a stop keeps it out.
    pub(crate) fn accepted(task: TaskRef, priority: i32, origin: Origin) -> Self {
        let since = task.submitted().unwrap_or_else(Moment::now);
        Self { task, priority, origin, since, phase: Phase::Shutdown }
    }
}

/// Where an entry stands in the line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    since: Moment,
    serial: u64,
    /// The task's [id](TaskRef::id).
    pub(crate) id: usize,
}

impl Position {
    const FIRST: Self = Self { since: Moment::START, serial: 0, id: 0 };
    /// A newcomer's.
    const LAST: Self = Self { since: Moment::NEVER, serial: u64::MAX, id: 0 };
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum List {
    /// What the entry lacked when it was last tried.
    Lacking(Lack),
    /// Room is kept for the entry's future until this moment.
    Offered(Moment),
    /// The entry's future has not been polled in time, so the entry holds up nobody until it is.
    Absent,
}

/// An entry that has not been tried counts as lacking a place.
pub(crate) const UNTRIED: List = List::Lacking(Lack::Place);

#[derive(Default)]
pub(crate) struct Line {
    entries: CachePadded<Mutex<Entries>>,
    /// Whether any entry is not absent. Written under the lock. A job enters the line and then
    /// looks for room, and whoever frees room then reads this, all `SeqCst`, so one of the two
    /// admits the job.
    is_occupied: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Entries {
    by_id: BTreeMap<usize, (Entry, Position, List)>,
    by_list: BTreeSet<(List, Position)>,
    /// Without the absent entries.
    by_key: BTreeSet<(u128, Position)>,
    /// How many entries there are of each [`Origin`].
    by_origin: [usize; 4],
    offers: Offers,
    /// How many entries there have ever been.
    pub(crate) arrivals: u64,
}

impl Line {
    #[inline(always)]
    pub(crate) fn is_occupied(&self) -> bool {
        self.is_occupied.load(SeqCst)
    }

    /// For a key one of whose tasks has ended, which may be what a job of that key is waiting for.
    #[inline]
    pub(crate) fn retry_key(&self, key: OrderKey) {
        if self.is_occupied() {
            self.lock().retry_key(key);
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock()
    }

    /// Writes only a change, since every submit and every run reads this cache line.
    pub(crate) fn publish(&self, entries: &Entries) {
        let is_occupied = entries.by_list.first().is_some_and(|(list, _)| *list != List::Absent);
        if self.is_occupied() != is_occupied {
            self.is_occupied.store(is_occupied, SeqCst);
        }
    }
}

impl Entries {
    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(crate) fn count(&self, origin: Origin) -> usize {
        self.by_origin[origin as usize]
    }

    pub(crate) fn has_accepted(&self) -> bool {
        self.count(Origin::Timer) + self.count(Origin::Batch) > 0
    }

    pub(crate) fn get(&self, id: usize) -> Option<&Entry> {
        self.by_id.get(&id).map(|(entry, ..)| entry)
    }

    /// For an entry that is known to be in the line.
    pub(crate) fn at(&self, id: usize) -> &Entry {
        &self.by_id[&id].0
    }

    pub(crate) fn push(&mut self, entry: Entry) {
        self.arrivals += 1;
        self.by_origin[entry.origin as usize] += 1;
        let position = Position { since: entry.since, serial: self.arrivals, id: entry.task.id() };
        self.link(entry, position, UNTRIED);
    }

    pub(crate) fn remove(&mut self, id: usize) -> Option<Entry> {
        let (entry, ..) = self.unlink(id)?;
        self.by_origin[entry.origin as usize] -= 1;
        entry.task.terms().key.inspect(|&key| self.retry_key(key));
        if self.by_id.is_empty() {
            self.offers = Offers::default();
        }
        Some(entry)
    }

    /// Moves an entry to `list`. It keeps its position.
    pub(crate) fn relist(&mut self, id: usize, list: List) {
        if let Some((entry, position, _)) = self.unlink(id) {
            self.link(entry, position, list);
        }
    }

    fn link(&mut self, entry: Entry, position: Position, list: List) {
        let terms = entry.task.terms();
        self.by_list.insert((list, position));
        if let Some(key) = terms.key.filter(|_| list != List::Absent) {
            self.by_key.insert((key.to_bits(), position));
        }
        self.offers.count(list, terms, 1);
        self.by_id.insert(position.id, (entry, position, list));
    }

    fn unlink(&mut self, id: usize) -> Option<(Entry, Position, List)> {
        let (entry, position, list) = self.by_id.remove(&id)?;
        let terms = entry.task.terms();
        self.by_list.remove(&(list, position));
        terms.key.map(|key| self.by_key.remove(&(key.to_bits(), position)));
        self.offers.count(list, terms, -1);
        Some((entry, position, list))
    }

    /// Has the key's first entry tried afresh, since a task ahead of that entry has gone.
    fn retry_key(&mut self, key: OrderKey) {
        let first = self.of_key(key).next();
        first.inspect(|first| self.retry(first.id));
    }

    /// Has an entry tried afresh, if it may fit now though the first entry of its list still does
    /// not. That happens when a task of the entry's key ends, or the settings change.
    pub(crate) fn retry(&mut self, id: usize) {
        if let List::Lacking(Lack::Held | Lack::TypeQueue(_) | Lack::Key) = self.by_id[&id].2 {
            self.relist(id, UNTRIED);
        }
    }

    /// In order.
    pub(crate) fn of_key(&self, key: OrderKey) -> impl Iterator<Item = Position> {
        let key = key.to_bits();
        let of_key = self.by_key.range((key, Position::FIRST)..(key, Position::LAST));
        of_key.map(|&(_, position)| position)
    }

    /// The first entry of those whose lack `select` picks.
    pub(crate) fn first_of(&self, select: impl Fn(Lack) -> bool) -> Option<Position> {
        let after = |list| self.by_list.range((list, Position::LAST)..).next();
        let firsts = iter::successors(self.by_list.first(), |&&(list, _)| after(list));
        let firsts = firsts.take_while(|(list, _)| matches!(list, List::Lacking(_)));
        let is_picked = |list| matches!(list, List::Lacking(lack) if select(lack));
        firsts.filter(|it| is_picked(it.0)).map(|&(_, position)| position).min()
    }

    /// Fails if a job at `position` must leave its key's turn, or the free weight, to an entry
    /// ahead.
    pub(crate) fn check(&self, position: Position, terms: Terms) -> Result<(), Lack> {
        let is_ahead = |first: Option<Position>| first.is_some_and(|first| first < position);
        let is_weight_kept =
            || self.offers.weighted > 0 || is_ahead(self.first_of(|it| it == Lack::Weight));
        if terms.key.is_some_and(|key| is_ahead(self.of_key(key).next())) {
            return Err(Lack::Key);
        }
        if terms.weight > 0 && is_weight_kept() { Err(Lack::Weight) } else { Ok(()) }
    }

    /// What is left of `bounds` for a newcomer, who stands behind every entry.
    pub(crate) fn leave_room(&self, terms: Terms, bounds: Bounds) -> Result<Bounds, Lack> {
        self.check(Position::LAST, terms)?;
        let lacks_place = self.first_of(|lack| lack == Lack::Place).is_some();
        Ok(self.leave_offers(if lacks_place { Bounds { places: 0, ..bounds } } else { bounds }))
    }

    /// The ids of the entries that `select` picks, in order.
    pub(crate) fn select(&self, select: impl Fn(&Entry) -> bool) -> Vec<usize> {
        let selected = self.by_id.values().filter(|(entry, ..)| select(entry));
        let positions = BTreeSet::from_iter(selected.map(|&(_, position, _)| position));
        positions.iter().map(|position| position.id).collect()
    }

    /// The entry that has waited longest, of those that are not offered room and not absent.
    pub(crate) fn oldest(&self) -> Option<&Entry> {
        self.get(self.first_of(|_| true)?.id)
    }
}
