//! Priority queues.

use std::cmp::Reverse;
use std::time::Duration;

use pooltask::{Context, JoinError, Reject, Task, ThreadPoolBuilder};
use test_support::{eventually, sized, stall, watchdog};

use crate::front::{Front, on_both_fronts};
use crate::probes::{Log, assert_matches};

/// Submits a task of each priority behind a stalled worker. Returns the positions of those that
/// ran, in the order that they did.
fn run_order(pool: &Front, priorities: &[i32]) -> Vec<usize> {
    let ((gate, _), ran) = (stall(pool), Log::new());
    for (position, &priority) in priorities.iter().enumerate() {
        pool.submit_at(priority, ran.task(position)).unwrap();
    }
    gate.open();
    pool.wait_idle();
    ran.entries()
}

fn evicting(bound: usize) -> ThreadPoolBuilder {
    sized(1, 1, &format!("priority({bound})")).reject(Reject::DiscardOldest)
}

#[test]
fn six_tasks_of_equal_priority_run_in_submission_order() {
    on_both_fronts(sized(1, 1, "priority(6)"), |pool| {
        assert_eq!(run_order(pool, &[3; 6]), [0, 1, 2, 3, 4, 5]);
    });
}

#[test]
fn higher_runs_first_and_equals_stay_in_order() {
    on_both_fronts(sized(1, 1, "priority(unbounded)"), |pool| {
        let levels = [0, i32::MIN, 7, -1, i32::MAX];
        let priorities = Vec::from_iter((0..500).map(|n: usize| levels[n * n % 13 % 5]));
        let mut expected = Vec::from_iter(0..500);
        expected.sort_by_key(|&position| Reverse(priorities[position]));
        assert_eq!(run_order(pool, &priorities), expected);
    });
}

#[test]
fn other_queues_ignore_priority() {
    on_both_fronts(sized(1, 1, "bounded(3)"), |pool| {
        assert_eq!(run_order(pool, &[1, 3, 2]), [0, 1, 2]);
    });
}

#[test]
fn other_queues_never_ask_for_a_priority() {
    struct Unranked;

    impl Task for Unranked {
        type Output = ();

        fn run(self, _: &Context) {}

        fn priority(&self) -> i32 {
            unreachable!("the queue has no use for it")
        }
    }

    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    pool.executor().submit(Unranked).unwrap().join().unwrap();
}

#[test]
fn the_default_priority_is_zero() {
    struct Plain(Log<&'static str>);

    impl Task for Plain {
        type Output = ();

        fn run(self, _: &Context) {
            self.0.push("default");
        }
    }

    let _watchdog = watchdog();
    let (pool, ran) = (sized(1, 1, "priority(3)").build().unwrap(), Log::new());
    let (gate, _) = stall(&pool);
    pool.with_priority(0).execute(ran.task("earlier")).unwrap();
    pool.executor().execute(Plain(ran.clone())).unwrap();
    pool.with_priority(0).execute(ran.task("later")).unwrap();
    gate.open();
    assert_eq!(ran.await_len(3), ["earlier", "default", "later"]);
}

#[test]
fn discard_oldest_evicts_the_oldest_of_the_lowest_priority() {
    on_both_fronts(evicting(3), |pool| {
        assert_eq!(run_order(pool, &[5, 1, 1, 3]), [0, 3, 2]);
        assert_eq!(run_order(pool, &[5, 1, 1, 1]), [0, 2, 3]);
        assert_eq!(pool.stats().discarded, 2);
    });
}

#[test]
fn discard_oldest_drops_a_newcomer_that_is_lower_than_all() {
    on_both_fronts(evicting(2), |pool| assert_eq!(run_order(pool, &[2, 1, 0]), [0, 1]));
}

#[test]
fn discard_oldest_looks_past_cancelled_tasks() {
    on_both_fronts(evicting(2), |pool| {
        let (gate, _) = stall(pool);
        for priority in [0, 5] {
            pool.submit_at(priority, || ()).unwrap().cancel();
        }
        let [oldest, kept, low] =
            [5, 5, 1].map(|priority| pool.submit_at(priority, || ()).unwrap());
        assert!(low.is_finished() && !oldest.is_finished());
        let newest = pool.submit_at(5, || ()).unwrap();
        gate.open();
        assert_matches!(
            [oldest, kept, low, newest].map(|task| task.join()),
            [Err(JoinError::Discarded), Ok(()), Err(JoinError::Discarded), Ok(())]
        );
    });
}

#[test]
fn a_sweep_keeps_the_order_of_priorities() {
    on_both_fronts(sized(1, 1, "priority(unbounded)"), |pool| {
        let ((gate, _), ran) = (stall(pool), Log::new());
        for n in 0..600 {
            let handle = pool.submit_at(n % 3, ran.task((Reverse(n % 3), n))).unwrap();
            if n % 10 != 0 {
                handle.cancel();
            }
        }
        gate.open();
        assert!(ran.await_len(60).is_sorted());
    });
}

#[test]
fn a_views_priority_replaces_the_tasks_own_and_reaches_timers() {
    struct Urgent(Log<&'static str>, &'static str);

    impl Task for Urgent {
        type Output = ();

        fn run(self, _: &Context) {
            self.0.push(self.1);
        }

        fn priority(&self) -> i32 {
            9
        }
    }

    let _watchdog = watchdog();
    let (pool, ran) = (sized(1, 1, "priority(8)").build().unwrap(), Log::new());
    let (gate, _) = stall(&pool);
    pool.with_priority(-1).executor().execute(Urgent(ran.clone(), "demoted")).unwrap();
    pool.execute(ran.task("plain")).unwrap();
    pool.with_priority(5).schedule(ran.task("closure timer"), Duration::ZERO).unwrap();
    pool.executor().schedule(Urgent(ran.clone(), "typed timer"), Duration::ZERO).unwrap();
    // The timer thread seats one task after another, so the first two are in the queue by then.
    pool.with_priority(-2).schedule(|| (), Duration::ZERO).unwrap();
    eventually("the timers are queued", || pool.stats().queued == 5);
    gate.open();
    assert_eq!(ran.await_len(4), ["typed timer", "closure timer", "plain", "demoted"]);
}
