//! Passing a key's turn on, against submits, cancels, joins and a shutdown.

use std::sync::Arc;

use pooltask::{Cancel, PoolRef};
use test_support::sized;

use crate::stage::{
    Gate, Runs, Unguarded, asleep, explore, finish, model, race, settle, stall, wide_model,
};

fn keyed(pool: &PoolRef) -> PoolRef {
    pool.with_order_key(1)
}

#[test]
fn a_task_that_is_submitted_as_its_keys_last_one_ends_runs_after_it() {
    wide_model(|| {
        let pool = asleep(sized(2, 2, "bounded(1)").build().unwrap());
        let steps = Arc::new(Unguarded::new());
        let results = explore(&keyed(&pool), move |pool| {
            let handles =
                [Arc::clone(&steps), steps].map(|steps| pool.submit(move || steps.bump()).unwrap());
            handles.map(|handle| handle.join().unwrap())
        });
        assert_eq!((results, finish(pool).completed), ([1, 2], 2));
    });
}

#[test]
fn a_cancel_that_races_the_passing_of_a_turn_strands_no_later_task() {
    wide_model(|| {
        let (pool, runs) = (sized(1, 1, "bounded(2)").build().unwrap(), Runs::default());
        let (gate, _) = stall(&keyed(&pool));
        let [second, third] = [2, 3].map(|n| keyed(&pool).submit(runs.task(n)).unwrap());
        gate.open();
        let cancel = explore(&pool, move |_| (second.cancel(), third.join().unwrap()).0);
        assert_eq!(runs.take(), if cancel == Cancel::Removed { vec![3] } else { vec![2, 3] });
        finish(pool);
    });
}

#[test]
fn cancelling_a_head_as_the_worker_falls_asleep_wakes_it_for_the_next() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(2)").build().unwrap();
        let (gate, _) = stall(&pool);
        let [head, next] = [(); 2].map(|()| keyed(&pool).submit(|| ()).unwrap());
        gate.open();
        explore(&pool, move |_| (head.cancel(), next.join().unwrap()));
        finish(pool);
    });
}

#[test]
fn a_task_on_its_way_into_a_lane_takes_exactly_one_place() {
    for (queue, admitted) in [("bounded(1)", 1), ("bounded(2)", 2)] {
        model(move || {
            let pool = sized(1, 1, queue).build().unwrap();
            let (gate, _) = stall(&keyed(&pool));
            let submit = |pool: &PoolRef| usize::from(pool.execute(|| ()).is_ok());
            let (held, plain) = race(&pool, move |pool| submit(&keyed(pool)), submit);
            assert_eq!(held + plain, admitted);
            gate.open();
            finish(pool);
        });
    }
}

#[test]
fn shutdown_now_hands_back_in_order_what_a_key_has_left() {
    model(|| {
        let (pool, runs) = (sized(1, 1, "bounded(3)").build().unwrap(), Runs::default());
        let (gate, _) = stall(&keyed(&pool));
        (1..=3).for_each(|n| keyed(&pool).execute(runs.task(n)).unwrap());
        gate.open();
        let unstarted = explore(&pool, PoolRef::shutdown_now);
        finish(pool);
        unstarted.run_all();
        assert_eq!(runs.take(), [1, 2, 3]);
    });
}

#[test]
fn a_joiner_and_a_free_worker_keep_a_keys_order() {
    wide_model(|| {
        let (pool, runs) = (sized(2, 2, "bounded(1)").build().unwrap(), Runs::default());
        let (gate, _) = stall(&keyed(&pool));
        let second = keyed(&pool).submit(runs.task(2)).unwrap();
        let parent = pool.submit(move || second.join().unwrap()).unwrap();
        settle();
        gate.open();
        explore(&pool, |_| parent.join().unwrap());
        assert_eq!((finish(pool).completed, runs.take()), (3, vec![2]));
    });
}

#[test]
fn tasks_that_are_held_at_once_leave_a_place_for_an_admission_that_misses_them() {
    model(|| {
        let pool = sized(1, 1, "bounded(2)").build().unwrap();
        let (gate, _) = stall(&keyed(&pool));
        let submit = |pool: &PoolRef| usize::from(pool.execute(|| ()).is_ok());
        let twice = move |pool: &PoolRef| submit(&keyed(pool)) + submit(&keyed(pool));
        let (held, plain) = race(&pool, twice, submit);
        assert_eq!(held + plain, 2);
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_cancel_and_a_worker_never_both_get_a_held_task() {
    wide_model(|| {
        let (pool, runs) = (sized(1, 1, "bounded(4)").build().unwrap(), Runs::default());
        let (gate, _) = stall(&keyed(&pool));
        let [_, second, third] = [1, 2, 3].map(|n| keyed(&pool).submit(runs.task(n)).unwrap());
        gate.open();
        let cancel = explore(&pool, move |_| (second.cancel(), third.join().unwrap()).0);
        assert_eq!(runs.take(), if cancel == Cancel::Removed { vec![1, 3] } else { vec![1, 2, 3] });
        finish(pool);
    });
}

#[test]
fn evicting_a_keys_head_as_the_worker_comes_for_it_strands_no_later_task() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(2)").set("reject", "discard_oldest").build().unwrap();
        let (runs, (gate, _)) = (Runs::default(), stall(&pool));
        (1..=2).for_each(|n| keyed(&pool).execute(runs.task(n)).unwrap());
        let newcomer = runs.task(3);
        gate.open();
        explore(&keyed(&pool), |pool| pool.submit(newcomer).unwrap().join().unwrap());
        let (discarded, runs) = (finish(pool).discarded, runs.take());
        assert!(
            runs.is_sorted() && discarded <= 1 && runs.len() as u64 + discarded == 3,
            "{runs:?}"
        );
    });
}

#[test]
fn a_task_that_is_being_held_hides_no_other_from_a_worker_that_falls_asleep() {
    wide_model(|| {
        let pool = sized(2, 2, "bounded(1)").build().unwrap();
        let (gate, _) = stall(&keyed(&pool));
        stall(&pool).0.open();
        race(
            &pool,
            |pool| keyed(pool).execute(|| ()).unwrap(),
            // The worker that is falling asleep may still have its place.
            |pool| pool.submit(|| ()).map(|handle| handle.join().unwrap()).is_ok(),
        );
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_job_that_would_be_held_leaves_the_line_when_its_key_falls_free() {
    wide_model(|| {
        let pool = sized(2, 2, "handoff").set("reject", "block").build().unwrap();
        let (stuck, _) = stall(&pool.with_order_key(2));
        let (gate, _) = stall(&keyed(&pool));
        // First among those that lack room to be held, and it goes on lacking that.
        let mut ahead = Box::pin(pool.with_order_key(2).submit_async(|| ()));
        assert!(Gate::default().poll(&mut ahead).is_pending());
        gate.open();
        explore(&keyed(&pool), |pool| pool.execute(|| ()).unwrap());
        drop(ahead);
        stuck.open();
        assert_eq!(finish(pool).completed, 3);
    });
}
