//! A worker that joins a task which a limit holds.

use std::sync::mpsc;
use std::time::Duration;

use pooltask::{Context, Handle, JoinError};
use test_support::{Counter, Gate, HOUR, Log, PATIENCE, eventually, sized};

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

#[test]
fn a_loop_of_joins_does_not_starve_the_other_tasks_under_a_rate() {
    let db = db("rate = '1/5ms'\nprestart = true");
    let laps = Counter::new();
    let lap = laps.task();
    let joiner = db.submit_with(move |cx| {
        while !cx.is_cancelled() {
            cx.pool().unwrap().submit(lap.clone()).unwrap().join().unwrap();
        }
    });
    eventually("the first lap", || laps.get() > 0);
    let overtakers = |_| {
        let seen = laps.clone();
        let (task, before) = (db.submit(move || seen.get()).unwrap(), laps.get());
        task.join().unwrap().saturating_sub(before)
    };
    let most = (0..20).map(overtakers).max().unwrap();
    joiner.unwrap().cancel();
    // One lap may have been ahead of the task, and one may start just after it and count itself first.
    assert!(most <= 2, "{most} laps went ahead of one task");
}

#[test]
fn a_worker_runs_a_retry_that_it_joined_before_the_first_run_had_ended() {
    let (db, first_run, next_task) = (db("core = 2"), Gate::new(), Gate::new());
    let ((send, receive), pass) = (mpsc::channel::<Handle<u32>>(), first_run.task());
    let joiner = db.submit(move || receive.recv().unwrap().join()).unwrap();
    let retry = move |cx: &Context| {
        send.send(cx.retry(Login(1), Duration::ZERO).unwrap()).unwrap();
        pass();
    };
    db.execute_with(retry).unwrap();
    first_run.await_arrivals(1);
    // The other worker takes this before the retry, and so leaves the retry to the joiner.
    db.execute(next_task.task()).unwrap();
    linger();
    first_run.open();
    let has_ended = joiner.wait_timeout(PATIENCE / 2);
    next_task.open();
    assert!(has_ended);
    assert_eq!(joiner.join().unwrap().unwrap(), 1);
}

#[test]
fn a_task_that_joins_its_own_retry_gets_would_deadlock() {
    let db = db("");
    let joined = db.submit_with(|cx| cx.retry(Login(1), Duration::ZERO).unwrap().join());
    assert!(matches!(joined.unwrap().join().unwrap(), Err(JoinError::WouldDeadlock)));
    assert_empty(&db);
}

#[test]
fn a_worker_that_joins_a_retry_waits_out_its_delay() {
    let db = db("core = 1");
    let retry = db.submit_with(|cx| cx.retry(Login(1), HOUR).unwrap()).unwrap().join().unwrap();
    let joiner = db.submit(|| retry.join()).unwrap();
    db.rests_at(1, 1);
    linger();
    assert_eq!(db.shutdown_now().take::<Login>(), [Login(1)]);
    assert!(matches!(joiner.join().unwrap(), Err(JoinError::ShutDown)));
}
