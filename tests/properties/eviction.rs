//! Which tasks `discard_oldest` drops, and how many, where keys and weights are involved.

use std::pin::pin;
use std::sync::mpsc;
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
    for (waiting_key, newcomers_key) in [(None, 1), (Some(0), 0)] {
        let (pool, gate) = held_pool("bounded(3)");
        let view = waiting_key.map_or(pool.view(), |key| pool.with_order_key(key));
        let [first, second, third] = [(); 3].map(|()| submit(&view));
        pool.reconfigure([("queue", "bounded(1)")]).unwrap();
        let newcomer = submit(&pool.with_order_key(newcomers_key));
        assert_eq!(survivors(&gate, [first, second, third, newcomer]), [false, true, true, true]);
    }
}

#[test]
fn a_newcomer_drops_no_held_task_of_another_key() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(2)");
    let [first, second] = [(); 2].map(|()| submit(&pool.with_order_key(0)));
    let (keyed, plain) = (submit(&pool.with_order_key(1)), submit(&pool));
    assert_eq!(survivors(&gate, [first, second, keyed, plain]), [true, true, false, false]);
}

#[test]
fn a_newcomer_that_lacks_only_room_among_the_held_drops_a_task_of_its_own_key() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(1)");
    let held = submit(&pool.with_order_key(0));
    pool.reconfigure([("max", 2)]).unwrap();
    let newcomer = submit(&pool.with_order_key(0));
    assert_eq!(survivors(&gate, [held, newcomer]), [false, true]);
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
fn weight_comes_from_the_held_tasks_of_the_newcomers_key_alone() {
    let _watchdog = watchdog();
    let (pool, gate) = held_pool("bounded(8)");
    let (of_running, of_queued) = (pool.with_order_key(0), pool.with_order_key(1));
    let (head, weightless) = (submit(&of_queued), submit(&of_running));
    let (older, younger) = (submit(&of_queued.with_weight(2)), submit(&of_running.with_weight(2)));
    let (plain, keyed) = (submit(&pool.with_weight(2)), submit(&of_running.with_weight(2)));
    let handles = [head, weightless, older, younger, plain, keyed];
    assert_eq!(survivors(&gate, handles), [true, true, true, false, false, true]);
}

/// Walking past the earlier victims would take billions of steps, and outlast the watchdog.
#[test]
fn evicting_for_weight_costs_the_same_at_any_depth() {
    const DEPTH: u64 = 100_000;
    let _watchdog = watchdog();
    let builder = sized(1, 1, "unbounded").reject(Reject::DiscardOldest);
    let pool = builder.set("max_weight", DEPTH).build().unwrap();
    // A gate would give up sooner than the watchdog.
    let (_until_the_end, stalled) = mpsc::channel::<()>();
    pool.execute(move || _ = stalled.recv()).unwrap();
    let weighted = pool.with_weight(1);
    (0..2 * DEPTH).for_each(|_| weighted.execute(|| ()).unwrap());
    assert_eq!(pool.stats().discarded, DEPTH);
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
