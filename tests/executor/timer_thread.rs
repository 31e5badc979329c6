//! The timer's thread, as Linux sees it. Each test names its pool, to tell its threads from others.

use std::fs;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use pooltask::{Reject, ThreadPool};
use test_support::{HOUR, eventually, sized, stall, watchdog};

use crate::probes::{BRIEF, Stepped, TICK, fate};

fn pool(name: &str) -> ThreadPool {
    sized(0, 1, "handoff").keep_alive(Duration::ZERO).thread_name(name).build().unwrap()
}

fn threads_named(prefix: &str) -> Vec<PathBuf> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten().map(|entry| entry.path());
    let is_named = |name: String| name.starts_with(prefix);
    threads.filter(|path| fs::read_to_string(path.join("comm")).is_ok_and(is_named)).collect()
}

/// How many times a thread has left the CPU, or `None` unless it is asleep.
fn switches_of_sleeping(name: &str) -> Option<u64> {
    let status = fs::read_to_string(threads_named(name).pop()?.join("status")).ok()?;
    let counts = status.lines().filter_map(|line| line.split_once("ctxt_switches:"));
    let switches = counts.map(|(_, count)| count.trim().parse::<u64>().unwrap()).sum();
    status.contains("State:\tS").then_some(switches)
}

/// A thread may block a few times as it settles, but one that polls is never still for this long.
#[track_caller]
fn assert_falls_still(name: &str) {
    eventually("the thread sleeps undisturbed", || {
        switches_of_sleeping(name).is_some_and(|before| {
            thread::sleep(Duration::from_millis(1_100));
            switches_of_sleeping(name) == Some(before)
        })
    });
}

#[test]
fn no_timer_thread_exists_until_one_is_used_or_after_the_drop() {
    let _watchdog = watchdog();
    let pool = pool("lazy");
    pool.reconfigure([("reject", Reject::Block)]).unwrap();
    let (gate, stalled) = stall(&pool);
    assert!(!stalled.wait_timeout(BRIEF));
    drop(Stepped::pending(Box::pin(pool.submit_async(|| ()))));
    drop(pool.invoke_all_timeout([|| ()], BRIEF));
    assert_eq!(threads_named("lazy-").len(), 1);

    (0..3).for_each(|_| drop(pool.schedule(|| (), HOUR).unwrap()));
    eventually("one timer thread runs", || threads_named("lazy-timer").len() == 1);
    gate.open();
    drop(pool);
    eventually("every thread is gone", || threads_named("lazy-").is_empty());
}

#[test]
fn a_timer_an_hour_away_causes_no_wake_ups() {
    let _watchdog = watchdog();
    let pool = pool("far");
    pool.schedule(|| (), HOUR).unwrap();
    assert_falls_still("far-timer");
    assert_eq!((threads_named("far-").len(), pool.stats().largest), (1, 0));
}

#[test]
fn a_due_timer_waits_for_room_with_no_thread() {
    let _watchdog = watchdog();
    let pool = pool("due");
    let (gate, _) = stall(&pool);
    let due = pool.schedule(|| (), TICK).unwrap();
    eventually("the timer is due", || pool.stats().waiting == 1);
    eventually("the timer thread has gone", || threads_named("due-timer").is_empty());
    gate.open();
    fate(due).unwrap();
}

#[test]
fn an_idle_pool_does_not_poll_for_expired_tasks() {
    let _watchdog = watchdog();
    let pool = pool("expiry");
    pool.reconfigure([("queue_timeout", "5ms"), ("keep_alive", "1h")]).unwrap();
    pool.execute(|| ()).unwrap();
    assert_falls_still("expiry-timer");
}

#[test]
fn the_timers_thread_exits_when_idle_and_returns_when_needed() {
    let _watchdog = watchdog();
    let pool = pool("brief");
    pool.reconfigure([("keep_alive", "5ms")]).unwrap();
    let await_exit = || eventually("the thread exits", || threads_named("brief-timer").is_empty());
    for _ in 0..2 {
        fate(pool.schedule(|| (), TICK).unwrap()).unwrap();
        await_exit();
        let (far, series) =
            (pool.schedule(|| (), HOUR), pool.schedule_at_fixed_rate(|| (), HOUR, HOUR));
        eventually("it is back", || threads_named("brief-timer").len() == 1);
        far.unwrap().cancel();
        series.unwrap().cancel();
        await_exit();
    }
}
