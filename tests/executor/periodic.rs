//! Tasks that run at a fixed rate or with a fixed delay.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Cancel, Context, Hooks, Reject, RejectReason, Task};
use test_support::{Counter, Gate, HOUR, eventually, sized, stall, watchdog};

use crate::front::{Rhythm, on_both_fronts, rhythms};
use crate::probes::{BRIEF, Log, TICK, assert_matches, doomed, fate, sleeper, thread_name};

/// A task that logs when each run starts and ends, and does `work` with the run's number between.
fn timed(runs: &Log<(Instant, Instant)>, work: fn(usize)) -> impl Fn() + Send + Sync + use<> {
    let (runs, count) = (runs.clone(), Counter::new());
    move || {
        let start = Instant::now();
        work(count.bump());
        runs.push((start, Instant::now()));
    }
}

#[test]
fn no_tick_comes_early() {
    on_both_fronts(sized(2, 2, "bounded(2)"), |pool| {
        for rhythm in rhythms(3 * TICK) {
            let (runs, start) = (Log::new(), Instant::now());
            let _series = pool.repeat(timed(&runs, drop), BRIEF, rhythm).unwrap().cancel_on_drop();
            for (n, (began, _)) in (0..).zip(runs.await_len(10)) {
                assert!(began >= start + BRIEF + 3 * TICK * n, "run {n} of {rhythm:?}");
            }
        }
    });
}

#[test]
fn a_fixed_delay_runs_from_the_end_of_each_run() {
    on_both_fronts(sized(2, 2, "bounded(2)"), |pool| {
        let runs = Log::new();
        let slow = timed(&runs, |_| thread::sleep(3 * TICK));
        let series = pool.repeat(slow, Duration::ZERO, Rhythm::FixedDelay(5 * TICK)).unwrap();
        assert!(runs.await_len(8).windows(2).all(|pair| pair[1].0 >= pair[0].1 + 5 * TICK));
        assert_eq!(series.skipped(), 0);
    });
}

#[test]
fn runs_longer_than_the_period_never_overlap() {
    on_both_fronts(sized(4, 4, "unbounded"), |pool| {
        let runs = Log::new();
        let slow = timed(&runs, |_| thread::sleep(3 * TICK));
        let series = pool.repeat(slow, Duration::ZERO, Rhythm::FixedRate(TICK)).unwrap();
        assert!(runs.await_len(10).windows(2).all(|pair| pair[1].0 >= pair[0].1));
        assert!(series.skipped() >= 9 * 3);
    });
}

#[test]
fn a_stall_brings_no_burst_of_catch_up_runs_and_its_skips_are_counted() {
    const PERIOD: Duration = Duration::from_millis(10);
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        let runs = Log::new();
        let stalls_once = timed(&runs, |run| thread::sleep(PERIOD * if run == 1 { 20 } else { 0 }));
        let series = pool.repeat(stalls_once, Duration::ZERO, Rhythm::FixedRate(PERIOD)).unwrap();
        let runs = runs.await_len(6);
        let stall_ended = runs[0].1;
        for (n, (began, _)) in (0..).zip(&runs[1..]) {
            assert!(*began >= stall_ended + PERIOD * n, "run {n} after the stall was early");
        }
        series.cancel();
        pool.wait_idle();
        assert!(series.skipped() >= 20, "{}", series.skipped());
        assert_eq!(pool.stats().skipped, series.skipped());
    });
}

#[test]
fn a_panic_on_the_third_run_is_reported_and_the_series_goes_on() {
    for rhythm in rhythms(TICK) {
        let reports = Log::new();
        let log = reports.clone();
        let hooks = Hooks::new().on_panic(move |_, panic| log.push(panic.message().to_owned()));
        on_both_fronts(sized(1, 1, "bounded(1)").hooks(hooks), |pool| {
            let runs = Counter::new();
            let count = runs.clone();
            let task = move || assert!(count.bump() != 3, "the third run");
            let series = pool.repeat(task, Duration::ZERO, rhythm).unwrap();
            eventually("it has run on", || runs.get() >= 6);
            assert!(!series.is_finished());
            assert_eq!(pool.stats().panicked, 1);
        });
        assert_eq!(reports.entries(), ["the third run"; 2]);
    }
}

#[test]
fn a_tick_waits_for_room_whatever_the_policy_and_the_ticks_that_it_delays_are_skipped() {
    for reject in [Reject::Abort, Reject::CallerRuns, Reject::Block, Reject::DiscardOldest] {
        on_both_fronts(sized(1, 1, "bounded(1)").reject(reject), |pool| {
            let ((gate, _), threads) = (stall(pool), Log::new());
            let (queued, log) = (pool.submit(|| ()).unwrap(), threads.clone());
            let task = move || log.push(thread_name());
            let series = pool.repeat(task, Duration::ZERO, Rhythm::FixedRate(TICK)).unwrap();
            eventually("the tick waits for room", || pool.stats().waiting == 1);
            thread::sleep(3 * TICK);
            assert!(threads.entries().is_empty());
            gate.open();
            fate(queued).unwrap();
            assert_eq!(threads.await_len(3)[..3], ["test-1"; 3]);
            assert!(series.skipped() >= 3 && pool.stats().rejected == 0);
        });
    }
}

