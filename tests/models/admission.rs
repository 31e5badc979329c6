//! Submits against each other, and against workers that finish and fall asleep.

use pooltask::{PoolRef, ThreadPool};
use test_support::sized;

use crate::stage::{Gate, asleep, explore, finish, model, race, stall, wide_model};

/// Races two submits for the one place that is left.
fn assert_one_of_two_gets_in(pool: &ThreadPool) {
    let gate = Gate::default();
    let submit = |task| move |pool: &PoolRef| pool.execute(task).is_ok();
    let (one, other) = race(pool, submit(gate.task()), submit(gate.task()));
    assert_ne!(one, other);
    gate.open();
}

#[test]
fn two_submits_never_share_one_idle_worker() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        assert_one_of_two_gets_in(&pool);
        assert_eq!(finish(pool).completed, 1);
    });
}

#[test]
fn two_submits_never_both_start_the_last_thread() {
    wide_model(|| {
        let pool = sized(1, 2, "handoff").build().unwrap();
        let (gate, _) = stall(&pool);
        assert_one_of_two_gets_in(&pool);
        gate.open();
        assert_eq!(finish(pool).largest, 2);
    });
}

#[test]
fn room_is_free_once_join_returns() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (gate, running) = stall(&pool);
        gate.open();
        explore(&pool, |pool| {
            running.join().unwrap();
            assert_eq!(pool.stats().completed, 1);
            pool.execute(|| ()).unwrap();
        });
        finish(pool);
    });
}

#[test]
fn a_task_submitted_as_the_worker_falls_asleep_runs() {
    for queue in ["bounded(1)", "priority(1)"] {
        model(move || {
            let pool = sized(1, 1, queue).build().unwrap();
            stall(&pool).0.open();
            explore(&pool, |pool| pool.submit(|| ()).unwrap().join().unwrap());
            finish(pool);
        });
    }
}

#[test]
fn wait_idle_returns_when_the_last_task_finishes_and_no_sooner() {
    model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let (gate, _) = stall(&pool);
        pool.execute(|| ()).unwrap();
        gate.open();
        explore(&pool, |pool| {
            pool.wait_idle();
            assert_eq!(pool.stats().completed, 2);
        });
        finish(pool);
    });
}
