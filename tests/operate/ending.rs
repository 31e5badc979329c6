//! Ending pools from async code.

use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Waker};
use std::time::Duration;

use futures_executor::block_on;
use pooltask::{Pools, RejectReason, RunState, ThreadPool};
use test_support::{Counter, HOUR, PATIENCE, eventually, sized, stall, watchdog};

use crate::instances::io;
use crate::{ImageResize, Io};

#[tokio::test]
async fn a_shutdown_leaves_the_runtime_free_for_the_tasks_that_it_waits_for() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let orders = io(&pools, "orders");
    let (sender, received) = tokio::sync::oneshot::channel();
    let task = orders.submit(|| received.blocking_recv()).unwrap();

    // This runtime has one thread, so the send needs the shutdown to have yielded it.
    let ending = tokio::spawn(pools.shutdown_async(HOUR));
    drop(pools);
    tokio::spawn(async { sender.send(7) });
    assert!(ending.await.unwrap().is_clean());
    assert_eq!((task.await.unwrap(), orders.state()), (Ok(7), RunState::Terminated));
}

#[test]
fn it_begins_at_the_call_and_wakes_the_latest_waker() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, _) = stall(&pool);
    let mut ending = pin!(pool.shutdown_async(Duration::MAX));
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    assert!(ending.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());

    let report = block_on(std::future::poll_fn(|cx| {
        let polled = ending.as_mut().poll(cx);
        gate.open();
        polled
    }));
    assert!(report.is_clean() && pool.state() == RunState::Terminated);
}

#[test]
fn its_deadline_hands_back_what_is_left() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, _) = stall(&pool);
    pool.executor().execute(ImageResize(gate.clone())).unwrap();
    pool.executor().schedule(ImageResize(gate.clone()), HOUR).unwrap();
    let mut report = block_on(pool.shutdown_async(Duration::from_millis(1)));
    assert_eq!((report.is_clean(), report.take::<ImageResize>().len()), (false, 2));
    drop(pool);
    gate.open();
}

#[test]
fn it_goes_on_when_its_future_is_dropped() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let ((gate, _), queued) = (stall(&pool), pool.submit(|| 7).unwrap());
    drop(pool.shutdown_async(HOUR));
    gate.open();
    assert!(pool.await_termination(PATIENCE));
    assert_eq!(queued.join().unwrap(), 7);
}

#[test]
fn work_that_is_left_in_a_report_that_nobody_awaits_is_warned_of() {
    struct Warnings(Mutex<String>);

    impl log::Log for Warnings {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            *self.0.lock().unwrap() += &record.args().to_string();
        }

        fn flush(&self) {}
    }

    static WARNINGS: Warnings = Warnings(Mutex::new(String::new()));
    let _watchdog = watchdog();
    log::set_logger(&WARNINGS).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let pool = ThreadPool::builder("unheard").build().unwrap();
    pool.schedule(|| (), HOUR).unwrap();
    drop(pool.shutdown_async(HOUR));
    let warning = "nobody awaited the report of a shutdown: work was left\n  unheard: 1 scheduled";
    eventually("the warning comes", || WARNINGS.0.lock().unwrap().contains(warning));
}

#[test]
fn an_instance_frees_its_name_once_it_is_shut_down_and_dropped() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    for _ in 0..20 {
        let orders = io(&pools, "orders");
        assert_eq!(orders.name(), "io/orders");
        orders.execute(|| ()).unwrap();
        assert!(block_on(orders.shutdown_async(HOUR)).is_clean());
    }
}

#[test]
fn a_drain_in_the_background_returns_at_once_and_finishes_the_work_with_its_follow_ups() {
    let _watchdog = watchdog();
    let (pools, ran) = (Pools::builder().build().unwrap(), Counter::new());
    let (orders, declared) = (io(&pools, "orders"), pools.pool::<Io>().clone());
    let ((gate, _), view, count) = (stall(&declared), orders.view(), ran.task());
    declared.execute(move || view.execute(count).unwrap()).unwrap();

    pools.drain_in_background();
    assert!(declared.execute(|| ()).is_err() && orders.execute(|| ()).is_err());
    gate.open();
    assert!(declared.await_termination(PATIENCE) && orders.await_termination(PATIENCE));
    assert_eq!(ran.get(), 1);
}
