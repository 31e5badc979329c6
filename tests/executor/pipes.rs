//! Batches whose items are pushed.

use std::sync::mpsc::{RecvError, RecvTimeoutError, SendError, TryRecvError, TrySendError};
use std::thread;

use futures_executor::{block_on, block_on_stream};
use pooltask::{JoinError, Reject};
use test_support::{
    Counter, Gate, PATIENCE, await_line, balanced_stats, eventually, eventually_eq, sized, stall,
    watchdog,
};

use crate::front::Work;
use crate::probes::{BRIEF, Stepped, TICK, assert_matches, fate, sleeper, thread_name};

#[test]
fn results_come_in_the_order_sent_and_end_after_the_last_input() {
    let _watchdog = watchdog();
    let pool = sized(3, 3, "handoff").build().unwrap();
    for window in [1, 7, 5_000] {
        let (input, output) = pool.pipe(|(sender, n): (usize, u32)| (sender, n));
        let mut next = [0; 3];
        thread::scope(|scope| {
            for (sender, input) in [input.clone(), input.clone(), input].into_iter().enumerate() {
                scope.spawn(move || (0..3_000).for_each(|n| input.send((sender, n)).unwrap()));
            }
            for (sender, n) in output.window(window).map(Result::unwrap) {
                assert_eq!(n, std::mem::replace(&mut next[sender], n + 1));
            }
        });
        assert_eq!(next, [3_000; 3]);
    }
    pool.wait_idle();
    assert_eq!(balanced_stats(&pool).completed, 27_000);
}

#[test]
fn the_window_counts_items_until_they_are_received() {
    let _watchdog = watchdog();
    let (pool, runs) = (sized(1, 1, "handoff").build().unwrap(), Counter::new());
    let count = runs.task();
    let (input, output) = pool.pipe(move |n| (count(), n).1);
    let mut output = output.window(2);
    assert_matches!(output.try_recv(), Err(TryRecvError::Empty));
    assert_matches!(output.recv_timeout(TICK), Err(RecvTimeoutError::Timeout));
    for n in 1..=2 {
        input.try_send(n).unwrap();
        eventually_eq("the item to run with no other sent", n, || runs.get());
    }
    assert_eq!(input.try_send(3), Err(TrySendError::Full(3)));
    let waiting = Stepped::pending(Box::pin(input.send_async(3)));
    assert_eq!(output.recv().unwrap().unwrap(), 1);
    waiting.finish().unwrap();
    drop(input);
    assert!(output.by_ref().map(Result::unwrap).eq([2, 3]));
    assert_matches!(
        (output.try_recv(), output.recv()),
        (Err(TryRecvError::Disconnected), Err(RecvError))
    );
}

#[test]
fn an_item_starts_when_a_thread_is_free_with_nobody_in_the_pipe() {
    let _watchdog = watchdog();
    for reject in [Reject::Abort, Reject::Discard, Reject::CallerRuns] {
        let (pool, runs) = (sized(1, 1, "handoff").reject(reject).build().unwrap(), Counter::new());
        let ((gate, _), count) = (stall(&pool), runs.task());
        let (input, mut output) = pool.pipe(move |()| (count(), thread_name()).1);
        input.try_send(()).unwrap();
        assert_eq!((pool.stats().queued, pool.stats().waiting), (1, 0));
        gate.open();
        eventually_eq("the item to run", 1, || runs.get());
        assert_eq!(output.next().unwrap().unwrap(), "test-1");
    }
}

#[test]
fn an_unordered_pipe_streams_past_a_stuck_item() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(2, 2, "bounded(8)").build().unwrap(), Gate::new());
    let (input, mut output) = pool.executor().pipe_unordered();
    let pass = gate.task();
    input.send(Work::new(move |_| (pass(), 0).1)).unwrap();
    for n in 1..200 {
        input.send(Work::new(move |_| n)).unwrap();
        assert_eq!(output.recv_timeout(PATIENCE).unwrap().unwrap(), n);
    }
    gate.open();
    assert_eq!(output.next().unwrap().unwrap(), 0);
}

