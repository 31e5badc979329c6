//! Prometheus text, and the `metrics` facade.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};
use pooltask::{PoolRef, Pools, ThreadPool, export_metrics, prometheus, record_metrics};
use serde_json::json;
use test_support::{eventually, eventually_eq, sized, watchdog};

use crate::Io;

/// `io` is timed and unbounded, and has completed three tasks.
fn used_pools() -> Pools {
    let config = "[pools.io]\ntiming = true\nqueue = 'unbounded'";
    let pools = Pools::builder().toml(config).build().unwrap();
    (0..3).for_each(|_| pools.pool::<Io>().submit(|| ()).unwrap().join().unwrap());
    pools
}

fn oddly_named_pool() -> ThreadPool {
    ThreadPool::builder("a\"b\\c}é").timing(true).build().unwrap()
}

fn samples(page: &str) -> BTreeMap<String, f64> {
    let lines = page.lines().filter(|line| !line.starts_with('#'));
    let pairs = lines.map(|line| line.rsplit_once(' ').unwrap());
    pairs.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn the_page_has_settings_counters_and_the_histograms_of_timed_pools() {
    let page = used_pools().prometheus();
    for line in [
        "# TYPE pooltask_completed_total counter",
        r#"pooltask_completed_total{pool="io"} 3"#,
        r#"pooltask_max_threads{pool="image_resize"} 16"#,
        r#"pooltask_queue_capacity{pool="image_resize"} 100"#,
        r#"pooltask_queue_capacity{pool="io"} +Inf"#,
        r#"pooltask_run_seconds_bucket{pool="io",le="300"} 3"#,
        r#"pooltask_wait_seconds_bucket{pool="io",le="+Inf"} 3"#,
        r#"pooltask_wait_seconds_count{pool="io"} 3"#,
    ] {
        assert_eq!(page.lines().filter(|&own| own == line).count(), 1, "{line} in\n{page}");
    }
    assert!(!page.contains(r#"seconds_count{pool="image_resize"}"#), "{page}");
}

#[test]
fn every_figure_of_the_stats_is_a_metric_with_its_value() {
    let pools = used_pools();
    let pool = pools.pool::<Io>();
    pool.submit(|| panic!("on purpose")).unwrap().join().unwrap_err();
    let samples = samples(&pool.prometheus());
    let stats = serde_json::to_value(pool.stats()).unwrap();
    for (figure, value) in stats.as_object().unwrap().iter().filter(|(name, _)| *name != "timing") {
        let series = |suffix| format!("pooltask_{figure}{suffix}{{pool=\"io\"}}");
        let suffixes = ["", "_total", "_tasks", "_threads"];
        let sample = suffixes.into_iter().find_map(|suffix| samples.get(&series(suffix)));
        assert_eq!(sample.copied(), value.as_f64(), "{figure}");
    }
}

#[test]
fn a_name_stays_inside_its_label() {
    let page = oddly_named_pool().prometheus();
    assert!(page.contains(r#"pooltask_threads{pool="a\"b\\c}é"} 0"#), "{page}");
    assert!(ThreadPool::builder("a\nb").build().is_err());
}

fn promtool_passes(arguments: &[&str], input: &str) -> bool {
    let mut command = Command::new("promtool");
    command.args(arguments).stdin(Stdio::piped());
    let mut promtool = command.spawn().expect("promtool is on the PATH");
    promtool.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    promtool.wait().unwrap().success()
}

#[test]
#[ignore = "needs promtool; `.ci/run` runs it"]
fn promtool_accepts_the_page() {
    let is_accepted = |page: &str| promtool_passes(&["check", "metrics"], page);
    let page = prometheus(used_pools().iter().chain([&*oddly_named_pool()]));
    assert!(is_accepted(&page), "{page}");
    assert!(!is_accepted(&page.replace("\\\"", "\"")));
}

#[test]
#[ignore = "needs promtool; `.ci/run` runs it"]
fn promtool_accepts_the_exporters_page_and_answers_the_manuals_query() {
    let (exporter, pool) = (exporter(), pool_that_ran("queried", 3));
    let series = exported(&exporter, &pool).into_iter().filter(|(_, value)| value.is_finite());
    assert!(promtool_passes(&["check", "metrics"], &exporter.handle().render()));

    let manual = include_str!("../../docs/operating.md");
    let query = manual.split('`').find(|code| code.starts_with("histogram_quantile")).unwrap();
    let rising =
        series.map(|(name, value)| json!({"series": name, "values": format!("0+{value}x5")}));
    let expected = json!([{"labels": r#"{pool="queried"}"#, "value": 1}]);
    let check =
        json!({"expr": format!("{query} > bool 0"), "eval_time": "5m", "exp_samples": expected});
    let test = json!({"interval": "1m", "input_series": Vec::from_iter(rising), "promql_expr_test": [check]});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"tests": [test]}).to_string()).unwrap();
    assert!(promtool_passes(&["test", "rules", file.path().to_str().unwrap()], ""));
}

/// Turns a cell's bits into its value.
type Decode = fn(u64) -> f64;

#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<BTreeMap<String, Cell>>>);
type Cell = (Arc<AtomicU64>, Decode);

impl Ledger {
    fn cell(&self, key: &Key, decode: Decode) -> Arc<AtomicU64> {
        let labels = key.labels().map(|label| format!("{}={:?}", label.key(), label.value()));
        let series = format!("{}{{{}}}", key.name(), Vec::from_iter(labels).join(","));
        Arc::clone(&self.0.lock().unwrap().entry(series).or_insert((Arc::default(), decode)).0)
    }

    fn samples(&self) -> BTreeMap<String, f64> {
        let cells = self.0.lock().unwrap();
        let values = cells.values().map(|(bits, decode)| decode(bits.load(SeqCst)));
        cells.keys().cloned().zip(values).collect()
    }
}

impl Recorder for Ledger {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.cell(key, |count| count as f64))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.cell(key, f64::from_bits))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn the_facade_gets_the_gauges_and_counters_of_the_page_however_often_it_is_told() {
    let (pools, ledger) = (used_pools(), Ledger::default());
    metrics::with_local_recorder(&ledger, || (0..2).for_each(|_| record_metrics(&pools)));
    let mut page = samples(&pools.prometheus());
    page.retain(|series, _| !series.contains("_seconds_"));
    assert_eq!(ledger.samples(), page);
}

#[test]
fn an_export_reaches_a_recorder_installed_after_it_and_leaves_it_the_final_figures() {
    let _watchdog = watchdog();
    let (pool, ledger) = (sized(1, 1, "unbounded").build().unwrap(), Ledger::default());
    let export = export_metrics([pool.view()], Duration::from_millis(2)).unwrap();
    metrics::set_global_recorder(ledger.clone()).unwrap();
    pool.execute(|| ()).unwrap();
    eventually("the task is counted", || {
        ledger.samples().get(r#"pooltask_completed_total{pool="test"}"#) == Some(&1.0)
    });

    pool.execute(|| ()).unwrap();
    drop(pool);
    eventually("the export ends", || export.is_finished());
    let last = |name| ledger.samples()[&format!("pooltask_{name}{{pool=\"test\"}}")];
    assert_eq!(["accepting", "threads", "completed_total"].map(last), [0.0, 0.0, 2.0]);

    // Here, since a process has one global recorder.
    an_export_follows_later_instances_to_their_final_figures(&ledger);
}

fn an_export_follows_later_instances_to_their_final_figures(ledger: &Ledger) {
    let pools = Pools::builder().build().unwrap();
    let _export = export_metrics(&pools, Duration::from_millis(2)).unwrap();
    let figures = || {
        let series = |name| format!("pooltask_{name}{{pool=\"io/exported\"}}");
        ["threads", "completed_total"].map(|name| ledger.samples().get(&series(name)).copied())
    };
    for total in [1.0, 3.0] {
        let instance = pools.instance::<Io>("exported").build().unwrap();
        instance.execute(|| ()).unwrap();
        eventually_eq("its figures", [Some(1.0), Some(total)], figures);
        instance.execute(|| ()).unwrap();
        drop(instance);
        eventually_eq("its last figures", [Some(0.0), Some(total + 1.0)], figures);
    }
}

/// A timed pool that has completed some tasks.
fn pool_that_ran(name: &str, tasks: usize) -> ThreadPool {
    let pool = ThreadPool::builder(name).timing(true).build().unwrap();
    (0..tasks).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
    pool
}

/// As the manual sets one up.
fn exporter() -> PrometheusRecorder {
    let empty = pooltask::Histogram::default();
    let bounds = Vec::from_iter(empty.buckets().map(|(bound, _)| bound.as_secs_f64()));
    let builder = PrometheusBuilder::new().with_recommended_naming(true);
    let builder = builder.set_buckets_for_metric(Matcher::Prefix("pooltask_".into()), &bounds);
    builder.unwrap().build_recorder()
}

/// Records the pool, and returns all that the exporter then serves.
fn exported(exporter: &PrometheusRecorder, pool: &PoolRef) -> BTreeMap<String, f64> {
    metrics::with_local_recorder(exporter, || record_metrics([pool]));
    samples(&exporter.handle().render().replace("\n\n", "\n"))
}

#[test]
fn the_current_exporter_serves_the_samples_of_the_page() {
    let (exporter, pool) = (exporter(), pool_that_ran("served", 3));
    for _ in 0..3 {
        let (served, page) = (exported(&exporter, &pool), samples(&pool.prometheus()));
        assert_eq!(Vec::from_iter(served.keys()), Vec::from_iter(page.keys()));
        for (series, value) in page {
            // A histogram's sum is added up again, in floating point.
            let is_close = served[&series] == value || (served[&series] - value).abs() < 1e-8;
            assert!(is_close, "{series} is {}, not {value}", served[&series]);
        }
        pool.submit(|| ()).unwrap().join().unwrap();
    }
    assert!(exporter.handle().render().contains("# TYPE pooltask_wait_seconds histogram"));
}

#[test]
fn the_last_write_for_a_replaced_pool_leaves_the_live_pools_gauges() {
    let (_watchdog, exporter) = (watchdog(), exporter());
    let old = pool_that_ran("replaced", 2);
    let view = old.view();
    exported(&exporter, &old);
    let new = pool_that_ran("replaced", 1);
    exported(&exporter, &new);
    drop(old);
    let samples = exported(&exporter, &view);
    let figure = |name| samples[&format!("pooltask_{name}{{pool=\"replaced\"}}")];
    assert_eq!(["accepting", "threads", "completed_total"].map(figure), [1.0, 1.0, 3.0]);
}

#[test]
fn an_instances_counters_count_on_however_many_others_came_in_between() {
    let (_watchdog, exporter, pools) = (watchdog(), exporter(), Pools::builder().build().unwrap());
    let record = |name: &str, tasks| {
        let instance = pools.instance::<Io>(name).build().unwrap();
        (0..tasks).for_each(|_| instance.submit(|| ()).unwrap().join().unwrap());
        metrics::with_local_recorder(&exporter, || record_metrics([&*instance]));
    };
    record("back", 100);
    (0..300).for_each(|other| record(&other.to_string(), 0));
    record("back", 50);
    let page = exporter.handle().render();
    let line =
        page.lines().find(|it| it.starts_with(r#"pooltask_completed_total{pool="io/back"}"#));
    assert!(line.unwrap().ends_with(" 150"), "{line:?}");
}

#[test]
fn counters_count_on_when_a_pool_of_that_name_is_built_again() {
    let exporter = exporter();
    let counts = |pool: &PoolRef| {
        let samples = exported(&exporter, pool);
        [
            r#"pooltask_completed_total{pool="again"}"#,
            r#"pooltask_run_seconds_count{pool="again"}"#,
            r#"pooltask_run_seconds_bucket{pool="again",le="+Inf"}"#,
        ]
        .map(|series| samples[series])
    };
    assert_eq!(counts(&pool_that_ran("again", 5)), [5.0; 3]);
    let second = pool_that_ran("again", 2);
    assert_eq!(counts(&second), [7.0; 3]);

    // A pool that is still draining is recorded beside its successor.
    let third = pool_that_ran("again", 1);
    for pool in [&third, &second, &third] {
        assert_eq!(counts(pool), [8.0; 3]);
    }
}

#[test]
fn a_histogram_counts_on_after_timing_was_off_for_a_while() {
    let (exporter, pool) = (exporter(), pool_that_ran("paused", 3));
    exported(&exporter, &pool);
    pool.reconfigure([("timing", false)]).unwrap();
    exported(&exporter, &pool);
    drop(pool);
    let samples = exported(&exporter, &pool_that_ran("paused", 1));
    assert_eq!(samples[r#"pooltask_run_seconds_count{pool="paused"}"#], 4.0);
}
