//! The monitor, on its own thread. Its unit tests cover when an episode begins and ends.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use pooltask::{Monitor, Pools, Trouble};
use test_support::{Gate, PATIENCE, eventually, sized, stall, watchdog};

use crate::ImageResize;

const LIMIT: Duration = Duration::from_millis(20);

fn only_slow_tasks() -> Monitor {
    Monitor::new()
        .saturated_after(Duration::MAX)
        .stalled_after(Duration::MAX)
        .slow_task_after(LIMIT)
}

#[test]
fn each_alert_names_the_pool_and_the_task_type() {
    let _watchdog = watchdog();
    let config = "[pools.image_resize]\nmax = 1\nqueue = 'bounded(1)'";
    let (pools, gate) = (Pools::builder().toml(config).build().unwrap(), Gate::new());
    (0..2).for_each(|_| pools.execute(ImageResize(gate.clone())).unwrap());
    gate.await_arrivals(1);

    let (sender, alerts) = mpsc::channel();
    let limits = only_slow_tasks().saturated_after(LIMIT).stalled_after(LIMIT);
    let _monitor = limits.start(&pools, move |alert| _ = sender.send(alert)).unwrap();
    for trouble in [Trouble::Saturated, Trouble::Stalled, Trouble::SlowTask] {
        let alert = alerts.recv_timeout(PATIENCE).unwrap();
        assert!(alert.trouble == trouble && alert.lasted >= LIMIT, "{alert}");
        assert_eq!(serde_json::json!(alert)["lasted_seconds"], alert.lasted.as_secs_f64());
        let line = alert.to_string();
        assert!(line.starts_with("pool `image_resize` has "), "{line}");
        assert!(line.ends_with(": operate::ImageResize (1 running, 1 queued)"), "{line}");
    }
    gate.open();
}

#[test]
fn a_slow_task_that_its_caller_runs_gives_an_alert() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").set("reject", "caller_runs").build().unwrap();
    let (gate, _) = stall(&pool);
    let (sender, alerts) = mpsc::channel();
    let _monitor = only_slow_tasks().start([pool.view()], move |it| _ = sender.send(it)).unwrap();
    let await_alert = move || alerts.iter().any(|alert| alert.to_string().contains(": inline ("));
    assert!(pool.with_label("inline").submit(await_alert).unwrap().join().unwrap());
    assert_eq!(pool.stats().caller_ran, 1);
    gate.open();
}

#[test]
fn a_lone_pool_is_monitored_until_it_is_dropped_whatever_the_callback_does() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let gates = ["first", "second\x1b"].map(|label| stall(&pool.with_label(label)).0);
    let (sender, lines) = mpsc::channel();
    let report = move |alert: pooltask::Alert| {
        sender.send(alert.to_string()).unwrap();
        panic!("on purpose");
    };
    let monitor = only_slow_tasks().start([pool.view()], report).unwrap();
    for label in [": first (", r": second\u{1b} ("] {
        let line = lines.recv_timeout(PATIENCE).unwrap();
        assert!(line.contains(label), "{line}");
    }
    gates.iter().for_each(Gate::open);
    drop(pool);
    eventually("the monitor ends", || monitor.is_finished());
}

#[test]
fn a_callback_may_drop_its_own_guard() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (guard, (sender, dropped)) = (Arc::new(Mutex::new(None)), mpsc::channel());
    let own = Arc::clone(&guard);
    let report = move |_| {
        let was_there = own.lock().unwrap().take().is_some();
        sender.send(was_there).unwrap();
    };
    *guard.lock().unwrap() = Some(only_slow_tasks().start([pool.view()], report).unwrap());
    let (gate, _) = stall(&pool);
    assert_eq!(dropped.recv_timeout(PATIENCE), Ok(true));
    assert_eq!(dropped.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    gate.open();
}

/// A monitor of slow tasks that sends its alerts and its recoveries down one channel.
fn with_recoveries(pools: &Pools) -> (pooltask::Background, impl Fn() -> pooltask::Alert + use<>) {
    let (sender, alerts) = mpsc::channel();
    let report = move |alert| _ = sender.send(alert);
    let monitor = only_slow_tasks().on_recovery(report.clone()).start(pools, report).unwrap();
    (monitor, move || alerts.recv_timeout(PATIENCE).unwrap())
}

#[test]
fn a_recovery_repeats_its_alert_once_the_trouble_has_ended() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (_monitor, next) = with_recoveries(&pools);
    for _ in 0..2 {
        let (gate, _) = stall(&pools.pool::<ImageResize>().with_label("stuck"));
        let alert = next();
        gate.open();
        let recovery = next();
        assert_eq!((alert.has_ended, recovery.has_ended), (false, true));
        assert!(recovery.lasted > alert.lasted && recovery.tasks == alert.tasks, "{recovery}");
        let line = recovery.to_string();
        assert!(line.starts_with("pool `image_resize` has recovered from running one task for "));
    }
}

#[test]
fn a_monitor_follows_later_instances_and_each_trouble_ends_with_its_pool() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (monitor, next) = with_recoveries(&pools);
    let brief = || {
        let alert = next();
        (alert.pool, alert.has_ended)
    };
    let orders = pools.instance::<ImageResize>("orders").build().unwrap();
    let (gate, _) = stall(&orders);
    assert_eq!(brief(), ("image_resize/orders".to_owned(), false));
    // Its task is still stuck, and nobody owns it any more.
    drop(orders.shutdown_timeout(Duration::ZERO));
    drop(orders);
    assert_eq!(brief(), ("image_resize/orders".to_owned(), true));
    gate.open();

    let (gate, _) = stall(pools.pool::<ImageResize>());
    assert_eq!(brief(), ("image_resize".to_owned(), false));
    pools.drain_in_background();
    gate.open();
    assert_eq!(brief(), ("image_resize".to_owned(), true));
    eventually("the monitor ends", || monitor.is_finished());
}
