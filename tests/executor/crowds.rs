//! Batches beside each other, beside other submitters, and as their pool changes.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use pooltask::PoolRef;
use test_support::{
    Counter, Gate, PATIENCE, eventually, eventually_eq, refusing, sized, stall, watchdog,
};

use crate::probes::{TICK, fate};

#[test]
fn thousands_of_batches_share_one_thread_with_a_small_stack() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").set("stack_size", "256KiB").build().unwrap();
    let ([(gate, _), (other, _)], ran) = ([stall(&pool), stall(&pool)], Counter::new());
    let pipes = Vec::from_iter((0..3_000).map(|_| pool.pipe(|count: Counter| count.bump())));
    pipes.iter().for_each(|(input, _)| (0..2).for_each(|_| input.send(ran.clone()).unwrap()));
    gate.open();
    eventually_eq("every item to run", 6_000, || ran.get());
    other.open();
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
fn items_with_terms_wait_in_line_without_blocking_their_sender() {
    let _watchdog = watchdog();
    type View = fn(&PoolRef) -> PoolRef;
    let views: [View; 2] = [|it| it.with_weight(1), |it| it.with_order_key(1)];
    for view in views {
        let (pool, gate) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
        let (input, output) = view(&pool).pipe(|gate: Gate| gate.pass());
        (0..50).for_each(|_| input.send(gate.clone()).unwrap());
        let stats = pool.stats();
        assert_eq!((stats.running, stats.queued, stats.waiting), (1, 49, 41));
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
