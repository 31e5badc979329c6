//! The Prometheus text format, version 0.0.4.

use std::borrow::Borrow;

use super::families::{FAMILIES, Kind, MetricFamily, buckets};
use super::snapshot::PoolSnapshot;
use crate::PoolRef;

/// The pools' metrics as Prometheus text, each with the label `pool`.
///
/// A page may describe a metric only once, so pass every pool in one call, and give each a name of
/// its own. Serve the text as `text/plain; version=0.0.4`.
///
/// ```
/// let declared = pooltask::Pools::builder().build()?;
/// let lone = pooltask::ThreadPool::builder("lone").core(3).build()?;
/// let page = pooltask::prometheus(declared.iter().chain([&*lone]));
/// assert!(page.contains("pooltask_core_threads{pool=\"lone\"} 3\n"));
/// # Ok::<(), pooltask::ConfigError>(())
/// ```
#[must_use]
pub fn prometheus(pools: impl IntoIterator<Item = impl Borrow<PoolRef>>) -> String {
    let pools = Vec::from_iter(pools);
    let snapshots = Vec::from_iter(pools.iter().map(|pool| PoolSnapshot::of(pool.borrow())));
    FAMILIES.iter().filter_map(|family| section(family, &snapshots)).collect()
}

#[cfg(feature = "derive")]
impl crate::Registry {
    /// Every pool's metrics as [Prometheus text](prometheus). Pools with `timing` on have wait and
    /// run histograms.
    #[must_use]
    pub fn prometheus(&self) -> String {
        prometheus(self)
    }
}

impl PoolRef {
    /// This pool's metrics as [Prometheus text](prometheus).
    #[must_use]
    pub fn prometheus(&self) -> String {
        prometheus([self])
    }
}

fn section(family: &MetricFamily, snapshots: &[PoolSnapshot<'_>]) -> Option<String> {
    let MetricFamily { name, help, kind } = family;
    let kind = match kind {
        Kind::Gauge(_) => "gauge",
        Kind::Counter(_) => "counter",
        Kind::Histogram(_) => "histogram",
    };
    let samples =
        String::from_iter(snapshots.iter().filter_map(|snapshot| samples(family, snapshot)));
    (!samples.is_empty()).then(|| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}"))
}

fn samples(family: &MetricFamily, snapshot: &PoolSnapshot<'_>) -> Option<String> {
    let MetricFamily { name, kind, .. } = family;
    // The format also escapes newlines, but a pool's name has no control characters.
    let pool = format!("pool=\"{}\"", snapshot.name.replace('\\', r"\\").replace('"', r#"\""#));
    Some(match kind {
        Kind::Gauge(read) if read(snapshot).is_infinite() => format!("{name}{{{pool}}} +Inf\n"),
        Kind::Gauge(read) => format!("{name}{{{pool}}} {}\n", read(snapshot)),
        Kind::Counter(read) => format!("{name}{{{pool}}} {}\n", read(snapshot)),
        Kind::Histogram(read) => {
            let histogram = read(snapshot)?;
            let bucket = |(le, count)| format!("{name}_bucket{{{pool},le=\"{le}\"}} {count}\n");
            let buckets = String::from_iter(buckets(histogram).map(bucket));
            let (sum, count) = (histogram.sum().as_secs_f64(), histogram.count());
            format!("{buckets}{name}_sum{{{pool}}} {sum}\n{name}_count{{{pool}}} {count}\n")
        }
    })
}
