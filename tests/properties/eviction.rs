//! Which tasks `discard_oldest` drops, and how many, where keys and weights are involved.

use std::pin::pin;
use std::task::{Context, Waker};

use pooltask::{Handle, PoolRef, Reject, ThreadPool};
use test_support::{Gate, await_line, sized, stall, watchdog};

/// A pool of one thread, which a task of key 0 holds.
fn held_pool(queue: &str) -> (ThreadPool, Gate) {
    let builder = sized(1, 1, queue).reject(Reject::DiscardOldest);
    let pool = builder.set("max_weight", 4).build().unwrap();
    let (gate, _) = stall(&pool.with_order_key(0));
    (pool, gate)
}

fn submit(view: &PoolRef) -> Handle<()> {
    view.submit(|| ()).unwrap()
}

/// Lets the pool go on, and says which of the tasks run.
fn survivors<const N: usize>(gate: &Gate, handles: [Handle<()>; N]) -> [bool; N] {
    gate.open();
    handles.map(|handle| handle.join().is_ok())
}

#[test]
fn a_newcomer_drops_one_task_however_far_the_bound_was_lowered() {
    let _watchdog = watchdog();
    for (waiting_key, newcomers_key) in [(None, 1), (Some(0), 1), (Some(0), 0)] {
        let (pool, gate) = held_pool("bounded(3)");
        let view = waiting_key.map_or(pool.view(), |key| pool.with_order_key(key));
        let [first, second, third] = [(); 3].map(|()| submit(&view));
        pool.reconfigure([("queue", "bounded(1)")]).unwrap();
        let newcomer = submit(&pool.with_order_key(newcomers_key));
        assert_eq!(survivors(&gate, [first, second, third, newcomer]), [false, true, true, true]);
    }
}

#[test]
fn a_newcomer_to_an_overfull_pool_gets_the_thread_that_a_keys_backlog_leaves_unused() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(3)");
    let backlog = [(); 3].map(|()| submit(&pool.with_order_key(0)));
    pool.reconfigure([("queue", "handoff"), ("max", "2"), ("grow", "queue_first")]).unwrap();
    submit(&pool).join().unwrap();
    assert_eq!(survivors(&gate, backlog), [false, true, true]);
}

#[test]
fn a_waiter_gets_the_room_that_it_makes_once_the_policy_has_changed() {
    let _watchdog = watchdog();
    // Short of weight, and then short of a place.
    for (queue, weight) in [("bounded(8)", 4), ("bounded(1)", 1)] {
        let (pool, gate) = held_pool(queue);
        pool.reconfigure([("reject", "block")]).unwrap();
        let oldest = submit(&pool.with_weight(weight));
        let mut waiter = pin!(pool.with_weight(weight).submit_async(|| ()));
        assert!(waiter.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        await_line(&pool, 1);
        pool.reconfigure([("reject", "discard_oldest")]).unwrap();
        let waiter = futures_executor::block_on(waiter).unwrap();
        assert_eq!(survivors(&gate, [oldest, waiter]), [false, true]);
    }
}

#[test]
fn the_oldest_task_that_waits_for_its_key_is_dropped_whichever_key_that_is() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(8)");
    let (of_running, of_queued) = (pool.with_order_key(0), pool.with_order_key(1));
    let (head, weightless) = (submit(&of_queued), submit(&of_running));
    let (older, younger) = (submit(&of_queued.with_weight(2)), submit(&of_running.with_weight(2)));
    let newcomer = submit(&pool.with_weight(2));
    let handles = [head, weightless, older, younger, newcomer];
    assert_eq!(survivors(&gate, handles), [true, true, false, true, true]);
}

#[test]
fn a_newcomer_with_no_key_drops_no_item_of_a_keyed_pipe() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(2)");
    let (input, output) = pool.with_order_key(0).pipe(|()| ());
    (0..8).for_each(|_| input.send(()).unwrap());
    drop(input);
    let newcomer = submit(&pool);
    assert_eq!(survivors(&gate, [newcomer]), [false]);
    assert_eq!(output.filter(Result::is_err).count(), 0);
}

#[test]
fn a_newcomer_frees_no_weight_that_would_go_to_the_line() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(8)");
    let (input, output) = pool.with_weight(4).pipe(|()| ());
    (0..8).for_each(|_| input.send(()).unwrap());
    drop(input);
    let newcomer = submit(&pool.with_weight(4));
    assert_eq!(survivors(&gate, [newcomer]), [false]);
    assert_eq!(output.filter(Result::is_err).count(), 0);
}