#[test]
fn a_blocked_send_hands_its_item_back_once_the_output_or_the_pool_has_gone() {
    let _watchdog = watchdog();
    for drops_output in [true, false] {
        let pool = sized(1, 1, "bounded(8)").build().unwrap();
        let (input, output) = pool.pipe(|n: u32| n);
        let mut output = Some(output.window(1));
        input.send(1).unwrap();
        let future = Stepped::pending(Box::pin(input.send_async(3)));
        thread::scope(|scope| {
            let sender = scope.spawn(|| input.send(2));
            thread::sleep(BRIEF);
            if drops_output {
                output = None
            } else {
                drop(pool)
            }
            assert_eq!(sender.join().unwrap(), Err(SendError(2)));
        });
        assert_eq!(future.finish(), Err(SendError(3)));
        assert_eq!(input.try_send(4), Err(TrySendError::Disconnected(4)));
        output.into_iter().for_each(|mut output| assert_eq!(output.next().unwrap().unwrap(), 1));
    }
}

#[test]
fn dropping_the_output_cancels_what_is_in_flight() {
    let _watchdog = watchdog();
    let (pool, started) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
    let (input, output) = pool.executor().pipe();
    (0..4).for_each(|_| input.send(Work::new(sleeper(&started))).unwrap());
    started.await_arrivals(1);
    drop(output);
    pool.wait_idle();
    let stats = balanced_stats(&pool);
    assert_eq!((stats.completed, stats.cancelled), (1, 3));
}

#[test]
fn dropping_the_pool_finishes_items_that_were_waiting_for_room() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    pool.execute_with(|cx| _ = cx.wait_for_shutdown(PATIENCE)).unwrap();
    let (input, output) = pool.pipe(|n: u32| n);
    (0..10).for_each(|n| input.send(n).unwrap());
    drop((input, pool));
    assert!(output.map(Result::unwrap).eq(0..10));
}

#[test]
fn a_panic_fails_its_own_item_only() {
    let pool = sized(2, 2, "bounded(8)").build().unwrap();
    let (input, output) = pool.pipe(|n: u32| assert_ne!(n, 1));
    (0..3).for_each(|n| input.send(n).unwrap());
    assert_matches!(
        &Vec::from_iter(output.take(3))[..],
        [Ok(()), Err(JoinError::Panicked(_)), Ok(())]
    );
}

#[test]
fn either_end_works_on_the_pools_only_worker() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let feed = |input: pooltask::PipeInput<u32>| (0..500).for_each(|n| input.send(n).unwrap());
    let check = |output: pooltask::PipeOutput<u32>| {
        assert!(output.window(4).map(Result::unwrap).eq(0..500))
    };

    let (input, output) = pool.pipe(|n| n);
    let sender = pool.submit(move || feed(input)).unwrap();
    check(output);
    fate(sender).unwrap();
    pool.wait_idle();

    let (input, output) = pool.pipe(|n| n);
    let receiver = pool.submit(move || check(output)).unwrap();
    feed(input);
    fate(receiver).unwrap();
}

#[test]
fn both_ends_work_from_async_code() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(1)").build().unwrap();
    let (input, output) = pool.pipe(|n: u32| n);
    let mut output = output.window(3);
    thread::scope(|scope| {
        scope.spawn(move || (0..1_000).for_each(|n| block_on(input.send_async(n)).unwrap()));
        (0..500).for_each(|n| assert_eq!(block_on(output.recv_async()).unwrap().unwrap(), n));
        assert!(block_on_stream(output.into_stream()).map(Result::unwrap).eq(500..1_000));
    });
}

#[test]
fn an_item_expires_behind_other_tasks_for_a_future_too() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let (gate, _) = stall(&pool);
    let (input, mut output) = pool.pipe(|()| ());
    pool.reconfigure([("queue_timeout", "5ms")]).unwrap();
    let receiving = Stepped::pending(Box::pin(output.recv_async()));
    input.send(()).unwrap();
    assert_matches!(receiving.finish(), Ok(Err(JoinError::Expired)));
    gate.open();
}

#[test]
fn a_pipe_that_has_ended_drops_its_function_and_so_ends_the_next() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").build().unwrap();
    let (next_input, next_output) = pool.pipe(|n: u32| n + 1);
    let (input, mut output) = pool.pipe(move |n| next_input.send(n).unwrap());
    (0..3).for_each(move |n| input.send(n).unwrap());
    assert_eq!(output.by_ref().count(), 3);
    assert_eq!(next_output.flatten().sum::<u32>(), 1 + 2 + 3);
}

