//! Running one function on every worker.

use std::sync::{Arc, Barrier};

use pooltask::{Cancel, Handle, JoinError, Reject, RejectReason, ThreadPool};
use test_support::{Gate, PATIENCE, balanced_stats, sized, stall, watchdog};

use crate::probes::{BRIEF, Log, assert_matches, fate, thread_name};

fn started(threads: usize, queue: &str) -> ThreadPool {
    sized(threads, threads + 2, queue).set("grow", "queue_first").prestart(true).build().unwrap()
}

fn names(copies: Vec<Handle<String>>) -> Vec<String> {
    let mut names = Vec::from_iter(copies.into_iter().map(|copy| copy.join().unwrap()));
    names.sort();
    names
}

#[test]
fn each_live_worker_runs_one_copy_and_no_thread_starts() {
    let _watchdog = watchdog();
    let pool = sized(3, 5, "handoff").build().unwrap();
    assert!(pool.broadcast(thread_name).unwrap().is_empty());
    pool.prestart();
    let meeting = Barrier::new(3);
    assert_eq!(
        names(pool.broadcast(move || (meeting.wait(), thread_name()).1).unwrap()),
        ["test-1", "test-2", "test-3"]
    );
    let stats = balanced_stats(&pool);
    assert_eq!((stats.completed, stats.largest), (3, 3));
}

#[test]
fn a_copy_runs_before_its_workers_next_task_and_is_never_expired_or_evicted() {
    let _watchdog = watchdog();
    let (pool, log) =
        (sized(1, 1, "bounded(1)").reject(Reject::DiscardOldest).build().unwrap(), Log::new());
    let ((gate, _), copies) = (stall(&pool), log.clone());
    pool.execute(log.task("evicted")).unwrap();
    pool.broadcast(move || copies.push("copy")).unwrap();
    let expiring = pool.submit(log.task("expired")).unwrap();
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    assert_matches!(fate(expiring), Err(JoinError::Expired));
    pool.reconfigure([("queue_timeout", "none")]).unwrap();
    pool.execute(log.task("next")).unwrap();
    gate.open();
    assert_eq!(log.await_len(2), ["copy", "next"]);
}

#[test]
fn a_copy_runs_between_two_items_of_a_batch() {
    let _watchdog = watchdog();
    let (pool, log) = (sized(1, 1, "handoff").build().unwrap(), Log::new());
    let (view, entries) = (pool.view(), log.clone());
    let item = move |n: i32| {
        let copies = entries.clone();
        entries.push(n);
        view.broadcast(move || copies.push(-n)).unwrap();
    };
    pool.map(1..=2, item).for_each(Result::unwrap);
    assert_eq!(log.await_len(4), [1, -1, 2, -2]);
}

#[test]
fn a_slow_copy_strands_no_task_beside_a_sleeping_worker() {
    let _watchdog = watchdog();
    let (pool, gate) = (started(2, "bounded(8)"), Gate::new());
    let pass = gate.task();
    pool.broadcast(move || (thread_name() == "test-1").then(&pass)).unwrap();
    gate.await_arrivals(1);
    std::thread::sleep(BRIEF);
    assert_eq!(fate(pool.submit(thread_name).unwrap()).unwrap(), "test-2");
    gate.open();
}

#[test]
fn workers_that_join_each_others_copies_each_run_their_own() {
    let _watchdog = watchdog();
    let (pool, all_inside) = (started(3, "bounded(8)"), Arc::new(Barrier::new(3)));
    let state = pool.per_worker(|| Ok::<_, ()>(()));
    let parents = [false, true, true].map(|is_inside_with| {
        let (view, all_inside, state) = (pool.view(), Arc::clone(&all_inside), state.clone());
        let join = move || (all_inside.wait(), names(view.broadcast(thread_name).unwrap())).1;
        pool.submit(move || if is_inside_with { state.with(|()| join()).unwrap() } else { join() })
            .unwrap()
    });
    parents
        .into_iter()
        .for_each(|it| assert_eq!(fate(it).unwrap(), ["test-1", "test-2", "test-3"]));
}

#[test]
fn a_worker_runs_its_copy_while_it_joins_a_task_of_another_pool() {
    let _watchdog = watchdog();
    let (pool, other) = (started(1, "bounded(8)"), started(1, "bounded(8)"));
    let ((gate, elsewhere), joining) = (stall(&other), Gate::new());
    let inside = joining.clone();
    pool.execute(move || (inside.open(), elsewhere.join().unwrap()).1).unwrap();
    joining.pass();
    assert_eq!(names(pool.broadcast(thread_name).unwrap()), ["test-1"]);
    gate.open();
}

#[test]
fn a_copy_can_be_cancelled_or_handed_back_and_a_drain_runs_it() {
    let _watchdog = watchdog();
    for is_stopped in [false, true] {
        let pool = started(1, "bounded(8)");
        let (gate, _) = stall(&pool);
        let [cancelled, kept] = [(); 2].map(|()| pool.broadcast(|| ()).unwrap().remove(0));
        assert_eq!(cancelled.cancel(), Cancel::Removed);
        if is_stopped {
            assert_eq!(pool.shutdown_now().len(), 1)
        } else {
            pool.shutdown()
        }
        assert_eq!(pool.broadcast(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
        gate.open();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!((kept.join().is_err(), balanced_stats(&pool).running), (is_stopped, 0));
    }
}
