//! Futures stopped, woken and dropped at each of their await points.

use std::task::Poll;
use std::thread;

use futures_executor::block_on;
use pooltask::{JoinError, Reject, RejectReason, RunError, ThreadPoolBuilder};
use test_support::{Counter, Gate, HOUR, eventually, sized, stall, watchdog};

use crate::front::{Front, ORDERS, RunFailure, on_both_fronts};
use crate::probes::{BRIEF, Stepped, assert_matches, doomed, fate, sleeper};

fn blocking(queue: &str) -> ThreadPoolBuilder {
    sized(1, 1, queue).reject(Reject::Block)
}

#[test]
fn a_future_dropped_unpolled_submits_nothing() {
    on_both_fronts(blocking("bounded(1)"), |pool| {
        let drops = Counter::new();
        drop((pool.submit_async(doomed(&drops)), pool.run(doomed(&drops))));
        assert_eq!((drops.get(), pool.stats().submitted), (2, 0));
    });
}

#[test]
fn a_future_dropped_while_it_waits_for_room_leaves_the_line() {
    for reject in [Reject::Block, Reject::CallerRuns, Reject::BlockFor(HOUR)] {
        on_both_fronts(sized(1, 1, "handoff").reject(reject), |pool| {
            let ((gate, _), drops) = (stall(pool), Counter::new());
            let first = Stepped::pending(pool.submit_async(doomed(&drops)));
            let second = Stepped::pending(pool.run(doomed(&drops)));
            let third = Stepped::pending(pool.run(|| 3));
            drop((first, second));
            assert_eq!(drops.get(), 2);
            gate.open();
            assert_eq!(third.finish().unwrap(), 3);
        });
    }
}

#[test]
fn a_future_dropped_after_its_wake_up_passes_it_on() {
    on_both_fronts(blocking("bounded(1)"), |pool| {
        let ((gate, _), drops) = (stall(pool), Counter::new());
        let queued = pool.submit(|| ()).unwrap();
        let woken = Stepped::pending(pool.submit_async(doomed(&drops)));
        let next = Stepped::pending(pool.submit_async(|| ()));
        queued.cancel();
        woken.await_wake();
        drop(woken);
        next.finish().unwrap();
        gate.open();
    });
}

#[test]
fn a_run_dropped_while_queued_removes_its_task_and_frees_its_room() {
    on_both_fronts(blocking("bounded(1)"), |pool| {
        let ((gate, _), drops) = (stall(pool), Counter::new());
        let queued = Stepped::pending(pool.run(doomed(&drops)));
        let next = Stepped::pending(pool.submit_async(|| ()));
        drop(queued);
        assert_eq!((drops.get(), pool.stats().cancelled), (1, 1));
        next.finish().unwrap();
        gate.open();
    });
}

#[test]
fn a_run_dropped_while_running_asks_its_task_to_stop() {
    on_both_fronts(blocking("handoff"), |pool| {
        let started = Gate::new();
        let running = Stepped::pending(pool.run_with(sleeper(&started)));
        started.await_arrivals(1);
        drop(running);
        eventually("the task returns", || pool.stats().completed == 1);
    });
}

