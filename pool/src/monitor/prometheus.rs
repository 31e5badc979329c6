//! The Prometheus text format, version 0.0.4.

use std::borrow::Borrow;
use std::slice;

use super::families::{FAMILIES, Kind, MetricFamily, Sample};
use super::followed::{views, with_instances};
use super::snapshot::PoolSnapshot;
use crate::PoolRef;

/// The pools' metrics as Prometheus text, each with the label `pool`. A declared pool brings its
/// live instances.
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
    page(&with_instances(&views(pools)))
}

fn page(pools: &[PoolRef]) -> String {
    let snapshots = Vec::from_iter(pools.iter().map(PoolSnapshot::of));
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
    /// This pool's metrics as [Prometheus text](prometheus), without its instances'.
    #[must_use]
    pub fn prometheus(&self) -> String {
        page(slice::from_ref(self))
    }
}

fn section(family: &MetricFamily, snapshots: &[PoolSnapshot<'_>]) -> Option<String> {
    let MetricFamily { name, help, kind } = family;
    let kind = match kind {
        Kind::Gauge(_) => "gauge",
        Kind::Counter(_) => "counter",
        Kind::Histogram(_) => "histogram",
    };
    let lines = |pool: &PoolSnapshot<'_>| {
        String::from_iter(family.samples(pool).into_iter().map(|sample| line(pool.name, sample)))
    };
    let samples = String::from_iter(snapshots.iter().map(lines));
    (!samples.is_empty()).then(|| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}"))
}

fn line(pool: &str, Sample { name, le, value }: Sample) -> String {
    let pool = pool.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    let le = le.map(|le| format!(",le=\"{le}\"")).unwrap_or_default();
    let value = if value.is_infinite() { "+Inf".to_owned() } else { value.to_string() };
    format!("{name}{{pool=\"{pool}\"{le}}} {value}\n")
}
