//! The tasks of each order key. One is the key's *head*, which is queued or running as any task is. The
//! others are *parked* in its lane, where no worker sees them.

mod lane;

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

pub(super) use self::lane::Lease;
use self::lane::{Lane, Parked};
use super::ages::{Age, Ages};
use crate::raw::cell::Home;
use crate::stock::capacity_for;
use crate::sync::{SpinLock, SpinLockGuard};
use crate::task::{Claimed, OrderKey, TaskRef};

/// The keys are spread over this many locks, so that a submitter and a worker seldom want the same.
const SHARDS: usize = if cfg!(pooltask_loom) { 1 } else { 16 };

#[derive(Default)]
pub(super) struct Lanes {
    /// Made for the first key. Whoever locks more than one does so in this order.
    shards: OnceLock<Box<[CachePadded<SpinLock<Table>>; SHARDS]>>,
    /// Numbers the parked tasks of all keys. It orders nothing.
    arrivals: CachePadded<AtomicU64>,
}

#[derive(Default)]
struct Table {
    /// A key is here for as long as it has a head.
    by_key: HashMap<u128, Lane, BuildHasherDefault<Unmixed>>,
    by_age: Ages<u128>,
    /// Whether the pool has stopped, so that parked tasks stay where they are to be taken back.
    is_closed: bool,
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

/// One key's lane, locked by a submitter.
pub(super) struct Entrance<'a> {
    table: SpinLockGuard<'a, Table>,
    key: u128,
    arrivals: &'a AtomicU64,
}

impl Entrance<'_> {
    #[inline]
    pub(super) fn has_head(&self) -> bool {
        self.table.by_key.contains_key(&self.key)
    }

    /// Parks an admitted task if its key has a head. Otherwise it returns the task, to be queued.
    #[inline]
    pub(super) fn enter(&mut self, mut task: TaskRef, priority: i32) -> Option<TaskRef> {
        let Table { by_key, by_age, .. } = &mut *self.table;
        // A timer has had its handle all along, so it may have been cancelled just now.
        match by_key.entry(self.key) {
            Entry::Occupied(lane) if task.relocate(Home::Queue, Home::Lane) => {
                let (submitted, serial) = (task.submitted(), self.arrivals.fetch_add(1, Relaxed));
                if lane.into_mut().push(Parked { task, priority, serial }) {
                    by_age.note(|| submitted, self.key);
                }
                return None;
            }
            Entry::Vacant(place) if !task.is_claimed() => _ = place.insert(Lane::new(task.clone())),
            _ => {}
        }
        Some(task)
    }
}

impl Lanes {
    #[inline]
    fn shard(&self, key: OrderKey) -> &SpinLock<Table> {
        // The table uses the key's other half.
        &self.shards.get_or_init(Box::default)[(key.to_bits() >> 64) as usize % SHARDS]
    }

    fn used_shards(&self) -> impl Iterator<Item = SpinLockGuard<'_, Table>> {
        self.shards.get().into_iter().flat_map(|shards| &**shards).map(|shard| shard.lock())
    }

    /// The submitter goes ahead of the workers, which lets lanes form. Those cost less for each task.
    #[inline]
    pub(super) fn entrance(&self, key: OrderKey) -> Entrance<'_> {
        Entrance {
            table: self.shard(key).lock_ahead(),
            key: key.to_bits(),
            arrivals: &self.arrivals,
        }
    }

    /// For a task that has ended, or never will run. If it was the head, the next task becomes that, and is
    /// returned with what `count` gave under the lock. A worker that will run that one may get a `lease`.
    #[inline]
    pub(super) fn leave<R>(
        &self,
        key: OrderKey,
        task: &TaskRef,
        lease: Option<&mut Option<Lease>>,
        count: impl FnOnce() -> R,
    ) -> Option<(Parked, R)> {
        let Table { by_key, by_age, is_closed } = &mut *self.shard(key).lock();
        by_age.trim(by_key.len());
        let Entry::Occupied(mut entry) = by_key.entry(key.to_bits()) else { return None };
        let lane = entry.get_mut();
        if lane.whole().head.id() != task.id() {
            lane.mark_stale();
            return None;
        } else if *is_closed {
            return None;
        }
        let Some(next) = lane.whole().advance() else {
            entry.remove();
            by_key.shrink_to(capacity_for(by_key.len(), by_key.capacity()));
            return None;
        };
        lane.whole().release_memory();
        if let Some(lease) = lease {
            *lease = lane.lease();
        }
        Some((next, count()))
    }

    pub(super) fn head(&self, key: OrderKey) -> Option<TaskRef> {
        self.shard(key).lock().by_key.get_mut(&key.to_bits()).map(|lane| lane.whole().head.clone())
    }

    /// Calls `read` while no task is on its way into a lane or out of one, and so is counted twice.
    pub(super) fn at_rest<R>(&self, read: impl FnOnce() -> R) -> R {
        let _tables = Vec::from_iter(self.used_shards());
        read()
    }

    /// Shows `is_enough` the parked tasks with their priorities, oldest first.
    pub(super) fn survey(&self, mut is_enough: impl FnMut(&TaskRef, i32) -> bool) {
        let mut tables = Vec::from_iter(self.used_shards());
        let lanes = tables
            .iter_mut()
            .flat_map(|table| table.by_key.values_mut())
            .map(|lane| &lane.whole().parked);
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
        let mut overdue = Vec::new();
        let left = self
            .used_shards()
            .filter_map(|mut it| it.take_overdue(&is_overdue, &mut overdue))
            .min();
        (overdue, left)
    }

    /// Lets no parked task become a head from now on.
    pub(super) fn close(&self) {
        self.shards.get_or_init(Box::default);
        for mut table in self.used_shards() {
            table.is_closed = true;
            table.by_key.values_mut().for_each(|lane| _ = lane.whole());
        }
    }

    /// Claims every parked task, in the order of admission.
    pub(super) fn take_all(&self) -> Vec<Claimed> {
        let lanes =
            self.used_shards().flat_map(|mut table| mem::take(&mut table.by_key).into_values());
        let mut parked =
            Vec::from_iter(lanes.flat_map(|mut lane| mem::take(&mut lane.whole().parked)));
        parked.sort_by_key(|it| it.serial);
        parked.into_iter().filter_map(Parked::claim).collect()
    }
}

impl Table {
    fn take_overdue(
        &mut self,
        is_overdue: impl Fn(Age) -> bool,
        overdue: &mut Vec<Claimed>,
    ) -> Option<Age> {
        let Self { by_key, by_age, .. } = self;
        let oldest = |lane: &mut Lane| lane.whole().parked.front().map(|it| it.task.submitted());
        by_age.index(by_key.iter_mut().filter_map(|(&key, lane)| Some((oldest(lane)?, key))));
        by_age.take_overdue(&is_overdue, |key| {
            let lane = by_key.get_mut(&key)?;
            while is_overdue(oldest(lane)?) {
                overdue.extend(lane.whole().parked.pop_front().and_then(Parked::claim));
            }
            oldest(lane)
        })
    }
}
