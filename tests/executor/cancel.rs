//! Cancelling tells the truth, and disturbs no other task.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Cancel, Context, Handle, JoinError, Reject, RejectReason};
use test_support::{Counter, Gate, HOUR, eventually, sized, stall, watchdog};

use crate::front::on_both_fronts;
use crate::probes::{BRIEF, Log, Stepped, assert_matches, doomed, fate, sleeper};

#[test]
fn a_queued_task_is_gone_at_once_with_its_room() {
    for queue in ["bounded(1)", "priority(1)"] {
        on_both_fronts(sized(1, 1, queue), |pool| {
            let ((gate, _), drops) = (stall(pool), Counter::new());
            let handle = pool.submit(doomed(&drops)).unwrap();
            assert_matches!(pool.submit(|| ()), Err(RejectReason::Saturated));
            assert_eq!(handle.cancel(), Cancel::Removed);
            assert_eq!((drops.get(), pool.stats().queued, pool.stats().cancelled), (1, 0, 1));
            assert_eq!(handle.cancel(), Cancel::TooLate);
            assert_matches!(handle.join(), Err(JoinError::Cancelled));
            let next = pool.submit(|| ()).unwrap();
            gate.open();
            fate(next).unwrap();
        });
    }
}

#[test]
fn a_running_task_is_asked_and_its_output_still_arrives() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let started = Gate::new();
        let handle = pool.submit_with(sleeper(&started)).unwrap();
        started.await_arrivals(1);
        assert!(!handle.wait_timeout(BRIEF));
        assert_eq!(handle.cancel(), Cancel::Requested);
        assert!(fate(handle).unwrap());
        assert_eq!((pool.stats().completed, pool.stats().cancelled), (1, 0));
    });
}

#[test]
fn a_finished_task_keeps_its_output() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let handle = pool.submit(|| 7).unwrap();
        assert!(handle.wait_timeout(Duration::MAX) && handle.is_finished());
        assert_eq!(handle.cancel(), Cancel::TooLate);
        assert_eq!(handle.join().unwrap(), 7);
    });
}

#[test]
fn a_cancel_does_not_reach_the_workers_next_task() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let ((gate, first), seen) = (stall(pool), Log::new());
        let log = seen.clone();
        pool.execute_with(move |cx| log.push(cx.is_cancelled())).unwrap();
        let last = pool.submit_with(|cx| (cx.is_cancelled(), cx.sleep(BRIEF))).unwrap();
        assert_eq!(first.cancel(), Cancel::Requested);
        gate.open();
        assert_eq!(fate(last).unwrap(), (false, true));
        assert_eq!(seen.entries(), [false]);
    });
}

#[test]
fn a_cancel_wakes_those_who_wait_for_the_task() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let (gate, _) = stall(pool);
        let handle = pool.submit(|| ()).unwrap();
        thread::scope(|scope| {
            let waiters = [(); 3].map(|()| scope.spawn(|| handle.wait_timeout(HOUR)));
            assert!(!handle.wait_timeout(BRIEF));
            handle.cancel();
            assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [true; 3]);
        });
        gate.open();
    });
}

#[test]
fn a_request_to_stop_does_not_end_a_wait_for_the_result() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let (gate, handle) = stall(pool);
        thread::scope(|scope| {
            let waiter = scope.spawn(|| handle.wait_timeout(HOUR) && handle.is_finished());
            for _ in 0..2 {
                assert!(!handle.wait_timeout(BRIEF));
                assert_eq!(handle.cancel(), Cancel::Requested);
            }
            gate.open();
            assert!(waiter.join().unwrap());
        });
    });
}

#[test]
fn cancel_on_drop_removes_a_queued_task_and_asks_a_running_one() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let (started, drops) = (Gate::new(), Counter::new());
        let running = pool.submit_with(sleeper(&started)).unwrap().cancel_on_drop();
        started.await_arrivals(1);
        drop(pool.submit(doomed(&drops)).unwrap().cancel_on_drop());
        assert_eq!((drops.get(), pool.stats().cancelled), (1, 1));
        let kept = Stepped::pending(pool.submit(|| 7).unwrap().cancel_on_drop());
        drop(running);
        assert_eq!(kept.finish().unwrap(), 7);
    });
}

#[test]
fn wait_timeout_and_sleep_last_their_whole_time() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let (gate, handle) = stall(pool);
        let start = Instant::now();
        assert!(!handle.wait_timeout(Duration::ZERO) && !handle.wait_timeout(BRIEF));
        assert!(start.elapsed() >= BRIEF && !handle.is_finished());
        gate.open();
        fate(handle).unwrap();

        let nap = |cx: &Context| {
            let start = Instant::now();
            cx.sleep(BRIEF) && start.elapsed() >= BRIEF
        };
        assert!(fate(pool.submit_with(nap).unwrap()).unwrap());
        assert!(nap(&Context::detached()));
    });
}

