//! Who gets in, and when a pool grows.

use std::sync::Barrier;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use pooltask::{Grow, Hooks, RejectReason, ThreadPool};
use test_support::{Counter, Gate, balanced_stats, eventually_eq, sized, stall, watchdog};

use crate::fixtures::{
    Log, OnDrop, on_threads, output, pause, run_together, stagger, terminate, watch,
};

#[test]
fn an_idle_worker_is_claimed_by_one_submitter_only() {
    let _watchdog = watchdog();
    for round in 0..100 {
        let pool = sized(0, 8, "handoff").build().unwrap();
        for _ in 0..3 {
            [(); 2].map(|()| pool.submit(|| ()).unwrap()).into_iter().for_each(output);
            run_together(&pool, 3 + round % 6);
        }
    }
}

#[test]
fn room_is_free_once_join_returns() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    for n in 0..100_000 {
        assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
    }
    assert_eq!(balanced_stats(&pool).completed, 100_000);
}

#[test]
fn room_is_free_and_the_task_counted_before_anyone_is_woken() {
    let _watchdog = watchdog();
    let (pool, seen) = (sized(1, 1, "handoff").build().unwrap(), Log::new());
    let ((gate, mut handle), view, log) = (stall(&pool), pool.view(), seen.clone());
    watch(&mut handle, move || log.push((view.stats().completed, view.try_submit(|| ()).is_ok())));
    gate.open();
    eventually_eq("the waker", vec![(1, true)], || seen.take());
}

#[test]
fn racing_submitters_never_share_the_last_place_in_the_queue() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(1)").build().unwrap();
    let (gate, _) = stall(&pool);
    on_threads(4, || {
        for handle in (0..20_000).filter_map(|_| pool.submit(|| ()).ok()) {
            assert_eq!(pool.stats().queued, 1);
            handle.cancel();
        }
    });
    gate.open();
}

#[test]
fn racing_submitters_never_share_the_last_thread() {
    let _watchdog = watchdog();
    let pool = sized(0, 1, "handoff").set("keep_alive", "0s").build().unwrap();
    on_threads(4, || {
        for _ in 0..1_500 {
            let _ = pool.execute(|| ());
            thread::yield_now();
        }
    });
    assert_eq!(terminate(&pool).largest, 1);
}

#[test]
fn racing_submitters_are_never_refused_while_there_is_room() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(2)").build().unwrap();
    on_threads(4, || (0..2_000).for_each(|_| output(pool.submit(|| ()).unwrap())));
    assert_eq!(terminate(&pool).completed, 8_000);
}

#[test]
fn racing_submitters_fill_the_bounds_exactly() {
    let _watchdog = watchdog();
    for grow in [Grow::QueueFirst, Grow::Eager].repeat(25) {
        let pool = sized(2, 5, "bounded(200)").grow(grow).build().unwrap();
        let (gate, accepted) = (Gate::new(), Counter::new());
        on_threads(4, || while pool.execute(gate.task()).is_ok() && accepted.bump() < 1_000 {});
        let stats = balanced_stats(&pool);
        gate.open();
        assert_eq!((accepted.get(), stats.largest, stats.queued), (205, 5, 200));
    }
}

#[test]
fn eager_growth_starts_threads_before_it_queues() {
    let _watchdog = watchdog();
    let pool = sized(20, 50, "bounded(100)").grow(Grow::Eager).build().unwrap();
    let gate = Gate::new();
    (0..30).for_each(|_| pool.execute(gate.task()).unwrap());
    gate.await_arrivals(30);
    let stats = balanced_stats(&pool);
    assert_eq!((stats.threads, stats.queued), (30, 0));
    gate.open();
}

#[test]
fn eager_growth_uses_an_idle_thread_first() {
    let _watchdog = watchdog();
    let pool = sized(1, 8, "unbounded").build().unwrap();
    (0..100).for_each(|_| output(pool.submit(|| ()).unwrap()));
    assert_eq!(pool.stats().largest, 1);
}

#[test]
fn admission_does_not_depend_on_how_fast_workers_wake() {
    let _watchdog = watchdog();
    let (waking, gate) = (Gate::new(), Gate::new());
    let wake = waking.task();
    let hooks = Hooks::new().on_thread_start(move |_| wake());
    let pool = sized(4, 4, "bounded(2)").prestart(true).hooks(hooks).build().unwrap();
    (0..6).for_each(|_| pool.execute(gate.task()).unwrap());
    assert_eq!(pool.execute(gate.task()).unwrap_err().reason(), RejectReason::Saturated);
    waking.open();
    gate.await_arrivals(4);
    gate.open();
    assert_eq!(terminate(&pool).completed, 6);
}

