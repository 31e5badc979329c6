//! The items of a batch obey the limits as single tasks do.

use std::thread;
use std::time::Duration;

use pooltask::{JoinError, PoolRef};
use test_support::{
    Counter, HOUR, balanced_stats, eventually, eventually_eq, sized, stall, watchdog,
};

use crate::fixtures::*;

/// Each runs three items, and sees that it has their results.
const BATCHES: [fn(&PoolRef); 6] = [
    |pool| assert_eq!(pool.map(0..3, |n| n).flatten().sum::<u32>(), 3),
    |pool| {
        assert_eq!(pool.executor().invoke_all((0..3).map(Login)).into_iter().flatten().count(), 3)
    },
    |pool| pool.scope(|scope| (0..3).for_each(|_| scope.execute(|| ()))).unwrap(),
    |pool| {
        assert_eq!(pool.scope(|scope| scope.map(0..3, |n| n).flatten().sum::<u32>()).unwrap(), 3)
    },
    |pool| {
        let joined = pool
            .scope(|scope| [0, 1, 2].map(|n| scope.submit(move || n)).map(|it| it.join().unwrap()));
        assert_eq!(joined.unwrap(), [0, 1, 2]);
    },
    |pool| {
        let (input, output) = pool.executor().pipe();
        (0..3).for_each(|n| input.send(Login(n)).unwrap());
        drop(input);
        assert_eq!(output.flatten().sum::<u32>(), 3);
    },
];

#[test]
fn items_wait_through_a_pause_that_came_before_or_after_them() {
    for (batch, is_paused_first) in BATCHES.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let db = db("core = 1");
        let (gate, _) = stall(&db);
        db.set("paused", &is_paused_first.to_string());
        thread::scope(|threads| {
            threads.spawn(|| batch(&db));
            eventually_eq("the items", 3, || db.stats().queued);
            db.pause().unwrap();
            gate.open();
            db.rests_at(0, 3);
            db.resume().unwrap();
        });
        assert_empty(&db);
        assert_eq!(db.stats().completed, 4);
    }
}

#[test]
fn a_worker_that_waits_for_its_batch_waits_through_a_pause() {
    for batch in BATCHES {
        let db = db("core = 1");
        let task =
            db.submit_with(move |cx| cx.pool().inspect(|it| _ = it.pause()).map(|it| batch(&it)));
        db.rests_at(1, 3);
        db.resume().unwrap();
        task.unwrap().join().unwrap();
        assert_empty(&db);
    }
}

#[test]
fn a_worker_does_not_run_in_place_the_items_that_it_added_before_a_pause() {
    for joins in [false, true] {
        let db = db("core = 1");
        let task = db.submit_with(move |cx| {
            let pool = cx.pool().unwrap();
            pool.scope(|scope| {
                let handles = [1, 2, 3].map(|n| scope.submit(move || n));
                pool.pause().unwrap();
                handles.into_iter().rev().filter(|_| joins).for_each(|it| _ = it.join().unwrap());
            })
        });
        db.rests_at(1, 3);
        db.resume().unwrap();
        task.unwrap().join().unwrap().unwrap();
        assert_empty(&db);
    }
}

#[test]
fn a_map_of_any_length_obeys_its_types_max() {
    let (db, overlap) = (db("tasks.report.max = 2"), Overlap::default());
    let reports = db.executor().map((0..200).map(|_| overlap.report()));
    assert_eq!(reports.flatten().count(), 200);
    assert!(overlap.most() <= 2, "{} ran at once", overlap.most());
    assert_empty(&db);
}

#[test]
fn a_timed_batch_on_a_worker_ends_on_time_under_a_pause() {
    let db = db("core = 1\ntasks.login.paused = true");
    let invoke =
        |pool: PoolRef| pool.executor().invoke_all_timeout([Login(1)], Duration::from_millis(20));
    let results = db.submit_with(move |cx| invoke(cx.pool().unwrap())).unwrap().join().unwrap();
    assert!(matches!(results[..], [Err(JoinError::TimedOut)]), "{results:?}");
    assert_empty(&db);
}

#[test]
fn a_report_takes_paused_items_and_a_paused_scope_ends() {
    let (db, runs) = (db("paused = true\nqueue = 'bounded(2)'"), Counter::new());
    thread::scope(|threads| {
        let invoke = threads.spawn(|| db.executor().invoke_all((0..4).map(Login)));
        db.rests_at(0, 4);
        let scope = threads.spawn(|| db.scope(|scope| scope.execute(runs.task())));
        db.rests_at(0, 5);
        assert_eq!(db.pools.shutdown(HOUR).take::<Login>(), Vec::from_iter((0..4).map(Login)));
        assert!(invoke.join().unwrap().iter().all(|it| matches!(it, Err(JoinError::ShutDown))));
        assert!(matches!(scope.join().unwrap(), Err(JoinError::ShutDown)));
    });
    assert_eq!(runs.get(), 0);
}

#[test]
fn a_scoped_task_that_its_joiner_finds_paused_is_not_taken_again_by_a_runner() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let ((gate, _), own) = (stall(&pool), pool.view());
    let outer = pool.submit(move || {
        own.scope(|scope| {
            let task = scope.submit(|| 7);
            own.pause().unwrap();
            task.join().unwrap()
        })
    });
    eventually("the task is held", || pool.spec().paused() && pool.stats().submitted == 3);
    // Nothing shows when the joiner has turned the task into a held one, or the runner has looked for it.
    thread::sleep(Duration::from_millis(20));
    gate.open();
    thread::sleep(Duration::from_millis(20));
    pool.resume().unwrap();
    assert_eq!(outer.unwrap().join().unwrap().unwrap(), 7);
    pool.wait_idle();
    assert_eq!(balanced_stats(&pool).submitted, 3);
}
