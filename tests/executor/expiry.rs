//! `queue_timeout`. A short one is set only once the worker is stalled, since on a loaded machine
//! the stalling task could itself expire.

use std::thread;
use std::time::{Duration, Instant};

use futures_executor::block_on;
use pooltask::{JoinError, PoolRef, Reject, RejectReason};
use test_support::{Counter, Gate, HOUR, await_line, eventually, sized, stall};

use crate::front::{RunFailure, on_both_fronts};
use crate::probes::{BRIEF, Stepped, assert_matches, doomed, fate};

fn set_timeout(pool: &PoolRef, timeout: Duration) {
    pool.reconfigure([("queue_timeout", format!("{}ms", timeout.as_millis()))]).unwrap();
}

#[test]
fn tasks_expire_behind_a_stalled_worker_and_never_early() {
    for queue in ["bounded(4)", "priority(4)"] {
        on_both_fronts(sized(1, 1, queue), |pool| {
            let ((gate, stalled), drops) = (stall(pool), Counter::new());
            set_timeout(pool, BRIEF);
            for round in 1..=2 {
                let start = Instant::now();
                pool.execute(doomed(&drops)).unwrap();
                let handles =
                    [-1, 0, 1].map(|level| pool.submit_at(level, doomed(&drops)).unwrap());
                for handle in handles {
                    assert_matches!(fate(handle), Err(JoinError::Expired));
                    assert!(start.elapsed() >= BRIEF);
                }
                eventually("all are dropped", || drops.get() == 4 * round);
            }
            assert_eq!((pool.stats().expired, pool.stats().queued), (8, 0));
            gate.open();
            fate(stalled).unwrap();
        });
    }
}

#[test]
fn a_later_task_gets_its_own_time() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let (gate, _) = stall(pool);
        set_timeout(pool, 2 * BRIEF);
        let first = pool.submit(|| ()).unwrap();
        let _ = first.wait_timeout(BRIEF);
        let start = Instant::now();
        assert_matches!(fate(pool.submit(|| ()).unwrap()), Err(JoinError::Expired));
        assert!(start.elapsed() >= 2 * BRIEF);
        gate.open();
    });
}

#[test]
fn a_pool_older_than_its_timeout_still_runs_tasks() {
    on_both_fronts(sized(1, 1, "bounded(1)").queue_timeout(BRIEF), |pool| {
        thread::sleep(BRIEF);
        eventually("a task starts in time", || fate(pool.submit(|| ()).unwrap()).is_ok());
    });
}

#[test]
fn other_changes_do_not_put_off_the_expiry_of_a_task_queued_before_it_was_set() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let ((gate, _), mut seconds) = (stall(pool), 1..);
        let handle = pool.submit(|| ()).unwrap();
        set_timeout(pool, 10 * BRIEF);
        eventually("the task expires", || {
            pool.reconfigure([("keep_alive", format!("{}s", seconds.next().unwrap()))]).unwrap();
            handle.is_finished()
        });
        assert_matches!(fate(handle), Err(JoinError::Expired));
        gate.open();
    });
}

#[test]
fn an_expiry_frees_room_for_a_waiting_submitter() {
    on_both_fronts(sized(1, 1, "bounded(1)").reject(Reject::Block), |pool| {
        let (gate, _) = stall(pool);
        pool.execute(|| ()).unwrap();
        let waiting = Stepped::pending(pool.run(|| ()));
        set_timeout(pool, BRIEF);
        assert_matches!(waiting.finish(), Err(RunFailure::Join(JoinError::Expired)));
        gate.open();
    });
}

#[test]
fn setting_or_shortening_it_reaches_queued_tasks() {
    let builder = sized(1, 1, "bounded(2)");
    for builder in [builder.clone(), builder.queue_timeout(HOUR)] {
        on_both_fronts(builder, |pool| {
            let ((gate, _), drops) = (stall(pool), Counter::new());
            pool.execute(doomed(&drops)).unwrap();
            let handle = pool.submit(doomed(&drops)).unwrap();
            assert!(!handle.wait_timeout(BRIEF));
            set_timeout(pool, BRIEF);
            assert_matches!(fate(handle), Err(JoinError::Expired));
            assert_eq!(drops.get(), 2);
            gate.open();
        });
    }
}

