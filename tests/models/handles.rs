//! A handle's owner against the worker that has its task.

use std::time::Duration;

use pooltask::__private::advance_clock;
use pooltask::{Cancel, JoinError, PoolRef};
use test_support::{HOUR, sized};

use crate::stage::{
    Gate, Runs, asleep, block_on, explore, finish, model, settle, stall, wide_model,
};

#[test]
fn a_handles_latest_waker_is_woken_by_completion() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (gate, mut handle) = stall(&pool);
        assert!(Gate::default().poll(&mut handle).is_pending());
        gate.open();
        explore(&pool, |_| block_on(handle).unwrap());
        finish(pool);
    });
}

#[test]
fn a_handles_first_waker_is_woken_by_completion() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (gate, handle) = stall(&pool);
        gate.open();
        explore(&pool, |_| block_on(handle).unwrap());
        finish(pool);
    });
}

#[test]
fn a_worker_never_drops_a_detached_result_once_it_counts_as_free() {
    struct Output(PoolRef, Runs);

    impl Drop for Output {
        fn drop(&mut self) {
            let is_on_worker = loom::thread::current().name().is_some();
            assert!(!is_on_worker || self.0.stats().running == 1);
            self.1.task(1)();
        }
    }

    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let drops = Runs::default();
        let output = Output(pool.view(), drops.clone());
        let handle = pool.submit(|| output).unwrap();
        explore(&pool, move |pool| {
            drop(handle);
            pool.wait_idle();
        });
        assert_eq!(drops.take(), [1]);
        finish(pool);
    });
}

#[test]
fn a_cancel_ends_a_tasks_sleep() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let handle = pool.submit_with(|cx| cx.sleep(Duration::MAX)).unwrap();
        explore(&pool, |_| {
            assert_eq!(handle.cancel(), Cancel::Requested);
            assert!(!handle.join().unwrap());
        });
        finish(pool);
    });
}

#[test]
fn a_joiner_and_a_free_worker_run_a_task_once() {
    wide_model(|| {
        let pool = asleep(sized(2, 2, "handoff").build().unwrap());
        let runs = Runs::default();
        let (view, child) = (pool.view(), runs.task(1));
        let parent = pool.submit(move || view.submit(child).unwrap().join().unwrap()).unwrap();
        explore(&pool, |_| parent.join().unwrap());
        assert_eq!((finish(pool).completed, runs.take()), (2, vec![1]));
    });
}

#[test]
fn a_cancel_that_races_a_timer_tells_the_truth() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let runs = Runs::default();
        let handle = pool.schedule(runs.task(1), HOUR).unwrap();
        settle();
        advance_clock(HOUR);
        let (cancel, handle) = explore(&pool, |_| (handle.cancel(), handle));
        match (cancel, handle.join(), finish(pool).cancelled, runs.take().len()) {
            (Cancel::Removed, Err(JoinError::Cancelled), 1, 0) => {}
            (Cancel::Requested | Cancel::TooLate, Ok(()), 0, 1) => {}
            lie => panic!("{lie:?}"),
        }
    });
}
