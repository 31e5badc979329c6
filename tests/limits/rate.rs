//! `rate`. A slow machine only delays starts, so these tests bound them from above, and otherwise ask for progress.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Hooks, JoinError};
use test_support::{Counter, Gate, PATIENCE, await_line, sized, stall, watchdog};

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

#[test]
fn a_task_that_has_expired_when_a_worker_takes_it_spends_none_of_the_rate() {
    let timers = Gate::new();
    let hold_timers = timers.task();
    let hooks = Hooks::new().on_dropped(move |_, _, _| hold_timers());
    let (_watchdog, pool) = (watchdog(), sized(1, 1, "bounded(4)").hooks(hooks).build().unwrap());
    let (worker, _) = stall(&pool);
    // The timers' thread expires this task and stays in the hook, so only the worker can find the next one overdue.
    pool.reconfigure([("queue_timeout", "10ms"), ("rate", "1/h")]).unwrap();
    pool.execute(|| ()).unwrap();
    timers.await_arrivals(1);
    let overdue = pool.submit(|| ()).unwrap();
    linger();
    worker.open();
    timers.await_arrivals(2);
    timers.open();
    assert!(matches!(overdue.join(), Err(JoinError::Expired)));

    pool.set("queue_timeout", "none");
    let has_run = pool.submit(|| ()).unwrap().wait_timeout(PATIENCE / 2);
    pool.set("rate", "none");
    assert!(has_run);
}

#[test]
fn a_future_keeps_its_turn_for_room_beside_a_thread_that_feeds_a_limited_pool() {
    for limit in ["rate = '1/5ms'", "tasks.login.rate = '1/5ms'"] {
        let db = db(&format!("queue = 'bounded(2)'\nreject = 'block'\n{limit}"));
        let (logins, fed, is_over) =
            (db.executor::<Login>(), Counter::new(), AtomicBool::new(false));
        let overtakers = thread::scope(|threads| {
            threads.spawn(|| {
                while !is_over.load(SeqCst) && fed.bump() < 200 {
                    db.start(Login(0));
                }
            });
            await_line(&db, 1);
            let mut submit = pin!(logins.submit_async(Login(1)));
            let mut fed_at_first = None;
            let poll = poll_fn(|cx| {
                let poll = submit.as_mut().poll(cx);
                fed_at_first.get_or_insert(fed.get());
                poll
            });
            futures_executor::block_on(poll).unwrap();
            is_over.store(true, SeqCst);
            fed.get() - fed_at_first.unwrap()
        });
        // A future that is polled late is passed over a few times, until its grace is long enough.
        assert!(overtakers < 150, "{overtakers} later tasks got in first under {limit}");
    }
}
