//! Running totals by pool name, since a recorder's counter never falls.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::PoolRef;
use crate::engine::Engine;

/// How many dropped instances' totals are kept in case they are made again. A program may have any
/// number of names for instances, and has few for other pools.
const REMEMBERED_INSTANCES: usize = 256;

static TOTALS: Mutex<Totals> =
    Mutex::new(Totals { by_name: BTreeMap::new(), unused: VecDeque::new() });

struct Totals {
    by_name: BTreeMap<String, Total>,
    /// The names of instances that no pool has now, the oldest first.
    unused: VecDeque<String>,
}

/// The cumulative series of one name, summed over the pools that have had it.
#[derive(Default)]
struct Total {
    is_of_instances: bool,
    of_dropped_pools: Vec<f64>,
    /// Each other pool's last values. It may still be recorded again, beside its successor.
    pools: Vec<(Weak<Engine>, Vec<f64>)>,
}

fn totals() -> MutexGuard<'static, Totals> {
    TOTALS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn add(sums: &mut Vec<f64>, values: &[f64]) {
    sums.resize(sums.len().max(values.len()), 0.0);
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

/// Replaces a pool's share of its name's series, and returns their sums. A series always has the same
/// position in `own`, whose end may be missing.
pub(super) fn update(pool: &PoolRef, mut own: Vec<f64>) -> Vec<f64> {
    let is_instance = pool.lock_settings().get().is_instance();
    let Totals { by_name, unused } = &mut *totals();
    let total = by_name.entry(pool.name().to_owned()).or_default();
    if total.is_of_instances && total.pools.is_empty() {
        unused.retain(|name| name != pool.name());
    }
    total.is_of_instances = is_instance;
    let engine = Arc::downgrade(pool.engine());
    if let Some((_, last)) = total.pools.extract_if(.., |(other, _)| other.ptr_eq(&engine)).next() {
        own.extend(last.into_iter().skip(own.len()));
    }
    total.pools.push((engine, own));
    let mut sums = total.of_dropped_pools.clone();
    total.pools.iter().for_each(|(_, last)| add(&mut sums, last));
    sums
}

/// Lets go of the pools that have been dropped, and of all but the latest names of instances.
pub(super) fn sweep() {
    let Totals { by_name, unused } = &mut *totals();
    for (name, total) in by_name.iter_mut().filter(|(_, total)| !total.pools.is_empty()) {
        let dropped = total.pools.extract_if(.., |(pool, _)| pool.strong_count() == 0);
        dropped.for_each(|(_, last)| add(&mut total.of_dropped_pools, &last));
        if total.pools.is_empty() {
            total.pools = Vec::new();
            unused.extend(total.is_of_instances.then(|| name.clone()));
        }
    }
    let surplus = unused.len().saturating_sub(REMEMBERED_INSTANCES);
    unused.drain(..surplus).for_each(|name| drop(by_name.remove(&name)));
    unused.shrink_to(2 * REMEMBERED_INSTANCES);
}
