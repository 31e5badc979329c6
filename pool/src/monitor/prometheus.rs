//! The Prometheus text format, version 0.0.4.

use std::borrow::Borrow;
use std::slice;

use super::families::{FAMILIES, Kind, MetricFamily, Subject};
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
    let subjects = snapshots.iter().flat_map(|pool| family.subjects(pool));
    let samples = String::from_iter(subjects.map(|subject| lines(family, &subject)));
    (!samples.is_empty()).then(|| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}"))
}

/// The subject's samples. A histogram has none while the pool has `timing` off.
fn lines(family: &MetricFamily, subject: &Subject<'_>) -> String {
    let task = subject.task.map(|task| format!(",task=\"{task}\"")).unwrap_or_default();
    let label = subject.pool.name.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
    let line = |suffix: &str, le: Option<f64>, value: f64| {
        let le = le.map(|le| format!(",le=\"{}\"", number(le))).unwrap_or_default();
        format!("{}{suffix}{{pool=\"{label}\"{task}{le}}} {}\n", family.name, number(value))
    };
    match family.kind {
        Kind::Gauge(read) => line("", None, read(subject)),
        Kind::Counter(read) => line("", None, read(subject) as f64),
        Kind::Histogram(read) => {
            let Some(times) = read(subject) else { return String::new() };
            let (sum, count) = (times.sum().as_secs_f64(), times.count());
            let bounded = times.buckets().map(|(le, n)| (le.as_secs_f64(), n));
            let buckets = bounded.chain([(f64::INFINITY, count)]);
            let totals = [line("_sum", None, sum), line("_count", None, count as f64)];
            buckets.map(|(le, n)| line("_bucket", Some(le), n as f64)).chain(totals).collect()
        }
    }
}

fn number(value: f64) -> String {
    if value.is_infinite() { "+Inf".to_owned() } else { value.to_string() }
}
