//! `max_weight` bounds the sum of the unfinished tasks' weights.

use std::thread;
use std::time::Duration;

use pooltask::{JoinError, Reject, RejectReason, ThreadPoolBuilder};
use test_support::{Counter, Gate, PATIENCE, await_line, eventually, sized, stall, watchdog};

use crate::front::{Front, Order, Work, on_both_fronts};
use crate::probes::{Log, Stepped, TICK, assert_matches, fate, thread_name};

fn weighing(threads: usize, reject: Reject) -> ThreadPoolBuilder {
    sized(threads, threads, "bounded(100)").set("max_weight", "100B").reject(reject)
}

/// Starts a task of this weight, which holds it until the gate is opened.
fn hold(pool: &Front, weight: u64) -> Gate {
    let gate = Gate::new();
    pool.submit_weighing(weight, gate.task()).unwrap();
    gate.await_arrivals(1);
    gate
}

#[test]
fn the_bound_is_exact_and_covers_queued_and_running_tasks() {
    on_both_fronts(weighing(1, Reject::Abort), |pool| {
        let gate = hold(pool, 60);
        let queued = pool.submit_weighing(39, || ()).unwrap();
        assert_matches!(pool.submit_weighing(2, || ()), Err(RejectReason::Saturated));
        assert!(!pool.is_saturated());
        let last = pool.submit_weighing(1, || ()).unwrap();
        assert_eq!((pool.stats().weight, pool.is_saturated()), (100, true));
        pool.submit(|| ()).unwrap();
        queued.cancel();
        assert_eq!(pool.stats().weight, 61);
        gate.open();
        fate(last).unwrap();
        assert_eq!(pool.stats().weight, 0);
    });
}

#[test]
fn a_task_heavier_than_the_bound_is_admitted_alone() {
    on_both_fronts(weighing(2, Reject::Abort), |pool| {
        let gate = hold(pool, 1);
        assert_matches!(pool.submit_weighing(500, || ()), Err(RejectReason::Saturated));
        gate.open();
        pool.wait_idle();
        let gate = hold(pool, u64::MAX);
        assert_matches!(pool.submit_weighing(1, || ()), Err(RejectReason::Saturated));
        gate.open();
    });
}

#[test]
fn lighter_tasks_cannot_starve_a_heavy_one_and_weightless_ones_pass_it() {
    on_both_fronts(weighing(2, Reject::Block), |pool| {
        let (gate, log) = (hold(pool, 10), Log::new());
        thread::scope(|scope| {
            for (waiting, weight) in [(1, 500), (2, 1)] {
                let task = log.task(weight);
                scope.spawn(move || pool.submit_weighing(weight, task).unwrap());
                await_line(pool, waiting);
            }
            assert!(pool.with_weight(1).try_submit(|| ()).is_err());
            fate(pool.submit(log.task(0)).unwrap()).unwrap();
            gate.open();
        });
        assert_eq!(log.await_len(3), [0, 500, 1]);
    });
}

#[test]
fn a_heavy_future_that_is_not_polled_holds_up_nobody() {
    on_both_fronts(weighing(2, Reject::Block), |pool| {
        let gate = hold(pool, 10);
        let forgotten = Stepped::pending(pool.through(pool.with_weight(100)).submit_async(|| ()));
        gate.open();
        forgotten.await_wake();
        fate(pool.submit_weighing(50, || ()).unwrap()).unwrap();
        fate(forgotten.finish().unwrap()).unwrap();
    });
}

#[test]
fn raising_the_bound_wakes_those_who_wait() {
    on_both_fronts(weighing(2, Reject::Block), |pool| {
        let gate = hold(pool, 100);
        let waiting = Stepped::pending(pool.through(pool.with_weight(50)).run(|| ()));
        pool.reconfigure([("max_weight", "150B")]).unwrap();
        waiting.finish().unwrap();
        gate.open();
    });
}

#[test]
fn a_task_that_its_caller_runs_holds_no_weight() {
    on_both_fronts(weighing(1, Reject::CallerRuns), |pool| {
        let gate = hold(pool, 100);
        assert_eq!(fate(pool.submit_weighing(5, thread_name).unwrap()).unwrap(), thread_name());
        assert_eq!(pool.stats().weight, 100);
        gate.open();
    });
}

#[test]
fn discard_oldest_drops_just_enough_weight_or_else_the_newcomer() {
    on_both_fronts(weighing(1, Reject::DiscardOldest), |pool| {
        let (gate, log) = (hold(pool, 40), Log::new());
        for weight in [0, 21, 20, 19, 41, 70] {
            pool.submit_weighing(weight, log.task(weight)).unwrap();
        }
        gate.open();
        pool.wait_idle();
        assert_eq!((log.entries(), pool.stats().discarded), (vec![0, 19, 41], 3));
    });
}

