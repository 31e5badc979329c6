//! Threads that are slow to go, because a thread-local of theirs is slow to drop.

use std::cell::RefCell;
use std::thread;
use std::time::Duration;

use pooltask::{Hooks, PoolRef, ThreadPool};
use test_support::{Counter, Gate, PATIENCE, eventually_eq, refusing, sized, watchdog};

use crate::fixtures::{Log, OnDrop, output, pause, terminate};

thread_local!(static RESOURCE: RefCell<Option<OnDrop>> = const { RefCell::new(None) });

/// Gives each of `count` workers a thread-local that calls `close` when it is dropped.
fn open_on(pool: &PoolRef, count: usize, close: impl Fn() + Clone + Send + 'static) {
    let together = Gate::new();
    for _ in 0..count {
        let (close, pass) = (close.clone(), together.task());
        let open = move || {
            RESOURCE.set(Some(OnDrop::new(close)));
            pass();
        };
        pool.execute(open).unwrap();
    }
    together.await_arrivals(count);
    together.open();
}

/// Its threads exit as soon as they are idle.
fn fleeting(max: usize) -> ThreadPool {
    sized(0, max, "handoff").keep_alive(Duration::ZERO).build().unwrap()
}

#[test]
fn workers_close_their_thread_locals_side_by_side() {
    let _watchdog = watchdog();
    let (pool, closing) = (sized(8, 8, "handoff").build().unwrap(), Gate::new());
    open_on(&pool, 8, closing.task());
    let dropping = thread::spawn(|| drop(pool));
    closing.await_arrivals(8);
    assert!(!dropping.is_finished());
    closing.open();
    dropping.join().unwrap();
}

#[test]
fn exiting_threads_count_against_max_and_a_task_gets_one_when_they_go() {
    let _watchdog = watchdog();
    let (pool, closing) = (fleeting(4), Gate::new());
    open_on(&pool, 4, closing.task());
    eventually_eq("the threads to retire", 0, || pool.stats().threads);
    let handles = [(); 4].map(|()| pool.submit(|| ()).unwrap());
    pause();
    assert!(!handles.iter().any(|handle| handle.is_finished()));
    let stats = pool.stats();
    assert_eq!((stats.threads, stats.exiting, stats.queued), (0, 4, 4));
    assert!(pool.to_string().contains("4 exiting"), "{pool}");
    closing.open();
    handles.into_iter().for_each(output);
    assert_eq!(terminate(&pool).exiting, 0);
}

#[test]
fn termination_waits_for_the_thread_locals() {
    let _watchdog = watchdog();
    let (pool, closing, closed) =
        (sized(1, 1, "handoff").build().unwrap(), Gate::new(), Counter::new());
    let (pass, count) = (closing.task(), closed.task());
    open_on(&pool, 1, move || (pass(), count()).1);
    pool.shutdown();
    closing.await_arrivals(1);
    let was_early = pool.await_termination(Duration::from_millis(25));
    closing.open();
    assert!(!was_early && pool.await_termination(PATIENCE));
    assert_eq!(closed.get(), 1);
}

#[test]
fn a_stuck_exit_delays_no_other_threads_exit_or_replacement() {
    let _watchdog = watchdog();
    let (pool, stuck, closed) = (fleeting(2), Gate::new(), Counter::new());
    open_on(&pool, 1, stuck.task());
    stuck.await_arrivals(1);
    for round in 1..=3 {
        open_on(&pool, 1, closed.task());
        eventually_eq("the other thread to close", round, || closed.get());
    }
    stuck.open();
}

#[test]
fn the_only_thread_runs_a_task_that_it_joins_as_it_exits() {
    let _watchdog = watchdog();
    let (pool, log) = (fleeting(1), Log::new());
    let (view, results) = (pool.view(), log.clone());
    open_on(&pool, 1, move || results.push(view.submit(|| 7).unwrap().join().unwrap()));
    eventually_eq("the destructor's result", vec![7], || log.take());
    terminate(&pool);
}

#[test]
fn a_shutdown_runs_or_returns_a_task_that_waits_for_a_thread_to_go() {
    let _watchdog = watchdog();
    for is_abrupt in [false, true] {
        let (pool, closing) = (fleeting(1), Gate::new());
        open_on(&pool, 1, closing.task());
        closing.await_arrivals(1);
        pool.execute(|| ()).unwrap();
        match is_abrupt {
            true => assert_eq!(pool.shutdown_now().len(), 1),
            false => pool.shutdown(),
        }
        closing.open();
        assert_eq!(terminate(&pool).completed, if is_abrupt { 1 } else { 2 });
    }
}

#[test]
fn a_replacement_that_is_refused_is_tried_again_with_no_further_submit() {
    let _watchdog = watchdog();
    let ((hooks, attempts), closing) = (refusing(|attempt| matches!(attempt, 2 | 3)), Gate::new());
    let pool = sized(0, 1, "handoff").keep_alive(Duration::ZERO).hooks(hooks).build().unwrap();
    open_on(&pool, 1, closing.task());
    closing.await_arrivals(1);
    let waiting = pool.submit(|| ()).unwrap();
    closing.open();
    output(waiting);
    assert_eq!((terminate(&pool).threads, attempts.get()), (0, 4));
}

#[test]
fn the_terminated_hook_may_use_a_thread_local_that_the_workers_used() {
    let _watchdog = watchdog();
    for _ in 0..100 {
        let hooks = Hooks::new().on_terminated(|_| RESOURCE.set(None));
        let (pool, closing) = (sized(4, 4, "handoff").hooks(hooks).build().unwrap(), Gate::new());
        open_on(&pool, 4, closing.task());
        pool.shutdown();
        closing.await_arrivals(4);
        closing.open();
        assert_eq!(terminate(&pool).other_panics, 0);
    }
}
