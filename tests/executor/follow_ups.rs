//! What a task schedules for later, when its pools drain.

use std::time::Duration;

use pooltask::{Context, JoinError, PoolTask, Pools, RejectReason, Task};
use test_support::{Gate, HOUR, PATIENCE, balanced_stats, sized, watchdog};

use crate::probes::{BRIEF, Log, TICK, assert_matches, fate};

/// Logs how many delays it has left, and tries again after the first.
#[derive(PoolTask)]
#[pool(core = 2)]
struct Retry {
    delays: Vec<Duration>,
    gate: Gate,
    log: Log<usize>,
}

impl Task for Retry {
    type Output = ();

    fn run(mut self, cx: &Context) {
        self.log.push(self.delays.len());
        self.gate.pass();
        if !self.delays.is_empty() {
            let delay = self.delays.remove(0);
            cx.schedule(self, delay).unwrap();
        }
    }
}

/// Starts a task whose first retry is scheduled only once `end` has begun to drain the pools.
fn retrying<R>(delays: &[Duration], end: impl FnOnce(Pools) -> R) -> (R, Vec<usize>) {
    let _watchdog = watchdog();
    let (pools, gate, log) = (Pools::builder().build().unwrap(), Gate::new(), Log::new());
    let (pool, opener) = (pools.pool::<Retry>().clone(), gate.clone());
    pools.execute(Retry { delays: delays.to_vec(), gate, log: log.clone() }).unwrap();
    pool.execute_with(move |cx| (cx.wait_for_shutdown(HOUR), opener.open()).1).unwrap();
    let ended = end(pools);
    assert_eq!(balanced_stats(&pool).scheduled, 0);
    (ended, log.entries())
}

#[test]
fn a_shutdown_runs_the_follow_ups_that_fall_due_in_time() {
    let (report, runs) = retrying(&[TICK, BRIEF, Duration::ZERO], |pools| pools.shutdown(PATIENCE));
    assert_eq!((report.is_clean(), runs), (true, vec![3, 2, 1, 0]));
}

#[test]
fn a_shutdown_hands_back_a_later_one_without_waiting() {
    let (mut report, runs) = retrying(&[TICK, 2 * HOUR, TICK], |pools| pools.shutdown(HOUR));
    let left = Vec::from_iter(report.take::<Retry>().into_iter().map(|retry| retry.delays));
    assert_eq!((report.is_clean(), runs, left), (false, vec![3, 2], vec![vec![TICK]]));
}

#[test]
fn a_drop_runs_what_is_due_and_waits_for_nothing_else() {
    assert_eq!(retrying(&[Duration::ZERO, HOUR], drop).1, [2, 1]);
}

#[test]
fn follow_ups_from_before_a_shutdown_run_and_other_timers_come_back() {
    let _watchdog = watchdog();
    let (pool, delay) = (sized(1, 1, "bounded(8)").build().unwrap(), 10 * BRIEF);
    let schedule = move |cx: &Context| {
        [delay, 2 * HOUR].map(|it| cx.pool().unwrap().schedule(|| (), it).unwrap())
    };
    let [soon, late] = fate(pool.submit_with(schedule).unwrap()).unwrap();
    let other = pool.schedule(|| (), HOUR / 2).unwrap();
    assert!(!pool.shutdown_timeout(HOUR).is_clean());
    assert_matches!(
        [soon, late, other].map(fate),
        [Ok(()), Err(JoinError::ShutDown), Err(JoinError::ShutDown)]
    );
}

#[test]
fn a_drain_accepts_follow_ups_only_from_its_own_tasks() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(2, 2, "bounded(8)").build().unwrap(), Gate::new());
    let escaped = fate(pool.submit_with(|cx| cx.pool().unwrap()).unwrap()).unwrap();
    pool.execute(gate.task()).unwrap();
    pool.drain_in_background();
    assert_eq!(
        escaped.schedule(|| (), Duration::ZERO).unwrap_err().reason(),
        RejectReason::ShutDown
    );
    gate.open();
    assert!(escaped.await_termination(PATIENCE) && Context::detached().pool().is_none());
}

#[test]
fn a_follow_up_that_waits_for_room_at_the_deadline_comes_back() {
    let _watchdog = watchdog();
    let (pool, scheduled) = (sized(1, 1, "handoff").build().unwrap(), Gate::new());
    let gate = scheduled.clone();
    let parent = pool.submit_with(move |cx| {
        let follow_up = cx.pool().unwrap().schedule(|| (), Duration::ZERO).unwrap();
        gate.open();
        cx.sleep(HOUR);
        follow_up
    });
    scheduled.pass();
    assert!(pool.shutdown_timeout(BRIEF).to_string().contains("1 queued"));
    assert_matches!(fate(fate(parent.unwrap()).unwrap()), Err(JoinError::ShutDown));
}
