//! Submitting with no `Pools` at hand.

use std::sync::{Barrier, Mutex, MutexGuard, PoisonError};
use std::thread;

use fixture_library::{Double, Identity};
use pooltask::{Context, Pool, PoolTask, Pools, RejectReason, Task};
use test_support::{Counter, PATIENCE, sized, stall, watchdog};

use crate::probes::{fate, thread_name};

/// Returns the name of its thread.
#[derive(Debug, PoolTask)]
#[pool(core = 1)]
struct Locate;

impl Task for Locate {
    type Output = String;

    fn run(self, _: &Context) -> String {
        thread_name()
    }
}

/// Locates a follow-up task in each way that a running task can submit one.
#[derive(PoolTask)]
#[pool(core = 1)]
struct Relay;

impl Task for Relay {
    type Output = [String; 3];

    fn run(self, cx: &Context) -> Self::Output {
        [cx.submit(Locate), Locate.submit(), Locate::executor().unwrap().submit(Locate)]
            .map(|submitted| submitted.unwrap().join().unwrap())
    }
}

#[derive(Pool)]
#[pool(core = 1)]
struct Countdowns;

/// Counts, and then hands what is left to a follow-up.
#[derive(PoolTask)]
#[pool(on = Countdowns)]
struct Countdown(usize, Counter);

impl Task for Countdown {
    type Output = ();

    fn run(self, cx: &Context) {
        if self.1.bump() < self.0 {
            cx.execute(self).unwrap();
        }
    }
}

/// Pools whose threads are all named `name`.
fn pools(name: &str) -> Pools {
    Pools::builder().set("*", "thread_name", name).build().unwrap()
}

fn locate() -> String {
    fate(Locate.submit().unwrap()).unwrap()
}

/// Held by each test that installs pools, or that needs none to be installed.
fn installation() -> MutexGuard<'static, ()> {
    static INSTALLATION: Mutex<()> = Mutex::new(());
    INSTALLATION.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn with_no_pools_in_use_the_error_says_so_and_hands_the_task_back() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let built_but_unused = pools("unused");
    let rejected = Double(21).submit().unwrap_err();
    assert_eq!((rejected.reason(), rejected.pool()), (RejectReason::NoPools, "library_internal"));
    assert!(rejected.to_string().contains("no pools are in use"), "{rejected}");
    assert_eq!(rejected.into_task().0, 21);
    assert_eq!(Identity(()).execute().unwrap_err().reason(), RejectReason::NoPools);
    assert_eq!(Context::detached().submit(Locate).unwrap_err().reason(), RejectReason::NoPools);
    assert!(Double::executor().unwrap_err().to_string().contains("install()"));
    assert!(built_but_unused.iter().all(|pool| pool.stats().submitted == 0));
}

#[test]
fn installed_pools_serve_every_thread_until_their_guard_drains_them() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let (installed, runs) = (pools("main").install(), Counter::new());
    assert_eq!(thread::spawn(locate).join().unwrap(), "main-1");
    let plain = sized(1, 1, "handoff").build().unwrap();
    let from_plain_pool = plain.submit_with(|cx| cx.submit(Locate).unwrap().join().unwrap());
    assert_eq!(fate(from_plain_pool.unwrap()).unwrap(), "main-1");

    Countdown(500, runs.clone()).execute().unwrap();
    let executor = Locate::executor().unwrap();
    drop(installed);
    assert_eq!(runs.get(), 500);
    assert_eq!(Locate.submit().unwrap_err().reason(), RejectReason::NoPools);
    assert_eq!(executor.submit(Locate).unwrap_err().reason(), RejectReason::ShutDown);
}

#[test]
fn a_running_tasks_pools_come_before_entered_ones_and_those_before_installed() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let (_installed, entered, own) = (pools("installed").install(), pools("entered"), pools("own"));
    let guard = entered.enter();
    assert_eq!(locate(), "entered-1");
    assert_eq!(thread::spawn(locate).join().unwrap(), "installed-1");
    assert_eq!(fate(own.submit(Relay).unwrap()).unwrap(), ["own-1"; 3]);
    drop(guard);
    assert_eq!(locate(), "installed-1");
}

#[test]
fn a_task_that_its_caller_runs_uses_its_own_pools() {
    let _watchdog = watchdog();
    let (entered, own) = (pools("entered"), pools("own"));
    let _guard = entered.enter();
    own.pool::<Relay>().reconfigure([("queue", "handoff"), ("reject", "caller_runs")]).unwrap();
    let (gate, _) = test_support::stall(own.pool::<Relay>());
    assert_eq!(fate(own.submit(Relay).unwrap()).unwrap(), ["own-1"; 3]);
    assert_eq!(locate(), "entered-1");
    gate.open();
}

#[test]
fn guards_nest_and_may_be_dropped_in_any_order() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let [a, b, c] = ["a", "b", "c"].map(pools);
    let [first, second, third] = [&a, &b, &c].map(Pools::enter);
    drop(second);
    assert_eq!(locate(), "c-1");
    drop(third);
    assert_eq!(locate(), "a-1");
    drop(first);

    let [first, second, third] = [a, b, c].map(Pools::install);
    drop(second);
    assert_eq!(locate(), "c-1");
    drop(third);
    assert_eq!(locate(), "a-1");
    drop(first);
}

#[test]
fn a_librarys_tests_run_in_parallel_each_on_its_own_pools() {
    let _watchdog = watchdog();
    let all_entered = &Barrier::new(6);
    thread::scope(|scope| {
        for tasks in 1..=6 {
            scope.spawn(move || {
                let pools = pools("library");
                let _entered = pools.enter();
                all_entered.wait();
                assert_eq!(fate(Double(tasks).submit().unwrap()).unwrap(), 2 * tasks);
                let doubled = Double::executor().unwrap().map((1..tasks).map(Double));
                assert_eq!(doubled.flatten().sum::<u32>(), tasks * (tasks - 1));
                assert_eq!(pools.pool::<Double>().stats().completed, u64::from(tasks));
            });
        }
    });
}

#[test]
fn installed_pools_that_drain_in_the_background_are_no_longer_in_use() {
    let (_installation, _watchdog) = (installation(), watchdog());
    let (installed, runs) = (pools("installed").install(), Counter::new());
    let pool = installed.pool::<Locate>().clone();
    let (gate, _) = stall(&pool);
    pool.execute(runs.task()).unwrap();
    installed.drain_in_background();
    assert_eq!(Locate.submit().unwrap_err().reason(), RejectReason::NoPools);
    gate.open();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(runs.get(), 1);
}
