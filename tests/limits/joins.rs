//! A worker that joins a task which a limit holds.

use pooltask::{Context, JoinError};
use test_support::{Gate, Log, sized};

use crate::fixtures::*;

#[test]
fn a_join_waits_through_a_pause_or_a_rate_and_then_runs_the_task_in_place() {
    for (key, on, off) in [("tasks.login.paused", "true", "false"), ("rate", "1/h", "1/5ms")] {
        let db = db("core = 1");
        db.set(key, on);
        let joiner = db.submit_with(|cx| cx.pool().unwrap().start(Login(1)).join()).unwrap();
        db.rests_at(1, 1);
        db.set(key, off);
        assert_eq!(joiner.join().unwrap().unwrap(), 1);
        assert_empty(&db);
    }
}

#[test]
fn a_long_pause_is_no_deadlock() {
    let db = db("core = 1\ntasks.login.paused = true");
    let joiner = db.submit_with(|cx| cx.pool().unwrap().start(Login(1)).join()).unwrap();
    // Longer than a cycle must stand to count as a deadlock.
    assert!(!joiner.wait_timeout(std::time::Duration::from_millis(1300)));
    db.set("tasks.login.paused", "false");
    assert_eq!(joiner.join().unwrap().unwrap(), 1);
}

#[test]
fn a_task_that_is_run_in_place_uses_the_share_of_its_type_beneath_it() {
    fn depth(cx: &Context, left: u32) -> u32 {
        let deeper = || cx.pool().unwrap().start(report_with(move |cx| depth(cx, left - 1)));
        if left == 0 { 0 } else { 1 + deeper().join().unwrap() }
    }

    let db = db("tasks.report.max = 1");
    assert_eq!(db.start(report_with(|cx| depth(cx, 10))).join().unwrap(), 10);
    assert_eq!(db.start(report(|| 1)).join().unwrap(), 1);
    assert_empty(&db);
}

#[test]
fn a_join_waits_for_a_types_max() {
    let (db, gate, log) = (db("core = 2\ntasks.report.max = 1"), Gate::new(), Log::new());
    let (wait, first, second) = (gate.task(), log.task(1), log.task(2));
    db.start(report(move || (wait(), first())));
    gate.await_arrivals(1);
    let joiner = db.submit_with(|cx| cx.pool().unwrap().start(report(second)).join()).unwrap();
    db.rests_at(2, 1);
    gate.open();
    joiner.join().unwrap().unwrap();
    assert_eq!(log.entries(), [1, 2]);
}

#[test]
fn a_join_runs_the_held_head_of_its_key_first() {
    let (db, log) = (db("core = 1\ntasks.report.paused = true"), Log::new());
    let account = db.with_order_key(7);
    account.start(report(log.task(1)));
    let second = account.submit(log.task(2)).unwrap();
    let joiner = db.submit(|| second.join()).unwrap();
    db.rests_at(1, 2);
    db.set("tasks.report.paused", "false");
    joiner.join().unwrap().unwrap();
    assert_eq!(log.entries(), [1, 2]);
}

#[test]
fn shutdown_now_ends_a_join_that_waits_through_a_pause() {
    let db = db("core = 1\ntasks.login.paused = true");
    let joiner = db.submit_with(|cx| cx.pool().unwrap().start(Login(1)).join()).unwrap();
    db.rests_at(1, 1);
    assert_eq!(db.shutdown_now().take::<Login>(), [Login(1)]);
    assert!(matches!(joiner.join().unwrap(), Err(JoinError::ShutDown)));
}

#[test]
fn a_cycle_of_joins_through_a_types_max_gives_would_deadlock() {
    let db = db("tasks.report.max = 1");
    let other = sized(1, 1, "unbounded").build().unwrap();
    for between in [db.clone(), other.view()] {
        let (pool, started) = (db.clone(), Gate::new());
        started.open();
        let outer = db.start(report(move || {
            let arrive = started.task();
            let middle = between.submit(move || (arrive(), pool.start(report(|| ())).join()).1);
            started.await_arrivals(1);
            middle.unwrap().join().unwrap()
        }));
        assert!(matches!(outer.join().unwrap(), Err(JoinError::WouldDeadlock)));
        assert_empty(&db);
    }
}