#[test]
fn a_task_whose_child_does_not_fit_beside_it_still_ends() {
    on_both_fronts(weighing(4, Reject::Block), |pool| {
        let inner = pool.clone();
        let children = move || {
            (0..200)
                .map(|n| inner.submit_weighing(60, move || n).unwrap().join().unwrap())
                .eq(0..200)
        };
        assert!(fate(pool.submit_weighing(60, children).unwrap()).unwrap());
    });
}

#[test]
fn a_timer_holds_its_weight_from_when_it_is_admitted() {
    on_both_fronts(weighing(2, Reject::Abort), |pool| {
        let gate = hold(pool, 80);
        let timer = pool.through(pool.with_weight(30)).schedule(|| (), Duration::ZERO).unwrap();
        await_line(pool, 1);
        assert_eq!((pool.stats().weight, timer.is_finished()), (80, false));
        gate.open();
        fate(timer).unwrap();
    });
}

#[test]
fn expiry_and_a_shutdown_free_the_weight() {
    on_both_fronts(weighing(1, Reject::Abort), |pool| {
        let (gate, _) = stall(pool);
        let expiring = pool.submit_weighing(70, || ()).unwrap();
        pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
        assert_matches!(fate(expiring), Err(JoinError::Expired));
        pool.reconfigure([("queue_timeout", "none")]).unwrap();
        pool.submit_weighing(70, || ()).unwrap();
        assert_eq!((pool.shutdown_now().len(), pool.stats().weight), (1, 0));
        gate.open();
    });
}

#[test]
fn a_batchs_items_are_admitted_as_their_weights_fit() {
    on_both_fronts(weighing(8, Reject::Abort), |pool| {
        let (heavy, gate) = (pool.through(pool.with_weight(30)), Gate::new());
        thread::scope(|scope| {
            let batch = scope.spawn(|| {
                heavy.stream(Order::OfInput, 64, (0..50).map(|_| gate.task())).flatten().count()
            });
            gate.await_arrivals(3);
            eventually("the batch waits", || pool.stats().waiting > 0);
            assert_eq!((pool.stats().weight, gate.arrivals()), (90, 3));
            gate.open();
            assert_eq!(batch.join().unwrap(), 50);
        });
    });
}

#[test]
fn a_timer_that_lacks_weight_holds_up_none_that_needs_none() {
    let _watchdog = watchdog();
    let pool = sized(4, 4, "bounded(8)").set("max_weight", 100).build().unwrap();
    let ((gate, _), beats) = (stall(&pool.with_weight(80)), Counter::new());
    let heavy = pool.with_weight(80).schedule(|| (), TICK).unwrap();
    await_line(&pool, 1);
    let count = beats.clone();
    let _series = pool.schedule_at_fixed_rate(move || _ = count.bump(), TICK, TICK).unwrap();
    fate(pool.schedule(|| (), TICK).unwrap()).unwrap();
    eventually("the series to run", || beats.get() > 3);
    assert!(!heavy.is_finished());
    gate.open();
    fate(heavy).unwrap();
}

#[test]
fn a_refusal_names_the_weights() {
    let pool = sized(4, 4, "bounded(8)").set("max_weight", 100).build().unwrap();
    let (gate, _) = stall(&pool.with_weight(80));
    let refusal = pool.with_weight(30).execute(|| ()).unwrap_err().to_string();
    assert!(refusal.contains("a task of weight 30 (max_weight = 100, with 80 held)"), "{refusal}");
    gate.open();
}

#[test]
fn a_pipes_weightless_item_passes_one_that_waits_for_weight() {
    let _watchdog = watchdog();
    let pool = weighing(2, Reject::Abort).build().unwrap();
    let (gate, _) = stall(&pool.with_weight(80));
    let (input, mut output) = pool.executor().pipe_unordered();
    input.send(Work::new(|_| "heavy").weighing(80)).unwrap();
    await_line(&pool, 1);
    input.send(Work::new(|_| "weightless")).unwrap();
    let first = output.recv_timeout(PATIENCE);
    gate.open();
    assert_matches!((first, output.recv()), (Ok(Ok("weightless")), Ok(Ok("heavy"))));
}

#[test]
fn a_submit_that_waits_for_weight_keeps_no_free_place_from_a_weightless_one() {
    let _watchdog = watchdog();
    on_both_fronts(weighing(2, Reject::Block).set("queue", "handoff"), |pool| {
        let gate = hold(pool, 80);
        thread::scope(|scope| {
            scope.spawn(|| pool.submit_weighing(80, || ()).unwrap());
            await_line(pool, 1);
            let weightless = pool.try_submit(|| ()).map(fate);
            gate.open();
            assert_matches!(weightless, Ok(Ok(())));
        });
    });
}
