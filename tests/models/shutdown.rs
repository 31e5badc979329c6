//! Each way of ending a pool, against a task that is on its way in.

use std::time::Duration;

use pooltask::{Hooks, JoinError, PoolRef, RejectReason, RunState, ThreadPool};
use test_support::{Counter, sized};

use crate::stage::{Runs, asleep, explore, finish, model, race, stall};

fn assert_a_submit_runs_or_is_refused(pool: ThreadPool) {
    let (submitted, ()) = race(&pool, |pool| pool.submit(|| ()), PoolRef::shutdown);
    assert!(pool.await_termination(Duration::MAX));
    let completed = finish(pool).completed;
    match submitted {
        Ok(handle) => assert!(handle.is_finished() && completed == 1),
        Err(refused) => assert_eq!((refused.reason(), completed), (RejectReason::ShutDown, 0)),
    }
}

#[test]
fn a_submit_that_races_a_shutdown_runs_or_is_refused() {
    model(|| assert_a_submit_runs_or_is_refused(asleep(sized(1, 1, "handoff").build().unwrap())));
}

#[test]
fn a_submit_that_starts_a_thread_in_a_shutdown_runs_or_is_refused() {
    model(|| assert_a_submit_runs_or_is_refused(sized(1, 1, "handoff").build().unwrap()));
}

#[test]
fn shutdown_now_takes_back_a_task_that_is_admitted_and_not_yet_queued() {
    model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let (gate, _) = stall(&pool);
        let (submitted, unstarted) = race(&pool, |pool| pool.submit(|| ()), PoolRef::shutdown_now);
        assert_eq!(unstarted.len(), usize::from(submitted.is_ok()));
        if let Ok(handle) = submitted {
            assert!(matches!(handle.join(), Err(JoinError::ShutDown)));
        }
        gate.open();
        finish(pool);
    });
}

#[test]
fn an_eviction_that_races_shutdown_now_leaves_each_task_one_fate() {
    model(|| {
        let pool = sized(1, 1, "bounded(1)").set("reject", "discard_oldest").build().unwrap();
        let (gate, _) = stall(&pool);
        pool.execute(|| ()).unwrap();
        let (_, unstarted) = race(&pool, |pool| pool.execute(|| ()), PoolRef::shutdown_now);
        gate.open();
        // The shutdown may come between the eviction and the admission. The newcomer is then refused.
        let stats = finish(pool);
        assert_eq!(unstarted.len() as u64 + stats.discarded + stats.rejected, 2);
        assert!(unstarted.len() <= 1 && stats.completed == 1, "{stats:?}");
    });
}

#[test]
fn shutdown_now_and_a_worker_never_both_get_a_task() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let runs = Runs::default();
        pool.execute(runs.task(1)).unwrap();
        explore(&pool, PoolRef::shutdown_now).run_all();
        finish(pool);
        assert_eq!(runs.take(), [1]);
    });
}

#[test]
fn no_caller_runs_a_task_in_a_terminated_pool() {
    model(|| {
        let pool = sized(1, 1, "handoff").set("reject", "caller_runs").build().unwrap();
        let (gate, _) = stall(&pool);
        let view = pool.view();
        let (submitted, ()) = race(
            &pool,
            |pool| pool.submit(move || view.state()),
            move |pool| {
                pool.shutdown();
                gate.open();
            },
        );
        if let Ok(handle) = submitted {
            assert!(handle.join().unwrap() <= RunState::Shutdown);
        }
        assert!(pool.await_termination(Duration::MAX));
        finish(pool);
    });
}

#[test]
fn the_terminated_hook_runs_once_and_before_any_waiter_returns() {
    model(|| {
        let calls = Counter::new();
        let count = calls.task();
        let hooks = Hooks::new().on_terminated(move |_| count());
        let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
        stall(&pool).0.open();
        let seen = calls.clone();
        explore(&pool, move |pool| {
            pool.shutdown();
            assert!(pool.await_termination(Duration::MAX) && seen.get() == 1);
        });
        finish(pool);
        assert_eq!(calls.get(), 1);
    });
}

#[test]
fn a_drop_finishes_the_follow_up_of_a_running_task() {
    model(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let view = pool.view();
        pool.execute(move || view.execute(|| ()).unwrap()).unwrap();
        assert_eq!(explore(&pool.view(), |_| finish(pool)).completed, 2);
    });
}
