//! Order keys and weights: choosing them, and checking that the pool honours them.
//!
//! Every access is `Relaxed`, so only the pool orders one task of a key before the next.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use fastrand::Rng;
use pooltask::PoolRef;

use crate::scene::Scene;

/// How many keys all submitters share. Any higher key is as good as unique.
const KEYS: usize = 3;
/// The highest `max_weight` of a round with [`Weights::Bounded`].
pub const MOST_WEIGHT: u64 = 64;
/// Above every bound, so such a task is admitted only alone.
const HEAVY: u64 = 1000;

thread_local! {
    /// On any other thread a task is run by its caller, and holds no weight.
    pub static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    Unused,
    /// Only clients submit weight, so nothing may pass the bound. Tasks submit no keys either: a job
    /// that passes the bounds takes the earlier jobs of its key along, which may be a client's.
    Bounded,
    /// Tasks do too, and may pass it to avoid a deadlock.
    Loose,
}

#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub key: Option<usize>,
    pub weight: u64,
}

impl Terms {
    pub fn any(scene: &Scene, rng: &mut Rng) -> Self {
        let key = match rng.u8(..8) {
            0..4 if scene.features.keys => Some(rng.usize(..KEYS)),
            4 if scene.features.keys => Some(rng.usize(KEYS..)),
            _ => None,
        };
        let weight = match rng.u8(..64) {
            _ if scene.features.weights == Weights::Unused => 0,
            0 => HEAVY,
            1..32 => rng.u64(1..=MOST_WEIGHT * 3 / 4),
            _ => 0,
        };
        Self { key, weight }
    }

    /// For what a task with these terms submits and waits for. Two tasks that each held one key and waited
    /// for the other's would deadlock in any pool.
    pub fn for_child(self, scene: &Scene, rng: &mut Rng) -> Self {
        let Self { key, weight } = Self::any(scene, rng);
        let weight = if scene.features.weights == Weights::Loose { weight } else { 0 };
        let may_have_key = self.key.is_none() && scene.features.weights != Weights::Bounded;
        Self { key: key.filter(|_| may_have_key), weight }
    }

    pub fn view(self, pool: &PoolRef) -> PoolRef {
        let view = pool.with_weight(self.weight);
        self.key.map_or(view.clone(), |key| view.with_order_key(key))
    }
}

/// Tasks that are admitted in the order of their numbers, as those of one submitter are. It holds the
/// latest that has run of each key.
pub type Sequence = Arc<[AtomicUsize; KEYS]>;

/// What the running tasks hold.
#[derive(Default)]
pub struct Holdings {
    keys: [AtomicBool; KEYS],
    weight: AtomicU64,
}

/// One running task's share of those.
pub struct Hold<'a>(&'a Holdings, Terms);

impl<'a> Hold<'a> {
    pub fn begin(scene: &'a Scene, terms: Terms, number: usize, order: Option<&Sequence>) -> Self {
        let Scene { ledger, holdings, .. } = scene;
        let key = terms.key.filter(|&key| key < KEYS);
        if let Some(key) = key {
            let overlaps = holdings.keys[key].swap(true, Relaxed);
            ledger.expect(!overlaps, format_args!("task {number} overlaps another of its key"));
            let last = order.map_or(0, |latest| latest[key].swap(number, Relaxed));
            ledger
                .expect(last <= number, format_args!("task {number} ran after {last} of its key"));
        }
        let weight = if IS_WORKER.get() { terms.weight } else { 0 };
        if weight > 0 {
            check_weight(scene, holdings.weight.fetch_add(weight, Relaxed) + weight);
        }
        Self(holdings, Terms { key, weight })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let Self(holdings, Terms { key, weight }) = *self;
        key.inspect(|&key| holdings.keys[key].store(false, Relaxed));
        if weight > 0 {
            holdings.weight.fetch_sub(weight, Relaxed);
        }
    }
}

/// For a weight that was held at one moment.
pub fn check_weight(scene: &Scene, held: u64) {
    let is_allowed =
        scene.features.weights != Weights::Bounded || held <= MOST_WEIGHT || held == HEAVY;
    scene.ledger.expect(is_allowed, format_args!("a weight of {held} is held"));
}
