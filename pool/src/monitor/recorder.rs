//! The same metrics, for whichever recorder the `metrics` crate has.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::Background;
use super::families::{FAMILIES, Kind, MetricFamily, Sample};
use super::snapshot::PoolSnapshot;
use crate::PoolRef;
use crate::engine::Engine;

/// Gives the pools' present figures to the recorder of the [`metrics`] crate, under the names that
/// [`prometheus`](crate::prometheus) uses. Call it before each scrape, or use [`export_metrics`].
///
/// A recorder's counter never falls, so each is the total of all the pools that this process has
/// recorded under that name: a pool that is built again counts on from where the last one stopped.
///
/// That crate's histograms take single values only, so a pool's wait and run times arrive as the
/// counters `_bucket` and `_count`, and the gauge `_sum`.
pub fn record_metrics(pools: impl IntoIterator<Item = impl Borrow<PoolRef>>) {
    for pool in pools {
        let snapshot = PoolSnapshot::of(pool.borrow());
        FAMILIES.iter().for_each(|family| record(family, pool.borrow(), &snapshot));
    }
}

/// Calls [`record_metrics`] now, at every interval on a thread of its own, and once more when that
/// thread ends. The recorder may be installed later.
///
/// ```
/// let pools = pooltask::Pools::load()?;
/// let _export = pooltask::export_metrics(&pools, std::time::Duration::from_secs(5))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the system refuses a thread.
pub fn export_metrics(
    pools: impl IntoIterator<Item = impl Borrow<PoolRef>>,
    interval: Duration,
) -> io::Result<Background> {
    let pools = Vec::from_iter(pools.into_iter().map(|pool| pool.borrow().clone()));
    record_metrics(&pools);
    let export = Export(pools.clone());
    Background::start("pooltask-export", pools, interval, move |_| record_metrics(&export.0))
}

struct Export(Vec<PoolRef>);

/// A recorder goes on serving what it was last given, so that must be the pools' final figures.
impl Drop for Export {
    fn drop(&mut self) {
        record_metrics(&self.0);
    }
}

/// Keeps no handle, since one made before the recorder is installed would record nothing.
fn record(family: &MetricFamily, pool: &PoolRef, snapshot: &PoolSnapshot<'_>) {
    match family.kind {
        Kind::Gauge(_) => describe_gauge!(family.name, family.help),
        Kind::Counter(_) => describe_counter!(family.name, family.help),
        Kind::Histogram(_) => {}
    }
    for Sample { name, le, value } in family.samples(snapshot) {
        let mut labels = vec![("pool", snapshot.name.to_owned())];
        labels.extend(le.map(|le| ("le", le)));
        let total = || Total::update((name.clone(), labels.clone()), pool, value);
        match family.kind {
            Kind::Gauge(_) => gauge!(name, &labels).set(value),
            // The crate's counters are whole numbers, and a sum of seconds is not.
            _ if name.ends_with("_sum") => gauge!(name.clone(), &labels).set(total()),
            _ => counter!(name.clone(), &labels).absolute(total() as u64),
        }
    }
}

/// A sample's name and its labels.
type Series = (String, Vec<(&'static str, String)>);

/// One cumulative series, summed over the pools that have had its name.
#[derive(Default)]
struct Total {
    of_dropped_pools: f64,
    /// Each other pool's last value. It may still be recorded again, beside its successor.
    pools: Vec<(Weak<Engine>, f64)>,
}

impl Total {
    /// Replaces a pool's share of a series, and returns the sum.
    fn update(series: Series, pool: &PoolRef, own: f64) -> f64 {
        static TOTALS: Mutex<BTreeMap<Series, Total>> = Mutex::new(BTreeMap::new());
        let mut totals = TOTALS.lock().unwrap_or_else(PoisonError::into_inner);
        let Self { of_dropped_pools, pools } = totals.entry(series).or_default();
        let pool = Arc::downgrade(pool.engine());
        let dropped = pools.extract_if(.., |(other, _)| other.strong_count() == 0);
        *of_dropped_pools += dropped.map(|(_, last)| last).sum::<f64>();
        pools.retain(|(other, _)| !other.ptr_eq(&pool));
        pools.push((pool, own));
        *of_dropped_pools + pools.iter().map(|(_, last)| last).sum::<f64>()
    }
}
