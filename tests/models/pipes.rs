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
