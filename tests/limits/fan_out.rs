//! A cancel reaches the scopes, maps and invokes that a task has in progress.

use std::sync::mpsc;

use pooltask::{Context, JoinError, PoolRef, task_fn};
use test_support::{Counter, Gate, HOUR, eventually, eventually_eq, sized, stall};

use crate::fixtures::*;

/// Each waits for three items, and returns whether it was told of a cancel as it should be.
const BATCHES: [fn(&PoolRef) -> bool; 6] = [
    |pool| is_cancelled(pool.scope(|scope| (0..3).for_each(|_| scope.execute(|| ())))),
    |pool| matches!(Vec::from_iter(pool.map(0..3, |n| n))[..], [Err(JoinError::Cancelled)]),
    |pool| {
        matches!(
            Vec::from_iter(pool.map_unordered(0.., |n| n).window(3).take(5))[..],
            [Err(JoinError::Cancelled)]
        )
    },
    |pool| is_cancelled(pool.scope(|scope| assert_eq!(scope.map(0..3, |n| n).count(), 1))),
    |pool| {
        pool.executor().invoke_all((0..3).map(Login)).into_iter().map(is_cancelled).eq([true; 3])
    },
    |pool| {
        let none = pool.invoke_any([|| Ok::<(), ()>(()); 3]).unwrap_err();
        !none.timed_out && matches!(none.unfinished[..], [JoinError::Cancelled])
    },
];

fn is_cancelled<T>(result: Result<T, JoinError>) -> bool {
    matches!(result, Err(JoinError::Cancelled))
}

#[test]
fn a_cancel_or_a_stop_reaches_each_kind_of_batch_on_another_pool() {
    for (batch, is_stopped) in BATCHES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (db, other) = (db(""), sized(1, 1, "unbounded").build().unwrap());
        let ((gate, _), view) = (stall(&other), other.view());
        let task = db.submit(move || batch(&view)).unwrap();
        eventually_eq("the items", 3, || other.stats().queued);
        if is_stopped {
            drop(db.shutdown_now())
        } else {
            _ = task.cancel()
        }
        assert!(task.join().unwrap());
        assert_eq!(other.stats().cancelled, 3);
        gate.open();
        assert_empty(&other);
    }
}

#[test]
fn an_overrun_reaches_each_kind_of_batch_that_a_pause_holds_on_the_tasks_own_pool() {
    for batch in BATCHES {
        // A task that overruns before it has begun its batch proves nothing, and tries again with more time.
        let attempt = |timeout| {
            let db = db("core = 1");
            db.set("run_timeout", timeout);
            let task = db
                .submit_with(move |cx| (cx.pool().unwrap().pause(), batch(&cx.pool().unwrap())).1);
            let task = task.unwrap();
            eventually("the task overruns", || db.stats().overran > 0);
            task.wait_timeout(std::time::Duration::from_secs(5)) && task.join().unwrap()
        };
        assert!(["30ms", "300ms", "3s"].into_iter().any(attempt));
    }
}

#[test]
fn a_cancel_reaches_running_items_and_what_they_fanned_out() {
    let (db, started) = (db(""), Gate::new());
    started.open();
    let (arrive, heard) = (started.task(), Counter::new());
    let hear = heard.task();
    let leaf = move |cx: &Context| (arrive(), cx.sleep(HOUR), hear()).2;
    let middle =
        move |cx: &Context| drop(cx.pool().unwrap().executor().invoke_all([task_fn(leaf)]));
    let task =
        db.submit_with(|cx| cx.pool().unwrap().executor().invoke_all([task_fn(middle)])).unwrap();
    started.await_arrivals(1);
    task.cancel();
    task.join().unwrap();
    assert_empty(&db);
    assert_eq!(heard.get(), 1);
}

#[test]
fn a_batch_that_begins_after_the_cancel_is_left_alone() {
    let db = db("run_timeout = '1ms'");
    let clean_up = |cx: &Context| {
        cx.sleep(HOUR);
        cx.pool().unwrap().scope(|scope| scope.map(1..4, |n| n).flatten().sum::<u32>())
    };
    assert_eq!(db.submit_with(clean_up).unwrap().join().unwrap().unwrap(), 6);
}

#[test]
fn a_map_that_outlives_its_task_outlives_that_tasks_deadline() {
    let db = db("tasks.report.run_timeout = '10ms'");
    let begin = report_with(|cx| (cx.pool().unwrap().map(1..4, |n| n), cx.token()));
    let (map, token) = db.start(begin).join().unwrap();
    linger();
    assert!(map.flatten().sum::<u32>() == 6 || token.is_cancelled());
}

#[test]
fn a_task_that_a_worker_joins_in_place_does_not_share_the_joiners_cancel() {
    let (db, (begun, has_begun)) = (db("core = 1"), mpsc::channel());
    let (other, gate) = (sized(1, 1, "unbounded").build().unwrap(), Gate::new());
    let (view, wait) = (other.view(), gate.task());
    let inner = move || view.scope(|scope| scope.execute(|| (begun.send(()), wait()).1));
    let outer = db.submit_with(|cx| cx.pool().unwrap().submit(inner).unwrap().join()).unwrap();
    has_begun.recv().unwrap();
    outer.cancel();
    gate.open();
    outer.join().unwrap().unwrap().unwrap();
}

#[test]
fn shutdown_now_still_hands_back_the_items_of_a_task_that_it_stops() {
    let db = db("tasks.login.paused = true");
    db.execute_with(|cx| drop(cx.pool().unwrap().executor().invoke_all((0..3).map(Login))))
        .unwrap();
    db.rests_at(1, 3);
    assert_eq!(db.shutdown_now().take::<Login>(), [Login(0), Login(1), Login(2)]);
}

#[test]
fn scope_cancel_drops_unstarted_and_later_tasks_and_is_no_failure() {
    let (db, runs) = (db("core = 1"), Counter::new());
    let (gate, _) = stall(&db);
    let result = db.scope(|scope| {
        let (earlier, map) = (scope.submit(runs.task()), scope.map(0..3, |_| runs.bump()));
        scope.execute(runs.task());
        scope.cancel();
        scope.execute(runs.task());
        assert!(is_cancelled(earlier.join()) && is_cancelled(scope.submit(runs.task()).join()));
        assert!(map.chain(scope.map(0.., |_| runs.bump())).map(is_cancelled).eq([true; 2]));
        "found"
    });
    gate.open();
    assert_eq!((result.unwrap(), runs.get()), ("found", 0));
    assert_empty(&db);
    assert_eq!(db.stats().cancelled, 4);
}

#[test]
fn a_scopes_task_may_cancel_it_and_those_that_run_hear_of_that() {
    let (db, started) = (db(""), Gate::new());
    started.open();
    let result = db.scope(|scope| {
        let search =
            scope.submit(|| (started.pass(), eventually("the cancel", || scope.is_cancelled())));
        started.await_arrivals(1);
        scope.execute(|| scope.cancel());
        search.join()
    });
    result.unwrap().unwrap();
}