#[test]
fn shortening_it_while_idle_reaches_later_tasks() {
    on_both_fronts(sized(1, 1, "bounded(1)").queue_timeout(HOUR), |pool| {
        fate(pool.submit(|| ()).unwrap()).unwrap();
        set_timeout(pool, 5 * BRIEF);
        let gate = Gate::new();
        eventually("a task has stalled the worker", || {
            let handle = pool.submit(gate.task()).unwrap();
            eventually("it starts or expires", || gate.arrivals() > 0 || handle.is_finished());
            gate.arrivals() > 0
        });
        assert_matches!(fate(pool.submit(|| ()).unwrap()), Err(JoinError::Expired));
        gate.open();
    });
}

#[test]
fn lengthening_or_lifting_it_spares_queued_tasks() {
    for relief in ["1h", "none"] {
        on_both_fronts(sized(1, 1, "unbounded"), |pool| {
            let (gate, _) = stall(pool);
            let mut spared = None;
            eventually("the change comes before the timeout", || {
                set_timeout(pool, BRIEF);
                let (start, handle) = (Instant::now(), pool.submit(|| ()).unwrap());
                pool.reconfigure([("queue_timeout", relief)]).unwrap();
                spared = Some(handle);
                start.elapsed() < BRIEF
            });
            let spared = spared.unwrap();
            assert!(!spared.wait_timeout(3 * BRIEF));
            gate.open();
            fate(spared).unwrap();
        });
    }
}

#[test]
fn an_overdue_task_never_runs_though_a_destructor_holds_up_the_timers_thread() {
    struct SlowDrop(Gate);

    impl Drop for SlowDrop {
        fn drop(&mut self) {
            self.0.pass();
        }
    }

    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let ((gate, _), destructor) = (stall(pool), Gate::new());
        set_timeout(pool, BRIEF);
        let slow = SlowDrop(destructor.clone());
        pool.execute(|| drop(slow)).unwrap();
        destructor.await_arrivals(1);
        let overdue = pool.submit(|| ()).unwrap();
        let _ = overdue.wait_timeout(2 * BRIEF);
        gate.open();
        let result = fate(overdue);
        destructor.open();
        assert_matches!(result, Err(JoinError::Expired));
    });
}

#[test]
fn tasks_still_expire_after_a_shutdown() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let (gate, _) = stall(pool);
        set_timeout(pool, BRIEF);
        let handle = pool.submit(|| ()).unwrap();
        pool.shutdown();
        assert_matches!(fate(handle), Err(JoinError::Expired));
        gate.open();
    });
}

#[test]
fn a_timers_delay_is_not_time_in_the_queue() {
    // A loaded machine may take the whole timeout to start the task, but not every time.
    on_both_fronts(sized(1, 1, "handoff").queue_timeout(BRIEF), |pool| {
        eventually("a timer runs", || fate(pool.schedule(|| (), 2 * BRIEF).unwrap()).is_ok());
    });
}

#[test]
fn those_who_wait_for_room_are_counted_and_expire_with_the_queued() {
    on_both_fronts(sized(1, 1, "bounded(4)").reject(Reject::Block), |pool| {
        let ((gate, _), drops) = (stall(pool), Counter::new());
        set_timeout(pool, HOUR);
        let mut calls =
            Vec::from_iter((0..500).map(|_| Stepped::pending(pool.run(doomed(&drops)))));
        await_line(pool, 496);
        assert!(pool.to_string().contains("saturated; 496 waiting for room"), "{}", **pool);
        assert!(pooltask::prometheus([&**pool]).contains("waiting_tasks{pool=\"test\"} 496"));

        thread::sleep(BRIEF);
        set_timeout(pool, BRIEF);
        eventually("the queued tasks expire", || pool.stats().expired >= 4);
        for call in calls.split_off(4) {
            assert_matches!(call.finish(), Err(RunFailure::Join(JoinError::Expired)));
        }
        eventually("all are dropped", || drops.get() == 500);
        assert_eq!((pool.stats().expired, pool.stats().waiting), (500, 0));
        gate.open();
    });
}

