//! The Prometheus text format, version 0.0.4.

use std::borrow::Borrow;

use super::families::{FAMILIES, Family, Reading, buckets};
use super::listing::Row;
use crate::{PoolRef, Registry};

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
    let rows = Vec::from_iter(pools.iter().map(|pool| Row::of(pool.borrow())));
    FAMILIES.iter().filter_map(|family| section(family, &rows)).collect()
}

impl Registry {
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

fn section(family: &Family, rows: &[Row<'_>]) -> Option<String> {
    let Family { name, help, reading } = family;
    let kind = match reading {
        Reading::Gauge(_) => "gauge",
        Reading::Counter(_) => "counter",
        Reading::Histogram(_) => "histogram",
    };
    let samples = String::from_iter(rows.iter().filter_map(|row| samples(family, row)));
    (!samples.is_empty()).then(|| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}"))
}

fn samples(Family { name, reading, .. }: &Family, row: &Row<'_>) -> Option<String> {
    // The format's third escape is for a newline, and a name has no control characters.
    let pool = format!("pool=\"{}\"", row.name.replace('\\', r"\\").replace('"', r#"\""#));
    Some(match reading {
        Reading::Gauge(read) if read(row).is_infinite() => format!("{name}{{{pool}}} +Inf\n"),
        Reading::Gauge(read) => format!("{name}{{{pool}}} {}\n", read(row)),
        Reading::Counter(read) => format!("{name}{{{pool}}} {}\n", read(row)),
        Reading::Histogram(read) => {
            let histogram = read(row)?;
            let bucket = |(le, count)| format!("{name}_bucket{{{pool},le=\"{le}\"}} {count}\n");
            let buckets = String::from_iter(buckets(histogram).map(bucket));
            let (sum, count) = (histogram.sum().as_secs_f64(), histogram.count());
            format!("{buckets}{name}_sum{{{pool}}} {sum}\n{name}_count{{{pool}}} {count}\n")
        }
    })
}
