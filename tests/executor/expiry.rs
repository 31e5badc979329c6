//! `queue_timeout`. A short one is set only once the worker is stalled, since on a loaded machine
//! the stalling task could itself expire.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::{JoinError, PoolRef, Reject};
use test_support::{Counter, Gate, HOUR, eventually, sized, stall};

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
    // With no room in the queue the joiner runs the timer, which then never waits in it at all.
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let view = pool.clone();
        let parent = pool.submit(move || {
            set_timeout(&view, BRIEF);
            view.schedule(|| 7, 2 * BRIEF).unwrap().join()
        });
        assert_eq!(fate(parent.unwrap()).unwrap().unwrap(), 7);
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
