//! Tasks that wait for other tasks of their own pool.

use std::time::{Duration, Instant};

use pooltask::{Cancel, Context, JoinError, Reject};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually, sized, stall, watchdog};

use crate::front::{Front, ORDERS, Value, Work, on_both_fronts};
use crate::probes::{BRIEF, Log, assert_matches, fate, thread_name};

/// Runs `parent` as a task of the pool.
#[track_caller]
fn inside<R: Value>(pool: &Front, parent: impl FnOnce(&Front) -> R + Value) -> R {
    let view = pool.clone();
    fate(pool.submit(move || parent(&view)).unwrap()).unwrap()
}

#[test]
fn four_parents_each_join_a_child() {
    on_both_fronts(sized(4, 16, "bounded(100)"), |pool| {
        let gate = Gate::new();
        let parents = [0, 1, 2, 3].map(|n| {
            let (view, pass) = (pool.clone(), gate.task());
            let parent = move || {
                pass();
                view.submit(move || n).unwrap().join().unwrap()
            };
            pool.submit(parent).unwrap()
        });
        gate.await_arrivals(4);
        gate.open();
        assert_eq!(parents.map(|parent| fate(parent).unwrap()), [0, 1, 2, 3]);
        assert_eq!((pool.stats().largest, pool.stats().completed), (4, 8));
    });
}

#[test]
fn a_joiner_runs_the_task_that_it_joins_and_no_other() {
    for queue in ["bounded(3)", "unbounded", "priority(3)"] {
        on_both_fronts(sized(1, 1, queue), |pool| {
            let ran = Log::new();
            let log = ran.clone();
            inside(pool, move |pool| {
                let [_, joined, _] =
                    ["before", "joined", "after"].map(|n| pool.submit(log.task(n)));
                joined.unwrap().join().unwrap();
                log.push("parent");
            });
            assert_eq!(ran.await_len(4), ["joined", "parent", "before", "after"]);
        });
    }
}

#[test]
fn a_tree_of_joins_runs_each_task_once_on_a_pool_of_any_size() {
    fn leaves(pool: &Front, depth: u32) -> usize {
        let child = |_| {
            let view = pool.clone();
            pool.submit(move || if depth == 1 { 1 } else { leaves(&view, depth - 1) }).unwrap()
        };
        [(); 2].map(child).into_iter().map(|child| child.join().unwrap()).sum()
    }

    let sizes = [
        (1, "handoff"),
        (1, "unbounded"),
        (3, "bounded(2)"),
        (3, "bounded(8)"),
        (3, "priority(9)"),
    ];
    for (threads, queue) in sizes {
        for reject in [Reject::Block, Reject::CallerRuns] {
            on_both_fronts(sized(threads, threads, queue).reject(reject), |pool| {
                assert_eq!(inside(pool, |pool| leaves(pool, 12)), 4_096);
                assert_eq!(pool.stats().completed, 8_191);
            });
        }
    }
}

#[test]
fn a_thread_from_outside_never_runs_what_it_joins() {
    let _watchdog = watchdog();
    let [pool, other] = [(); 2].map(|()| sized(1, 1, "bounded(1)").build().unwrap());
    let (gate, _) = stall(&pool);
    let queued = pool.submit(|| ()).unwrap();
    let joiner = other.submit(|| queued.join()).unwrap();
    assert!(!joiner.wait_timeout(BRIEF));
    gate.open();
    fate(joiner).unwrap().unwrap();
}

#[test]
fn a_timed_wait_runs_nothing_that_could_outlast_it() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        inside(pool, |pool| {
            assert!(!pool.submit(|| ()).unwrap().wait_timeout(BRIEF));
        });
    });
}

#[test]
fn a_child_has_its_own_panic_and_its_own_cancel() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let (view, gate) = (pool.clone(), Gate::new());
        let pass = gate.task();
        let parent = pool.submit_with(move |cx| {
            pass();
            let failed = view.submit::<()>(|| panic!("boom")).unwrap().join();
            assert_matches!(failed, Err(JoinError::Panicked(_)));
            (view.submit_with(Context::is_cancelled).unwrap().join().unwrap(), cx.is_cancelled())
        });
        let parent = parent.unwrap();
        gate.await_arrivals(1);
        assert_eq!(parent.cancel(), Cancel::Requested);
        gate.open();
        assert_eq!(fate(parent).unwrap(), (false, true));
        assert_eq!((pool.stats().completed, pool.stats().panicked), (2, 1));
    });
}

