//! Dropping an owner, or shutting it down with a deadline.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use pooltask::{Context, Hooks, PoolRef, PoolTask, Pools, RejectReason, RunState, Task};
use test_support::{Counter, Gate, HOUR, balanced_stats, eventually_eq, sized, watchdog};

use crate::fixtures::{Log, Numbered, OnDrop, Saturated, blocked, output};

/// Waits until its pools are being dropped, and then goes to `Pong` and back `hops` times.
#[derive(PoolTask)]
#[pool(core = 2, queue = "unbounded")]
struct Ping {
    hops: usize,
    pongs: Counter,
}

#[derive(PoolTask)]
#[pool(core = 1, queue = "unbounded")]
struct Pong(Ping);

impl Task for Ping {
    type Output = ();

    fn run(self, cx: &Context) {
        eventually_eq("the drop", true, || cx.is_shutting_down());
        if self.hops > 0 {
            cx.execute(Pong(Self { hops: self.hops - 1, ..self })).unwrap();
        }
    }
}

impl Task for Pong {
    type Output = ();

    fn run(self, cx: &Context) {
        self.0.pongs.bump();
        cx.execute(self.0).unwrap();
    }
}

fn pongs_after_drop(pings: usize, hops: usize) -> usize {
    let (pools, pongs) = (Pools::builder().build().unwrap(), Counter::new());
    (0..pings).for_each(|_| pools.execute(Ping { hops, pongs: pongs.clone() }).unwrap());
    drop(pools);
    pongs.get()
}

#[test]
fn dropping_the_pools_runs_what_one_pools_tasks_submit_to_another() {
    let _watchdog = watchdog();
    assert_eq!(pongs_after_drop(100, 1), 100);
}

#[test]
fn a_drain_lasts_until_all_pools_are_idle_at_once() {
    let _watchdog = watchdog();
    (0..20).for_each(|_| assert_eq!(pongs_after_drop(1, 100), 100));
}

#[test]
fn a_draining_pool_refuses_outsiders_and_accepts_its_own_tasks() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 1, "unbounded").build().unwrap(), Gate::new());
    let (view, inside, wait) = (pool.view(), pool.view(), gate.task());
    let parent = pool.submit(move || {
        wait();
        inside.submit(|| 7).unwrap()
    });
    let dropping = blocked(|| drop(pool));
    eventually_eq("the drop", RunState::Shutdown, || view.state());

    assert_eq!(view.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    let (stranger, outside) = (sized(1, 1, "handoff").build().unwrap(), view.clone());
    assert!(output(stranger.submit(move || outside.execute(|| ()).is_err()).unwrap()));

    gate.open();
    dropping.join().unwrap();
    assert_eq!(output(output(parent.unwrap())), 7);
    assert_eq!((view.state(), balanced_stats(&view).completed), (RunState::Terminated, 2));
}

#[test]
fn a_drop_joins_every_thread_even_one_that_expired() {
    thread_local!(static LOCAL: Cell<Option<OnDrop>> = const { Cell::new(None) });

    let _watchdog = watchdog();
    for later_threads in [0, 1] {
        let pool = sized(0, 1, "handoff").keep_alive(Duration::ZERO).build().unwrap();
        let exiting = Gate::new();
        let slow = OnDrop::new(exiting.task());
        pool.execute(|| LOCAL.set(Some(slow))).unwrap();
        exiting.await_arrivals(1);
        (0..later_threads).for_each(|_| pool.execute(|| ()).unwrap());
        let dropping = blocked(|| drop(pool));
        exiting.open();
        dropping.join().unwrap();
    }
}

#[test]
fn a_shutdown_that_meets_its_deadline_is_clean() {
    let _watchdog = watchdog();
    let (pool, ran) = (sized(2, 2, "unbounded").build().unwrap(), Counter::new());
    (0..100).for_each(|_| pool.execute(ran.task()).unwrap());
    let report = pool.shutdown_timeout(Duration::MAX);
    assert!(report.is_clean(), "{report}");
    assert_eq!((ran.get(), pool.state()), (100, RunState::Terminated));
}

#[test]
fn a_missed_deadline_reports_what_was_left_and_the_drop_does_not_wait_again() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, queued } = Saturated::under("abort");
    let view = pool.view();
    let mut report = pool.shutdown_timeout(Duration::from_millis(1));
    let text = report.to_string();
    assert!(!report.is_clean() && queued.is_finished());
    assert!(text.contains("test: 1 running") && text.contains("1 queued"), "{text}");
    assert_eq!(report.take::<Numbered>(), [Numbered(1)]);

    drop(pool);
    assert_eq!(view.state(), RunState::Stop);
    gate.open();
    assert!(view.await_termination(HOUR));
}

#[test]
fn a_draining_pool_refuses_its_spawner_which_is_not_one_of_its_tasks() {
    let _watchdog = watchdog();
    let (spawning, refusals) = (Gate::new(), Log::new());
    let own_pool = Arc::new(OnceLock::<PoolRef>::new());
    let (wait, log, inside) = (spawning.task(), refusals.clone(), Arc::downgrade(&own_pool));
    let hooks = Hooks::new().spawner(move |builder, worker| {
        wait();
        let submitted = inside.upgrade().unwrap().wait().execute(|| ());
        log.push(submitted.map_err(|rejected| rejected.reason()));
        builder.spawn(|| worker.run())
    });
    let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    let view = own_pool.get_or_init(|| pool.view());
    thread::scope(|scope| {
        scope.spawn(|| view.prestart());
        spawning.await_arrivals(1);
        scope.spawn(|| drop(pool));
        eventually_eq("the drop", RunState::Shutdown, || view.state());
        spawning.open();
    });
    assert_eq!(refusals.take(), [Err(RejectReason::ShutDown)]);
}
