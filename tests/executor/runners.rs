//! How a batch shares its pool: with other tasks, between its own items, and from inside a task.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use pooltask::{Context, Hooks, JoinError, Reject, Task};
use test_support::{Counter, Gate, PATIENCE, eventually, eventually_eq, sized, stall, watchdog};

use crate::fairness::giving_only;
use crate::front::{Front, ORDERS, Order, Work, on_both_fronts};
use crate::probes::{BRIEF, Log, TICK, assert_matches, fate, sleeper};

/// Runs `others` while a batch has thousands of items left, which are slow until `others` has returned.
fn beside_a_large_batch(pool: &Front, others: impl FnOnce()) {
    let (started, is_over) = (Counter::new(), Arc::new(AtomicBool::new(false)));
    let item = |_| {
        let (started, is_over) = (started.clone(), Arc::clone(&is_over));
        move || {
            started.bump();
            thread::sleep(if is_over.load(SeqCst) { Duration::ZERO } else { BRIEF });
        }
    };
    thread::scope(|scope| {
        let batch = scope.spawn(|| pool.invoke_all((0..5_000).map(item), None));
        eventually("every thread has an item", || started.get() >= pool.spec().max());
        others();
        let started = started.get();
        is_over.store(true, SeqCst);
        assert!(batch.join().unwrap().iter().all(Result::is_ok));
        assert!(started < 4_000, "the others waited for {started} items");
    });
}

#[test]
fn submits_get_in_and_run_soon_beside_a_large_batch() {
    on_both_fronts(sized(4, 4, "bounded(64)"), |pool| {
        beside_a_large_batch(pool, || {
            let handles = Vec::from_iter((0..64).map(|n| pool.submit(move || n).unwrap()));
            assert!(handles.into_iter().map(|handle| fate(handle).unwrap()).eq(0..64));
        });
    });
}

#[test]
fn a_batch_that_has_every_thread_of_a_handoff_pool_gives_way() {
    on_both_fronts(sized(2, 2, "handoff").reject(Reject::Block), |pool| {
        beside_a_large_batch(pool, || {
            (0..3).for_each(|_| fate(pool.submit(|| ()).unwrap()).unwrap());
            fate(pool.schedule(|| (), TICK).unwrap()).unwrap();
        });
    });
}

#[test]
fn items_never_expire_behind_each_other() {
    let timeout = Duration::from_millis(400);
    on_both_fronts(sized(2, 2, "bounded(100)").queue_timeout(timeout), |pool| {
        let item = |n| move || thread::sleep(if n < 2 { timeout + BRIEF } else { Duration::ZERO });
        assert!(pool.invoke_all((0..100).map(item), None).iter().all(Result::is_ok));
    });
}

#[test]
fn items_expire_behind_other_tasks() {
    on_both_fronts(sized(1, 1, "bounded(8)"), |pool| {
        let (gate, _) = stall(pool);
        pool.reconfigure([("queue_timeout", "10ms")]).unwrap();
        let results = pool.invoke_all((0..20).map(|_| || ()), None);
        assert!(results.iter().all(|result| matches!(result, Err(JoinError::Expired))));
        assert_eq!(pool.stats().expired, 20);
        gate.open();
    });
}

#[test]
fn a_batch_uses_max_threads_whatever_grow_says() {
    for order in ORDERS {
        on_both_fronts(sized(4, 16, "bounded(100)").set("grow", "queue_first"), |pool| {
            let gate = Gate::new();
            thread::scope(|scope| {
                scope.spawn(|| pool.stream(order, 64, (0..64).map(|_| gate.task())).count());
                gate.await_arrivals(16);
                gate.open();
            });
        });
    }
}

#[test]
fn neighbours_that_wait_for_each_other_meet_among_quick_items() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").build().unwrap();
    let meeting = Arc::new(Barrier::new(2));
    let meet = move |n: u32| (n % 10_000 >= 9_998).then(|| meeting.wait()).map_or(n, |_| n);
    assert!(pool.map(0..30_000, meet).map(Result::unwrap).eq(0..30_000));
}

