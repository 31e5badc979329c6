//! A handle in the moments around its task's end, which wakers and destructors can hold open.

use std::sync::{Arc, Mutex};

use pooltask::{Cancel, JoinError};
use test_support::{Counter, Gate, sized, stall, watchdog};

use crate::fixtures::{OnDrop, Saturated, blocked, holding, watch};

#[test]
fn a_dropped_handle_lets_go_of_its_waker_while_the_task_is_still_queued() {
    let _watchdog = watchdog();
    let Saturated { pool: _pool, gate, mut queued } = Saturated::under("abort");
    let drops = Counter::new();
    let owned = Mutex::new(OnDrop::new(drops.task()));
    watch(&mut queued, move || drop(owned.lock()));
    drop(queued);
    assert_eq!(drops.get(), 1);
    gate.open();
}

#[test]
fn a_dropped_handle_drops_its_result_though_the_worker_has_not_moved_on() {
    let _watchdog = watchdog();
    let (pool, drops) = (sized(1, 1, "bounded(1)").build().unwrap(), Counter::new());
    let ((gate, _), waking, count) = (stall(&pool), Gate::new(), drops.task());
    let mut handle = pool.submit(|| OnDrop::new(count)).unwrap();
    watch(&mut handle, waking.task());
    gate.open();
    waking.await_arrivals(1);
    drop(handle);
    assert_eq!(drops.get(), 1);
    waking.open();
}

#[test]
fn a_cancel_is_too_late_for_a_task_that_another_cancel_is_dropping() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(1)").build().unwrap();
    let ((gate, _), dropping) = (stall(&pool), Gate::new());
    let handle = Arc::new(pool.submit(holding(OnDrop::new(dropping.task()))).unwrap());
    let shared = Arc::clone(&handle);
    let first = blocked(move || shared.cancel());
    dropping.await_arrivals(1);
    assert_eq!(handle.cancel(), Cancel::TooLate);
    dropping.open();
    assert_eq!(first.join().unwrap(), Cancel::Removed);
    gate.open();
}

#[test]
fn a_waker_on_a_worker_does_not_hold_up_taking_tasks_from_the_queue() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(1)").build().unwrap();
    let ((gate, mut running), waking) = (stall(&pool), Gate::new());
    let queued = pool.submit(|| ()).unwrap();
    watch(&mut running, waking.task());
    gate.open();
    waking.await_arrivals(1);
    assert_eq!(pool.shutdown_now().len(), 1);
    waking.open();
    assert!(matches!(queued.join(), Err(JoinError::ShutDown)));
}