#[test]
fn every_kind_of_waiter_expires_though_no_room_comes() {
    for reject in [Reject::Block, Reject::BlockFor(HOUR)] {
        on_both_fronts(sized(1, 1, "handoff").reject(reject), |pool| {
            let (gate, _) = stall(pool);
            set_timeout(pool, BRIEF);
            let timer = pool.schedule(|| (), Duration::ZERO).unwrap();
            let thread = pool.submit(|| ()).unwrap();
            let future = block_on(pool.submit_async(|| ())).unwrap();
            for handle in [timer, thread, future] {
                assert_matches!(fate(handle), Err(JoinError::Expired));
            }
            gate.open();
        });
    }
}

#[test]
fn a_shorter_wait_for_room_refuses_before_the_task_expires() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::BlockFor(BRIEF)), |pool| {
        let (gate, _) = stall(pool);
        set_timeout(pool, BRIEF + Duration::from_millis(1));
        assert_matches!(pool.submit(|| ()), Err(RejectReason::Saturated));
        assert_matches!(block_on(pool.submit_async(|| ())), Err(RejectReason::Saturated));
        gate.open();
    });
}

#[test]
fn the_recorded_wait_includes_the_wait_for_room() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::Block), |pool| {
        let (gate, _) = stall(pool);
        let waiting = Stepped::pending(pool.run(|| ()));
        pool.reconfigure([("timing", true)]).unwrap();
        thread::sleep(BRIEF);
        gate.open();
        waiting.finish().unwrap();
        assert!(pool.stats().timing.unwrap().wait.sum() >= BRIEF);
    });
}

#[test]
fn an_expiry_wakes_only_the_first_in_line() {
    on_both_fronts(sized(1, 1, "bounded(1)").reject(Reject::Block), |pool| {
        let (gate, _) = stall(pool);
        // The waiters have timeouts of their own, so a round counts only if it ends before those.
        let mut timeout = BRIEF;
        let woken = loop {
            timeout *= 2;
            set_timeout(pool, timeout);
            let queued = pool.submit(|| ()).unwrap();
            thread::sleep(timeout / 2);
            let start = Instant::now();
            let round = thread::scope(|scope| {
                let first = scope.spawn(|| pool.submit(|| ()).unwrap());
                eventually("it is in line", || pool.stats().waiting == 1 || first.is_finished());
                let rest = (0..100).map(|_| Stepped::pending(pool.run(|| ())));
                let (rest, was_in_time) = (Vec::from_iter(rest), !queued.is_finished());
                let admitted = first.join().unwrap();
                let woken = rest.iter().filter(|future| future.is_woken()).count();
                let is_valid = was_in_time && start.elapsed() < timeout;
                drop(rest);
                admitted.cancel();
                is_valid.then_some(woken)
            });
            if let Some(woken) = round {
                break woken;
            }
        };
        gate.open();
        assert_eq!(woken, 0);
    });
}

#[test]
fn a_task_that_races_its_expiry_runs_or_expires_but_not_both() {
    on_both_fronts(sized(2, 2, "unbounded").queue_timeout(Duration::from_micros(100)), |pool| {
        let runs = Counter::new();
        let handles = Vec::from_iter((0..5_000).map(|_| pool.submit(runs.task()).unwrap()));
        let ran = handles.into_iter().map(fate).filter(Result::is_ok).count();
        assert_eq!((runs.get(), pool.stats().expired), (ran, 5_000 - ran as u64));
    });
}
