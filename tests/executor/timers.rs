//! One-shot timers.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Cancel, JoinError, Reject, RejectReason};
use test_support::{
    Counter, Gate, HOUR, balanced_stats, eventually, refusing, sized, stall, watchdog,
};

use crate::front::{Work, on_both_fronts};
use crate::probes::{
    BRIEF, Log, Stepped, TICK, assert_matches, doomed, fate, sleeper, thread_name,
};

#[test]
fn a_timer_fires_on_a_worker_and_never_early() {
    on_both_fronts(sized(0, 2, "bounded(4)"), |pool| {
        let delays = (0..300).map(|n| Duration::from_micros(n * 7_919 % 40_000));
        let timers = delays.map(|delay| {
            let start = Instant::now();
            (delay, pool.schedule(move || (start.elapsed(), thread_name()), delay).unwrap())
        });
        for (delay, handle) in Vec::from_iter(timers) {
            let (waited, ran_on) = fate(handle).unwrap();
            assert!(waited >= delay, "{waited:?} of {delay:?}");
            assert!(["test-1", "test-2"].contains(&&*ran_on), "{ran_on}");
        }
    });
}

#[test]
fn timers_with_one_delay_fire_in_the_order_given() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let ran = Log::new();
        (0..200).for_each(|n| drop(pool.schedule(ran.task(n), BRIEF).unwrap()));
        assert_eq!(ran.await_len(200), Vec::from_iter(0..200));
    });
}

#[test]
fn a_near_timer_does_not_wait_for_a_far_one() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let far = pool.schedule(|| (), HOUR).unwrap();
        for _ in 0..20 {
            fate(pool.schedule(|| (), TICK).unwrap()).unwrap();
        }
        assert!(!far.is_finished());
    });
}

#[test]
fn any_delay_is_valid() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let nanos = [u64::MAX / 2, u64::MAX - 1, u64::MAX].map(Duration::from_nanos);
        for delay in nanos.into_iter().chain([Duration::from_secs(u64::MAX), Duration::MAX]) {
            let far = pool.schedule(|| (), delay).unwrap();
            fate(pool.schedule(|| (), Duration::ZERO).unwrap()).unwrap();
            assert_eq!(far.cancel(), Cancel::Removed, "{delay:?}");
        }
    });
}

#[test]
fn a_pending_timer_holds_no_room() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        (0..10).for_each(|_| drop(pool.schedule(|| (), HOUR).unwrap()));
        pool.wait_idle();
        let stats = balanced_stats(pool);
        assert_eq!((stats.scheduled, stats.queued, stats.threads), (10, 0, 0));
        fate(pool.try_submit(|| ()).unwrap()).unwrap();
    });
}

#[test]
fn a_due_timer_waits_for_room_whatever_the_policy() {
    for reject in [Reject::Abort, Reject::Discard, Reject::DiscardOldest, Reject::CallerRuns] {
        on_both_fronts(sized(1, 1, "bounded(1)").reject(reject), |pool| {
            let (gate, _) = stall(pool);
            let queued = pool.submit(|| ()).unwrap();
            let due = [(); 3].map(|()| pool.schedule(thread_name, Duration::ZERO).unwrap());
            assert!(!due[0].wait_timeout(BRIEF));
            assert_eq!((pool.stats().scheduled, pool.stats().queued), (3, 1));
            gate.open();
            fate(queued).unwrap();
            assert_eq!(due.map(|timer| fate(timer).unwrap()), ["test-1"; 3]);
        });
    }
}

#[test]
fn a_due_timer_takes_room_that_a_change_of_settings_makes() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let (gate, _) = stall(pool);
        let due = pool.schedule(|| (), Duration::ZERO).unwrap();
        assert!(!due.wait_timeout(BRIEF));
        pool.reconfigure([("max", 2)]).unwrap();
        fate(due).unwrap();
        gate.open();
    });
}

#[test]
fn a_cancelled_due_timer_leaves_its_room_to_the_next_in_line() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::Block), |pool| {
        let (gate, _) = stall(pool);
        let due = pool.schedule(|| (), Duration::ZERO).unwrap();
        assert!(!due.wait_timeout(BRIEF));
        let next = Stepped::pending(pool.submit_async(|| ()));
        assert_eq!(due.cancel(), Cancel::Removed);
        gate.open();
        next.finish().unwrap();
    });
}

