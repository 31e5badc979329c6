//! A batch's items travel in runs, which must not show in what starts when, nor in the figures.

use std::sync::mpsc::TrySendError;
use std::thread;
use std::time::Duration;

use test_support::{Counter, Gate, Log, balanced_stats, eventually_eq, sized, stall, watchdog};

#[test]
fn inputs_that_end_at_or_near_the_end_of_a_run_give_every_result() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").build().unwrap();
    for items in [1, 63, 64, 65, 128, 255, 256, 257, 1_000] {
        let results = pool.invoke_all((0..items).map(|n| move || n));
        assert!(results.into_iter().map(Result::unwrap).eq(0..items));
    }
}

#[test]
fn the_rest_of_a_blocked_runners_run_is_taken_by_another() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").build().unwrap();
    let (stalls, first) = ([stall(&pool), stall(&pool)], Gate::new());
    let pass = first.task();
    let (input, output) = pool.pipe_unordered(move |n| (n == 0).then(&pass).is_some());
    let mut output = output.window(200);
    (0..200).for_each(|n| input.send(n).unwrap());
    stalls[0].0.open();
    first.await_arrivals(1);
    stalls[1].0.open();
    assert!(output.by_ref().take(199).all(|is_first| !is_first.unwrap()));
    first.open();
    assert!(output.recv().unwrap().unwrap());
}

#[test]
fn slow_items_start_in_the_order_of_the_input_though_they_were_added_in_runs() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").build().unwrap();
    let (stalls, started) = ([stall(&pool), stall(&pool)], Log::new());
    let log = started.clone();
    let (input, output) = pool.pipe(move |(n, gate): (usize, Gate)| {
        log.push(n);
        gate.pass();
        thread::sleep(Duration::from_millis(2));
    });
    let (_output, gates) = (output.window(200), Vec::from_iter((0..200).map(|_| Gate::new())));
    gates.iter().cloned().enumerate().for_each(|item| input.send(item).unwrap());
    // Each gate frees one thread, which starts one item.
    for (n, gate) in stalls.iter().map(|(gate, _)| gate).chain(&gates).take(70).enumerate() {
        gate.open();
        assert_eq!(started.await_len(n + 1)[n], n);
    }
    gates.iter().for_each(Gate::open);
}

#[test]
fn a_batch_uses_every_thread_after_max_is_raised_past_its_shares() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 1, "handoff").build().unwrap(), Gate::new());
    let (input, output) = pool.pipe(|gate: Gate| gate.pass());
    let output = output.window(200);
    (0..200).for_each(|_| input.send(gate.clone()).unwrap());
    gate.await_arrivals(1);
    pool.reconfigure([("max", "40")]).unwrap();
    gate.await_arrivals(40);
    gate.open();
    drop(input);
    assert_eq!(output.flatten().count(), 200);
}

#[test]
fn items_that_the_waiting_worker_ran_alone_count_as_submitted() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let view = pool.view();
    let task = pool.submit(move || view.map(0..100, |n| n).count()).unwrap();
    assert_eq!(task.join().unwrap(), 100);
    pool.wait_idle();
    assert_eq!(balanced_stats(&pool).submitted, 101);
}

#[test]
fn senders_that_race_never_overfill_a_window() {
    let _watchdog = watchdog();
    let (pool, sent) = (sized(2, 2, "handoff").build().unwrap(), Counter::new());
    let (input, output) = pool.pipe(|()| ());
    let _output = output.window(500);
    let fill = || {
        while input.try_send(()).is_ok() {
            sent.bump();
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(fill)));
    assert_eq!((sent.get(), input.try_send(())), (500, Err(TrySendError::Full(()))));
    eventually_eq("every item to run", 500, || pool.stats().completed);
}
