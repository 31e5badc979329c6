//! `Context::retry`.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use pooltask::{Cancel, Context, Handle, Hooks, JoinError, PoolRef, RejectReason, Task, task_fn};
use test_support::{Counter, Gate, HOUR, Log, PATIENCE, balanced_stats, sized, watchdog};

use crate::fixtures::*;

const SOON: Duration = Duration::from_millis(5);

/// Runs a task that leaves `task` as its retry.
#[track_caller]
fn retried<T: Task>(pool: &PoolRef, task: T, delay: Duration) -> Handle<T::Output> {
    pool.submit_with(move |cx| cx.retry(task, delay)).unwrap().join().unwrap().unwrap()
}

/// Retries until it has run so many more times.
struct Flaky(u32, Counter);

impl Task for Flaky {
    type Output = ();

    fn run(self, cx: &Context) {
        self.1.bump();
        if self.0 > 1 {
            cx.retry(Self(self.0 - 1, self.1), Duration::from_micros(100)).unwrap();
        }
    }
}

#[test]
fn a_retry_counts_as_queued_takes_no_thread_and_keeps_its_place_and_weight() {
    let db = db("core = 1\nqueue = 'bounded(1)'\nmax_weight = 10");
    let retry = retried(&db.with_weight(8), Login(1), HOUR);
    let stats = balanced_stats(&db);
    assert_eq!((stats.running, stats.queued, stats.scheduled, stats.weight), (0, 1, 0, 8));
    assert_saturated(db.with_weight(3).offer(Login(2)));
    let second = retried(&db, Login(2), HOUR);
    assert_saturated(db.offer(Login(3)));
    assert_eq!([retry.cancel(), second.cancel()], [Cancel::Removed; 2]);
    assert_empty(&db);
}

#[test]
fn the_keys_later_tasks_wait_for_the_retry() {
    let (db, log, gate) = (db(""), Log::new(), Gate::new());
    let (account, wait, again) = (db.with_order_key(7), gate.task(), log.task("retry"));
    account.execute_with(move |cx| (wait(), cx.retry(report(again), SOON).unwrap()).0).unwrap();
    account.execute(log.task("later")).unwrap();
    gate.open();
    assert_eq!(log.await_len(2), ["retry", "later"]);
    assert_empty(&db);
}

#[test]
fn a_cancelled_retry_passes_its_key_on() {
    let db = db("");
    let account = db.with_order_key(7);
    let retry = retried(&account, Login(1), HOUR);
    let later = account.start(Login(2));
    db.rests_at(0, 2);
    retry.cancel();
    assert_eq!(later.join().unwrap(), 2);
}

#[test]
fn a_retry_keeps_its_instance_and_label() {
    let (db, labels) = (db(""), Log::new());
    let log = labels.clone();
    let hooks =
        Hooks::new().before_task(move |task| log.push(format!("{} {}", task.pool, task.label)));
    let instance = db.pools.instance::<Db>("a").hooks(hooks).build().unwrap();
    retried(&instance.with_label("mail"), Login(1), SOON).join().unwrap();
    assert_eq!(labels.entries(), ["db/a mail"; 2]);
}

#[test]
fn a_retry_starts_no_sooner_than_its_delay_or_the_end_of_the_run() {
    let (db, start) = (db(""), Instant::now());
    assert!(retried(&db, report(Instant::now), 4 * SOON).join().unwrap() >= start + 4 * SOON);

    let (gate, log) = (Gate::new(), Log::new());
    let (wait, again) = (gate.task(), log.task("retry"));
    db.execute_with(move |cx| (cx.retry(report(again), Duration::ZERO).unwrap(), wait()).1)
        .unwrap();
    db.rests_at(1, 1);
    assert!(log.entries().is_empty());
    gate.open();
    log.await_len(1);
}

#[test]
fn queue_timeout_counts_from_when_the_retry_is_due() {
    let db = db("");
    let retry = retried(&db, Login(1), HOUR);
    db.set("queue_timeout", "1ms");
    db.rests_at(0, 1);
    assert_eq!(retry.cancel(), Cancel::Removed);
}

#[test]
fn a_retry_that_is_held_once_it_is_due_expires() {
    for delay in [Duration::ZERO, SOON] {
        let db = db("tasks.login.paused = true");
        let first = db.submit_with(move |cx| {
            cx.pool().unwrap().set("queue_timeout", "5ms");
            linger();
            cx.retry(Login(1), delay).unwrap()
        });
        assert!(matches!(first.unwrap().join().unwrap().join(), Err(JoinError::Expired)));
        assert_empty(&db);
    }
}

