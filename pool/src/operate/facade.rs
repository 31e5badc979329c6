//! The same metrics, for whichever recorder the `metrics` crate has.

use std::borrow::Borrow;
use std::io;
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::Background;
use super::families::{FAMILIES, Family, Reading, buckets};
use super::listing::Row;
use crate::PoolRef;

/// Gives the pools' present figures to the recorder of the [`metrics`] crate, under the names that
/// [`prometheus`](crate::prometheus) uses. Call it before each scrape, or use [`export_metrics`].
///
/// That crate's histograms take single values only, so a pool's wait and run times arrive as the
/// counters `_bucket` and `_count`, and the gauge `_sum`.
pub fn record_metrics(pools: impl IntoIterator<Item = impl Borrow<PoolRef>>) {
    for pool in pools {
        let row = Row::of(pool.borrow());
        FAMILIES.iter().for_each(|family| record(family, &row));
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

/// A recorder serves the last figures for ever, so they must be the final ones.
impl Drop for Export {
    fn drop(&mut self) {
        self.record();
    }
}

/// Keeps no handle, since one made before the recorder is installed would stay mute.
fn record(&Family { name, help, ref reading }: &Family, row: &Row<'_>) {
    let pool = || row.name.to_owned();
    match reading {
        Reading::Gauge(read) => {
            describe_gauge!(name, help);
            gauge!(name, "pool" => pool()).set(read(row));
        }
        Reading::Counter(read) => {
            describe_counter!(name, help);
            counter!(name, "pool" => pool()).absolute(read(row));
        }
        Reading::Histogram(read) => {
            let Some(histogram) = read(row) else { return };
            for (le, count) in buckets(histogram) {
                counter!(format!("{name}_bucket"), "pool" => pool(), "le" => le).absolute(count);
            }
            counter!(format!("{name}_count"), "pool" => pool()).absolute(histogram.count());
            gauge!(format!("{name}_sum"), "pool" => pool()).set(histogram.sum());
        }
    }
}
