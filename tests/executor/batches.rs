//! `map` and `map_unordered`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use pooltask::{JoinError, Reject};
use test_support::{Counter, Gate, eventually, sized, stall, watchdog};

use crate::front::{ORDERS, Order, Results, Work, on_both_fronts};
use crate::probes::{assert_matches, sleeper, thread_name};

fn sorted<R: Ord>(results: Results<'_, R>) -> Vec<R> {
    let mut outputs = Vec::from_iter(results.map(Result::unwrap));
    outputs.sort();
    outputs
}

#[test]
fn map_keeps_the_inputs_order_whichever_task_ends_first() {
    on_both_fronts(sized(2, 2, "bounded(8)"), |pool| {
        let last_ran = Gate::new();
        let tasks = (0..5).map(|n| {
            let last_ran = last_ran.clone();
            move || {
                match n {
                    0 => last_ran.pass(),
                    4 => last_ran.open(),
                    _ => {}
                }
                n
            }
        });
        let outputs = pool.stream(Order::OfInput, 5, tasks).map(Result::unwrap);
        assert_eq!(Vec::from_iter(outputs), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn map_unordered_streams_past_a_stuck_task() {
    on_both_fronts(sized(2, 2, "handoff"), |pool| {
        let gate = Gate::new();
        let tasks = (0..100).map(|n| {
            let gate = gate.clone();
            move || (n == 0).then(|| gate.pass()).map_or(n, |()| 0)
        });
        let mut outputs = pool.stream(Order::OfCompletion, 4, tasks).map(Result::unwrap);
        assert!(outputs.by_ref().take(99).all(|n| n > 0));
        gate.open();
        assert_eq!(Vec::from_iter(outputs), [0]);
    });
}

#[test]
fn an_endless_input_is_read_lazily_and_no_further_than_the_window() {
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        for order in ORDERS {
            for window in [0, 1, 5] {
                let read = Counter::new();
                let tasks = (0_u64..).inspect(|_| _ = read.bump()).map(|n| move || n);
                let mut results = pool.stream(order, window, tasks);
                assert_eq!(read.get(), 0);
                for yielded in 0..200 {
                    results.next().unwrap().unwrap();
                    assert_eq!(read.get(), yielded + window.max(1), "{order:?}");
                }
            }
        }
    });
}

/// How far `first_result` reads an endless input whose tasks all wait until it has read `expected`.
fn reads(expected: usize, first_result: impl FnOnce(&mut dyn Iterator<Item = Gate>)) -> usize {
    let (read, gate) = (Counter::new(), Gate::new());
    let open_in_time = |gate: &Gate| {
        if read.bump() == expected {
            gate.open();
        }
    };
    first_result(&mut std::iter::repeat(gate).inspect(open_in_time));
    read.get()
}

#[test]
fn the_window_is_filled_while_no_result_is_ready() {
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        for order in ORDERS {
            let read = reads(5, |gates| {
                pool.stream(order, 5, gates.map(|gate| gate.task())).next().unwrap().unwrap();
            });
            assert_eq!(read, 5, "{order:?}");
        }
    });
}

#[test]
fn the_default_window_is_at_least_twice_max() {
    let _watchdog = watchdog();
    let pool = sized(1, 100, "bounded(1000)").build().unwrap();
    let pass = |gate: Gate| gate.pass();
    assert_eq!(reads(200, |gates| pool.map(gates, pass).next().unwrap().unwrap()), 200);
    assert_eq!(reads(200, |gates| pool.map_unordered(gates, pass).next().unwrap().unwrap()), 200);
}

#[test]
fn a_batch_waits_for_room_whatever_the_policy() {
    let timed = Reject::BlockFor(std::time::Duration::from_nanos(1));
    for reject in [Reject::Abort, Reject::Discard, Reject::DiscardOldest, Reject::CallerRuns, timed]
    {
        on_both_fronts(sized(1, 1, "bounded(1)").reject(reject), |pool| {
            let tasks = || (0..100).map(|n| move || (n, thread_name()));
            let expected = Vec::from_iter((0..100).map(|n| (n, "test-1".to_owned())));
            for order in ORDERS {
                assert_eq!(sorted(pool.stream(order, 16, tasks())), expected, "{reject:?}");
            }
            assert_eq!(sorted(Box::new(pool.invoke_all(tasks(), None).into_iter())), expected);
            assert_eq!(pool.stats().submitted, 300);
        });
    }
}

