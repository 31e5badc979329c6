//! A submitter that waits for room, against whatever ends the wait.

use pooltask::{Cancel, PoolRef, RejectReason, ThreadPool};
use test_support::sized;

use crate::stage::{
    Gate, block_on, explore, finish, model, race, settle, stall, start, wide_model,
};

/// A pool under `block`, whose one worker is stalled.
pub fn stalled(queue: &str) -> (ThreadPool, Gate) {
    let pool = sized(1, 1, queue).set("reject", "block").build().unwrap();
    let (gate, _) = stall(&pool);
    (pool, gate)
}

pub fn execute(pool: &PoolRef) {
    pool.execute(|| ()).unwrap();
}

#[test]
fn a_finish_wakes_a_blocked_submitter() {
    model(|| {
        let (pool, gate) = stalled("handoff");
        gate.open();
        explore(&pool, execute);
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_finish_wakes_a_waiting_future() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        gate.open();
        explore(&pool, |pool| block_on(pool.submit_async(|| ())).unwrap());
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_resize_wakes_a_blocked_submitter() {
    for change in [("max", "2"), ("queue", "bounded(1)")] {
        model(move || {
            let (pool, gate) = stalled("handoff");
            race(&pool, execute, move |pool| pool.reconfigure([change]).unwrap());
            gate.open();
            assert_eq!(finish(pool).completed, 2);
        });
    }
}

#[test]
fn a_cancel_wakes_a_blocked_submitter() {
    model(|| {
        let (pool, gate) = stalled("bounded(1)");
        let queued = pool.submit(|| ()).unwrap();
        race(&pool, execute, move |_| assert_eq!(queued.cancel(), Cancel::Removed));
        gate.open();
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_shutdown_hands_a_blocked_submitter_its_task() {
    model(|| {
        let (pool, gate) = stalled("handoff");
        let (refused, ()) = race(&pool, |pool| pool.execute(|| ()).unwrap_err(), PoolRef::shutdown);
        assert_eq!(refused.reason(), RejectReason::ShutDown);
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_future_dropped_as_room_comes_leaves_it_to_the_next_in_line() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let mut first = Box::pin(pool.submit_async(|| ()));
        assert!(Gate::default().poll(&mut first).is_pending());
        let second = start(&pool, execute);
        settle();
        gate.open();
        explore(&pool, |_| drop(first));
        second.join().unwrap();
        assert_eq!(finish(pool).completed, 2);
    });
}
