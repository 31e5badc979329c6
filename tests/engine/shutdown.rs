//! `shutdown`, `shutdown_now` and termination.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use pooltask::{Hooks, PoolRef, RejectReason, RunState};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually_eq, sized, stall, watchdog};

use crate::fixtures::{Log, Numbered, Saturated, blocked, output, stagger, terminate, watch};

const WAYS_TO_CLOSE: [fn(&PoolRef); 2] = [PoolRef::shutdown, |pool| drop(pool.shutdown_now())];

#[test]
fn shutdown_runs_what_is_queued_and_the_state_only_moves_forward() {
    let _watchdog = watchdog();
    let tidying = Gate::new();
    let tidy = tidying.task();
    let hooks = Hooks::new().on_terminated(move |_| tidy());
    let Saturated { pool, gate, queued } = Saturated::with(|builder| builder.hooks(hooks));
    assert!(!pool.await_termination(Duration::ZERO));
    pool.shutdown();
    pool.shutdown();
    assert_eq!(pool.state(), RunState::Shutdown);
    assert!(!pool.await_termination(Duration::from_millis(1)));

    gate.open();
    assert_eq!(output(queued), 1);
    tidying.await_arrivals(1);
    assert_eq!((pool.state(), pool.await_termination(Duration::ZERO)), (RunState::Tidying, false));
    tidying.open();
    assert!(pool.await_termination(Duration::MAX));

    WAYS_TO_CLOSE.into_iter().for_each(|close| close(&pool));
    pool.reconfigure([("prestart", true)]).unwrap();
    assert_eq!((pool.prestart(), pool.stats().threads), (0, 0));
    assert_eq!((pool.state(), tidying.arrivals()), (RunState::Terminated, 1));
}

#[test]
fn a_submitter_that_waits_for_room_gets_its_task_back() {
    let _watchdog = watchdog();
    for close in WAYS_TO_CLOSE {
        let Saturated { pool, gate, .. } = Saturated::under("block");
        let executor = pool.executor();
        let waiting = blocked(move || executor.submit(Numbered(2)));
        close(&pool);
        let rejected = waiting.join().unwrap().unwrap_err();
        assert_eq!((rejected.reason(), rejected.into_task().0), (RejectReason::ShutDown, 2));
        gate.open();
    }
}

#[test]
fn shutdown_now_asks_running_tasks_to_stop_and_keeps_what_they_return() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let sleeper = pool.submit_with(|cx| (cx.sleep(HOUR), cx.is_cancelled(), cx.is_shutting_down()));
    assert!(pool.shutdown_now().is_empty());
    assert_eq!(output(sleeper.unwrap()), (false, true, true));
}

#[test]
fn unstarted_tasks_come_back_in_order_to_be_taken_or_run() {
    let _watchdog = watchdog();
    let (pool, ran) = (sized(1, 1, "unbounded").build().unwrap(), Log::new());
    let (gate, _) = stall(&pool);
    for n in 0..3 {
        let ran = ran.clone();
        pool.executor().submit(Numbered(n)).unwrap();
        pool.execute(move || panic!("task {n}")).unwrap();
        pool.execute(move || ran.push(n)).unwrap();
    }
    let mut unstarted = pool.shutdown_now();
    assert_eq!(unstarted.take::<Numbered>(), [0, 1, 2].map(Numbered));
    assert_eq!((unstarted.len(), unstarted.take::<Numbered>()), (6, vec![]));

    let first = panic::catch_unwind(AssertUnwindSafe(|| unstarted.run_all())).unwrap_err();
    assert_eq!(first.downcast_ref::<String>().unwrap(), "task 0");
    assert_eq!(ran.take(), [0, 1, 2]);
    assert!(pool.shutdown_now().is_empty());
    gate.open();
    assert_eq!(terminate(&pool).returned, 9);
}

#[test]
fn a_task_submitted_just_before_a_shutdown_runs_or_is_handed_back() {
    let _watchdog = watchdog();
    for round in 0..600 {
        let (pool, ran) =
            (sized(1, 1, "bounded(1)").prestart(true).build().unwrap(), Counter::new());
        stagger(round);
        pool.execute(ran.task()).unwrap();
        let returned = if round % 2 == 0 { pool.shutdown_now().len() } else { 0 };
        terminate(&pool);
        assert_eq!(ran.get() + returned, 1);
    }
}

/// Races submitters against `shutdown_now` behind a stalled worker, so that only it can free a task.
fn race_shutdown_now(queue: &str, policy: &str) {
    let _watchdog = watchdog();
    for round in 0..150 {
        let pool = sized(1, 1, queue).set("reject", policy).build().unwrap();
        let (gate, _) = stall(&pool);
        let (accepted, start) = (Counter::new(), Barrier::new(3));
        let returned = thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    start.wait();
                    while pool.execute(|| unreachable!()).is_ok() && accepted.bump() < 2_000 {}
                });
            }
            start.wait();
            stagger(round);
            pool.shutdown_now().len()
        });
        let stats = pool.stats();
        assert_eq!((returned + stats.discarded as usize, stats.queued), (accepted.get(), 0));
        gate.open();
        assert_eq!(terminate(&pool).panicked, 0);
    }
}

#[test]
fn shutdown_now_takes_back_a_task_that_was_admitted_and_not_yet_queued() {
    race_shutdown_now("unbounded", "abort");
}

#[test]
fn shutdown_now_takes_back_a_task_that_was_replacing_an_evicted_one() {
    race_shutdown_now("bounded(2)", "discard_oldest");
}

#[test]
fn termination_waits_for_a_task_that_its_caller_runs() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("caller_runs");
    let (inline, view) = (Gate::new(), pool.view());
    let task = inline.task();
    let caller = thread::spawn(move || view.execute(task).unwrap());
    inline.await_arrivals(1);
    pool.shutdown();
    gate.open();
    eventually_eq("the worker to leave", 0, || pool.stats().threads);
    assert!(!pool.await_termination(Duration::from_millis(25)));
    inline.open();
    assert!(pool.await_termination(PATIENCE));
    caller.join().unwrap();
}

#[test]
fn termination_waits_for_a_stop_hook() {
    let _watchdog = watchdog();
    let stopping = Gate::new();
    let wait = stopping.task();
    let hooks = Hooks::new().on_thread_stop(move |_| wait());
    let pool = sized(0, 1, "handoff").keep_alive(Duration::ZERO).hooks(hooks).build().unwrap();
    output(pool.submit(|| ()).unwrap());
    stopping.await_arrivals(1);
    pool.shutdown();
    assert_eq!(pool.state(), RunState::Shutdown);
    stopping.open();
    terminate(&pool);
}

#[test]
fn a_resize_starts_no_thread_for_tasks_that_shutdown_now_is_taking_back() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("block");
    let (view, mut waiting) = (pool.view(), Box::pin(pool.submit_async(|| ())));
    watch(&mut waiting, move || drop(view.reconfigure([("core", 2), ("max", 2)])));
    assert_eq!((pool.shutdown_now().len(), pool.spec().core()), (1, 2));
    gate.open();
    assert_eq!(terminate(&pool).largest, 1);
}