#[test]
fn a_finished_result_is_yielded_while_the_next_task_waits_for_room() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        for order in ORDERS {
            let gate = Gate::new();
            let tasks = (0..5).map(|n| {
                let gate = gate.clone();
                move || (n > 0).then(|| gate.pass()).map_or(0, |()| n)
            });
            let mut results = pool.stream(order, 5, tasks);
            assert_eq!(results.next().unwrap().unwrap(), 0);
            gate.open();
            assert_eq!(sorted(results), [1, 2, 3, 4]);
        }
    });
}

#[test]
fn batches_that_compete_for_room_all_finish() {
    on_both_fronts(sized(2, 2, "handoff"), |pool| {
        thread::scope(|scope| {
            for order in ORDERS.into_iter().cycle().take(6) {
                scope.spawn(move || {
                    let outputs = sorted(pool.stream(order, 3, (0..300).map(|n| move || n)));
                    assert_eq!(outputs, Vec::from_iter(0..300));
                });
            }
        });
    });
}

#[test]
fn a_panic_fails_its_own_item_only() {
    on_both_fronts(sized(1, 1, "bounded(8)"), |pool| {
        for order in ORDERS {
            let tasks = (0..3).map(|n| move || assert_ne!(n, 1));
            let results = Vec::from_iter(pool.stream(order, 1, tasks));
            assert_matches!(&results[..], [Ok(()), Err(JoinError::Panicked(_)), Ok(())]);
        }
    });
}

#[test]
fn an_empty_input_starts_no_thread() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        for order in ORDERS {
            assert!(pool.stream(order, 4, std::iter::empty::<fn()>()).next().is_none());
        }
        assert_eq!(pool.stats().largest, 0);
    });
}

#[test]
fn the_size_hint_counts_the_tasks_in_flight() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        for order in ORDERS {
            let mut results = pool.stream(order, 4, (0..9).map(|_| || ()));
            for left in (0..=9).rev() {
                assert_eq!(results.size_hint(), (left, Some(left)));
                assert_eq!(results.next().is_some(), left > 0);
            }
        }
    });
}

#[test]
fn dropping_a_batch_cancels_what_it_submitted() {
    let _watchdog = watchdog();
    for order in ORDERS {
        let (pool, started) = (sized(1, 1, "unbounded").build().unwrap(), Gate::new());
        let tasks =
            (0..).map(|n| if n == 0 { Work::new(|_| true) } else { Work::new(sleeper(&started)) });
        let mut results: Results<'_, bool> = match order {
            Order::OfInput => Box::new(pool.executor().map(tasks).window(6)),
            Order::OfCompletion => Box::new(pool.executor().map_unordered(tasks).window(6)),
        };
        results.next().unwrap().unwrap();
        started.await_arrivals(1);
        drop(results);
        pool.wait_idle();
        assert_eq!((pool.stats().completed, pool.stats().cancelled), (2, 4), "{order:?}");
    }
}

#[test]
fn a_panic_in_the_input_cancels_what_was_submitted() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let (gate, _) = stall(pool);
        for order in ORDERS {
            let tasks = (0..5).inspect(|&n| assert!(n < 3)).map(|_| || ());
            catch_unwind(AssertUnwindSafe(|| pool.stream(order, 5, tasks).count())).unwrap_err();
        }
        assert_eq!((pool.stats().queued, pool.stats().cancelled), (0, 6));
        gate.open();
    });
}

#[test]
fn a_shutdown_gives_each_remaining_item_an_error() {
    for order in ORDERS {
        on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
            let (gate, _) = stall(pool);
            let results = thread::scope(|scope| {
                let batch =
                    scope.spawn(|| Vec::from_iter(pool.stream(order, 3, (0..5).map(|_| || ()))));
                eventually("the window fills", || pool.stats().queued == 3);
                pool.shutdown();
                gate.open();
                batch.join().unwrap()
            });
            let refused =
                results.iter().filter(|result| matches!(result, Err(JoinError::ShutDown)));
            assert_eq!((results.len(), refused.count(), pool.stats().completed), (5, 2, 4));
        });
    }
}
