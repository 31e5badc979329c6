//! Submits against threads that start, are refused and retire.

use std::time::Duration;

use pooltask::__private::advance_clock;
use pooltask::{Hooks, PoolRef, RejectReason};
use test_support::{refusing, sized};

use crate::stage::{Gate, asleep, explore, finish, model, race, settle, stall, wide_model};

const KEEP_ALIVE: Duration = Duration::from_secs(60);

fn run_one(pool: &PoolRef) {
    pool.submit(|| ()).unwrap().join().unwrap();
}

#[test]
fn a_task_submitted_as_the_only_worker_expires_runs() {
    model(|| {
        let builder = sized(1, 1, "handoff").core_timeout(true).keep_alive(KEEP_ALIVE);
        let pool = asleep(builder.build().unwrap());
        advance_clock(KEEP_ALIVE);
        explore(&pool, run_one);
        finish(pool);
    });
}

#[test]
fn a_worker_that_expires_wakes_another_for_the_task_that_counted_on_it() {
    model(|| {
        let pool = sized(1, 2, "handoff").keep_alive(KEEP_ALIVE).build().unwrap();
        for (gate, _) in [stall(&pool), stall(&pool)] {
            gate.open();
            settle();
            advance_clock(KEEP_ALIVE / 2);
        }
        explore(&pool, run_one);
        finish(pool);
    });
}

#[test]
fn a_worker_that_a_lower_max_retires_leaves_no_task_behind() {
    wide_model(|| {
        let pool = sized(1, 2, "bounded(1)").set("grow", "eager").build().unwrap();
        let gates = [stall(&pool).0, stall(&pool).0];
        let queued = pool.submit(|| ()).unwrap();
        pool.reconfigure([("max", 1)]).unwrap();
        gates.iter().for_each(Gate::open);
        explore(&pool, |_| queued.join().unwrap());
        settle();
        assert_eq!(pool.stats().threads, 1);
        finish(pool);
    });
}

#[test]
fn starting_a_thread_does_not_mask_another_submits_wake_up() {
    for core in [1, 2] {
        wide_model(move || {
            let pool = sized(core, 2, "handoff").build().unwrap();
            run_one(&pool);
            settle();
            let gate = Gate::default();
            let slow = gate.task();
            race(&pool, |pool| pool.execute(slow).unwrap(), run_one);
            gate.open();
            finish(pool);
        });
    }
}

#[test]
fn a_thread_that_is_still_in_its_start_hook_is_not_counted_on() {
    model(|| {
        let gate = Gate::default();
        let pass = gate.task();
        let hooks = Hooks::new().on_thread_start(move |thread| {
            if thread.index == 2 {
                pass();
            }
        });
        let pool = asleep(sized(1, 2, "handoff").hooks(hooks).build().unwrap());
        pool.reconfigure([("core", 2)]).unwrap();
        settle();
        let (_, handle) = race(&pool, PoolRef::prestart, |pool| {
            // With fewer threads than `core`, this task would start the slow one itself.
            (pool.stats().threads == 2).then(|| pool.submit(|| ()).unwrap())
        });
        handle.into_iter().for_each(|handle| handle.join().unwrap());
        gate.open();
        finish(pool);
    });
}

#[test]
fn no_task_queues_behind_a_first_thread_that_is_refused() {
    model(|| {
        let pool =
            sized(1, 1, "bounded(1)").hooks(refusing(|attempt| attempt == 1).0).build().unwrap();
        let submit = |pool: &PoolRef| pool.submit(|| ()).map_err(|refused| refused.reason());
        match race(&pool, submit, submit) {
            (Ok(handle), Err(reason)) | (Err(reason), Ok(handle)) => {
                assert_eq!(reason, RejectReason::SpawnFailed);
                handle.join().unwrap();
            }
            // The other submit's thread came in time for the refused task too.
            (Ok(first), Ok(second)) => {
                [first, second].into_iter().for_each(|it| it.join().unwrap())
            }
            both => panic!("{both:?}"),
        }
        finish(pool);
    });
}

#[test]
fn a_task_whose_thread_is_refused_is_not_left_to_a_worker_that_expires() {
    model(|| {
        let builder = sized(2, 2, "bounded(1)").core_timeout(true).keep_alive(KEEP_ALIVE);
        let pool = builder.hooks(refusing(|attempt| attempt == 2).0).build().unwrap();
        run_one(&pool);
        settle();
        advance_clock(KEEP_ALIVE);
        match explore(&pool, |pool| pool.submit(|| ())) {
            Ok(handle) => {
                // After a refusal, the pool lets some time pass before it asks for a thread again.
                advance_clock(KEEP_ALIVE);
                handle.join().unwrap();
            }
            Err(refused) => assert_eq!(refused.reason(), RejectReason::SpawnFailed),
        }
        finish(pool);
    });
}

#[test]
fn a_prestart_that_races_a_shutdown_leaves_no_thread_counted() {
    model(|| {
        let pool = sized(2, 2, "handoff").build().unwrap();
        run_one(&pool);
        settle();
        race(&pool, PoolRef::prestart, PoolRef::shutdown);
        finish(pool);
    });
}

#[test]
fn a_submit_and_a_shutdown_that_race_the_last_workers_exit_leave_a_terminated_pool() {
    wide_model(|| {
        let builder = sized(1, 1, "handoff").core_timeout(true).keep_alive(KEEP_ALIVE);
        let pool = asleep(builder.build().unwrap());
        advance_clock(KEEP_ALIVE);
        let (is_accepted, _) = race(
            &pool,
            |pool| pool.execute(|| ()).is_ok(),
            |pool| (pool.shutdown(), pool.await_termination(Duration::MAX)),
        );
        assert_eq!(finish(pool).completed, u64::from(is_accepted));
    });
}
