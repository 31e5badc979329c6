//! `task.await`.

use std::task::{Context as Polling, Waker};

use futures_executor::block_on;
use pooltask::{Context, JoinError, PoolTask, RejectReason, RunError, Task, TaskFuture, task};
use test_support::{Gate, HOUR, balanced_stats, stall, watchdog};

use crate::{installation, pools_from, thread_name};

#[task(core = 1, queue = "bounded(1)")]
fn locate(tag: u8) -> (u8, String) {
    assert_ne!(tag, 0, "on purpose");
    (tag, thread_name())
}

#[derive(PoolTask)]
#[pool(on = Locate)]
struct Derived<T>(T);

impl<T: Send + 'static> Task for Derived<T> {
    type Output = T;

    fn run(self, _: &Context) -> T {
        self.0
    }
}

/// Polls once, and expects to have to wait.
fn begin<T: Task>(mut future: TaskFuture<T>) -> TaskFuture<T> {
    assert!(future.as_mut().poll(&mut Polling::from_waker(Waker::noop())).is_pending());
    future
}

#[test]
fn a_function_task_and_a_derived_one_are_awaited_on_any_runtime() {
    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let _entered = pools.enter();
    let both = || async { (locate(1).await.unwrap(), Derived("two").await.unwrap()) };
    let expected = ((1, "locate-1".to_owned()), "two");
    assert_eq!(block_on(both()), expected);
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(tokio.block_on(tokio.spawn(both())).unwrap(), expected);
}

#[test]
fn it_fails_as_run_does() {
    let (_watchdog, pools) = (watchdog(), pools_from("pools.locate.queue = 'handoff'"));
    let _entered = pools.enter();
    let panicked = block_on(locate(0).into_future());
    assert!(matches!(panicked, Err(RunError::Join(JoinError::Panicked(_)))));

    let (gate, _) = stall(pools.pool::<Locate>());
    let error = block_on(locate(2).into_future()).unwrap_err();
    assert!(error.is_overload());
    let RunError::Rejected(rejected) = error else { panic!("{error}") };
    assert_eq!(rejected.into_task().tag, 2);
    gate.open();
}

#[test]
fn with_no_pools_in_use_it_hands_the_task_back() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let Err(RunError::Rejected(rejected)) = block_on(locate(3).into_future()) else {
        panic!("it found a pool")
    };
    assert_eq!((rejected.reason(), rejected.pool()), (RejectReason::NoPools, "locate"));
    assert_eq!(rejected.into_task().tag, 3);
}

#[test]
fn it_waits_for_room_and_never_runs_the_task_on_the_polling_thread() {
    let _watchdog = watchdog();
    let pools = pools_from("pools.locate = { queue = 'handoff', reject = 'caller_runs' }");
    let _entered = pools.enter();
    let (gate, _) = stall(pools.pool::<Locate>());
    let waiting = begin::<Locate>(locate(4).into_future());
    gate.open();
    assert_eq!(block_on(waiting).unwrap(), (4, "locate-1".to_owned()));
}

#[test]
fn dropping_the_future_cancels_the_task_whether_queued_or_running() {
    #[task(on = Locate)]
    fn linger(cx: &Context, started: Gate) {
        started.pass();
        cx.sleep(HOUR);
    }

    let (_watchdog, pools, started) = (watchdog(), pools_from(""), Gate::new());
    let (_entered, pool) = (pools.enter(), pools.pool::<Locate>());
    started.open();
    let running = begin::<Linger>(linger(started.clone()).into_future());
    started.await_arrivals(1);
    drop(begin::<Locate>(locate(5).into_future()));
    drop(running);
    pool.wait_idle();
    let stats = balanced_stats(pool);
    assert_eq!((stats.submitted, stats.cancelled), (2, 1));
}

#[test]
fn the_future_keeps_the_pools_that_were_in_use_when_it_was_made() {
    let (_watchdog, pools) = (watchdog(), pools_from("pools.locate.thread_name = 'own'"));
    let future = (pools.enter(), locate(6).into_future()).1;
    assert_eq!(pools.pool::<Locate>().stats().submitted, 0);
    assert_eq!(std::thread::spawn(|| block_on(future)).join().unwrap().unwrap().1, "own-1");
}
