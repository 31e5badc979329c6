//! A pool never waits for itself, and neither does a cycle of pools.

use std::sync::mpsc;
use std::thread;

use pooltask::{PoolRef, Reject, ThreadPool};
use test_support::{Counter, Gate, HOUR, PATIENCE, sized, stall, watchdog};

use crate::fixtures::{Saturated, output, pause, terminate};

fn blocking_pool() -> ThreadPool {
    sized(1, 1, "bounded(1)").reject(Reject::Block).build().unwrap()
}

fn run_long_chain(policy: Reject) {
    fn link(pool: PoolRef, left: u32, done: mpsc::Sender<()>) {
        let Some(left) = left.checked_sub(1) else { return done.send(()).unwrap() };
        // Fills the queue, unless it is full already.
        let _ = pool.try_submit(|| ());
        pool.clone().execute(move || link(pool, left, done)).unwrap();
    }

    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(1)").reject(policy).build().unwrap();
    let (view, (done, ended)) = (pool.view(), mpsc::channel());
    pool.execute(|| link(view, 100_000, done)).unwrap();
    ended.recv().unwrap();
    assert!(terminate(&pool).completed > 100_000);
}

#[test]
fn a_chain_of_successors_does_not_hang_under_block() {
    run_long_chain(Reject::Block);
}

#[test]
fn a_chain_of_successors_does_not_overflow_the_stack_under_caller_runs() {
    run_long_chain(Reject::CallerRuns);
}

#[test]
fn caller_runs_nests_sixteen_deep_and_then_queues() {
    fn nest(pool: PoolRef, left: u32) {
        if left > 0 {
            pool.clone().execute(move || nest(pool, left - 1)).unwrap();
        }
    }

    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("caller_runs");
    nest(pool.view(), 17);
    let stats = pool.stats();
    assert_eq!((stats.caller_ran, stats.queued), (16, 2));
    gate.open();
}

#[test]
fn a_cycle_of_full_blocking_pools_ends() {
    let _watchdog = watchdog();
    for length in [2, 3].repeat(10) {
        let pools = Vec::from_iter((0..length).map(|_| blocking_pool()));
        let (gate, ran) = (Gate::new(), Counter::new());
        let feeders = Vec::from_iter(pools.iter().enumerate().map(|(at, pool)| {
            let (next, gate, count) = (pools[(at + 1) % length].view(), gate.clone(), ran.task());
            let feeder = pool.submit(move || {
                gate.pass();
                (0..20).for_each(|_| next.execute(count.clone()).unwrap());
            });
            pool.execute(|| ()).unwrap();
            feeder.unwrap()
        }));
        gate.open();
        feeders.into_iter().for_each(output);
        drop(pools);
        assert_eq!(ran.get(), 20 * length);
    }
}

#[test]
fn a_pool_that_feeds_another_keeps_to_its_bound_in_either_direction() {
    let _watchdog = watchdog();
    let (a, b) = (blocking_pool(), blocking_pool());
    // The second round would see a cycle if the first had left its wait on record.
    for (from, to) in [(&a, &b), (&b, &a)] {
        let ((gate, _), view) = (stall(to), to.view());
        to.execute(|| ()).unwrap();
        let feeder = from.submit(move || {
            let depths = (0..200).map(|_| view.execute(|| ()).map(|()| view.stats().queued));
            depths.map(Result::unwrap).max().unwrap()
        });
        pause();
        assert_eq!(to.stats().queued, 1);
        gate.open();
        assert!(output(feeder.unwrap()) <= 1);
        to.wait_idle();
    }
}

#[test]
fn a_task_that_waits_for_its_own_pool_returns_at_once() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("caller_runs");
    let view = pool.view();
    let wait = move || {
        view.wait_idle();
        (view.await_termination(HOUR), thread::current().id())
    };
    let caller = thread::current().id();
    assert_eq!(output(pool.submit(wait.clone()).unwrap()), (false, caller));
    gate.open();
    pool.wait_idle();
    let on_worker = pool.submit(wait).unwrap();
    assert!(on_worker.wait_timeout(PATIENCE));
    assert!(!output(on_worker).0);
}

#[test]
fn a_task_that_waits_for_another_pool_does_wait() {
    let _watchdog = watchdog();
    let (pool, other) = (blocking_pool(), blocking_pool());
    let ((gate, _), view) = (stall(&other), other.view());
    let waiter = pool.submit(move || {
        view.wait_idle();
        view.stats().completed
    });
    pause();
    gate.open();
    assert_eq!(output(waiter.unwrap()), 1);
}
