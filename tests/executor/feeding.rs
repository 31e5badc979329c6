//! Tasks that submit to their own pool under `block`.

use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use futures_executor::block_on;
use pooltask::{PoolRef, Reject};
use test_support::{Counter, Gate, await_line, eventually_eq, sized, stall, watchdog};

use crate::fairness::giving_only;
use crate::front::on_both_fronts;
use crate::probes::{Stepped, TICK, fate};

/// Takes longer than a submit does.
fn work() {
    thread::sleep(Duration::from_micros(50));
}

#[test]
fn a_task_that_feeds_its_own_pool_is_held_to_the_bound() {
    on_both_fronts(sized(4, 4, "bounded(100)").reject(Reject::Block), |pool| {
        let (view, start) = (pool.clone(), Instant::now());
        let feed = move |n| {
            match n % 1_000 < 500 {
                true => view.execute(work).unwrap(),
                false => drop(block_on(view.submit_async(work)).unwrap()),
            }
            view.stats().queued
        };
        let deepest = fate(pool.submit(|| (0..2_000).map(feed).max()).unwrap()).unwrap().unwrap();
        // The room doubles for each second that a loaded machine lets no task finish.
        assert!(deepest <= 100 << start.elapsed().as_secs().min(3), "{deepest} were queued");
    });
}

#[test]
fn a_feeder_that_once_passed_the_bound_comes_back_to_it_and_lets_others_in() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(4)").reject(Reject::BlockFor(TICK)).build().unwrap();
    let ((gate, _), passed, outsiders) = (stall(&pool), Gate::new(), Counter::new());
    let (view, pass, admitted) = (pool.view(), passed.task(), outsiders.clone());
    let feeder = pool.submit(move || {
        (0..32).for_each(|_| view.execute(work).unwrap());
        pass();
        // These take long enough that the feeder keeps whatever room it has full.
        let feed = |_: &_| view.execute(|| thread::sleep(TICK)).is_ok() && admitted.get() == 0;
        (0..1_000).take_while(feed).count()
    });
    passed.await_arrivals(1);
    pool.reconfigure([("reject", Reject::Block)]).unwrap();
    pool.schedule(outsiders.task(), Duration::ZERO).unwrap();
    passed.open();
    await_line(&pool, 2);
    gate.open();
    assert!(fate(feeder.unwrap()).unwrap() < 1_000);
}

#[test]
fn a_tree_of_tasks_ends_on_a_pool_of_any_size() {
    fn grow(pool: &PoolRef, leaves: &Counter, depth: u32, awaits: bool) {
        if depth == 0 {
            leaves.bump();
            return;
        }
        for _ in 0..4 {
            let (view, leaves) = (pool.clone(), leaves.clone());
            let child = move || grow(&view, &leaves, depth - 1, awaits);
            let child: Box<dyn FnOnce() + Send> = Box::new(child);
            match awaits {
                true => drop(block_on(pool.submit_async(child)).unwrap()),
                false => pool.execute(child).unwrap(),
            }
        }
    }

    let _watchdog = watchdog();
    for (threads, queue) in [(1, "handoff"), (2, "handoff"), (4, "bounded(2)")] {
        for awaits in [false, true] {
            let pool = sized(threads, threads, queue).reject(Reject::Block).build().unwrap();
            let leaves = Counter::new();
            grow(&pool, &leaves, 5, awaits);
            eventually_eq("every leaf to run", 1_024, || leaves.get());
        }
    }
}

#[test]
fn the_room_grows_at_once_when_every_worker_awaits_it() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").reject(Reject::Block).build().unwrap();
    let (both_run, one_awaits) = (Gate::new(), Gate::new());
    let (view, pass, hold) = (pool.view(), both_run.task(), one_awaits.task());
    let first = pool.submit(move || {
        pass();
        let future = Stepped::pending(Box::pin(view.submit_async(|| ())));
        hold();
        future.finish().is_ok()
    });
    let (view, pass, awaiting) = (pool.view(), both_run.task(), one_awaits.clone());
    let second = pool.submit(move || {
        pass();
        awaiting.await_arrivals(1);
        let mut future = std::pin::pin!(view.submit_async(|| ()));
        let cx = &mut std::task::Context::from_waker(std::task::Waker::noop());
        matches!(future.as_mut().poll(cx), Poll::Ready(Ok(_)))
    });
    both_run.open();
    let was_ready = fate(second.unwrap()).unwrap();
    one_awaits.open();
    assert!(was_ready && fate(first.unwrap()).unwrap());
}

#[test]
fn the_room_grows_when_no_task_finishes_even_if_threads_are_being_refused() {
    let _watchdog = watchdog();
    let pool = sized(2, 4, "handoff").reject(Reject::Block).hooks(giving_only(2)).build().unwrap();
    let ((gate, _), view) = (stall(&pool), pool.view());
    let submitted = pool.submit(move || view.execute(|| ()).is_ok()).unwrap();
    assert!(fate(submitted).unwrap());
    gate.open();
}