#[test]
fn the_default_window_does_not_grow_for_slow_items() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let pause = |is_slow: bool| thread::sleep(Duration::from_micros(100) * u32::from(is_slow));
    for is_slow_to_make in [false, true] {
        let read = Counter::new();
        let input = (0..600).inspect(|_| (pause(is_slow_to_make), read.bump()).0);
        for (yielded, _) in pool.map(input, move |_| pause(!is_slow_to_make)).enumerate() {
            assert!(read.get() <= yielded + 64, "{} read after {yielded}", read.get());
        }
    }
}

#[test]
fn a_batch_that_has_ended_holds_no_place() {
    on_both_fronts(sized(2, 2, "handoff"), |pool| {
        for _ in 0..200 {
            assert_eq!(pool.invoke_all((0..5).map(|_| || ()), None).len(), 5);
            let handles = [(); 2].map(|()| pool.try_submit(|| ()).unwrap());
            handles.into_iter().for_each(|handle| fate(handle).unwrap());
        }
    });
}

#[test]
fn each_item_is_a_task_to_hooks_and_figures() {
    let labels = Log::new();
    let log = labels.clone();
    let hooks = Hooks::new().after_task(move |task, _| log.push(task.label.to_owned()));
    let pool = sized(2, 2, "handoff").timing(true).hooks(hooks).build().unwrap();
    assert_eq!(pool.with_label("rows").map(0..3_000, |n| assert_ne!(n, 7)).count(), 3_000);
    let stats = pool.stats();
    assert_eq!((stats.submitted, stats.completed, stats.panicked), (3_000, 2_999, 1));
    assert_eq!(stats.timing.map(|it| (it.wait.count(), it.run.count())), Some((3_000, 3_000)));
    assert_eq!(labels.entries(), vec!["rows"; 3_000]);
}

#[test]
fn items_keep_their_priorities_among_other_tasks() {
    struct Ranked(i32, Log<i32>);

    impl Task for Ranked {
        type Output = ();

        fn run(self, _: &Context) {
            self.1.push(self.0);
        }

        fn priority(&self) -> i32 {
            self.0
        }
    }

    let _watchdog = watchdog();
    let (pool, log) = (sized(1, 1, "priority(8)").build().unwrap(), Log::new());
    let ((gate, _), executor) = (stall(&pool), pool.executor());
    executor.execute(Ranked(0, log.clone())).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| executor.invoke_all([-1, 5, 7].map(|rank| Ranked(rank, log.clone()))));
        eventually_eq("the items to be queued", 4, || pool.stats().queued);
        thread::sleep(BRIEF);
        gate.open();
    });
    assert_eq!(log.await_len(4), [7, 5, 0, -1]);
}

#[test]
fn timed_batches_finish_inside_tasks_that_fill_the_pool() {
    on_both_fronts(sized(4, 4, "bounded(100)"), |pool| {
        let all_inside = Arc::new(Barrier::new(4));
        let parents = [(); 4].map(|()| {
            let (inner, all_inside) = (pool.clone(), Arc::clone(&all_inside));
            let parent = move || {
                all_inside.wait();
                inner.invoke_all((0..10).map(|n| move || n), Some(PATIENCE / 2))
            };
            pool.submit(parent).unwrap()
        });
        for parent in parents {
            assert!(fate(parent).unwrap().into_iter().map(Result::unwrap).eq(0..10));
        }
    });
}

#[test]
fn inside_a_task_invoke_any_does_not_wait_for_a_slow_loser() {
    on_both_fronts(sized(4, 4, "bounded(100)"), |pool| {
        for _ in 0..20 {
            let (inner, gate) = (pool.clone(), Gate::new());
            let racers = [("slow", Some(gate.clone())), ("fast", None)].map(|(name, gate)| {
                move || Ok::<_, ()>(gate.inspect(Gate::pass).map_or(name, |_| name))
            });
            let parent = pool.submit(move || inner.invoke_any(racers.into_iter(), None).unwrap());
            assert_eq!(fate(parent.unwrap()).unwrap(), "fast");
            gate.open();
            pool.wait_idle();
        }
    });
}

