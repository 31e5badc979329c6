//! Where two features meet.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use pooltask::{Hooks, JoinError, PoolRef, Reject};
use test_support::{Counter, Gate, HOUR, eventually, sized, stall, watchdog};

use crate::probes::{BRIEF, Log, assert_matches, fate, thread_name};

type Await = fn(&PoolRef, Box<dyn FnOnce() + Send>);

#[test]
fn a_join_and_a_blocking_submit_that_wait_for_each_other_both_end() {
    let _watchdog = watchdog();
    let waits: [Await; 3] = [
        |pool, task| pool.submit(task).unwrap().join().unwrap(),
        |pool, task| pool.map([task], |task| task()).for_each(Result::unwrap),
        |pool, task| pool.map_unordered([task], |task| task()).for_each(Result::unwrap),
    ];
    for wait in waits {
        let full = sized(1, 1, "handoff").reject(Reject::Block).build().unwrap();
        let other = sized(1, 1, "unbounded").build().unwrap();
        let (back, other, ran) = (full.view(), other.view(), Counter::new());
        let follow_up = ran.task();
        let child = Box::new(move || back.execute(follow_up).unwrap());
        fate(full.submit(move || wait(&other, child)).unwrap()).unwrap();
        full.wait_idle();
        assert_eq!(ran.get(), 1);
    }
}

#[test]
fn a_join_that_closes_a_cycle_frees_the_submitter_that_was_already_waiting() {
    let _watchdog = watchdog();
    let full = sized(1, 1, "handoff").reject(Reject::Block).build().unwrap();
    let other = sized(1, 1, "unbounded").build().unwrap();
    let (back, other) = (full.view(), other.view());
    let parent = move || {
        let child = other.submit(move || back.execute(|| ()).unwrap()).unwrap();
        // No wait of this thread's is in the graph while the child falls asleep.
        thread::sleep(BRIEF);
        child.join().unwrap();
    };
    fate(full.submit(parent).unwrap()).unwrap();
}

#[test]
fn a_timed_shutdown_does_not_wait_for_a_thread_locals_destructor() {
    struct Stuck(Gate);

    impl Drop for Stuck {
        fn drop(&mut self) {
            self.0.pass();
        }
    }

    thread_local!(static LOCAL: RefCell<Option<Stuck>> = const { RefCell::new(None) });

    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 1, "unbounded").build().unwrap(), Gate::new());
    let stuck = Stuck(gate.clone());
    fate(pool.submit(|| LOCAL.set(Some(stuck))).unwrap()).unwrap();
    assert!(pool.shutdown_timeout(BRIEF).is_clean());
    gate.await_arrivals(1);
    gate.open();
}

#[test]
fn a_batch_yields_a_result_without_filling_its_window_from_a_slow_input() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let input = |read: &Counter| {
        let (read, pool) = (read.clone(), pool.view());
        std::iter::from_fn(move || {
            pool.wait_idle();
            thread::sleep(Duration::from_millis(20));
            Some(read.bump() - 1)
        })
    };
    let (ordered, unordered) = (Counter::new(), Counter::new());
    assert_eq!(pool.map(input(&ordered), |n| n).next().unwrap().unwrap(), 0);
    assert_eq!(pool.map_unordered(input(&unordered), |n| n).next().unwrap().unwrap(), 0);
    // The first result is there once the second task has finished, which the third read awaits.
    assert!(ordered.get() <= 3 && unordered.get() <= 3, "{ordered:?} {unordered:?}");
}

#[test]
fn under_a_queue_timeout_a_batch_queues_only_a_task_for_each_thread() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").queue_timeout(HOUR).build().unwrap();
    let gate = Gate::new();
    thread::scope(|scope| {
        let pass = gate.task();
        scope.spawn(|| assert!(pool.map(0..100, move |_| pass()).next().unwrap().is_ok()));
        gate.await_arrivals(2);
        eventually("the window is full", || pool.stats().queued >= 2);
        thread::sleep(BRIEF);
        assert_eq!(pool.stats().queued, 2);
        gate.open();
    });
}

#[test]
fn a_timer_that_is_due_survives_the_drop_of_its_pool() {
    let _watchdog = watchdog();
    for _ in 0..50 {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let timer = pool.schedule(|| 7, Duration::ZERO).unwrap();
        drop(pool);
        assert_eq!(fate(timer).unwrap(), 7);
    }
}

#[test]
fn a_hook_on_the_timer_thread_neither_runs_a_task_nor_waits_for_room() {
    let _watchdog = watchdog();
    for policy in [Reject::CallerRuns, Reject::Block] {
        let (view, ran_on, refusals) =
            (Arc::new(OnceLock::<PoolRef>::new()), Log::new(), Counter::new());
        let (own_pool, log) = (Arc::clone(&view), ran_on.clone());
        let hooks = Hooks::new().on_dropped(move |_, _, _| {
            if refusals.bump() == 1 {
                own_pool.wait().reconfigure([("queue_timeout", "none")]).unwrap();
                let log = log.clone();
                own_pool.wait().execute(move || log.push(thread_name())).unwrap();
            }
        });
        let pool = sized(1, 1, "handoff").reject(policy).hooks(hooks).build().unwrap();
        view.set(pool.view()).unwrap();
        let (gate, _) = stall(&pool);
        pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
        assert_matches!(
            fate(pool.schedule(|| (), Duration::ZERO).unwrap()),
            Err(JoinError::Expired)
        );
        gate.open();
        assert_eq!(ran_on.await_len(1), ["test-1"]);
    }
}
