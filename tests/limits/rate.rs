//! `rate`. A slow machine only delays starts, so these tests bound them from above, and otherwise ask for progress.

use std::thread;
use std::time::{Duration, Instant};

use test_support::{Counter, await_line, stall};

use crate::fixtures::*;

/// Sees that `run`, which starts `tasks` under `rate` = `count` in `period`, takes as long as it must.
#[track_caller]
fn assert_paced(tasks: u32, (count, period): (u32, Duration), run: impl FnOnce()) {
    let start = Instant::now();
    run();
    let allowed = 1.0 + f64::from(count) * (start.elapsed().div_duration_f64(period) + 0.01);
    assert!(f64::from(tasks) <= allowed, "{tasks} tasks started in {:?}", start.elapsed());
}

const TEN_MS: Duration = Duration::from_millis(10);

#[test]
fn a_backlog_starts_no_faster_than_the_rate_and_ends() {
    for count in [1, 7, 1000] {
        let db = db(&format!("rate = '{count}/10ms'\nreject = 'block'"));
        assert_paced(8 * count, (count, TEN_MS), || {
            (0..8 * count).for_each(|_| db.execute(|| ()).unwrap());
            assert_empty(&db);
        });
    }
}

#[test]
fn idleness_saves_up_no_burst() {
    let db = db("rate = '2/10ms'");
    db.start(Login(0)).join().unwrap();
    (0..4).for_each(|_| linger());
    assert_paced(12, (2, TEN_MS), || drop(outputs([(); 12].map(|()| db.start(Login(1))))));
}

#[test]
fn tasks_that_queued_behind_a_busy_thread_do_not_start_in_a_burst() {
    let db = db("core = 1\nrate = '2/10ms'");
    let (gate, _) = stall(&db);
    let handles = [(); 12].map(|()| db.start(Login(1)));
    (0..4).for_each(|_| linger());
    assert_paced(12, (2, TEN_MS), || (gate.open(), outputs(handles)).0);
}

#[test]
fn a_keys_tasks_obey_the_rate() {
    let db = db("rate = '2/10ms'");
    let account = db.with_order_key(7);
    assert_paced(12, (2, TEN_MS), || drop(outputs([(); 12].map(|()| account.start(Login(1))))));
}

#[test]
fn a_new_rate_reaches_queued_tasks_and_a_higher_one_releases_them() {
    let db = db("core = 1");
    let (gate, _) = stall(&db);
    let handles = [1, 2, 3].map(|n| db.start(Login(n)));
    db.set("rate", "1/h");
    gate.open();
    db.rests_at(0, 2);
    db.set("rate", "1000/s");
    assert_eq!(outputs(handles), [1, 2, 3]);
}

#[test]
fn a_types_rate_holds_only_that_type() {
    let db = db("tasks.report.rate = '1/h'");
    let reports = [(); 3].map(|()| db.start(report(|| ())));
    assert_eq!(outputs([1, 2, 3].map(|n| db.start(Login(n)))), [1, 2, 3]);
    db.rests_at(0, 2);
    db.set("tasks.report.rate", "none");
    outputs(reports);
}

#[test]
fn the_pools_rate_applies_beside_a_types() {
    let db = db("rate = '1/h'\ntasks.login.rate = '1000/s'");
    db.submit(|| ()).unwrap().join().unwrap();
    let login = db.start(Login(1));
    db.rests_at(0, 1);
    db.set("rate", "none");
    login.join().unwrap();
}

#[test]
fn the_rate_admits_those_who_wait_for_room() {
    let db = db("rate = '1/h'\nqueue = 'handoff'\nreject = 'block'");
    db.start(Login(0)).join().unwrap();
    thread::scope(|threads| {
        (0..3).for_each(|_| drop(threads.spawn(|| db.start(Login(1)).join().unwrap())));
        await_line(&db, 3);
        db.set("rate", "1/10ms");
    });
    assert_empty(&db);
}

#[test]
fn a_pool_whose_threads_have_gone_starts_one_when_the_rate_allows() {
    let db = db("core = 0\nmax = 2\nkeep_alive = '1ms'\nrate = '1/20ms'");
    assert_eq!(outputs([1, 2, 3].map(|n| db.start(Login(n)))), [1, 2, 3]);
}

#[test]
fn racing_submitters_strand_no_task_behind_a_high_rate() {
    let (db, runs) = (db("rate = '20000/s'\nreject = 'block'"), Counter::new());
    let submit = || (0..300).for_each(|_| db.submit(runs.task()).unwrap().join().unwrap());
    thread::scope(|threads| (0..3).for_each(|_| drop(threads.spawn(submit))));
    assert_eq!(runs.get(), 900);
}

#[test]
fn a_task_that_feeds_its_own_pool_is_held_to_the_rate() {
    let db = db("rate = '1/h'\nqueue = 'bounded(2)'\nreject = 'block'");
    let feeder =
        db.submit_with(|cx| (0..50).for_each(|_| cx.pool().unwrap().execute(|| ()).unwrap()));
    db.rests_at(1, 2);
    db.set("rate", "5000/s");
    feeder.unwrap().join().unwrap();
}