#[test]
fn a_second_call_in_one_run_is_refused() {
    let db = db("");
    let twice =
        |cx: &Context| (cx.retry(Login(1), SOON).unwrap(), cx.retry(Login(2), SOON).unwrap_err());
    let item = db.executor().invoke_all([task_fn(twice)]).remove(0);
    for (first, second) in [db.submit_with(twice).unwrap().join().unwrap(), item.unwrap()] {
        assert_eq!((second.reason(), second.into_task()), (RejectReason::AlreadyRetried, Login(2)));
        assert_eq!(first.join().unwrap(), 1);
    }
    assert_empty(&db);
}

#[test]
fn a_retry_is_refused_after_a_cancel_or_shutdown_now_but_not_after_an_overrun() {
    let db = db("tasks.report.run_timeout = '1ms'");
    let once_cancelled = |cx: &Context| (cx.sleep(HOUR), cx.retry(Login(1), SOON)).1;
    let start = || {
        let (started, has_started) = mpsc::channel();
        let handle = db.submit_with(move |cx| (started.send(()), once_cancelled(cx)).1).unwrap();
        has_started.recv().unwrap();
        handle
    };
    let overran = db.start(report_with(once_cancelled));
    assert_eq!(overran.join().unwrap().unwrap().join().unwrap(), 1);
    let cancelled = start();
    cancelled.cancel();
    assert_eq!(cancelled.join().unwrap().unwrap_err().reason(), RejectReason::Cancelled);
    let stopped = start();
    db.shutdown_now();
    assert_eq!(stopped.join().unwrap().unwrap_err().reason(), RejectReason::ShutDown);
    assert_empty(&db);
}

#[test]
fn a_task_that_has_no_place_gets_a_timer() {
    let db = db("core = 1\nqueue = 'handoff'\nreject = 'caller_runs'");
    let ask = |cx: &Context| cx.retry(Login(1), HOUR).unwrap();
    let (gate, _) = test_support::stall(&db);
    let _of_caller = db.submit_with(ask).unwrap();
    gate.open();
    let _of_item = db.executor().invoke_all([task_fn(ask)]);
    db.wait_idle();
    assert_eq!(db.stats().scheduled, 2);
    assert_eq!(db.shutdown_now().take::<Login>().len(), 2);
}

#[test]
fn a_joiner_runs_a_task_and_then_its_retry_in_place() {
    let db = db("core = 1");
    let joiner = db.submit_with(|cx| {
        let account = cx.pool().unwrap().with_order_key(7).with_weight(3);
        let retry = retried(&account, Login(1), SOON);
        (account.start(Login(2)).join().unwrap(), retry.is_finished())
    });
    assert_eq!(joiner.unwrap().join().unwrap(), (2, true));
    assert_empty(&db);
}

#[test]
fn a_retry_obeys_its_own_types_limits_and_frees_the_first_runs_share() {
    let db = db("tasks.report.max = 1\ntasks.login.paused = true");
    let retry =
        db.start(report_with(|cx| cx.retry(Login(1), Duration::ZERO))).join().unwrap().unwrap();
    db.start(report(|| ())).join().unwrap();
    db.rests_at(0, 1);
    db.set("tasks.login.paused", "false");
    assert_eq!(retry.join().unwrap(), 1);
}

#[test]
fn a_retry_survives_the_panic_of_its_first_run() {
    let (db, runs) = (db(""), Counter::new());
    let again = report(runs.task());
    db.execute_with(|cx| {
        cx.retry(again, SOON).unwrap();
        std::panic::resume_unwind(Box::new(()));
    })
    .unwrap();
    assert_empty(&db);
    assert_eq!(runs.get(), 1);
}

#[test]
fn a_drop_and_a_shutdown_wait_for_retries() {
    let _watchdog = watchdog();
    for is_shut_down in [false, true] {
        let (pool, runs) =
            (sized(2, 2, "bounded(1)").set("reject", "block").build().unwrap(), Counter::new());
        let submit = || (0..10).for_each(|_| drop(pool.start(Flaky(5, runs.clone()))));
        thread::scope(|threads| (0..2).for_each(|_| drop(threads.spawn(submit))));
        if is_shut_down {
            pool.shutdown();
            assert!(pool.await_termination(PATIENCE));
        }
        drop(pool);
        assert_eq!(runs.get(), 100);
    }
}

#[test]
fn shutdown_now_hands_back_a_retry_before_the_rest_of_its_key() {
    for has_ended in [false, true] {
        let (db, gate) = (db(""), Gate::new());
        let (account, wait) = (db.with_order_key(7), gate.task());
        account.execute_with(move |cx| (cx.retry(Login(1), HOUR).unwrap(), wait()).1).unwrap();
        account.start(Login(2));
        gate.await_arrivals(1);
        if has_ended {
            gate.open();
            db.rests_at(0, 2);
        }
        assert_eq!(db.shutdown_now().take::<Login>(), [Login(1), Login(2)]);
        gate.open();
        assert_empty(&db);
    }
}
