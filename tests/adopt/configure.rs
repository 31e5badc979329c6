//! `PerWorker::configure`.

use std::convert::Infallible;
use std::sync::{Arc, Barrier};
use std::thread;

use pooltask::{PerWorker, PoolRef};
use test_support::{Counter, sized, watchdog};

type Steps = PerWorker<Vec<u32>, Infallible>;

fn steps_on(pool: &PoolRef) -> Steps {
    pool.per_worker(|| Ok(Vec::new()))
}

/// The state of each of `count` workers.
fn states(pool: &PoolRef, steps: &Steps, count: usize) -> Vec<Vec<u32>> {
    let together = Arc::new(Barrier::new(count));
    let read = |_| {
        let (steps, together) = (steps.clone(), Arc::clone(&together));
        pool.submit(move || (together.wait(), steps.with(|state| state.clone()).unwrap()).1)
            .unwrap()
    };
    Vec::from_iter((0..count).map(read)).into_iter().map(|read| read.join().unwrap()).collect()
}

#[test]
fn open_states_and_those_of_later_workers_get_each_step_once_and_in_order() {
    let (_watchdog, pool) = (watchdog(), sized(2, 2, "handoff").build().unwrap());
    let steps = steps_on(&pool);
    steps.configure(|state| state.push(1));
    assert_eq!(states(&pool, &steps, 2), [[1]; 2]);

    steps.configure(|state| state.push(2));
    steps.clone().configure(|state| state.push(3));
    pool.reconfigure([("max", 8)]).unwrap();
    assert_eq!(states(&pool, &steps, 8), [[1, 2, 3]; 8]);
    assert_eq!(states(&pool, &steps, 8), [[1, 2, 3]; 8]);
}

#[test]
fn a_state_that_replaces_a_taken_one_gets_every_step() {
    let (_watchdog, pool) = (watchdog(), sized(1, 1, "handoff").build().unwrap());
    let steps = steps_on(&pool);
    steps.configure(|state| state.push(1));
    let seen = pool.submit(move || {
        steps.with(|state| state.push(9)).unwrap();
        (steps.take().unwrap(), steps.with(|state| state.clone()).unwrap())
    });
    assert_eq!(seen.unwrap().join().unwrap(), (vec![1, 9], vec![1]));
}

#[test]
fn it_may_be_called_inside_with_and_inside_a_step() {
    let (_watchdog, pool) = (watchdog(), sized(1, 1, "handoff").build().unwrap());
    let steps = steps_on(&pool);
    let (outer, inner) = (steps.clone(), std::sync::Mutex::new(Some(steps.clone())));
    let nested = move |state: &mut Vec<u32>| {
        inner.lock().unwrap().take().unwrap().configure(|state| state.push(2));
        state.push(1);
    };
    pool.submit(move || outer.with(|_| outer.configure(nested))).unwrap().join().unwrap().unwrap();
    assert_eq!(states(&pool, &steps, 1), [[1, 2]]);
}

#[test]
fn a_step_that_panics_runs_again_so_no_task_sees_a_state_without_it() {
    let (_watchdog, pool) = (watchdog(), sized(1, 1, "handoff").build().unwrap());
    let (steps, attempts) = (steps_on(&pool), Counter::new());
    steps.configure(|state| state.push(1));
    steps.configure(move |state| {
        assert!(attempts.bump() > 1, "on purpose");
        state.push(2);
    });
    let first = steps.clone();
    assert!(pool.submit(move || first.with(|_| ())).unwrap().join().is_err());
    assert_eq!(states(&pool, &steps, 1), [[1, 2]]);
}

#[test]
fn a_task_sees_every_step_that_was_added_before_its_submit() {
    let (_watchdog, pool) = (watchdog(), sized(3, 3, "unbounded").build().unwrap());
    let steps = steps_on(&pool);
    thread::scope(|scope| {
        for first in [0, 100, 200] {
            let (pool, steps) = (&pool, &steps);
            scope.spawn(move || {
                for step in first..first + 100 {
                    steps.configure(move |state| state.push(step));
                    let steps = steps.clone();
                    let seen = pool.submit(move || steps.with(|state| state.contains(&step)));
                    assert_eq!(seen.unwrap().join().unwrap(), Ok(true));
                }
            });
        }
    });
    let all = states(&pool, &steps, 3);
    assert!(all.iter().all(|state| state.len() == 300 && *state == all[0]));
}
