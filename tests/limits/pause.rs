//! `paused`, on a whole pool.

use std::thread;
use std::time::Duration;

use pooltask::{Cancel, JoinError, Monitor, Trouble};
use test_support::{Counter, Gate, HOUR, Log, await_line, eventually, stall};

use crate::fixtures::*;

#[test]
fn a_paused_pool_accepts_up_to_the_bound_and_starts_no_task_and_no_thread() {
    let db = db("paused = true");
    let handles = Vec::from_iter((0..16).map(|n| db.start(Login(n))));
    assert_saturated(db.submit(|| ()));
    db.rests_at(0, 16);
    assert!(db.is_saturated());
    assert_eq!(db.stats().threads, 0);
    db.resume().unwrap();
    assert_eq!(outputs(handles), Vec::from_iter(0..16));
    assert_empty(&db);
}

#[test]
fn a_pause_holds_the_queued_tasks_and_stops_no_running_one() {
    let (db, log) = (db("core = 1"), Log::new());
    let (gate, running) = stall(&db);
    (0..3).for_each(|n| db.execute(log.task(n)).unwrap());
    db.pause().unwrap();
    db.execute(log.task(3)).unwrap();
    gate.open();
    running.join().unwrap();
    db.rests_at(0, 4);
    assert!(log.entries().is_empty());
    db.resume().unwrap();
    assert_eq!(log.await_len(4), [0, 1, 2, 3]);
}

#[test]
fn a_pause_holds_the_rest_of_a_key() {
    let (db, log) = (db(""), Log::new());
    let account = db.with_order_key(7);
    let (gate, _) = stall(&account);
    (0..3).for_each(|n| account.execute(log.task(n)).unwrap());
    db.pause().unwrap();
    gate.open();
    db.rests_at(0, 3);
    db.resume().unwrap();
    assert_eq!(log.await_len(3), [0, 1, 2]);
}

#[test]
fn held_tasks_resume_by_priority() {
    let (db, log) = (db("core = 1\nqueue = 'priority(8)'\npaused = true"), Log::new());
    [1, 3, 2].into_iter().for_each(|n| db.with_priority(n).execute(log.task(n)).unwrap());
    db.resume().unwrap();
    assert_eq!(log.await_len(3), [3, 2, 1]);
}

#[test]
fn a_pause_stops_no_broadcast() {
    let db = db("paused = true");
    db.prestart();
    assert_eq!(outputs(db.broadcast(|| 1).unwrap()), [1; 4]);
}

#[test]
fn timers_and_ticks_wait_for_the_resume() {
    let (db, ticks) = (db("paused = true"), Counter::new());
    let timer = db.schedule(|| 1, Duration::from_millis(1)).unwrap();
    let period = Duration::from_millis(1);
    let _series = db.schedule_at_fixed_rate(ticks.task(), period, period).unwrap();
    db.rests_at(0, 2);
    assert_eq!(ticks.get(), 0);
    db.resume().unwrap();
    assert_eq!(timer.join().unwrap(), 1);
    eventually("the series goes on", || ticks.get() > 2);
}

#[test]
fn queue_timeout_applies_while_paused() {
    let db = db("paused = true\nqueue_timeout = '5ms'");
    let account = db.with_order_key(7);
    for handle in [db.start(Login(0)), account.start(Login(1)), account.start(Login(2))] {
        assert!(matches!(handle.join(), Err(JoinError::Expired)));
    }
    assert_empty(&db);
}

#[test]
fn a_cancel_frees_a_held_tasks_room_and_key() {
    let db = db("paused = true\nqueue = 'bounded(2)'");
    let account = db.with_order_key(7).with_weight(5);
    let (first, second) = (account.start(Login(1)), account.start(Login(2)));
    assert_eq!(first.cancel(), Cancel::Removed);
    db.rests_at(0, 1);
    let third = db.start(Login(3));
    db.resume().unwrap();
    assert_eq!(outputs([second, third]), [2, 3]);
    assert_empty(&db);
}

#[test]
fn a_resume_admits_those_who_wait_for_room() {
    let db = db("paused = true\nqueue = 'handoff'\nreject = 'block'");
    thread::scope(|threads| {
        let submitter = threads.spawn(|| db.start(Login(1)).join().unwrap());
        await_line(&db, 1);
        db.resume().unwrap();
        assert_eq!(submitter.join().unwrap(), 1);
    });
}