#[test]
fn a_child_that_is_queued_at_a_shutdown_is_still_joined() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let output = inside(pool, |pool| {
            let child = pool.submit(|| 7).unwrap();
            pool.shutdown();
            child.join()
        });
        assert_eq!(output.unwrap(), 7);
    });
}

#[test]
fn every_kind_of_batch_finishes_inside_a_full_pool() {
    for (threads, queue) in [(1, "handoff"), (1, "bounded(2)"), (3, "priority(2)")] {
        on_both_fronts(sized(threads, threads, queue), |pool| {
            let parent = |pool: Front| {
                let tasks = || (0..100).map(|n| move || n);
                let mut sums =
                    Vec::from_iter(ORDERS.map(|o| pool.stream(o, 8, tasks()).flatten().sum()));
                sums.push(pool.invoke_all(tasks(), None).into_iter().flatten().sum());
                let only_last = (0..100).map(|n| move || if n == 99 { Ok(4_950) } else { Err(()) });
                sums.push(pool.invoke_any(only_last, None).unwrap());
                sums
            };
            let parents = (0..threads).map(|_| pool.clone()).map(|view| move || parent(view));
            for sums in pool.invoke_all(parents, None) {
                assert_eq!(sums.unwrap(), [4_950; 4]);
            }
        });
    }
}

#[test]
fn a_batch_runs_only_its_own_tasks() {
    for order in ORDERS {
        on_both_fronts(sized(1, 1, "unbounded"), |pool| {
            let stranger = Counter::new();
            let strangers_run = inside(pool, move |pool| {
                pool.execute(stranger.task()).unwrap();
                assert_eq!(pool.stream(order, 4, (0..50).map(|_| || ())).flatten().count(), 50);
                stranger.get()
            });
            assert_eq!(strangers_run, 0);
        });
    }
}

#[test]
fn invoke_any_cancels_a_loser_that_its_own_worker_is_running() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let ((other_worker, _), view) = (stall(&pool), pool.view());
    let loser = Work::new(move |cx| {
        other_worker.open();
        Err(cx.sleep(HOUR))
    });
    let parent = pool.submit(move || view.executor().invoke_any([loser, Work::new(|_| Ok(7))]));
    let parent = parent.unwrap();
    let has_ended = parent.wait_timeout(PATIENCE);
    pool.shutdown_now();
    assert!(has_ended, "the loser was never cancelled");
    assert_eq!(parent.join().unwrap().unwrap(), 7);
}

#[test]
fn a_worker_that_joins_a_timer_runs_it_when_it_is_due() {
    for queue in ["handoff", "bounded(1)"] {
        on_both_fronts(sized(1, 1, queue), |pool| {
            inside(pool, |pool| {
                for delay in [Duration::ZERO, BRIEF] {
                    let start = Instant::now();
                    let timer = pool.schedule(move || (start.elapsed(), thread_name()), delay);
                    let (waited, ran_on) = timer.unwrap().join().unwrap();
                    assert!(waited >= delay && ran_on == "test-1", "{waited:?} on {ran_on}");
                }
            });
        });
    }
}

#[test]
fn a_worker_that_races_the_timer_thread_runs_each_timer_once() {
    on_both_fronts(sized(2, 2, "bounded(1)"), |pool| {
        let runs = inside(pool, |pool| {
            let runs = Counter::new();
            for micros in (0..60).cycle().take(1_500) {
                pool.schedule(runs.task(), Duration::from_micros(micros)).unwrap().join().unwrap();
            }
            runs.get()
        });
        assert_eq!(runs, 1_500);
    });
}

#[test]
fn a_shutdown_releases_a_worker_that_joins_a_far_timer() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let view = pool.clone();
        let parent = pool.submit(move || view.schedule(|| (), HOUR).unwrap().join()).unwrap();
        eventually("the timer is set", || pool.stats().scheduled == 1);
        pool.shutdown();
        assert_matches!(fate(parent), Ok(Err(JoinError::ShutDown)));
    });
}
