//! `on_dropped` gets each accepted task that the pool itself drops, and no other.

use std::time::Duration;

use pooltask::{Context, Hooks, JoinError, Reject, Task, ThreadPool, ThreadPoolBuilder};
use test_support::{
    Counter, Gate, HOUR, PATIENCE, balanced_stats, eventually, sized, stall, watchdog,
};

use crate::probes::{BRIEF, Log, TICK, assert_matches, fate};

#[derive(Clone)]
struct Letter(u32);

impl Task for Letter {
    type Output = ();

    fn run(self, _: &Context) {}

    fn type_label() -> &'static str {
        "letter"
    }
}

/// Plays `scene` on a pool whose one worker is stalled, and returns what the hook was given.
fn dead_letters(
    builder: ThreadPoolBuilder,
    scene: impl FnOnce(&ThreadPool, &Log<String>),
) -> Vec<String> {
    let (_watchdog, letters) = (watchdog(), Log::new());
    let log = letters.clone();
    let hooks = Hooks::new().on_dropped(move |task, reason, mut unstarted| {
        let numbers = Vec::from_iter(unstarted.take().into_iter().map(|Letter(number)| number));
        log.push(format!("{} {numbers:?} {reason:?}", task.label));
    });
    let pool = builder.hooks(hooks).build().unwrap();
    let ((gate, _), view) = (stall(&pool), pool.view());
    scene(&pool, &letters);
    gate.open();
    drop(pool);
    // The drop does not wait after a shutdown that timed out.
    assert!(view.await_termination(PATIENCE));
    assert_eq!(balanced_stats(&view).other_panics, 0);
    letters.entries()
}

fn expire(pool: &ThreadPool) {
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
}

#[test]
fn a_discarded_task_reaches_the_hook() {
    for (policy, number) in [(Reject::Discard, 2), (Reject::DiscardOldest, 1)] {
        let send = |pool: &ThreadPool, _: &_| {
            (1..=2).for_each(|n| pool.executor().execute(Letter(n)).unwrap())
        };
        assert_eq!(
            dead_letters(sized(1, 1, "bounded(1)").reject(policy), send),
            [format!("letter [{number}] Discarded")]
        );
    }
}

#[test]
fn an_expired_task_reaches_the_hook_before_its_handle_resolves() {
    for queue in ["bounded(1)", "handoff"] {
        dead_letters(sized(1, 1, queue).reject(Reject::Block), |pool, letters| {
            expire(pool);
            let (executor, keyed) = (pool.executor(), pool.with_order_key(1).executor());
            assert_matches!(fate(executor.submit(Letter(1)).unwrap()), Err(JoinError::Expired));
            assert_matches!(
                fate(executor.schedule(Letter(2), TICK).unwrap()),
                Err(JoinError::Expired)
            );
            assert_matches!(&executor.invoke_all([Letter(3)])[..], [Err(JoinError::Expired)]);
            assert_matches!(&keyed.invoke_all([Letter(4)])[..], [Err(JoinError::Expired)]);
            assert_eq!(letters.entries(), [1, 2, 3, 4].map(|n| format!("letter [{n}] Expired")));
        });
    }
}

#[test]
fn a_timer_reaches_it_unless_it_is_taken_from_a_report() {
    type End = fn(&ThreadPool);
    let ends: [(End, usize); 6] = [
        (|_| (), 1),
        (|pool| pool.shutdown(), 1),
        (|pool| drop(pool.shutdown_now()), 1),
        (|pool| drop(pool.shutdown_timeout(Duration::ZERO)), 1),
        (|pool| drop(pool.shutdown_now().take::<Letter>()), 0),
        (|pool| drop(pool.shutdown_timeout(Duration::ZERO).take::<Letter>()), 0),
    ];
    for (end, count) in ends {
        let letters = dead_letters(sized(1, 1, "bounded(1)"), |pool, _| {
            pool.executor().schedule(Letter(1), HOUR).unwrap();
            end(pool);
        });
        assert_eq!(letters, vec!["letter [1] ShutDown"; count]);
    }
}

#[test]
fn queued_tasks_that_nobody_takes_from_a_report_reach_it_in_order() {
    let ends: [fn(&ThreadPool); 2] =
        [|pool| _ = pool.shutdown_now(), |pool| _ = pool.shutdown_timeout(Duration::ZERO)];
    for end in ends {
        let letters = dead_letters(sized(1, 1, "unbounded"), |pool, _| {
            (1..=2).for_each(|n| pool.executor().execute(Letter(n)).unwrap());
            end(pool);
        });
        assert_eq!(letters, ["letter [1] ShutDown", "letter [2] ShutDown"]);
    }
}

#[test]
fn it_gets_no_task_that_was_refused_or_cancelled_no_tick_and_nothing_that_borrows() {
    let letters = dead_letters(sized(1, 1, "bounded(1)"), |pool, _| {
        let queued = pool.executor().submit(Letter(1)).unwrap();
        pool.executor().submit(Letter(2)).unwrap_err();
        queued.cancel();
        expire(pool);
        let series =
            pool.executor().schedule_at_fixed_rate(Letter(3), Duration::ZERO, 5 * TICK).unwrap();
        eventually("ticks are dropped", || series.skipped() > 1);
        assert_matches!(pool.scope(|scope| scope.execute(|| ())), Err(JoinError::Expired));
    });
    assert_eq!(letters, [""; 0]);
}

#[test]
fn a_panic_in_the_hook_still_resolves_the_handle() {
    let hooks = Hooks::new().on_dropped(|_, _, _| panic!("no room for dead letters"));
    let pool =
        sized(1, 1, "bounded(1)").reject(Reject::DiscardOldest).hooks(hooks).build().unwrap();
    let (gate, _) = stall(&pool);
    let [evicted, _] = [1, 2].map(|n| pool.executor().submit(Letter(n)).unwrap());
    assert_matches!(fate(evicted), Err(JoinError::Discarded));
    assert_eq!(pool.stats().other_panics, 1);
    gate.open();
}

#[test]
fn a_pool_terminates_only_once_the_hook_has_returned() {
    let _watchdog = watchdog();
    let hook = Gate::new();
    let inside = hook.clone();
    let hooks = Hooks::new().on_dropped(move |_, _, _| inside.pass());
    let pool = sized(1, 1, "bounded(8)").hooks(hooks).build().unwrap();
    let (gate, _) = stall(&pool);
    pool.execute(|| ()).unwrap();
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    hook.await_arrivals(1);
    pool.shutdown();
    gate.open();
    assert!(!pool.await_termination(BRIEF));
    hook.open();
    assert!(pool.await_termination(PATIENCE));
}

#[test]
fn it_gets_the_task_of_a_future_and_an_item_that_would_deadlock() {
    let _watchdog = watchdog();
    let dropped = Counter::new();
    let counter = dropped.clone();
    let hooks = Hooks::new().on_dropped(move |_, _, _| _ = counter.bump());
    let pool = sized(1, 1, "handoff").reject(Reject::Discard).hooks(hooks).build().unwrap();
    let keyed = pool.with_order_key(1);
    let inner = keyed.clone();
    let results = fate(keyed.submit(move || inner.invoke_all([|| ()])).unwrap()).unwrap();
    assert_matches!(&results[..], [Err(JoinError::WouldDeadlock)]);
    pool.wait_idle();
    let (gate, _) = stall(&pool);
    futures_executor::block_on(pool.run(|| ())).unwrap_err();
    assert_eq!(dropped.get(), 2);
    gate.open();
}
