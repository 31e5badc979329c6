//! A worker's mail against its sleep, its exit and its next task.

use test_support::sized;

use crate::stage::{Runs, explore, finish, stall, wide_model};

#[test]
fn a_copy_for_a_worker_that_falls_asleep_or_retires_runs_or_is_never_made() {
    for keep_alive in ["1h", "0s"] {
        wide_model(move || {
            let pool = sized(0, 1, "handoff").set("keep_alive", keep_alive).build().unwrap();
            stall(&pool).0.open();
            let copies = explore(&pool, |pool| {
                pool.broadcast(|| ()).unwrap().into_iter().map(|copy| copy.join().unwrap()).count()
            });
            assert!(copies == 1 || keep_alive == "0s");
            assert_eq!(finish(pool).completed, 1 + copies as u64);
        });
    }
}

#[test]
fn a_copy_runs_before_a_task_that_is_submitted_after_it() {
    wide_model(|| {
        let (pool, runs) = (sized(1, 1, "bounded(1)").build().unwrap(), Runs::default());
        let (copy, task) = (runs.task(1), runs.task(2));
        stall(&pool).0.open();
        explore(&pool, |pool| {
            (pool.broadcast(copy).unwrap(), pool.submit(task).unwrap().join().unwrap()).1
        });
        assert_eq!((finish(pool).completed, runs.take()), (3, vec![1, 2]));
    });
}
