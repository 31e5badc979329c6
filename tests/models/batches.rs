//! A batch's consumer against its runners, and against a shutdown.

use pooltask::{JoinError, PoolRef};
use test_support::sized;

use crate::stage::{Runs, asleep, explore, finish, race, stall, wide_model};

fn map(pool: &PoolRef, items: u32, window: usize) -> Vec<Result<u32, JoinError>> {
    pool.map(0..items, |n| n).window(window).collect()
}

fn assert_all_ran(results: Vec<Result<u32, JoinError>>, items: u32) {
    assert!(results.into_iter().map(Result::unwrap).eq(0..items));
}

#[test]
fn an_item_that_is_added_as_the_runner_leaves_runs() {
    for window in [1, 2] {
        wide_model(move || {
            let pool = asleep(sized(1, 1, "handoff").build().unwrap());
            assert_all_ran(explore(&pool, move |pool| map(pool, 2, window)), 2);
            assert_eq!(finish(pool).completed, 2);
        });
    }
}

#[test]
fn two_runners_run_each_item_once() {
    wide_model(|| {
        let pool = asleep(sized(2, 2, "handoff").build().unwrap());
        let runs = Runs::default();
        let items = [1, 2, 3].map(|n| runs.task(n));
        let results = explore(&pool, |pool| pool.map_unordered(items, |item| item()).count());
        let mut ran = runs.take();
        ran.sort_unstable();
        assert_eq!((results, ran, finish(pool).completed), (3, vec![1, 2, 3], 3));
    });
}

#[test]
fn a_batch_that_waits_for_room_gets_it() {
    wide_model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (gate, _) = stall(&pool);
        assert_all_ran(race(&pool, |pool| map(pool, 2, 2), move |_| gate.open()).0, 2);
        finish(pool);
    });
}

#[test]
fn shutdown_now_and_a_runner_never_both_get_an_item() {
    wide_model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let (results, taken) =
            race(&pool, |pool| map(pool, 2, 2), |pool| pool.shutdown_now().len());
        let (ran, stats) = (results.iter().flatten().count() as u64, finish(pool));
        assert_eq!((results.len(), stats.completed, stats.returned), (2, ran, taken as u64));
    });
}

#[test]
fn a_batch_that_is_dropped_under_its_runner_frees_its_place() {
    wide_model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        explore(&pool, |pool| {
            pool.map(0..3, |n| n).next().unwrap().unwrap();
            pool.wait_idle();
        });
        pool.submit(|| ()).unwrap().join().unwrap();
        finish(pool);
    });
}