#[test]
fn caller_runs_waits_under_a_pause_a_rate_or_a_types_max() {
    let limits =
        [("paused", "true", "false"), ("rate", "1/h", "none"), ("tasks.report.max", "1", "4")];
    for (key, on, off) in limits {
        let (db, gate) = (db("queue = 'handoff'\nreject = 'caller_runs'\ncore = 2"), Gate::new());
        db.set(key, on);
        if key != "paused" {
            db.start(report(gate.task()));
            gate.await_arrivals(1);
        }
        thread::scope(|threads| {
            let submitter = threads.spawn(|| db.start(report(|| ())).join().unwrap());
            await_line(&db, 1);
            db.set(key, off);
            submitter.join().unwrap();
        });
        gate.open();
        assert_eq!(db.stats().caller_ran, 0, "{key}");
    }
}

#[test]
fn discard_oldest_drops_the_oldest_paused_task() {
    let db = db("paused = true\nqueue = 'bounded(2)'\nreject = 'discard_oldest'");
    let [oldest, second, third] = [1, 2, 3].map(|n| db.start(Login(n)));
    assert!(matches!(oldest.join(), Err(JoinError::Discarded)));
    db.resume().unwrap();
    assert_eq!(outputs([second, third]), [2, 3]);
    assert_empty(&db);
}

#[test]
fn wait_idle_waits_through_a_pause() {
    let (db, runs) = (db("paused = true"), Counter::new());
    db.execute(runs.task()).unwrap();
    thread::scope(|threads| {
        let waiter = threads.spawn(|| (db.wait_idle(), runs.get()).1);
        linger();
        db.resume().unwrap();
        assert_eq!(waiter.join().unwrap(), 1);
    });
}

#[test]
fn a_task_that_feeds_its_own_paused_pool_is_held_to_the_bound() {
    for awaits in [false, true] {
        let (db, runs) = (db("queue = 'bounded(2)'\nreject = 'block'"), Counter::new());
        let count = runs.task();
        let feeder = db.submit_with(move |cx| {
            let pool = cx.pool().unwrap();
            pool.pause().unwrap();
            (0..50).for_each(|_| match awaits {
                true => drop(futures_executor::block_on(pool.submit_async(count.clone())).unwrap()),
                false => pool.execute(count.clone()).unwrap(),
            });
        });
        db.rests_at(1, 2);
        db.resume().unwrap();
        feeder.unwrap().join().unwrap();
        assert_empty(&db);
        assert_eq!(runs.get(), 50);
    }
}

#[test]
fn a_drop_frees_a_task_that_is_waiting_to_submit_to_its_own_paused_pool() {
    let (db, runs) = (db("core = 1\nqueue = 'bounded(2)'\nreject = 'block'"), Counter::new());
    let count = runs.task();
    let feed = move |cx: &pooltask::Context| {
        let pool = cx.pool().unwrap();
        pool.pause().unwrap();
        (0..50).for_each(|_| pool.execute(count.clone()).unwrap());
    };
    db.execute_with(feed).unwrap();
    db.rests_at(1, 2);
    drop(db);
    assert_eq!(runs.get(), 50);
}

#[test]
fn a_paused_pool_says_so_in_the_table_and_the_metrics() {
    let db = db("");
    let shows = || {
        let is_one = db.prometheus().contains("pooltask_paused{pool=\"db\"} 1");
        (db.to_string().contains("db: paused"), is_one)
    };
    assert_eq!(shows(), (false, false));
    db.pause().unwrap();
    assert_eq!(shows(), (true, true));
}

#[test]
fn only_tasks_that_wait_for_other_tasks_are_reported_as_stalled() {
    let alerts = Log::new();
    let (log, limit) = (alerts.clone(), Duration::from_millis(1));
    let db = db("");
    let instance =
        |name, key, value| db.pools.instance::<Db>(name).set(key, value).build().unwrap();
    let paused = instance("paused", "paused", "true");
    let paused_type = instance("paused_type", "tasks.login.paused", "true");
    let rated = instance("rated", "rate", "1/h");
    rated.start(Login(0)).join().unwrap();
    let held = [&paused, &paused_type, &rated].map(|pool| pool.start(Login(1)));
    let retried = instance("retried", "core", "1");
    let retry =
        retried.submit_with(|cx| cx.retry(Login(2), HOUR)).unwrap().join().unwrap().unwrap();

    let (stuck, gate) = (instance("stuck", "tasks.report.max", "1"), Gate::new());
    (0..2).for_each(|_| drop(stuck.start(report(gate.task()))));
    // Each round samples the pools in this order, so the others have had their chance by the last one's alert.
    let pools = [&paused, &paused_type, &rated, &retried, &stuck].map(|pool| pool.view());
    let monitor = Monitor::new().stalled_after(limit);
    let _monitor =
        monitor.start(pools, move |alert| log.push((alert.pool, alert.trouble))).unwrap();
    assert_eq!(alerts.await_len(1), [("db/stuck".to_owned(), Trouble::Stalled)]);
    gate.open();
    held.iter().chain([&retry]).for_each(|handle| _ = handle.cancel());
}
