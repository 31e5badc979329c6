//! A `ThreadPool` is whole without any feature.

use std::sync::mpsc;
use std::time::Duration;

use pooltask::{Monitor, Queue, ThreadPool, Trouble};

#[test]
fn a_pool_takes_typed_and_written_settings_and_runs_tasks() {
    let builder = ThreadPool::builder("io").core(1).queue(Queue::Bounded(7));
    let pool = builder.set("max", "min(3, 4 * cpus)").build().unwrap();
    assert_eq!((pool.spec().max(), pool.spec().queue()), (3, Queue::Bounded(7)));
    assert_eq!(pool.submit(|| 6 * 7).unwrap().join().unwrap(), 42);
}

#[test]
fn a_mistake_has_its_place_and_a_suggestion() {
    let error = ThreadPool::builder("io").set("mxa", 2).build().unwrap_err().to_string();
    assert!(error.contains("thread_pool.rs:") && error.contains("`max`?"), "{error}");
}

#[test]
fn a_reconfigured_pool_shows_it_in_the_table_and_the_metrics() {
    let pool = ThreadPool::builder("io").core(1).build().unwrap();
    let changes = pool.reconfigure([("max", 9)]).unwrap();
    assert!(changes.to_string().starts_with("io: max 1 -> 9"), "{changes}");
    assert!(pool.to_string().contains("\nio       1    9  bounded(1024)"), "{pool}");
    assert!(pool.prometheus().contains("pooltask_max_threads{pool=\"io\"} 9\n"));
}

#[test]
fn a_monitor_reports_a_slow_task() {
    let pool = ThreadPool::builder("io").core(1).build().unwrap();
    let (report, alerts) = mpsc::channel();
    let monitor = Monitor::new().slow_task_after(Duration::from_millis(1));
    let _monitor = monitor.start([pool.view()], move |alert| drop(report.send(alert))).unwrap();
    let task = pool.submit(move || alerts.recv_timeout(Duration::from_secs(30))).unwrap();
    assert_eq!(task.join().unwrap().unwrap().trouble, Trouble::SlowTask);
}

#[test]
fn a_fixed_key_is_refused_with_both_places() {
    let pool = ThreadPool::builder("io").core(1).fixed(["max"]).build().unwrap();
    let error = pool.reconfigure([("max", 2)]).unwrap_err().to_string();
    assert_eq!((error.matches("thread_pool.rs:").count(), pool.spec().max()), (2, 1), "{error}");
}
