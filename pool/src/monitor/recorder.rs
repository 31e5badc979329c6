//! The same metrics, for whichever recorder the `metrics` crate has.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::Background;
use super::families::{FAMILIES, Kind, MetricFamily, buckets};
use super::snapshot::PoolSnapshot;
use crate::PoolRef;
use crate::shared::Shared;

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
    let export = Export(pools.clone());
    export.record();
    Background::start("pooltask-export", pools, interval, move |_| export.record())
}

struct Export(Vec<PoolRef>);

impl Export {
    fn record(&self) {
        record_metrics(&self.0);
    }
}

/// A recorder goes on serving what it was last given, so that must be the pools' final figures.
impl Drop for Export {
    fn drop(&mut self) {
        self.record();
    }
}

/// Keeps no handle, since one made before the recorder is installed would record nothing.
fn record(
    &MetricFamily { name, help, ref kind }: &MetricFamily,
    pool: &PoolRef,
    snapshot: &PoolSnapshot<'_>,
) {
    let label = || snapshot.name.to_owned();
    let total = |part: &str, own| Total::update((name, part.to_owned(), label()), pool, own);
    let count = |part: &str, own: u64| total(part, own as f64) as u64;
    match kind {
        Kind::Gauge(read) => {
            describe_gauge!(name, help);
            gauge!(name, "pool" => label()).set(read(snapshot));
        }
        Kind::Counter(read) => {
            describe_counter!(name, help);
            counter!(name, "pool" => label()).absolute(count("", read(snapshot)));
        }
        Kind::Histogram(read) => {
            let Some(histogram) = read(snapshot) else { return };
            for (le, own) in buckets(histogram) {
                let count = count(&le, own);
                counter!(format!("{name}_bucket"), "pool" => label(), "le" => le).absolute(count);
            }
            let (count, sum) = (count("count", histogram.count()), histogram.sum().as_secs_f64());
            counter!(format!("{name}_count"), "pool" => label()).absolute(count);
            gauge!(format!("{name}_sum"), "pool" => label()).set(total("sum", sum));
        }
    }
}

/// A metric, the part of it if it is a histogram, and a pool's name.
type Series = (&'static str, String, String);

/// One cumulative series, summed over the pools that have had its name.
#[derive(Default)]
struct Total {
    of_dropped_pools: f64,
    /// Each other pool's last value. It may still be recorded again, beside its successor.
    pools: Vec<(Weak<Shared>, f64)>,
}

impl Total {
    /// Replaces a pool's share of a series, and returns the sum.
    fn update(series: Series, pool: &PoolRef, own: f64) -> f64 {
        static TOTALS: Mutex<BTreeMap<Series, Total>> = Mutex::new(BTreeMap::new());
        let mut totals = TOTALS.lock().unwrap_or_else(PoisonError::into_inner);
        let Self { of_dropped_pools, pools } = totals.entry(series).or_default();
        let pool = Arc::downgrade(&pool.shared);
        let dropped = pools.extract_if(.., |(other, _)| other.strong_count() == 0);
        *of_dropped_pools += dropped.map(|(_, last)| last).sum::<f64>();
        pools.retain(|(other, _)| !other.ptr_eq(&pool));
        pools.push((pool, own));
        *of_dropped_pools + pools.iter().map(|(_, last)| last).sum::<f64>()
    }
}
