//! Cancels, evictions, expiries and sweeps, against the worker that is about to take the task.

use pooltask::__private::advance_clock;
use pooltask::{Cancel, JoinError, PoolRef};
use test_support::{HOUR, sized};

use crate::stage::{Gate, Runs, asleep, explore, finish, model, settle, stall, wide_model};

/// How many cancelled tasks it takes to set off a sweep.
const SWEEP: usize = 32;

#[test]
fn a_cancel_that_races_the_run_tells_the_truth() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let runs = Runs::default();
        let handle = pool.submit(runs.task(1)).unwrap();
        let (cancel, result) = explore(&pool, |pool| {
            let cancel = handle.cancel();
            if cancel != Cancel::Requested {
                assert!(handle.is_finished());
                pool.execute(|| ()).expect("the room is free");
            }
            (cancel, handle.join())
        });
        match (cancel, result, finish(pool).cancelled, runs.take().len()) {
            (Cancel::Removed, Err(JoinError::Cancelled), 1, 0) => {}
            (Cancel::Requested | Cancel::TooLate, Ok(()), 0, 1) => {}
            lie => panic!("{lie:?}"),
        }
    });
}

#[test]
fn an_eviction_that_races_the_run_costs_at_most_one_task() {
    for queue in ["bounded(1)", "priority(1)"] {
        model(move || {
            let pool = sized(1, 1, queue).set("reject", "discard_oldest").build().unwrap();
            let (runs, (gate, _)) = (Runs::default(), stall(&pool));
            let (oldest, newcomer) = (pool.submit(runs.task(1)).unwrap(), runs.task(2));
            gate.open();
            let newcomer = explore(&pool, |pool| pool.submit(newcomer).unwrap());
            match (oldest.join(), newcomer.join(), finish(pool).discarded, &runs.take()[..]) {
                (Ok(()), Ok(()), 0, [1, 2]) | (Err(JoinError::Discarded), Ok(()), 1, [2]) => {}
                wrong => panic!("{wrong:?}"),
            }
        });
    }
}

#[test]
fn an_eviction_keeps_a_single_workers_order() {
    model(|| {
        let pool = sized(1, 1, "bounded(3)").set("reject", "discard_oldest").build().unwrap();
        let (runs, (gate, _)) = (Runs::default(), stall(&pool));
        (1..=3).for_each(|number| pool.execute(runs.task(number)).unwrap());
        let late = [runs.task(4), runs.task(5)];
        gate.open();
        explore(&pool, |pool| late.map(|task| pool.execute(task).unwrap()));
        let (discarded, runs) = (finish(pool).discarded, runs.take());
        assert!(runs.is_sorted() && runs.len() as u64 + discarded == 5, "{runs:?}");
    });
}

#[test]
fn a_sweep_keeps_a_single_workers_order() {
    // A worker says that it is looking in one way after a task, and in another after a sleep.
    let beginnings: [fn(&PoolRef) -> Gate; 2] = [|pool| stall(pool).0, |_| Gate::default()];
    for begin in beginnings {
        model(move || {
            let pool = asleep(sized(1, 1, "unbounded").build().unwrap());
            let (runs, gate) = (Runs::default(), begin(&pool));
            (1..=2).for_each(|number| pool.execute(runs.task(number)).unwrap());
            // Holds the worker back from the dead, whose order does not matter.
            let last_gate = Gate::default();
            pool.execute(last_gate.task()).unwrap();
            (1..SWEEP).for_each(|_| _ = pool.submit(|| ()).unwrap().cancel());
            let last = pool.submit(|| ()).unwrap();
            gate.open();
            explore(&pool, move |_| last.cancel());
            last_gate.open();
            finish(pool);
            assert_eq!(runs.take(), [1, 2]);
        });
    }
}

#[test]
fn an_overdue_task_expires_once_whether_the_timer_or_the_worker_finds_it() {
    wide_model(|| {
        let pool = sized(1, 1, "bounded(1)").queue_timeout(HOUR).build().unwrap();
        let (gate, _) = stall(&pool);
        let overdue = pool.submit(|| ()).unwrap();
        settle();
        advance_clock(HOUR);
        gate.open();
        let result = explore(&pool, |_| overdue.join());
        assert!(matches!(result, Err(JoinError::Expired)), "{result:?}");
        assert_eq!(finish(pool).expired, 1);
    });
}
