//! Batches beside each other, beside other submitters, and as their pool changes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::TryRecvError;
use std::thread;

use pooltask::{JoinError, PoolRef};
use test_support::{
    Counter, Gate, PATIENCE, eventually, eventually_eq, refusing, sized, stall, watchdog,
};

use crate::probes::{TICK, assert_matches, fate};

#[test]
fn thousands_of_batches_leave_the_line_together_on_a_small_stack() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").set("stack_size", "256KiB").build().unwrap();
    let ([(gate, _), (other, _)], ran) = ([stall(&pool), stall(&pool)], Counter::new());
    // Each gets one runner, which runs both items, and then stands in line for a second that it does not need.
    let pipes = Vec::from_iter((0..3_000).map(|_| pool.pipe(|count: Counter| count.bump())));
    pipes.iter().for_each(|(input, _)| (0..2).for_each(|_| input.send(ran.clone()).unwrap()));
    gate.open();
    eventually_eq("every item to run", 6_000, || ran.get());
    eventually_eq("the line to empty", 0, || pool.stats().waiting);
    other.open();
}

#[test]
fn a_batch_whose_items_have_expired_leaves_the_line() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let ((gate, _), (input, mut output)) = (stall(&pool), pool.pipe(|()| ()));
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    input.send(()).unwrap();
    assert_matches!(output.recv(), Ok(Err(JoinError::Expired)));
    assert_matches!(output.try_recv(), Err(TryRecvError::Empty));
    assert_eq!(pool.stats().waiting, 0);
    gate.open();
}

#[test]
fn the_items_that_a_helping_worker_leaves_still_run() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let view = pool.view();
    let begin = move || {
        let mut results = view.map(0..10, |n| (thread::sleep(TICK), n).1);
        (results.next(), results).1
    };
    let rest = fate(pool.submit(begin).unwrap()).unwrap();
    assert!(pool.shutdown_timeout(PATIENCE).is_clean());
    assert!(rest.flatten().eq(1..10));
}

#[test]
fn a_batch_widens_again_after_a_thread_was_refused() {
    let _watchdog = watchdog();
    let (hooks, _) = refusing(|attempt| attempt == 2);
    let pool = sized(1, 4, "bounded(8)").hooks(hooks).build().unwrap();
    let view = pool.view();
    let mut widths = pool.map(0.., move |_| (thread::sleep(TICK), view.stats().largest).1);
    assert!(widths.any(|width| width.unwrap() == 4));
}

#[test]
fn raising_max_reaches_a_pipe_that_nobody_is_reading() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
    let (input, _output) = pool.pipe(|gate: Gate| gate.pass());
    (0..4).for_each(|_| input.send(gate.clone()).unwrap());
    pool.reconfigure([("max", 4)]).unwrap();
    gate.await_arrivals(4);
    gate.open();
}

#[test]
fn a_batch_of_items_with_terms_leaves_room_in_the_queue() {
    let _watchdog = watchdog();
    type View = fn(&PoolRef) -> PoolRef;
    let views: [(View, usize); 2] = [(|it| it.with_weight(1), 8), (|it| it.with_order_key(1), 4)];
    for (view, room) in views {
        let (pool, gate) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
        let (input, output) = view(&pool).pipe(|gate: Gate| gate.pass());
        (0..50).for_each(|_| input.send(gate.clone()).unwrap());
        assert_eq!((0..).take_while(|_| pool.try_submit(|| ()).is_ok()).count(), room);
        gate.open();
        drop((input, pool));
        assert_eq!(output.flatten().count(), 50);
    }
}

#[test]
fn a_batch_keeps_to_max_weight_in_a_drain_and_inside_a_task() {
    type Item = Box<dyn Fn(u8) + Send + Sync>;
    let batches: [fn(&PoolRef, Item); 3] = [
        |view, item| {
            let (input, output) = view.pipe(item);
            (0..20).for_each(move |n| input.send(n).unwrap());
            view.shutdown();
            assert_eq!(output.flatten().count(), 20);
        },
        |view, item| {
            let inner = view.clone();
            let map = move || inner.map(0..20, item).flatten().count();
            assert_eq!(fate(view.with_weight(0).submit(map).unwrap()).unwrap(), 20);
        },
        |view, item| {
            let inner = view.clone();
            let scope = move || inner.scope(|it| (0..20).for_each(|_| it.execute(|| item(0))));
            fate(view.with_weight(0).submit(scope).unwrap()).unwrap().unwrap();
        },
    ];
    let _watchdog = watchdog();
    for batch in batches {
        let pool = sized(4, 4, "bounded(8)").set("max_weight", 100).build().unwrap();
        let (view, peak) = (pool.view(), Arc::new(AtomicU64::new(0)));
        let seen = Arc::clone(&peak);
        let item =
            move |_| (thread::sleep(TICK), _ = seen.fetch_max(view.stats().weight, SeqCst)).1;
        batch(&pool.with_weight(80), Box::new(item));
        assert_eq!(peak.load(SeqCst), 80);
        eventually("the weight to be free", || pool.stats().weight == 0);
    }
}
