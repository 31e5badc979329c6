//! A pipe's two ends against each other, and against its runner.

use test_support::sized;

use crate::stage::{
    Gate, asleep, block_on, explore, finish, model, race, settle, stall, wide_model,
};

#[test]
fn a_sender_and_a_receiver_wake_each_other() {
    wide_model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let (input, output) = pool.pipe(|n: u32| n);
        let output = output.window(1);
        let send = move |_: &_| (1..=2).for_each(|n| input.send(n).unwrap());
        assert!(race(&pool, send, |_| output.map(Result::unwrap).eq(1..=2)).1);
        finish(pool);
    });
}

#[test]
fn dropping_the_output_wakes_a_sender() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let (input, output) = pool.pipe(|n: u32| n);
        let output = output.window(1);
        input.send(1).unwrap();
        settle();
        race(&pool, move |_| block_on(input.send_async(2)).unwrap_err(), |_| drop(output));
        finish(pool);
    });
}

#[test]
fn an_item_that_is_sent_as_room_comes_gets_a_runner() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let ((gate, _), has_run) = (stall(&pool), Gate::default());
        let (input, output) = pool.pipe(|gate: Gate| gate.open());
        gate.open();
        explore(&pool, move |_| (input.send(has_run.clone()).unwrap(), has_run.pass()));
        drop(output);
        finish(pool);
    });
}

#[test]
fn an_item_that_races_a_shutdown_runs_or_comes_back_to_its_sender() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (input, output) = pool.pipe(|n: u32| n);
        let (was_sent, ()) = race(&pool, move |_| input.send(1).is_ok(), |pool| pool.shutdown());
        assert!(output.map(Result::unwrap).eq(was_sent.then_some(1)));
        finish(pool);
    });
}

#[test]
fn an_item_that_races_shutdown_now_runs_or_comes_back_to_one_of_them() {
    model(|| {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (input, output) = pool.pipe(|n: u32| n);
        let send = move |_: &_| input.send(1).is_ok();
        let (was_sent, unstarted) = race(&pool, send, |pool| pool.shutdown_now());
        assert_eq!(output.flatten().count() + unstarted.len(), usize::from(was_sent));
        finish(pool);
    });
}

/// Nothing waits for the results, so no later event can make up for a runner that was not added.
#[test]
fn an_item_that_is_sent_as_the_runner_leaves_gets_a_runner() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let (input, output) = pool.pipe(|gate: Gate| gate.open());
        let (first, second) = (Gate::default(), Gate::default());
        input.send(first.clone()).unwrap();
        explore(&pool, move |_| (first.pass(), input.send(second.clone()).unwrap(), second.pass()));
        drop(output);
        finish(pool);
    });
}
