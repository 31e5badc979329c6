//! Changing a pool while it runs.

use std::thread::{self, JoinHandle};

use pooltask::{Handle, Hooks, RejectReason, Rejected, ThreadPool};
use test_support::{Counter, Gate, HOUR, balanced_stats, sized, stall, watchdog};

use crate::fixtures::{Numbered, Saturated, await_threads, blocked, output, run_together};
use crate::fixtures::{pause, terminate};

type Submitter = JoinHandle<Result<Handle<usize>, Rejected<Numbered>>>;

fn waiting_submitters(pool: &ThreadPool) -> [Submitter; 2] {
    [2, 3].map(|n| {
        let executor = pool.executor();
        blocked(move || executor.submit(Numbered(n)))
    })
}

#[test]
fn raising_max_or_the_bound_lets_waiting_submitters_in() {
    let _watchdog = watchdog();
    for change in [("max", "3"), ("queue", "bounded(3)"), ("queue", "unbounded")] {
        let Saturated { pool, gate, .. } = Saturated::under("block");
        let waiting = waiting_submitters(&pool);
        pool.reconfigure([change]).unwrap();
        let handles = waiting.map(|thread| thread.join().unwrap().unwrap());
        assert_eq!(gate.arrivals(), 1);
        gate.open();
        assert_eq!(handles.map(output), [2, 3]);
    }
}

#[test]
fn switching_to_abort_hands_waiting_submitters_their_tasks() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("block");
    let waiting = waiting_submitters(&pool);
    pool.reconfigure([("reject", "abort")]).unwrap();
    let tasks = waiting.map(|thread| thread.join().unwrap().unwrap_err().into_task());
    assert_eq!(tasks, [Numbered(2), Numbered(3)]);
    gate.open();
}

#[test]
fn core_and_max_move_past_each_other_in_one_step() {
    let _watchdog = watchdog();
    let pool = sized(4, 16, "handoff").keep_alive(HOUR).build().unwrap();
    pool.reconfigure([("core", 32), ("max", 64)]).unwrap();
    run_together(&pool, 64);
    pool.reconfigure([("max", 2), ("core", 1)]).unwrap();
    await_threads(&pool, 2);
    pool.reset().unwrap();
    run_together(&pool, 16);
}

#[test]
fn raising_core_starts_threads_for_queued_tasks() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 8, "bounded(10)").build().unwrap(), Gate::new());
    (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
    pool.reconfigure([("core", 8)]).unwrap();
    gate.await_arrivals(3);
    assert_eq!(pool.stats().threads, 3);
    gate.open();
}

#[test]
fn lowering_the_sizes_drops_nothing_and_converges_between_tasks() {
    let _watchdog = watchdog();
    let pool = sized(4, 4, "bounded(10)").build().unwrap();
    let (first, second) = (Gate::new(), Gate::new());
    (0..4).for_each(|_| pool.execute(first.task()).unwrap());
    (0..10).for_each(|_| pool.execute(second.task()).unwrap());
    pool.reconfigure([("max", "1"), ("queue", "bounded(2)")]).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);

    first.open();
    await_threads(&pool, 1);
    second.await_arrivals(1);
    pause();
    assert_eq!((second.arrivals(), balanced_stats(&pool).queued), (1, 9));
    second.open();
    assert_eq!(terminate(&pool).completed, 14);
}

#[test]
fn a_worker_that_retires_between_tasks_does_not_hold_up_the_queue() {
    let _watchdog = watchdog();
    let stopping = Gate::new();
    let stop = stopping.task();
    let hooks = Hooks::new().on_thread_stop(move |_| stop());
    let pool = sized(2, 2, "unbounded").hooks(hooks).build().unwrap();
    let [(leaving, _), (staying, _)] = [stall(&pool), stall(&pool)];
    pool.execute(|| ()).unwrap();
    pool.reconfigure([("max", 1)]).unwrap();
    leaving.open();
    stopping.await_arrivals(1);
    assert_eq!(pool.shutdown_now().len(), 1);
    stopping.open();
    staying.open();
}

#[test]
fn a_change_with_one_bad_part_changes_nothing() {
    let _watchdog = watchdog();
    let pool = sized(2, 4, "bounded(10)").build().unwrap();
    let before = pool.spec();
    for bad in [("keep_alive", "5"), ("core", "9"), ("queue", "priority(10)"), ("cores", "1")] {
        pool.reconfigure([("max", "8"), bad]).unwrap_err();
        assert_eq!(pool.spec(), before, "{bad:?}");
    }
}

#[test]
fn a_submit_never_sees_half_of_a_change() {
    let _watchdog = watchdog();
    // Either whole spec accepts the task. Only the small bound with `abort` would refuse it.
    let Saturated { pool, gate, .. } = Saturated::under("discard");
    let roomy = [("queue", "unbounded"), ("reject", "abort")];
    let lenient = [("queue", "bounded(1)"), ("reject", "discard")];
    thread::scope(|scope| {
        let changes = scope.spawn(|| {
            for change in [roomy, lenient].repeat(100) {
                thread::yield_now();
                pool.reconfigure(change).unwrap();
                let spec = pool.spec();
                assert_eq!(change.map(|(key, _)| spec.get(key).unwrap()), change.map(|c| c.1));
            }
        });
        while !changes.is_finished() {
            pool.execute(|| ()).unwrap();
        }
    });
    gate.open();
}

#[test]
fn resizing_under_load_loses_no_task() {
    let _watchdog = watchdog();
    let pool = sized(1, 2, "bounded(4)").set("reject", "block").set("keep_alive", "0s");
    let (pool, ran) = (pool.build().unwrap(), Counter::new());
    let flood = || (0..3_000).for_each(|_| pool.execute(ran.task()).unwrap());
    thread::scope(|scope| {
        let floods = [scope.spawn(flood), scope.spawn(flood)];
        let mut sizes = [(0, 1), (6, 6), (1, 1), (2, 5), (0, 3)].into_iter().cycle();
        while !floods.iter().all(|flood| flood.is_finished()) {
            let (core, max) = sizes.next().unwrap();
            pool.reconfigure([("core", core), ("max", max)]).unwrap();
            thread::yield_now();
        }
    });
    let stats = terminate(&pool);
    assert_eq!((ran.get(), stats.completed), (6_000, 6_000));
    assert!(stats.largest <= 6, "{stats:?}");
}