#[test]
#[cfg(target_os = "linux")]
fn one_free_place_wakes_one_of_many_blocked_senders() {
    const SENDERS: u64 = 300;
    let _watchdog = watchdog();
    let (pool, started) = (sized(1, 1, "bounded(8)").build().unwrap(), Counter::new());
    let (input, output) = pool.pipe(|()| ());
    let mut output = output.window(1);
    input.send(()).unwrap();
    let sleeps: u64 = thread::scope(|scope| {
        let send = || (started.bump(), test_support::sleeps_in(|| input.send(()).unwrap())).1;
        let senders = Vec::from_iter((0..SENDERS).map(|_| scope.spawn(send)));
        eventually_eq("the senders to start", senders.len(), || started.get());
        for _ in 0..SENDERS {
            // Time for any senders that were woken in vain to fall asleep again.
            thread::sleep(TICK);
            output.recv().unwrap().unwrap();
        }
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });
    // If each `recv` woke them all, the average sender would sleep 150 times.
    assert!(sleeps < 10 * SENDERS, "{SENDERS} senders slept {sleeps} times");
}

#[test]
fn one_free_place_wakes_one_of_many_waiting_futures() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let woken_by_one_recv = |_| {
        let (input, output) = pool.pipe(|()| ());
        let mut output = output.window(1);
        input.send(()).unwrap();
        let senders = (0..300).map(|_| Stepped::pending(Box::pin(input.send_async(()))));
        let senders = Vec::from_iter(senders);
        output.recv().unwrap().unwrap();
        eventually("a sender is woken", || senders.iter().any(Stepped::is_woken));
        senders.iter().filter(|sender| sender.is_woken()).count()
    };
    // A future that is not polled is soon passed over for others, so a round that counts late may see more.
    assert_eq!((0..20).map(woken_by_one_recv).min(), Some(1));
}

#[test]
fn a_woken_send_that_is_dropped_or_never_polled_holds_up_no_other_sender() {
    let _watchdog = watchdog();
    for is_dropped in [true, false] {
        let pool = sized(1, 1, "bounded(8)").build().unwrap();
        let (input, output) = pool.pipe(|n: u32| n);
        let mut output = output.window(1);
        input.send(0).unwrap();
        let [first, second] = [1, 2].map(|n| Stepped::pending(Box::pin(input.send_async(n))));
        assert_eq!(output.recv().unwrap().unwrap(), 0);
        first.await_wake();
        let _unpolled = (!is_dropped).then_some(first);
        second.finish().unwrap();
        assert_eq!(output.recv().unwrap().unwrap(), 2);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_queue_timeout_does_not_wake_the_thread_that_waits_on_an_empty_pipe() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").queue_timeout(TICK).build().unwrap();
    let (_input, mut output) = pool.pipe(|()| ());
    let sleeps = test_support::sleeps_in(|| {
        assert_matches!(output.recv_timeout(300 * TICK), Err(RecvTimeoutError::Timeout));
    });
    assert!(sleeps < 10, "one wait slept {sleeps} times");
}

#[test]
fn a_queue_timeout_does_not_wake_the_future_that_waits_on_an_empty_pipe() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").queue_timeout(TICK).build().unwrap();
    let (_input, mut output) = pool.pipe(|()| ());
    let receiving = Stepped::pending(Box::pin(output.recv_async()));
    thread::sleep(5 * BRIEF);
    assert!(!receiving.is_woken());
}

#[test]
fn wait_idle_waits_for_an_item_that_is_behind_a_future_that_was_polled_only_once() {
    let _watchdog = watchdog();
    for weight in [0, 1] {
        let pool = sized(1, 1, "handoff").reject(Reject::Block).build().unwrap();
        let ((gate, _), runs) = (stall(&pool), Counter::new());
        let _unpolled = Stepped::pending(Box::pin(pool.submit_async(|| ())));
        await_line(&pool, 1);
        let item = |runs: Counter| (thread::sleep(BRIEF), runs.bump());
        let (input, _output) = pool.with_weight(weight).pipe(item);
        input.send(runs.clone()).unwrap();
        thread::scope(|scope| {
            let waiter = scope.spawn(|| (pool.wait_idle(), runs.get()).1);
            thread::sleep(BRIEF);
            gate.open();
            assert_eq!(waiter.join().unwrap(), 1, "with a weight of {weight}");
        });
    }
}