#[test]
fn a_series_outlives_a_tick_that_is_evicted_or_expires() {
    on_both_fronts(sized(1, 1, "bounded(1)").reject(Reject::DiscardOldest), |pool| {
        let ((gate, _), runs) = (stall(pool), Counter::new());
        let series = pool.repeat(runs.task(), Duration::ZERO, Rhythm::FixedDelay(TICK)).unwrap();
        eventually("a tick is queued", || pool.stats().queued == 1 && pool.stats().scheduled == 0);
        pool.execute(|| ()).unwrap();
        assert!(pool.stats().discarded == 1 && series.skipped() >= 1);
        pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
        eventually("ticks expire", || pool.stats().expired >= 3);
        pool.reset().unwrap();
        gate.open();
        eventually("it runs", || runs.get() >= 3);
    });
}

#[test]
fn a_period_of_zero_is_refused_and_any_other_is_valid() {
    on_both_fronts(sized(1, 1, "bounded(8)"), |pool| {
        for rhythm in rhythms(Duration::ZERO) {
            assert_matches!(pool.repeat(|| (), TICK, rhythm), Err(RejectReason::ZeroPeriod));
        }
        for (once, often) in
            rhythms(Duration::MAX).into_iter().zip(rhythms(Duration::from_nanos(1)))
        {
            let runs = [(); 3].map(|()| Counter::new());
            let _series = [
                pool.repeat(runs[0].task(), Duration::MAX, once),
                pool.repeat(runs[1].task(), Duration::ZERO, once),
                pool.repeat(runs[2].task(), Duration::ZERO, often),
            ]
            .map(|series| series.unwrap().cancel_on_drop());
            eventually("the shortest period repeats", || runs[2].get() >= 20);
            assert_eq!((runs[0].get(), runs[1].get()), (0, 1));
        }
    });
}

#[test]
fn a_closure_keeps_its_state_between_runs() {
    let _watchdog = watchdog();
    let (pool, seen) = (sized(2, 2, "bounded(1)").build().unwrap(), Log::new());
    let (mut numbers, log) = (1.., seen.clone());
    pool.schedule_at_fixed_rate(move || log.push(numbers.next().unwrap()), TICK, TICK).unwrap();
    assert_eq!(seen.await_len(4)[..4], [1, 2, 3, 4]);
}

#[test]
fn cancelling_between_runs_drops_the_task_at_once() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let drops = Counter::new();
        let [series, guarded] =
            rhythms(TICK).map(|r| pool.repeat(doomed(&drops), HOUR, r).unwrap());
        assert_eq!((series.is_finished(), pool.stats().scheduled), (false, 2));
        assert_eq!([series.cancel(), series.cancel()], [Cancel::Removed, Cancel::TooLate]);
        drop(guarded.cancel_on_drop());
        assert_eq!((series.is_finished(), drops.get(), pool.stats().scheduled), (true, 2, 0));
    });
}

#[test]
fn cancelling_during_a_run_asks_it_to_stop_and_starts_no_other() {
    #[derive(Clone)]
    struct Poll(Gate);

    impl Task for Poll {
        type Output = ();

        fn run(self, cx: &Context) {
            sleeper(&self.0)(cx);
        }
    }

    let _watchdog = watchdog();
    let (pool, started) = (sized(2, 2, "handoff").build().unwrap(), Gate::new());
    let series = pool.executor().schedule_at_fixed_rate(Poll(started.clone()), TICK, TICK).unwrap();
    started.await_arrivals(1);
    assert_eq!(series.cancel(), Cancel::Requested);
    pool.wait_idle();
    assert_eq!((pool.stats().submitted, pool.stats().scheduled), (1, 0));
}

#[test]
fn a_cancel_that_races_the_ticks_ends_the_series() {
    on_both_fronts(sized(2, 2, "bounded(1)"), |pool| {
        for round in 0..200 {
            let runs = Counter::new();
            let rhythm = Rhythm::FixedRate(Duration::from_nanos(1));
            let series = pool.repeat(runs.task(), Duration::ZERO, rhythm).unwrap();
            eventually("it has run", || runs.get() >= round % 3);
            series.cancel();
            pool.wait_idle();
            assert_eq!((series.is_finished(), pool.stats().scheduled), (true, 0));
        }
    });
}

#[test]
fn a_shutdown_between_runs_ends_the_series() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let drops = Counter::new();
        let series = pool.repeat(doomed(&drops), HOUR, Rhythm::FixedRate(TICK)).unwrap();
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(
            (series.is_finished(), series.cancel(), drops.get()),
            (true, Cancel::TooLate, 1)
        );
        let late = pool.repeat(|| (), TICK, Rhythm::FixedDelay(TICK));
        assert_matches!(late, Err(RejectReason::ShutDown));
    });
}

#[test]
fn a_shutdown_during_a_run_ends_the_series() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let gate = Gate::new();
        let series = pool.repeat(gate.task(), TICK, Rhythm::FixedRate(TICK)).unwrap();
        gate.await_arrivals(1);
        pool.shutdown();
        let had_ended = series.is_finished();
        gate.open();
        assert!(had_ended && pool.await_termination(HOUR));
        assert_eq!(gate.arrivals(), 1);
    });
}