#[test]
fn shutdown_now_hands_back_the_items_of_a_batch_inside_a_task() {
    type Racer = Work<Result<(), bool>>;

    let _watchdog = watchdog();
    let (pool, started) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
    let racers = [(); 3].map(|()| sleeper(&started)).map(|sleep| Work::new(|cx| Err(sleep(cx))));
    let executor = pool.executor::<Racer>();
    let parent = pool.submit(move || executor.invoke_any(racers).unwrap_err()).unwrap();
    started.await_arrivals(1);
    assert_eq!(pool.shutdown_now().take::<Racer>().len(), 2);
    let none = fate(parent).unwrap();
    assert_eq!(none.errors, [true]);
    assert_matches!(&none.unfinished[..], [JoinError::ShutDown, JoinError::ShutDown]);
}

#[test]
fn lowering_max_under_a_batch_loses_no_item() {
    on_both_fronts(sized(4, 4, "bounded(2)"), |pool| {
        for (n, result) in (0..).zip(pool.stream(Order::OfInput, 50, (0..2_000).map(|n| move || n)))
        {
            assert_eq!(result.unwrap(), n);
            if n % 100 == 0 {
                pool.reconfigure([("core", 1), ("max", 1 + n / 100 % 4)]).unwrap();
            }
        }
    });
}

#[test]
fn a_batch_takes_no_place_and_discard_oldest_leaves_it_alone() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(2)").reject(Reject::DiscardOldest).build().unwrap();
    let (gate, _) = stall(&pool);
    let (input, mut output) = pool.pipe(|n: u8| n);
    input.send(7).unwrap();
    let [oldest, older, newer] = [(); 3].map(|()| pool.submit(|| ()).unwrap());
    assert_matches!(fate(oldest), Err(JoinError::Discarded));
    gate.open();
    assert_matches!([older, newer].map(fate), [Ok(()), Ok(())]);
    assert_matches!(output.next(), Some(Ok(7)));
}

#[test]
fn items_that_can_get_no_thread_fail_and_do_not_hang() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(2)").hooks(giving_only(0)).build().unwrap();
    let (input, mut output) = pool.pipe(|n: u8| n);
    input.send(7).unwrap();
    assert_matches!(output.next(), Some(Err(JoinError::SpawnFailed)));
    assert_matches!(pool.map(0..3, |n| n).next(), Some(Err(JoinError::SpawnFailed)));
    assert_matches!(pool.scope(|scope| scope.execute(|| ())), Err(JoinError::SpawnFailed));
}

#[test]
fn quick_items_behind_a_stuck_one_run_though_the_input_never_runs_out() {
    const STUCK: usize = 20_000;
    let _watchdog = watchdog();
    let (pool, gate) = (sized(2, 2, "bounded(8)").build().unwrap(), Gate::new());
    let pass = gate.task();
    // Those after the stuck one are slower to run than to make, so the other runner always finds new ones.
    let item = move |n: usize| match n {
        STUCK => (pass(), n).1,
        ..STUCK => n,
        _ => (thread::yield_now(), n).1,
    };
    let results = pool.map_unordered(0.., item).window(4_096).map(Result::unwrap);
    assert_eq!(results.filter(|n| (STUCK..=STUCK + 64).contains(n)).take(64).count(), 64);
    gate.open();
}

#[test]
fn a_result_is_yielded_while_the_next_item_of_its_runner_blocks() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 1, "bounded(8)").build().unwrap(), Gate::new());
    let pass = gate.task();
    let mut results = pool.map(0..30_000, move |n| (n == 20_001).then(&pass).map_or(n, |()| n));
    assert!(results.by_ref().take(20_001).map(Result::unwrap).eq(0..20_001));
    gate.open();
    assert_eq!(results.count(), 9_999);
}

#[test]
fn an_input_may_wait_for_what_its_earlier_items_do() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let (free, buffers) = std::sync::mpsc::channel();
    (0..4).for_each(|_| free.send(()).unwrap());
    let input = (0..5_000).map(|_| buffers.recv().unwrap());
    assert_eq!(pool.map(input, move |buffer| free.send(buffer)).count(), 5_000);
}
