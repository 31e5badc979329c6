//! The tasks of each order key. One is the key's *head*, which is queued or running as any task is. The
//! others are *parked* in its lane, where no worker sees them.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::mem;

use crossbeam_utils::CachePadded;

use super::ages::{Age, Ages};
use crate::raw::cell::Home;
use crate::stock::capacity_for;
use crate::sync::SpinLock;
use crate::task::{Claimed, OrderKey, TaskRef};

#[derive(Default)]
pub(super) struct Lanes(CachePadded<SpinLock<Table>>);

#[derive(Default)]
struct Table {
    /// A key is here for as long as it has a head.
    by_key: HashMap<u128, Lane, BuildHasherDefault<Unmixed>>,
    by_age: Ages<u128>,
    arrivals: u64,
    /// Whether the pool has stopped, so that parked tasks stay where they are to be taken back.
    is_closed: bool,
}

struct Lane {
    head: TaskRef,
    parked: VecDeque<Parked>,
    /// At least how many of those have been claimed.
    stale: usize,
}

pub(super) struct Parked {
    pub(super) task: TaskRef,
    pub(super) priority: i32,
    serial: u64,
}

/// A key is a hash already.
#[derive(Default)]
struct Unmixed(u64);

impl Hasher for Unmixed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only keys are hashed");
    }

    fn write_u128(&mut self, key: u128) {
        self.0 = key as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Lanes {
    /// Parks an admitted task if its key has a head, and then calls `count` under the lock. Otherwise it
    /// returns the task, to be queued.
    pub(super) fn enter(
        &self,
        key: OrderKey,
        (task, priority): (TaskRef, i32),
        count: impl FnOnce(),
    ) -> Option<TaskRef> {
        let Table { by_key, by_age, arrivals, .. } = &mut *self.0.lock();
        // A timer has had its handle all along, so it may have been cancelled just now.
        match by_key.entry(key.to_bits()) {
            Entry::Occupied(lane) if task.relocate(Home::Queue, Home::Lane) => {
                let parked = &mut lane.into_mut().parked;
                if parked.is_empty() {
                    by_age.note(|| task.submitted(), key.to_bits());
                }
                *arrivals += 1;
                parked.push_back(Parked { task, priority, serial: *arrivals });
                count();
                return None;
            }
            Entry::Vacant(place) if !task.is_claimed() => {
                place.insert(Lane { head: task.clone(), parked: VecDeque::new(), stale: 0 });
            }
            _ => {}
        }
        Some(task)
    }

    /// For a task that has ended, or never will run. If it was the head, the next task becomes that, and is
    /// returned with what `count` gave under the lock.
    pub(super) fn leave<R>(
        &self,
        key: OrderKey,
        task: &TaskRef,
        count: impl FnOnce() -> R,
    ) -> Option<(Parked, R)> {
        let Table { by_key, by_age, is_closed, .. } = &mut *self.0.lock();
        by_age.trim(by_key.len());
        let Entry::Occupied(mut entry) = by_key.entry(key.to_bits()) else { return None };
        let Lane { head, parked, stale } = entry.get_mut();
        if head.id() != task.id() {
            *stale += 1;
            while parked.front().is_some_and(|it| it.task.is_claimed()) {
                parked.pop_front();
                *stale = stale.saturating_sub(1);
            }
            if 2 * *stale > parked.len() {
                parked.retain(|it| !it.task.is_claimed());
                parked.shrink_to(capacity_for(parked.len(), parked.capacity()));
                *stale = 0;
            }
            return None;
        } else if *is_closed {
            return None;
        }
        let mut waiting = std::iter::from_fn(|| parked.pop_front());
        let Some(next) = waiting.find(|it| it.task.relocate(Home::Lane, Home::Queue)) else {
            entry.remove();
            by_key.shrink_to(capacity_for(by_key.len(), by_key.capacity()));
            return None;
        };
        parked.shrink_to(capacity_for(parked.len(), parked.capacity()));
        *head = next.task.clone();
        Some((next, count()))
    }

    pub(super) fn head(&self, key: OrderKey) -> Option<TaskRef> {
        self.0.lock().by_key.get(&key.to_bits()).map(|lane| lane.head.clone())
    }

    /// Calls `read` while no task is on its way into a lane or out of one, and so is counted twice.
    pub(super) fn at_rest<R>(&self, read: impl FnOnce() -> R) -> R {
        let _table = self.0.lock();
        read()
    }

    /// Shows `is_enough` the parked tasks with their priorities, oldest first.
    pub(super) fn survey(&self, mut is_enough: impl FnMut(&TaskRef, i32) -> bool) {
        let table = self.0.lock();
        let lanes = table.by_key.values().map(|lane| &lane.parked);
        let lanes = Vec::from_iter(lanes.filter(|parked| !parked.is_empty()));
        let at = |lane: usize, index| Some(Reverse((lanes[lane].get(index)?.serial, lane, index)));
        let mut fronts = BinaryHeap::from_iter((0..lanes.len()).filter_map(|lane| at(lane, 0)));
        while let Some(Reverse((_, lane, index))) = fronts.pop() {
            let Parked { task, priority, .. } = &lanes[lane][index];
            if !task.is_claimed() && is_enough(task, *priority) {
                return;
            }
            fronts.extend(at(lane, index + 1));
        }
    }

    /// Claims the parked tasks that are overdue, and gives the age of the oldest that is left.
    pub(super) fn take_overdue(
        &self,
        is_overdue: impl Fn(Age) -> bool,
    ) -> (Vec<Claimed>, Option<Age>) {
        let (Table { by_key, by_age, .. }, mut overdue) = (&mut *self.0.lock(), Vec::new());
        let oldest = |lane: &Lane| lane.parked.front().map(|it| it.task.submitted());
        by_age.index(by_key.iter().filter_map(|(&key, lane)| Some((oldest(lane)?, key))));
        let left = by_age.take_overdue(&is_overdue, |key| {
            let lane = by_key.get_mut(&key)?;
            while is_overdue(oldest(lane)?) {
                overdue.extend(lane.parked.pop_front().and_then(Parked::claim));
            }
            oldest(lane)
        });
        (overdue, left)
    }

    /// Lets no parked task become a head from now on.
    pub(super) fn close(&self) {
        self.0.lock().is_closed = true;
    }

    /// Claims every parked task, in the order of admission.
    pub(super) fn take_all(&self) -> Vec<Claimed> {
        let lanes = mem::take(&mut self.0.lock().by_key);
        let mut parked = Vec::from_iter(lanes.into_values().flat_map(|lane| lane.parked));
        parked.sort_by_key(|it| it.serial);
        parked.into_iter().filter_map(Parked::claim).collect()
    }
}

impl Parked {
    fn claim(self) -> Option<Claimed> {
        self.task.remove_from(Home::Lane).map(Claimed::Cell)
    }
}