#[test]
fn a_sleep_after_a_cancel_returns_at_once() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let gate = Gate::new();
        let pass = gate.task();
        let handle = pool.submit_with(move |cx| {
            pass();
            [Duration::ZERO, Duration::MAX].map(|duration| cx.sleep(duration))
        });
        let handle = handle.unwrap();
        gate.await_arrivals(1);
        handle.cancel();
        gate.open();
        assert_eq!(fate(handle).unwrap(), [false, false]);
    });
}

#[test]
fn shutdown_now_signals_every_running_task_and_shutdown_none() {
    on_both_fronts(sized(2, 2, "handoff").reject(Reject::CallerRuns), |pool| {
        let (started, heard) = (Gate::new(), Log::new());
        let handle = pool.submit_with(sleeper(&started)).unwrap();
        let (sleep, log) = (sleeper(&started), heard.clone());
        pool.execute_with(move |cx| log.push(sleep(cx))).unwrap();
        thread::scope(|scope| {
            let inline = scope.spawn(|| pool.submit_with(sleeper(&started)).unwrap().join());
            started.await_arrivals(3);
            pool.shutdown();
            assert!(!handle.wait_timeout(BRIEF));
            assert!(pool.shutdown_now().is_empty());
            assert!(fate(handle).unwrap() && inline.join().unwrap().unwrap());
        });
        assert_eq!(heard.await_len(1), [true]);
    });
}

#[test]
fn a_task_sees_that_its_pool_is_shutting_down() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let view = pool.clone();
        let handle = pool.submit_with(move |cx| {
            let before = cx.is_shutting_down();
            view.shutdown();
            (before, cx.is_shutting_down(), cx.is_cancelled())
        });
        assert_eq!(fate(handle.unwrap()).unwrap(), (false, true, false));
    });
}

#[test]
fn a_cancel_that_races_a_worker_or_a_timer_tells_the_truth() {
    on_both_fronts(sized(2, 2, "bounded(4)").reject(Reject::Block), |pool| {
        let (runs, mut outputs) = (Counter::new(), 0);
        for round in 0..6_000_u64 {
            let handle = match round % 2 {
                0 => pool.submit(runs.task()),
                _ => pool.schedule(runs.task(), Duration::ZERO),
            };
            let handle = handle.unwrap();
            (0..round % 97 * 10).for_each(|_| std::hint::spin_loop());
            let (verdict, result) = (handle.cancel(), fate(handle));
            assert_eq!(verdict == Cancel::Removed, result.is_err(), "{verdict:?}, {result:?}");
            outputs += usize::from(result.is_ok());
            assert_eq!(runs.get(), outputs);
        }
    });
}

#[test]
fn of_several_cancellers_one_removes_the_task() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let (gate, _) = stall(pool);
        let tasks = (0..1_000).flat_map(|_| [pool.submit(|| ()), pool.schedule(|| (), HOUR)]);
        let handles = Vec::from_iter(tasks.map(Result::unwrap));
        let cancel_all = || handles.iter().filter(|task| task.cancel() == Cancel::Removed).count();
        let removed: usize = thread::scope(|scope| {
            [(); 3]
                .map(|()| scope.spawn(cancel_all))
                .map(|thread| thread.join().unwrap())
                .iter()
                .sum()
        });
        assert_eq!((removed, pool.stats().cancelled), (2_000, 2_000));
        gate.open();
    });
}

/// Each round queues tasks behind a stalled worker, and releases it just as the cancels set off a
/// sweep, so that the worker takes tasks while the sweep moves them.
#[test]
fn a_sweep_keeps_a_single_workers_order() {
    const TASKS: usize = 600;
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    for round in 0..150 {
        let (ran, (release, released)) = (Log::new(), mpsc::channel::<()>());
        pool.execute(move || {
            while released.try_recv() != Err(mpsc::TryRecvError::Disconnected) {
                thread::yield_now();
            }
        })
        .unwrap();
        let handles = (0..TASKS).map(|n| pool.submit(ran.task(n)).unwrap());
        let doomed: Vec<Handle<()>> = Vec::from_iter(handles).split_off(TASKS / 3);
        let (early, late) = doomed.split_at(TASKS / 2 - round % 8);
        early.iter().for_each(|task| assert_eq!(task.cancel(), Cancel::Removed));
        drop(release);
        let removed = late.iter().filter(|task| task.cancel() == Cancel::Removed).count();
        eventually("the queue empties", || ran.entries().len() == TASKS - early.len() - removed);
        assert!(ran.entries().is_sorted(), "{:?}", ran.entries());
    }
}
