//! The line in which threads, futures, timers and batches wait for room.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use pooltask::{Hooks, Reject, RejectReason, ThreadPoolBuilder};
use test_support::{
    Counter, Gate, HOUR, await_line, eventually, eventually_eq, refusing, sized, stall, watchdog,
};

use crate::front::on_both_fronts;
use crate::probes::{Log, Stepped, TICK, assert_matches, fate};

fn blocking(queue: &str) -> ThreadPoolBuilder {
    sized(1, 1, queue).reject(Reject::Block)
}

/// The system gives only this many threads.
pub fn giving_only(threads: usize) -> Hooks {
    refusing(move |attempt| attempt > threads).0
}

#[test]
fn every_kind_of_waiter_gets_room_in_the_order_that_it_came() {
    let _watchdog = watchdog();
    let (pool, log) = (blocking("handoff").build().unwrap(), Log::new());
    let (gate, _) = stall(&pool);
    thread::scope(|scope| {
        for n in 0..9 {
            let (pool, log) = (&pool, log.clone());
            scope.spawn(move || match n % 3 {
                0 => pool.execute(log.task(n)).unwrap(),
                1 => drop(pool.schedule(log.task(n), Duration::ZERO).unwrap()),
                // Only an item with a weight or a key needs a place.
                _ => pool.with_weight(1).map([n], move |n| log.push(n)).for_each(Result::unwrap),
            });
            await_line(pool, n + 1);
        }
        gate.open();
    });
    assert_eq!(log.await_len(9), Vec::from_iter(0..9));
}

#[test]
fn a_heartbeat_keeps_its_turn_beside_a_busy_producer() {
    let _watchdog = watchdog();
    // With the short period, later ticks fall due while the first is in line, and are skipped.
    for period in [HOUR, TICK] {
        let (pool, log) = (blocking("bounded(8)").build().unwrap(), Log::new());
        let ((gate, _), beats) = (stall(&pool), log.clone());
        // This stalls the worker again, so that one place is freed, and only the first in line gets it.
        let (second_gate, first) = (Gate::new(), log.task("work"));
        let pass = second_gate.task();
        pool.execute(move || (first(), pass()).0).unwrap();
        (1..8).for_each(|_| pool.execute(log.task("work")).unwrap());
        let beat = move || beats.push("beat");
        let heartbeat = pool.schedule_at_fixed_rate(beat, Duration::ZERO, period).unwrap();
        await_line(&pool, 1);
        thread::scope(|scope| {
            scope.spawn(|| (0..100).for_each(|_| pool.execute(log.task("work")).unwrap()));
            await_line(&pool, 2);
            thread::sleep(2 * TICK);
            gate.open();
            second_gate.await_arrivals(1);
            eventually_eq("the place to be taken", 8, || pool.stats().queued);
            second_gate.open();
        });
        assert_eq!(log.await_len(108).iter().position(|&entry| entry == "beat"), Some(8));
        assert_eq!(heartbeat.skipped() == 0, period == HOUR);
    }
}

#[test]
fn three_thousand_series_that_fall_due_together_all_run() {
    let _watchdog = watchdog();
    let (pool, runs) = (sized(1, 1, "bounded(1024)").build().unwrap(), Counter::new());
    let (gate, _) = stall(&pool);
    for _ in 0..3_000 {
        pool.schedule_at_fixed_rate(runs.task(), Duration::ZERO, HOUR).unwrap();
    }
    await_line(&pool, 3_000 - 1_024);
    gate.open();
    eventually_eq("every series to run", 3_000, || runs.get());
    assert_eq!(pool.stats().skipped, 0);
}

#[test]
fn a_retry_loop_cannot_overtake_a_blocked_submitter() {
    on_both_fronts(sized(1, 1, "bounded(1)").reject(Reject::BlockFor(HOUR)), |pool| {
        let (gate, _) = stall(pool);
        let mut queued = pool.submit(|| ()).unwrap();
        for _ in 0..10 {
            queued = thread::scope(|scope| {
                let blocked = scope.spawn(|| pool.submit(|| ()).unwrap());
                await_line(pool, 1);
                queued.cancel();
                let overtook = pool.try_submit(|| ()).map(|intruder| intruder.cancel());
                assert_matches!(overtook, Err(RejectReason::Saturated));
                assert!(pool.is_saturated());
                blocked.join().unwrap()
            });
        }
        gate.open();
    });
}

#[test]
fn a_newcomer_cannot_overtake_a_submitter_that_has_only_just_begun_to_wait() {
    on_both_fronts(blocking("bounded(1)"), |pool| {
        let (gate, _) = stall(pool);
        for _ in 0..20 {
            let queued = pool.submit(|| ()).unwrap();
            let _waiting = Stepped::pending(pool.run(|| ()));
            queued.cancel();
            assert_matches!(pool.try_submit(|| ()), Err(RejectReason::Saturated));
        }
        gate.open();
    });
}

