//! Admitted tasks that may not start yet.
//!
//! Of the tasks of one order key, only the *head* is queued or running. The others are *held* in the key's lane,
//! where they take a place in the pool and no worker sees them. A task that its key does not hold may be held by the
//! [`Throttle`].

mod lane;
mod rate;
mod slice;
mod throttle;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasherDefault, Hasher};
use std::mem;
use std::sync::OnceLock;

use crossbeam_utils::CachePadded;

pub(crate) use self::lane::Held;
use self::lane::Lane;
pub(crate) use self::slice::TimeSlice;
use self::slice::TimeSlices;
pub(crate) use self::throttle::{Class, Counts, Hold, Obstacle, Throttle};
use crate::raw::cell::Purpose;
use crate::stock::capacity_for;
use crate::sync::{Moment, SpinLock, SpinLockGuard};
use crate::task::{Claimed, Job, OrderKey, TaskRef};

/// The keys are spread over this many locks, so that a submitter and a worker seldom want the same lock.
const SHARDS: usize = if cfg!(pooltask_loom) { 1 } else { 16 };

#[derive(Default)]
pub(crate) struct Gate {
    /// Made for the first key.
    shards: OnceLock<Box<[CachePadded<SpinLock<Shard>>; SHARDS]>>,
    pub(crate) slices: CachePadded<TimeSlices>,
}

/// A key has a lane for as long as it has a head.
type Shard = HashMap<u128, Lane, BuildHasherDefault<Unmixed>>;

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

/// One key, whose lane nobody else can change meanwhile.
pub(crate) struct LockedKey<'a> {
    shard: SpinLockGuard<'a, Shard>,
    key: u128,
}

impl LockedKey<'_> {
    /// `None` if the key has no unfinished task.
    #[inline]
    pub(crate) fn lane(&mut self) -> Option<&mut Lane> {
        self.shard.get_mut(&self.key)
    }

    /// Makes the first task of an idle key its head.
    #[inline]
    pub(crate) fn open(&mut self, head: TaskRef) {
        self.shard.insert(self.key, Lane::new(head));
    }

    /// Puts a task behind the others of a key that has a head.
    #[inline]
    pub(crate) fn hold(&mut self, held: Held) {
        self.lane().expect("the key has a head").held.push_back(held);
    }

    /// Replaces a head that has ended with the first held task that `release` accepts. `release` gives `None` for
    /// a stale task. Returns `None` if the key has no task left.
    #[inline]
    pub(crate) fn advance<R>(&mut self, mut release: impl FnMut(Held) -> Option<R>) -> Option<R> {
        let lanes = &mut *self.shard;
        let Entry::Occupied(mut entry) = lanes.entry(self.key) else { return None };
        let lane = Some(entry.get_mut()).filter(|lane| !lane.is_closed)?;
        while let Some(mut next) = lane.held.pop_front() {
            // Another core wrote the cells. The one after next is fetched while the next task runs.
            lane.held.front().inspect(|later| later.task.prefetch());
            lane.head = next.task.duplicate();
            if let Some(released) = release(next) {
                lane.release_memory();
                return Some(released);
            }
        }
        entry.remove();
        lanes.shrink_to(capacity_for(lanes.len(), lanes.capacity()));
        None
    }
}

impl Gate {
    #[inline]
    pub(crate) fn lock(&self, key: OrderKey) -> LockedKey<'_> {
        LockedKey { shard: self.shard(key).lock(), key: key.to_bits() }
    }

    /// For a submitter, which goes ahead of the workers. That lets lanes form, and a task in a lane costs less.
    #[inline]
    pub(crate) fn lock_ahead(&self, key: OrderKey) -> LockedKey<'_> {
        LockedKey { shard: self.shard(key).lock_ahead(), key: key.to_bits() }
    }

    #[inline]
    fn shard(&self, key: OrderKey) -> &SpinLock<Shard> {
        // The shard's own table uses the key's other half.
        &self.shards.get_or_init(Box::default)[(key.to_bits() >> 64) as usize % SHARDS]
    }

    fn lock_each(&self) -> impl Iterator<Item = SpinLockGuard<'_, Shard>> {
        self.shards.get().into_iter().flat_map(|shards| &**shards).map(|shard| shard.lock())
    }

    /// Claims the tasks at the front of each lane that are overdue, given when they were submitted.
    pub(crate) fn take_overdue(
        &self,
        mut is_overdue: impl FnMut(Option<Moment>) -> bool,
    ) -> Vec<Claimed> {
        let mut overdue = Vec::new();
        for mut shard in self.lock_each() {
            for Lane { held, .. } in shard.values_mut() {
                let count =
                    held.iter().take_while(|held| is_overdue(held.task.submitted())).count();
                overdue.extend(held.drain(..count).filter_map(claim));
            }
        }
        overdue
    }

    /// Claims the held tasks of the lanes that `select` picks, in the order of admission.
    pub(crate) fn take_all(&self, select: fn(&Lane) -> bool) -> Vec<Claimed> {
        let mut held = Vec::new();
        for mut shard in self.lock_each() {
            held.extend(
                shard
                    .values_mut()
                    .filter(|lane| select(lane))
                    .flat_map(|lane| mem::take(&mut lane.held)),
            );
        }
        held.sort_by_key(|held| held.serial);
        held.into_iter().filter_map(claim).collect()
    }
}

fn claim(held: Held) -> Option<Claimed> {
    Job::Cell(held.task).claim(Purpose::Remove)
}