#[test]
fn max_is_reached_behind_a_queue_that_nobody_chose_or_that_never_fills() {
    let _watchdog = watchdog();
    for builder in [ThreadPool::builder("test").max(64), sized(1, 64, "unbounded")] {
        let (pool, gate) = (builder.build().unwrap(), Gate::new());
        (0..1_000).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(64);
        let stats = balanced_stats(&pool);
        assert_eq!((stats.threads, stats.queued), (64, 936));
        gate.open();
    }
}

#[test]
fn one_worker_runs_tasks_in_the_order_submitted() {
    let _watchdog = watchdog();
    let (pool, ran) = (sized(1, 1, "unbounded").build().unwrap(), Log::new());
    for n in 0..5_000 {
        let ran = ran.clone();
        pool.execute(move || ran.push(n)).unwrap();
    }
    pool.wait_idle();
    assert_eq!(ran.take(), Vec::from_iter(0..5_000));
}

#[test]
fn a_task_submitted_as_workers_fall_asleep_wakes_one() {
    let _watchdog = watchdog();
    let pool = sized(3, 3, "handoff").prestart(true).build().unwrap();
    for round in 0..1_000 {
        run_together(&pool, 1 + round % 3);
        stagger(round);
    }
}

#[test]
fn starting_a_thread_does_not_mask_another_submits_wake_up() {
    let _watchdog = watchdog();
    for round in 0..300 {
        let pool = sized(2, 2, "unbounded").build().unwrap();
        output(pool.submit(|| ()).unwrap());
        let (gate, start) = (Gate::new(), Barrier::new(2));
        let submit = |delay| {
            start.wait();
            stagger(delay);
            pool.execute(gate.task()).unwrap();
        };
        thread::scope(|scope| {
            scope.spawn(|| submit(0));
            submit(round);
        });
        gate.await_arrivals(2);
        gate.open();
    }
}

#[test]
fn a_detached_result_is_dropped_before_its_worker_counts_as_free() {
    let _watchdog = watchdog();
    let pool = sized(1, 2, "handoff").build().unwrap();
    let (running, dropping) = (Gate::new(), Gate::new());
    let (run, result) = (running.task(), OnDrop::new(dropping.task()));
    let detached = pool.submit(move || {
        run();
        result
    });
    drop(detached.unwrap());
    running.open();
    dropping.await_arrivals(1);

    assert_eq!(pool.stats().running, 1);
    assert_eq!(output(pool.submit(|| 7).unwrap()), 7);
    dropping.open();
}

#[test]
fn wait_idle_returns_only_when_nothing_is_queued_or_running() {
    let _watchdog = watchdog();
    let (pool, ran) = (sized(1, 1, "unbounded").build().unwrap(), Counter::new());
    let (gate, _) = stall(&pool);
    (0..50).for_each(|_| pool.execute(ran.task()).unwrap());
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                pool.wait_idle();
                assert_eq!(ran.get(), 50);
            });
        }
        pause();
        gate.open();
    });
}

/// A pool's count of admissions starts a few hundred short of wrapping.
#[test]
fn the_bound_and_the_order_hold_across_the_wrap_of_the_admission_count() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(6)").build().unwrap();
    let runs = Counter::new();
    for round in 0..300 {
        let (gate, _) = stall(&pool);
        let numbered = || {
            let runs = runs.clone();
            pool.submit(move || runs.bump())
        };
        let handles = Vec::from_iter(std::iter::from_fn(|| numbered().ok()));
        assert_eq!((handles.len(), pool.stats().queued), (6, 6));
        gate.open();
        assert!(handles.into_iter().map(|it| it.join().unwrap()).eq(6 * round + 1..=6 * round + 6));
    }
    assert_eq!(balanced_stats(&pool).submitted, 300 * 8);
}

#[test]
fn racing_submits_of_a_busy_key_never_share_the_last_place_of_a_pool_below_max() {
    let _watchdog = watchdog();
    let pool = sized(1, 2, "bounded(3)").grow(Grow::QueueFirst).build().unwrap();
    let keyed = pool.with_order_key("busy");
    let ((gate, _), accepted, most) = (stall(&keyed), AtomicUsize::new(0), AtomicUsize::new(0));
    (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
    on_threads(4, || {
        for handle in (0..20_000).filter_map(|_| keyed.try_submit(|| ()).ok()) {
            most.fetch_max(accepted.fetch_add(1, SeqCst) + 1, SeqCst);
            stagger(8);
            accepted.fetch_sub(1, SeqCst);
            handle.cancel();
        }
    });
    gate.open();
    assert_eq!(most.into_inner(), 1, "four unfinished tasks leave one of the five places");
}