#[test]
fn a_due_timer_outlasts_a_refused_thread() {
    let _watchdog = watchdog();
    let (hooks, _) = refusing(|attempt| attempt == 1);
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    assert_eq!(fate(pool.schedule(|| 7, Duration::ZERO).unwrap()).unwrap(), 7);
    assert_eq!(balanced_stats(&pool).submitted, 1);
}

#[test]
fn a_cancelled_timer_is_gone_at_once_whether_pending_or_queued() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let ((gate, _), drops) = (stall(pool), Counter::new());
        let timers = [HOUR, Duration::ZERO].map(|delay| pool.schedule(doomed(&drops), delay));
        eventually("one is queued", || pool.stats().queued == 1);
        for timer in timers.map(Result::unwrap) {
            assert_eq!(timer.cancel(), Cancel::Removed);
            assert_matches!(timer.join(), Err(JoinError::Cancelled));
        }
        assert_eq!((drops.get(), pool.stats().scheduled, pool.stats().cancelled), (2, 0, 2));
        gate.open();
    });
}

#[test]
fn a_timer_that_is_running_hears_a_cancel() {
    let _watchdog = watchdog();
    let (pool, started) = (sized(1, 1, "handoff").build().unwrap(), Gate::new());
    let timer = pool.executor().schedule(Work::new(sleeper(&started)), TICK).unwrap();
    started.await_arrivals(1);
    assert_eq!(timer.cancel(), Cancel::Requested);
    assert!(fate(timer).unwrap());
}

#[test]
fn dropping_the_pool_does_not_wait_for_a_timer() {
    let _watchdog = watchdog();
    let (pool, drops) = (sized(1, 1, "handoff").build().unwrap(), Counter::new());
    let closure = pool.schedule(doomed(&drops), HOUR).unwrap();
    let typed = Stepped::pending(pool.executor().schedule(Work::new(|_| ()), HOUR).unwrap());
    drop(pool);
    assert!(closure.is_finished() && drops.get() == 1);
    assert_matches!(closure.join(), Err(JoinError::ShutDown));
    assert_matches!(typed.finish(), Err(JoinError::ShutDown));
}

#[test]
fn a_shutdown_runs_due_timers_resolves_the_others_and_refuses_new_ones() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let (gate, _) = stall(pool);
        let [due, far] = [Duration::ZERO, HOUR].map(|delay| pool.schedule(|| (), delay).unwrap());
        pool.shutdown();
        assert_matches!(fate(far), Err(JoinError::ShutDown));
        assert_matches!(pool.schedule(|| (), TICK), Err(RejectReason::ShutDown));
        assert_eq!((pool.stats().returned, pool.stats().rejected), (1, 1));
        gate.open();
        fate(due).unwrap();
    });
}

#[test]
fn shutdown_now_hands_back_the_queue_and_then_the_timers_by_time() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let ((gate, _), ran) = (stall(pool), Log::new());
        for hours in [3, 1, 2] {
            pool.schedule(ran.task(hours), HOUR * hours).unwrap();
        }
        pool.execute(ran.task(0)).unwrap();
        pool.shutdown_now().run_all();
        assert_eq!(ran.entries(), [0, 1, 2, 3]);
        gate.open();
    });
}

#[test]
fn a_timer_that_races_a_shutdown_has_one_fate() {
    for round in 0..60 {
        on_both_fronts(sized(0, 2, "bounded(2)"), |pool| {
            let runs = Counter::new();
            let (timers, returned) = thread::scope(|scope| {
                let accepted =
                    (0..50).map_while(|_| pool.schedule(runs.task(), Duration::ZERO).ok());
                let timers = scope.spawn(|| Vec::from_iter(accepted));
                eventually("some have run", || runs.get() >= round % 10);
                let returned = pool.shutdown_now().len();
                (timers.join().unwrap(), returned)
            });
            let (ran, unrun): (Vec<_>, Vec<_>) =
                timers.into_iter().map(fate).partition(Result::is_ok);
            assert_eq!((ran.len(), unrun.len()), (runs.get(), returned));
        });
    }
}
