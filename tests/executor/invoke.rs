//! `invoke_all` and `invoke_any`, with their timed forms.

use std::time::{Duration, Instant};

use pooltask::JoinError;
use test_support::{Counter, Gate, HOUR, sized, stall, watchdog};

use crate::front::{Work, on_both_fronts};
use crate::probes::{BRIEF, assert_matches, doomed, sleeper};

const UNREACHED_LIMITS: [Option<Duration>; 3] = [None, Some(HOUR), Some(Duration::MAX)];

#[test]
fn invoke_all_gives_each_task_its_result_in_order() {
    on_both_fronts(sized(3, 3, "handoff"), |pool| {
        for limit in UNREACHED_LIMITS {
            let results = pool.invoke_all([1, 2, 0, 3].into_iter().map(|n| move || 6 / n), limit);
            assert_matches!(&results[..], [Ok(6), Ok(3), Err(JoinError::Panicked(_)), Ok(2)]);
            assert!(pool.invoke_all(std::iter::empty::<fn()>(), limit).is_empty());
        }
    });
}

#[test]
fn a_timed_invoke_all_drops_the_tasks_that_are_queued_or_yet_to_be() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        for limit in [Duration::ZERO, BRIEF] {
            let ((gate, stalled), drops, start) = (stall(pool), Counter::new(), Instant::now());
            let results = pool.invoke_all((0..5).map(|_| doomed(&drops)), Some(limit));
            assert!(start.elapsed() >= limit);
            assert_eq!((results.len(), drops.get(), pool.stats().queued), (5, 5, 0));
            results.iter().for_each(|result| assert_matches!(result, Err(JoinError::TimedOut)));
            gate.open();
            stalled.join().unwrap();
        }
    });
}

#[test]
fn a_timed_invoke_all_keeps_what_finished_and_asks_the_rest_to_stop() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    // On a loaded machine a short limit can pass before the quick task has run.
    let mut limits = (0..10).map(|doublings| BRIEF * (1 << doublings));
    assert!(limits.any(|limit| {
        let tasks = [Work::new(sleeper(&Gate::new())), Work::new(|_| true)];
        let results = pool.executor().invoke_all_timeout(tasks, limit);
        pool.wait_idle();
        assert_matches!(&results[0], Err(JoinError::TimedOut));
        matches!(results[1], Ok(true))
    }));
}

#[test]
fn invoke_any_passes_over_failures_and_panics() {
    on_both_fronts(sized(2, 2, "handoff"), |pool| {
        for limit in UNREACHED_LIMITS {
            let tasks = (0_u32..).map(|n| {
                move || match n {
                    1 => panic!("boom"),
                    200 => Ok(n),
                    _ => Err(n),
                }
            });
            assert_eq!(pool.invoke_any(tasks, limit).unwrap(), 200);
        }
    });
}

#[test]
fn invoke_any_cancels_the_losers() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let tasks =
        (0..6).map(|n| Work::new(move |cx| if n == 1 { Ok(n) } else { Err(cx.sleep(HOUR)) }));
    assert_eq!(pool.executor().invoke_any(tasks).unwrap(), 1);
    pool.wait_idle();
    assert!(pool.stats().cancelled >= 3, "{:?}", pool.stats());
}

#[test]
fn invoke_any_with_no_success_gives_every_failure() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let tasks = [2, 0, 3].into_iter().map(|n| move || Err::<(), _>(6 / n));
        let none = pool.invoke_any(tasks, None).unwrap_err();
        let mut errors = none.errors.clone();
        errors.sort_unstable();
        assert_eq!((errors, none.timed_out), (vec![2, 3], false));
        assert_matches!(&none.unfinished[..], [JoinError::Panicked(_)]);
        assert!(none.to_string().starts_with("no task succeeded; 3 failed"), "{none}");

        let none = pool.invoke_any(std::iter::empty::<fn() -> Result<(), u8>>(), None);
        assert_eq!(none.unwrap_err().to_string(), "no task succeeded; none was given");
    });
}

#[test]
fn a_timed_invoke_any_gives_up_and_leaves_nothing_queued() {
    for queue in ["handoff", "bounded(2)", "unbounded"] {
        on_both_fronts(sized(1, 1, queue), |pool| {
            let ((gate, _), start) = (stall(pool), Instant::now());
            let tasks = std::iter::repeat(|| Ok::<(), u8>(()));
            let none = pool.invoke_any(tasks, Some(BRIEF)).unwrap_err();
            assert!(none.timed_out && start.elapsed() >= BRIEF);
            assert_eq!(none.to_string(), "no task succeeded in time");
            assert_eq!(pool.stats().queued, 0);
            gate.open();
        });
    }
}