#[test]
fn the_task_of_a_run_is_admitted_though_its_future_is_not_polled_again() {
    on_both_fronts(blocking("handoff"), |pool| {
        let ((gate, _), log) = (stall(pool), Log::new());
        let futures = [1, 2].map(|n| Stepped::pending(pool.run(log.task(n))));
        gate.open();
        assert_eq!(log.await_len(2), [1, 2]);
        futures.into_iter().for_each(|future| future.finish().unwrap());
    });
}

#[test]
fn a_submit_async_that_is_not_polled_holds_up_nobody_and_is_not_accepted() {
    on_both_fronts(blocking("handoff"), |pool| {
        let ((gate, _), log) = (stall(pool), Log::new());
        let first = Stepped::pending(pool.submit_async(log.task(1)));
        let second = Stepped::pending(pool.run(log.task(2)));
        gate.open();
        second.finish().unwrap();
        assert_eq!((pool.stats().submitted, pool.stats().waiting), (2, 1));
        fate(first.finish().unwrap()).unwrap();
        assert_eq!(log.entries(), [2, 1]);
    });
}

#[test]
fn futures_that_are_not_polled_are_passed_over_all_together() {
    let _watchdog = watchdog();
    let pool = blocking("handoff").build().unwrap();
    let (gate, _) = stall(&pool);
    // One at a time, these would outlast the test's patience.
    let idle = (0..20_000).map(|_| Stepped::pending(Box::pin(pool.submit_async(|| ()))));
    let idle = Vec::from_iter(idle);
    let last = pool.schedule(|| (), Duration::ZERO).unwrap();
    await_line(&pool, idle.len() + 1);
    gate.open();
    fate(last).unwrap();
    assert_eq!(pool.stats().waiting, idle.len());
}

#[test]
fn a_refused_thread_is_no_error_for_one_who_waits_for_room() {
    let _watchdog = watchdog();
    let pool = sized(8, 8, "bounded(8)").reject(Reject::Block).hooks(giving_only(2));
    let pool = pool.build().unwrap();
    let gates = [stall(&pool).0, stall(&pool).0];
    // The places of the threads that were refused are there all the same.
    (0..14).for_each(|_| pool.execute(|| ()).unwrap());
    let future = Stepped::pending(Box::pin(pool.run(|| 1)));
    thread::scope(|scope| {
        let thread = scope.spawn(|| pool.submit(|| 2).unwrap());
        await_line(&pool, 2);
        let batch = scope.spawn(|| pool.map(0..100, |n| n).map(Result::unwrap).sum::<u32>());
        eventually("the batch to have items", || pool.stats().queued > 14);
        gates.iter().for_each(|gate| gate.open());
        assert_eq!((fate(thread.join().unwrap()).unwrap(), batch.join().unwrap()), (2, 4_950));
    });
    assert_eq!(future.finish().unwrap(), 1);
    assert_eq!((pool.stats().largest, pool.stats().rejected), (2, 0));
}

#[test]
fn room_is_held_for_the_line_while_the_system_refuses_threads() {
    let _watchdog = watchdog();
    let pool = sized(1, 8, "bounded(1)").reject(Reject::Block).hooks(giving_only(1));
    let pool = pool.build().unwrap();
    let (gate, _) = stall(&pool);
    (0..7).for_each(|_| pool.execute(|| ()).unwrap());
    let mut queued = pool.submit(|| ()).unwrap();
    for _ in 0..10 {
        queued = thread::scope(|scope| {
            let blocked = scope.spawn(|| pool.submit(|| ()).unwrap());
            await_line(&pool, 1);
            queued.cancel();
            assert!(pool.try_submit(|| ()).map(|intruder| intruder.cancel()).is_err());
            blocked.join().unwrap()
        });
    }
    gate.open();
}

#[test]
fn a_future_that_is_always_polled_late_gets_its_turn() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(2)").reject(Reject::Block).build().unwrap();
    let is_over = AtomicBool::new(false);
    thread::scope(|threads| {
        threads.spawn(|| {
            while !is_over.load(SeqCst) {
                pool.execute(|| thread::sleep(10 * TICK)).unwrap();
            }
        });
        await_line(&pool, 1);
        let mut submit = pin!(pool.submit_async(|| ()));
        let late = poll_fn(|cx| (thread::sleep(5 * TICK), submit.as_mut().poll(cx)).1);
        futures_executor::block_on(late).unwrap();
        is_over.store(true, SeqCst);
    });
}
