//! Idle workers retire, and strand no task as they go.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::Hooks;
use test_support::{Counter, Gate, HOUR, PATIENCE, sized, watchdog};

use crate::fixtures::{await_threads, output, pause, run_together, stagger, terminate};

const BRIEF: Duration = Duration::from_millis(5);

#[test]
fn a_task_submitted_as_the_only_worker_expires_runs() {
    let _watchdog = watchdog();
    for micros in [0, 1, 50] {
        let keep_alive = Duration::from_micros(micros);
        let pool = sized(0, 1, "unbounded").keep_alive(keep_alive).build().unwrap();
        for round in 0..1_000 {
            output(pool.submit(|| ()).unwrap());
            stagger(round);
        }
        assert_eq!(terminate(&pool).completed, 1_000);
    }
}

#[test]
fn a_retiring_worker_leaves_no_task_to_a_sleeping_one() {
    let _watchdog = watchdog();
    // The core worker sleeps without a deadline, so a task that it does not hear of never runs.
    let pool = sized(1, 2, "handoff").keep_alive(Duration::from_micros(20)).build().unwrap();
    for round in 0..600 {
        run_together(&pool, 2);
        stagger(round);
        output(pool.submit(|| ()).unwrap());
    }
}

#[test]
fn a_task_that_finds_every_thread_exiting_gets_one_when_that_has_gone() {
    let _watchdog = watchdog();
    let stopping = Gate::new();
    let stop = stopping.task();
    let hooks = Hooks::new().on_thread_stop(move |_| stop());
    let pool = sized(0, 1, "unbounded").keep_alive(Duration::ZERO).hooks(hooks).build().unwrap();
    output(pool.submit(|| ()).unwrap());
    stopping.await_arrivals(1);
    let waiting = pool.submit(|| 7).unwrap();
    let stats = pool.stats();
    assert_eq!((stats.threads, stats.exiting, stats.queued), (0, 1, 1));
    stopping.open();
    assert_eq!(output(waiting), 7);
}

#[test]
fn a_burst_and_then_silence_leaves_no_thread() {
    let _watchdog = watchdog();
    let stopping = Gate::new();
    stopping.open();
    let stop = stopping.task();
    let hooks = Hooks::new().on_thread_stop(move |_| stop());
    let pool = sized(0, 5, "handoff").keep_alive(BRIEF).hooks(hooks).build().unwrap();
    run_together(&pool, 5);
    stopping.await_arrivals(5);
    let stats = pool.stats();
    assert_eq!((stats.threads, stats.largest), (0, 5));
}

#[test]
fn a_pool_shrinks_under_a_trickle() {
    let _watchdog = watchdog();
    let pool = sized(1, 8, "handoff").keep_alive(Duration::from_millis(500)).build().unwrap();
    run_together(&pool, 8);
    let start = Instant::now();
    while pool.stats().threads > 1 {
        assert!(start.elapsed() < PATIENCE, "the trickle keeps {:?}", pool.stats());
        output(pool.submit(|| ()).unwrap());
        thread::sleep(Duration::from_millis(25));
    }
    assert_eq!(pool.stats().threads, 1);
}

#[test]
fn workers_that_expire_together_leave_exactly_core() {
    let _watchdog = watchdog();
    let stopped = Counter::new();
    let stop = stopped.task();
    let hooks = Hooks::new().on_thread_stop(move |_| stop());
    let pool = sized(4, 8, "handoff").keep_alive(BRIEF).hooks(hooks).build().unwrap();
    for _ in 0..10 {
        run_together(&pool, 8);
        await_threads(&pool, 4);
    }
    pause();
    assert_eq!(pool.stats().threads, 4);
    terminate(&pool);
    assert_eq!(stopped.get(), 10 * 4 + 4);
}

#[test]
fn no_worker_expires_before_its_keep_alive() {
    let _watchdog = watchdog();
    for keep_alive in [HOUR, Duration::MAX] {
        let pool = sized(0, 3, "handoff").keep_alive(keep_alive).build().unwrap();
        run_together(&pool, 3);
        pause();
        assert_eq!(pool.stats().threads, 3);
    }
}

#[test]
fn a_shorter_keep_alive_and_core_timeout_reach_workers_already_asleep() {
    let _watchdog = watchdog();
    let pool = sized(2, 6, "handoff").keep_alive(HOUR).build().unwrap();
    run_together(&pool, 6);
    pause();
    pool.reconfigure([("keep_alive", "1ms")]).unwrap();
    await_threads(&pool, 2);
    pause();
    pool.reconfigure([("core_timeout", true)]).unwrap();
    await_threads(&pool, 0);
    assert_eq!(output(pool.submit(|| 7).unwrap()), 7);
}
