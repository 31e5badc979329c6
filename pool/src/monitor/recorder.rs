//! The same metrics, for whichever recorder the `metrics` crate has.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, mem, ptr};

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};

use super::Background;
use super::families::{FAMILIES, Kind, MetricFamily};
use super::followed::{views, with_instances};
use super::samples::samples_between;
use super::snapshot::PoolSnapshot;
use crate::engine::{Engine, PoolId};
use crate::sync::lock;
use crate::{Histogram, PoolRef, RunState};

/// What each recorder has been given of each pool, by the recorder's address and the pool's name. A
/// recorder that is installed later has a new address, and so is given the totals from the start.
///
/// The lock is held while a recorder is written to, so that a stale figure never overwrites a later
/// one.
static RECORDED: Mutex<BTreeMap<(usize, String), Namesakes>> = Mutex::new(BTreeMap::new());

type Namesakes = BTreeMap<PoolId, Recorded>;

/// One pool's figures when it was last recorded, by the names of their families and task types.
#[derive(Default)]
struct Recorded {
    engine: Weak<Engine>,
    is_live: bool,
    counters: BTreeMap<(&'static str, Option<String>), u64>,
    histograms: BTreeMap<(&'static str, Option<String>), Histogram>,
}

/// Gives the pools' present figures to the recorder of the [`metrics`] crate, under the names that
/// [`prometheus`](crate::prometheus) uses. Call it before each scrape, or use [`export_metrics`].
/// A declared pool brings its live instances.
///
/// Counters and histograms are given what is new since the last call, so a pool that is built again
/// counts on from where the last one stopped. Of several pools with one name, the gauges show the
/// newest that has not terminated.
///
/// A pool keeps its wait and run times in [buckets](Histogram::buckets), so give the exporter the
/// same bounds. Each task's time arrives as a value in its bucket, chosen so that the sum is right.
pub fn record_metrics(pools: impl IntoIterator<Item = impl Borrow<PoolRef>>) {
    let mut pools = with_instances(&views(pools));
    // Terminated pools come first, so that each gives up its gauges before a live namesake's turn.
    pools.sort_by_cached_key(|pool| pool.state() != RunState::Terminated);
    for family in FAMILIES {
        match family.kind {
            Kind::Gauge(_) => describe_gauge!(family.name, family.help),
            Kind::Counter(_) => describe_counter!(family.name, family.help),
            Kind::Histogram(_) => describe_histogram!(family.name, family.help),
        }
    }
    let recorder = metrics::with_recorder(|recorder| ptr::from_ref(recorder).addr());
    let mut recorded = lock(&RECORDED);
    recorded.retain(|_, namesakes| {
        namesakes.retain(|_, pool| pool.engine.strong_count() > 0);
        !namesakes.is_empty()
    });
    for pool in &pools {
        record(pool, recorded.entry((recorder, pool.name().to_owned())).or_default());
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
    let given = views(pools);
    let mut export = Export { given: given.clone(), recorded: Vec::new() };
    export.record();
    Background::start("pooltask-export", given, interval, move |_| export.record())
}

/// A recorder goes on serving what it was last given. So a pool is recorded once more after it has
/// gone, and when the export ends.
struct Export {
    given: Vec<PoolRef>,
    /// The pools and instances of the last call. An instance among them may have been dropped
    /// since.
    recorded: Vec<PoolRef>,
}

impl Export {
    fn record(&mut self) {
        let earlier = mem::replace(&mut self.recorded, with_instances(&self.given));
        record_metrics(earlier.iter().chain(&self.recorded));
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.record();
    }
}

/// Looks each series up anew. An exporter may drop a series that has been idle, and a handle that
/// was kept would then record nothing.
fn record(pool: &PoolRef, namesakes: &mut Namesakes) {
    let (id, now) = (pool.engine().id(), PoolSnapshot::of(pool));
    let is_live = now.state != RunState::Terminated;
    let has_gauges =
        namesakes.iter().all(|(&other, it)| other == id || (it.is_live, other) < (is_live, id));
    let last = namesakes.entry(id).or_default();
    (last.engine, last.is_live) = (Arc::downgrade(pool.engine()), is_live);

    let of_family =
        |family| MetricFamily::subjects(family, &now).into_iter().map(move |it| (family, it));
    for (family, now) in FAMILIES.iter().flat_map(of_family) {
        let series = (family.name, now.task.map(str::to_owned));
        let mut labels = vec![("pool", pool.name().to_owned())];
        labels.extend(series.1.clone().map(|task| ("task", task)));
        match family.kind {
            Kind::Gauge(read) if has_gauges => gauge!(family.name, &labels).set(read(&now)),
            Kind::Gauge(_) => {}
            Kind::Counter(read) => {
                let given = last.counters.entry(series).or_default();
                let increase = read(&now).saturating_sub(*given);
                *given += increase;
                counter!(family.name, &labels).increment(increase);
            }
            Kind::Histogram(read) => {
                let Some(times) = read(&now) else { continue };
                let earlier = last.histograms.insert(series, times.clone());
                let histogram = histogram!(family.name, &labels);
                for (seconds, count) in samples_between(&earlier.unwrap_or_default(), times) {
                    histogram.record_many(seconds, count as usize);
                }
            }
        }
    }
}
