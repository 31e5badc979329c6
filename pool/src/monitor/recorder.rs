//! The same metrics, for whichever recorder the `metrics` crate has.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::time::Duration;
use std::{io, mem};

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::families::{FAMILIES, Kind, Sample};
use super::followed::{views, with_instances};
use super::snapshot::PoolSnapshot;
use super::{Background, totals};
use crate::PoolRef;

/// Gives the pools' present figures to the recorder of the [`metrics`] crate, under the names that
/// [`prometheus`](crate::prometheus) uses. Call it before each scrape, or use [`export_metrics`].
///
/// A recorder's counter never falls, so each is the total of all the pools that this process has
/// recorded under that name: a pool that is built again counts on from where the last one stopped.
/// A declared pool brings its live instances. The totals of the last 256 dropped ones are kept.
///
/// That crate's histograms take single values only, so a pool's wait and run times arrive as the
/// counters `_bucket` and `_count`, and the gauge `_sum`.
pub fn record_metrics(pools: impl IntoIterator<Item = impl Borrow<PoolRef>>) {
    record_all(&with_instances(&views(pools)));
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
    let given = views(pools);
    let mut export = Export { given: given.clone(), recorded: Vec::new() };
    export.record();
    Background::start("pooltask-export", given, interval, move |_| export.record())
}

/// A recorder goes on serving what it was last given, so that must be each pool's final figures.
struct Export {
    given: Vec<PoolRef>,
    /// Those of the last time, with their instances.
    recorded: Vec<PoolRef>,
}

impl Export {
    fn record(&mut self) {
        let mut pools = mem::replace(&mut self.recorded, with_instances(&self.given));
        let live = BTreeSet::from_iter(self.recorded.iter().map(|pool| pool.engine().id()));
        // Instances that have been dropped come first, since a live one may have taken a name over.
        pools.retain(|pool| !live.contains(&pool.engine().id()));
        pools.extend_from_slice(&self.recorded);
        record_all(&pools);
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.record();
    }
}

fn record_all(pools: &[PoolRef]) {
    totals::sweep();
    for family in FAMILIES {
        match family.kind {
            Kind::Gauge(_) => describe_gauge!(family.name, family.help),
            Kind::Counter(_) => describe_counter!(family.name, family.help),
            Kind::Histogram(_) => {}
        }
    }
    pools.iter().for_each(record);
}

/// Keeps no handle, since one made before the recorder is installed would record nothing.
fn record(pool: &PoolRef) {
    let snapshot = PoolSnapshot::of(pool);
    let samples = |is_wanted: fn(&Kind) -> bool| {
        let families = FAMILIES.iter().filter(move |family| is_wanted(&family.kind));
        families.flat_map(|family| family.samples(&snapshot))
    };
    let labels = |le: Option<String>| {
        Vec::from_iter(
            [("pool", pool.name().to_owned())].into_iter().chain(le.map(|le| ("le", le))),
        )
    };
    for Sample { name, le, value } in samples(|kind| matches!(kind, Kind::Gauge(_))) {
        gauge!(name, &labels(le)).set(value);
    }
    // The histograms come last, since a pool has them only while it has `timing` on.
    let counters = samples(|kind| matches!(kind, Kind::Counter(_)));
    let cumulative = Vec::from_iter(counters.chain(samples(|it| matches!(it, Kind::Histogram(_)))));
    let totals = totals::update(pool, cumulative.iter().map(|sample| sample.value).collect());
    for (Sample { name, le, .. }, total) in cumulative.into_iter().zip(totals) {
        // The crate's counters are whole numbers, and a sum of seconds is not.
        if name.ends_with("_sum") {
            gauge!(name, &labels(le)).set(total);
        } else {
            counter!(name, &labels(le)).absolute(total as u64);
        }
    }
}
