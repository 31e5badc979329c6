//! What each way to end a pool does with held tasks.

use std::time::Duration;

use pooltask::{JoinError, PoolRef};
use test_support::{Counter, Gate, HOUR, Log, PATIENCE, await_line, balanced_stats, stall};

use crate::fixtures::*;

#[test]
fn a_shutdown_with_a_timeout_hands_paused_tasks_back_without_waiting() {
    let db = db("paused = true\nqueue = 'bounded(2)'");
    let handles = [1, 2].map(|n| db.start(Login(n)));
    db.executor().schedule(Login(3), Duration::ZERO).unwrap();
    let mut report = db.pools.shutdown(HOUR);
    assert_eq!(report.take::<Login>(), [Login(1), Login(2), Login(3)]);
    assert!(handles.into_iter().all(|it| matches!(it.join(), Err(JoinError::ShutDown))));
    assert_eq!(balanced_stats(&db).returned, 3);
}

#[test]
fn a_report_takes_a_paused_task_with_the_rest_of_its_key_and_the_others_run() {
    let db = db("tasks.report.paused = true");
    let account = db.with_order_key(7);
    let (gate, _) = stall(&account);
    let before = account.start(Login(1));
    account.start(report(|| ()));
    [2, 3].into_iter().for_each(|n| drop(account.start(Login(n))));
    let other = db.with_order_key(8).start(Login(4));
    let pending = db.pools.shutdown_async(HOUR);
    gate.open();
    let mut report = futures_executor::block_on(pending);
    assert_eq!(report.take::<Report>().len(), 1);
    assert_eq!(report.take::<Login>(), [Login(2), Login(3)]);
    assert_eq!(outputs([before, other]), [1, 4]);
}

#[test]
fn a_report_takes_the_task_that_a_running_one_is_waiting_to_submit_to_a_paused_pool() {
    let db = db("queue = 'handoff'\nreject = 'block'");
    let feed = |pool: PoolRef| (pool.pause().unwrap(), pool.start(Login(1)));
    db.execute_with(move |cx| drop(feed(cx.pool().unwrap()))).unwrap();
    await_line(&db, 1);
    assert_eq!(db.pools.shutdown(HOUR).take::<Login>(), [Login(1)]);
}

#[test]
fn a_report_takes_a_paused_retry_without_waiting_for_its_delay() {
    let db = db("");
    db.submit_with(|cx| cx.retry(Login(1), HOUR)).unwrap().join().unwrap().unwrap();
    db.pause().unwrap();
    assert_eq!(db.pools.shutdown(HOUR).take::<Login>(), [Login(1)]);
}

#[test]
fn shutdown_now_and_a_missed_deadline_hand_back_every_held_task_in_order() {
    for limit in ["paused = true", "rate = '1/h'", "tasks.login.rate = '1/h'"] {
        for is_timed in [false, true] {
            let db = db(limit);
            if !limit.starts_with("paused") {
                db.start(Login(0)).join().unwrap();
            }
            let account = db.with_order_key(7);
            [1, 2, 3].into_iter().for_each(|n| drop(account.start(Login(n))));
            let taken: Vec<Login> = match is_timed {
                true => db.pools.shutdown(Duration::from_millis(1)).take(),
                false => db.shutdown_now().take(),
            };
            assert_eq!(taken, [Login(1), Login(2), Login(3)], "{limit}");
            assert!(db.await_termination(PATIENCE));
            assert_empty(&db);
        }
    }
}

#[test]
fn an_ending_with_no_report_ignores_paused() {
    for limit in ["paused = true", "tasks.report.paused = true"] {
        for is_dropped in [false, true] {
            let (db, runs) = (db(limit), Counter::new());
            (0..3).for_each(|_| drop(db.start(report(runs.task()))));
            if is_dropped {
                drop(db);
            } else {
                db.shutdown();
                assert!(db.await_termination(PATIENCE));
            }
            assert_eq!(runs.get(), 3, "{limit}");
        }
    }
}

#[test]
fn a_pause_cannot_hold_up_an_ending_that_has_begun() {
    let (db, runs) = (db("core = 1"), Counter::new());
    let (gate, _) = stall(&db);
    db.execute(runs.task()).unwrap();
    db.shutdown();
    db.pause().unwrap();
    gate.open();
    assert!(db.await_termination(PATIENCE));
    assert_eq!(runs.get(), 1);
}

#[test]
fn a_rate_holds_to_the_end() {
    let (db, log) = (db("rate = '1/h'"), Log::new());
    (0..4).for_each(|n| db.execute(log.task(n)).unwrap());
    db.shutdown();
    db.rests_at(0, 3);
    db.set("rate", "1/10ms");
    assert!(db.await_termination(PATIENCE));
    assert_eq!(log.entries(), [0, 1, 2, 3]);
}

#[test]
fn a_shut_down_pool_ends_when_its_last_held_task_is_cancelled() {
    let db = db("rate = '1/h'");
    db.start(Login(0)).join().unwrap();
    let held = db.start(Login(1));
    db.shutdown();
    db.rests_at(0, 1);
    held.cancel();
    assert!(db.await_termination(PATIENCE));
}

#[test]
fn a_types_max_holds_to_the_end() {
    let (db, gate) = (db("tasks.report.max = 1"), Gate::new());
    (0..3).for_each(|_| drop(db.start(report(gate.task()))));
    db.shutdown();
    db.rests_at(1, 2);
    gate.open();
    assert!(db.await_termination(PATIENCE));
    assert_eq!(gate.arrivals(), 3);
}