#[test]
fn a_run_dropped_after_its_task_finished_drops_the_output() {
    on_both_fronts(blocking("handoff"), |pool| {
        let (gate, drops) = (Gate::new(), Counter::new());
        let (pass, output) = (gate.task(), doomed(&drops));
        let mut call = pool.run(move || {
            pass();
            output
        });
        let finished = Stepped::pending(Box::pin(async move { call.as_mut().await.is_ok() }));
        gate.open();
        finished.await_wake();
        assert_eq!(drops.get(), 0);
        drop(finished);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_handle_dropped_while_awaited_lets_its_task_run() {
    on_both_fronts(blocking("bounded(1)"), |pool| {
        let ((gate, _), runs) = (stall(pool), Counter::new());
        drop(Stepped::pending(block_on(pool.submit_async(runs.task())).unwrap()));
        gate.open();
        pool.wait_idle();
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn only_the_latest_waker_needs_to_be_alive() {
    on_both_fronts(blocking("handoff"), |pool| {
        let (gate, running) = stall(pool);
        let mut running = Stepped::pending(running);
        let mut waiting = Stepped::pending(pool.submit_async(|| ()));
        assert!(running.poll().is_pending() && waiting.poll().is_pending());
        gate.open();
        running.finish().unwrap();
        waiting.finish().unwrap();
    });
}

#[test]
fn a_future_that_loses_its_room_to_another_keeps_its_place() {
    on_both_fronts(blocking("bounded(1)"), |pool| {
        let (gate, _) = stall(pool);
        let queued = pool.submit(|| ()).unwrap();
        let mut first = Stepped::pending(pool.submit_async(|| ()));
        let mut second = Stepped::pending(pool.submit_async(|| ()));
        queued.cancel();
        let mut intruder = None;
        eventually("the room is no longer held", || {
            intruder = pool.try_submit(|| ()).ok();
            intruder.is_some()
        });
        assert_matches!(second.poll(), Poll::Pending);
        assert_matches!(first.poll(), Poll::Pending);
        intruder.unwrap().cancel();
        assert_matches!(first.poll(), Poll::Ready(Ok(_)));
        assert_matches!(second.poll(), Poll::Pending);
        gate.open();
    });
}

#[test]
fn policies_that_do_not_wait_apply_to_futures_at_once() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let (gate, _) = stall(pool);
        let oldest = pool.submit(|| ()).unwrap();
        assert_matches!(
            block_on(pool.run(|| ())),
            Err(RunFailure::Rejected(RejectReason::Saturated))
        );
        pool.reconfigure([("reject", "discard")]).unwrap();
        assert_matches!(block_on(pool.run(|| ())), Err(RunFailure::Join(JoinError::Discarded)));
        pool.reconfigure([("reject", "discard_oldest")]).unwrap();
        block_on(pool.submit_async(|| ())).unwrap();
        assert_matches!(fate(oldest), Err(JoinError::Discarded));
        gate.open();
    });
}

#[test]
fn a_change_of_settings_reaches_a_waiting_future() {
    on_both_fronts(blocking("handoff"), |pool| {
        let (gate, _) = stall(pool);
        let admitted = Stepped::pending(pool.submit_async(|| ()));
        pool.reconfigure([("queue", "bounded(1)")]).unwrap();
        admitted.finish().unwrap();
        let refused = Stepped::pending(pool.submit_async(|| ()));
        pool.reconfigure([("reject", format!("block({BRIEF:?})"))]).unwrap();
        assert_matches!(refused.finish(), Err(RejectReason::Saturated));
        gate.open();
    });
}

#[test]
fn a_shutdown_hands_a_waiting_future_its_task_back() {
    let _watchdog = watchdog();
    let pool = blocking("handoff").build().unwrap();
    let (gate, _) = stall(&pool);
    let waiting = Stepped::pending(Box::pin(pool.run(|| 7)));
    pool.shutdown();
    let Err(RunError::Rejected(rejected)) = waiting.finish() else { panic!("it was accepted") };
    assert_eq!(rejected.reason(), RejectReason::ShutDown);
    assert_eq!(rejected.into_task()(), 7);
    gate.open();
}

#[test]
fn shutdown_now_wakes_every_kind_of_waiter() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let (gate, _) = stall(pool);
        let awaited = Stepped::pending(pool.submit(|| ()).unwrap());
        let run = Stepped::pending(pool.run(|| ()));
        let (joined, timed) = (pool.submit(|| ()).unwrap(), pool.submit(|| ()).unwrap());
        thread::scope(|scope| {
            let mut waiters = vec![
                scope.spawn(|| joined.join()),
                scope.spawn(|| fate(timed)),
                scope.spawn(|| pool.invoke_all([|| ()].into_iter(), None).remove(0)),
                scope.spawn(|| {
                    let none = pool.invoke_any([|| Ok::<(), ()>(())].into_iter(), None);
                    none.map_err(|mut none| none.unfinished.remove(0))
                }),
            ];
            waiters.extend(ORDERS.map(|order| {
                scope.spawn(move || pool.stream(order, 1, [|| ()].into_iter()).next().unwrap())
            }));
            eventually("all are queued", || pool.stats().queued == 8);
            assert_eq!(pool.shutdown_now().len(), 8);
            assert!(awaited.is_woken() && run.is_woken());
            for waiter in waiters {
                assert_matches!(waiter.join().unwrap(), Err(JoinError::ShutDown));
            }
        });
        assert_matches!(awaited.finish(), Err(JoinError::ShutDown));
        assert_matches!(run.finish(), Err(RunFailure::Join(JoinError::ShutDown)));
        gate.open();
    });
}

#[test]
fn a_task_that_blocks_on_its_child_runs_the_child_if_no_other_worker_can() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let own = pool.clone();
        let parent = pool.submit(move || block_on(own.run(|| 7)).unwrap());
        assert_eq!(parent.unwrap().join().unwrap(), 7);
    });
}

#[test]
fn a_pool_below_its_max_grows_for_children_that_are_awaited() {
    // The queue never fills, and a `block_on` that ran inside another would panic.
    on_both_fronts(sized(1, 4, "bounded(100)"), |pool| {
        let (own, inner) = (pool.clone(), pool.clone());
        let child = move || block_on(inner.run(|| 7)).unwrap();
        let parent = pool.submit(move || block_on(own.run(child)).unwrap());
        assert_eq!(parent.unwrap().join().unwrap(), 7);
    });
}

#[test]
fn all_workers_at_once_can_block_on_their_children() {
    fn leaves(pool: &Front, depth: u32) -> u32 {
        let Some(below) = depth.checked_sub(1) else { return 1 };
        let children = [pool.clone(), pool.clone()]
            .map(|own| pool.submit(move || leaves(&own, below)).unwrap());
        children.into_iter().map(|child| Stepped::block_on(child).unwrap()).sum()
    }

    for threads in [2, 3, 8] {
        on_both_fronts(sized(threads, threads, "unbounded"), |pool| {
            assert_eq!(leaves(pool, 7), 128);
        });
    }
}

#[test]
fn a_task_that_polls_its_child_leaves_the_child_to_a_worker_that_is_not_waiting() {
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        let (own, (gate, _)) = (pool.clone(), stall(pool));
        let parent = pool.submit(move || {
            let child = Stepped::pending(own.submit(|| thread::current().id()).unwrap());
            gate.open();
            child.finish().unwrap() != thread::current().id()
        });
        assert!(parent.unwrap().join().unwrap());
    });
}

#[test]
fn a_task_that_blocks_on_a_later_task_of_its_key_is_told_of_the_deadlock() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let keyed = pool.with_order_key(7);
    let own = keyed.clone();
    let parent = keyed.submit(move || block_on(own.submit(|| ()).unwrap()));
    assert_matches!(parent.unwrap().join().unwrap(), Err(JoinError::WouldDeadlock));
}
