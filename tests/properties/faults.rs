//! Faults in the user code that a pool reaches by its rarer paths: on the timers' thread, in the
//! line for room, in the rejection handler and in the logger.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{self, Wake, Waker};
use std::time::Duration;

use pooltask::{Hooks, JoinError, PoolRef, Reject, RejectReason, ThreadPool};
use test_support::{HOUR, PATIENCE, balanced_stats, eventually_eq, sized, stall, watchdog};

const MOMENT: Duration = Duration::from_millis(1);

/// Panics when it is dropped, which a waker is when it is woken.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("bomb");
    }
}

impl Wake for Bomb {
    fn wake(self: Arc<Self>) {}
}

fn owning<T: Send>(value: T) -> impl Fn() + Send {
    move || _ = &value
}

fn rigged_waker() -> Waker {
    Waker::from(Arc::new(Bomb))
}

/// A submit that waits for room. It keeps the only clone of its waker.
fn waiting(pool: &PoolRef, waker: Waker) -> Pin<Box<impl Future + use<>>> {
    let mut future = Box::pin(pool.submit_async(|| ()));
    assert!(future.as_mut().poll(&mut task::Context::from_waker(&waker)).is_pending());
    future
}

/// Checks that the panics were counted, and that the worker and the timers still work.
#[track_caller]
fn assert_survived(pool: &PoolRef, panics: u64) {
    eventually_eq("the panics to be counted", panics, || pool.stats().other_panics);
    pool.reconfigure([("queue_timeout", "none")]).unwrap();
    pool.schedule(|| (), MOMENT).unwrap().join().unwrap();
    balanced_stats(pool);
}

#[test]
fn a_panic_in_the_waker_of_a_waiting_submit_spares_the_worker() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").reject(Reject::Block).build().unwrap();
    let (gate, _) = stall(&pool);
    let _future = waiting(&pool, rigged_waker());
    gate.open();
    assert_survived(&pool, 1);
}

#[test]
fn a_panic_in_the_waker_of_a_waiting_submit_does_not_cut_a_change_short() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").reject(Reject::Block).build().unwrap();
    let (gate, _) = stall(&pool);
    let _futures = [(); 3].map(|()| waiting(&pool, rigged_waker()));
    pool.reconfigure([("max", 2)]).unwrap();
    assert_survived(&pool, 3);
    gate.open();
}

#[test]
fn a_panic_in_an_expired_tasks_destructor_spares_the_timers_thread() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, _) = stall(&pool);
    let handles = [(); 2].map(|()| pool.submit(owning(Bomb)).unwrap());
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    assert!(handles.into_iter().all(|handle| matches!(handle.join(), Err(JoinError::Expired))));
    gate.open();
    assert_survived(&pool, 2);
}

#[test]
fn a_panic_in_a_timers_destructor_reaches_neither_a_cancel_nor_a_shutdown() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let schedule = || {
        let series = pool.schedule_with_fixed_delay(owning(Bomb), HOUR, HOUR).unwrap();
        (pool.schedule(owning(Bomb), HOUR).unwrap(), series)
    };
    let (cancelled, pending) = (schedule(), schedule());
    cancelled.0.cancel();
    cancelled.1.cancel();
    assert_survived(&pool, 2);
    pool.shutdown();
    assert!(matches!(pending.0.join(), Err(JoinError::ShutDown)));
    assert_eq!(pool.stats().other_panics, 4);
}

#[test]
fn an_owner_dropped_on_its_own_timers_thread_still_drains() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (view, (gate, running)) = (pool.view(), stall(&pool));
    let holder = view.submit(owning(pool)).unwrap();
    view.reconfigure([("queue_timeout", "1ms")]).unwrap();
    assert!(matches!(holder.join(), Err(JoinError::Expired)));
    gate.open();
    running.join().unwrap();
    assert!(view.await_termination(PATIENCE));
}

#[test]
fn a_rejection_handler_may_stop_its_pool_or_drop_its_owner() {
    let _watchdog = watchdog();
    let endings: [fn(ThreadPool); 2] = [|pool| drop(pool.shutdown_now()), drop];
    for end in endings {
        let pool = sized(1, 1, "handoff").build().unwrap();
        let (view, (gate, _)) = (pool.view(), stall(&pool));
        let owner = Mutex::new(Some(pool));
        view.set_rejection_handler(move |_| {
            gate.open();
            end(owner.lock().unwrap().take().expect("the handler is asked once"));
            Reject::Block
        });
        assert_eq!(view.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
        assert!(view.await_termination(PATIENCE));
    }
}

#[test]
fn a_panic_in_the_logger_costs_no_capacity() {
    struct Logger;

    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        /// The other tests' pools share the logger.
        fn log(&self, record: &log::Record<'_>) {
            assert!(!record.args().to_string().contains("unloggable"));
        }

        fn flush(&self) {}
    }

    let _watchdog = watchdog();
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Error);
    let hooks = Hooks::new().on_panic(|_, _| panic!("hook"));
    let pool = ThreadPool::builder("unloggable").core(1).hooks(hooks).build().unwrap();
    assert!(matches!(pool.submit(|| panic!("task")).unwrap().join(), Err(JoinError::Panicked(_))));
    // The hook's, and the logger's for the task and for the hook.
    assert_survived(&pool, 3);
}
