//! Room on its way to the first in line, against whatever may befall that waiter.

use std::time::Duration;

use loom::thread::JoinHandle;
use pooltask::__private::advance_clock;
use pooltask::{JoinError, PoolRef, RejectReason};
use test_support::sized;

use crate::blocking::{execute, stalled};
use crate::stage::{
    Gate, Runs, block_on, explore, exploring, finish, model, race, settle, stall, start, wide_model,
};

/// How long a future may leave its offer.
const GRACE: Duration = Duration::from_millis(2);
const SECOND: Duration = Duration::from_secs(1);

/// Starts a thread, and lets it take its place in line.
fn line_up<R: 'static>(
    pool: &PoolRef,
    part: impl FnOnce(&PoolRef) -> R + 'static,
) -> JoinHandle<R> {
    let waiting = pool.stats().waiting;
    let thread = start(pool, part);
    settle();
    assert_eq!(pool.stats().waiting, waiting + 1);
    thread
}

/// A future that has taken its place in line.
fn pending(pool: &PoolRef) -> impl Future<Output = ()> + Unpin + use<> {
    let submit = pool.submit_async(|| ());
    let mut future = Box::pin(async { drop(submit.await.unwrap()) });
    assert!(Gate::default().poll(&mut future).is_pending());
    future
}

#[test]
fn no_newcomer_takes_room_from_a_thread_that_has_waited() {
    model(|| {
        let (pool, gate) = stalled("bounded(1)");
        let queued = pool.submit(|| ()).unwrap();
        let waiter = line_up(&pool, execute);
        let (_, overtook) =
            race(&pool, move |_| queued.cancel(), |pool| pool.try_submit(|| ()).is_ok());
        assert!(!overtook);
        waiter.join().unwrap();
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_thread_gets_its_room_while_a_newcomer_tries_for_it() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let waiter = line_up(&pool, execute);
        gate.open();
        let newcomer = start(&pool, |pool| drop(pool.try_submit(|| ())));
        exploring(|| [newcomer, waiter].map(|thread| thread.join().unwrap()));
        finish(pool);
    });
}

#[test]
fn threads_get_room_in_the_order_that_they_came() {
    wide_model(|| {
        let ((pool, gate), runs) = (stalled("handoff"), Runs::default());
        let waiters = [1, 2].map(|number| {
            let task = runs.task(number);
            line_up(&pool, |pool| pool.execute(task).unwrap())
        });
        gate.open();
        exploring(|| waiters.map(|thread| thread.join().unwrap()));
        finish(pool);
        assert_eq!(runs.take(), [1, 2]);
    });
}

#[test]
fn a_finish_wakes_a_timer_that_is_falling_due() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let timer = pool.schedule(|| (), Duration::ZERO).unwrap();
        gate.open();
        exploring(|| timer.join().unwrap());
        finish(pool);
    });
}

#[test]
fn a_future_dropped_with_an_offer_leaves_it_to_a_thread_that_is_arriving() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let future = pending(&pool);
        gate.open();
        settle();
        race(&pool, |_| drop(future), execute);
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_future_that_is_never_polled_is_passed_over_for_the_thread_behind_it() {
    model(|| {
        let (pool, gate) = stalled("bounded(1)");
        let (queued, future) = (pool.submit(|| ()).unwrap(), pending(&pool));
        let waiter = line_up(&pool, execute);
        queued.cancel();
        advance_clock(GRACE);
        exploring(|| waiter.join().unwrap());
        drop(future);
        gate.open();
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_newcomer_passes_over_a_future_that_is_never_polled() {
    model(|| {
        let (pool, gate) = stalled("bounded(1)");
        let (queued, future) = (pool.submit(|| ()).unwrap(), pending(&pool));
        queued.cancel();
        advance_clock(GRACE);
        let try_submit = |pool: &PoolRef| pool.try_submit(|| ()).is_ok();
        let (one, other) = race(&pool, try_submit, try_submit);
        assert!(one != other);
        drop(future);
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_future_that_is_polled_as_its_offer_lapses_gets_in_and_so_does_the_next() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let future = pending(&pool);
        let waiter = line_up(&pool, execute);
        gate.open();
        settle();
        advance_clock(GRACE);
        let poller = start(&pool, |_| block_on(future));
        exploring(|| [poller, waiter].map(|thread| thread.join().unwrap()));
        assert_eq!(finish(pool).completed, 3);
    });
}

#[test]
fn a_waiter_whose_time_runs_out_as_room_comes_leaves_it_to_the_next() {
    for timeout in [("reject", "block(2s)"), ("queue_timeout", "2s")] {
        wide_model(move || {
            let (pool, gate) = stalled("handoff");
            pool.reconfigure([timeout]).unwrap();
            let first = line_up(&pool, |pool| match pool.submit(|| ()) {
                Ok(handle) => assert!(matches!(handle.join(), Ok(()) | Err(JoinError::Expired))),
                Err(refused) => assert_eq!(refused.reason(), RejectReason::Saturated),
            });
            advance_clock(SECOND);
            let second = line_up(&pool, |pool| pool.submit(|| ()).unwrap().join().unwrap());
            gate.open();
            advance_clock(SECOND);
            exploring(|| [first, second].map(|thread| thread.join().unwrap()));
            finish(pool);
        });
    }
}

#[test]
fn a_resize_gives_room_to_one_in_line_and_to_one_that_is_arriving() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let waiter = line_up(&pool, execute);
        race(&pool, execute, |pool| pool.reconfigure([("queue", "bounded(2)")]).unwrap());
        waiter.join().unwrap();
        gate.open();
        assert_eq!(finish(pool).completed, 3);
    });
}

#[test]
fn a_change_of_policy_reaches_a_submitter_that_is_entering_the_line() {
    model(|| {
        let (pool, gate) = stalled("handoff");
        let abort = |pool: &PoolRef| pool.reconfigure([("reject", "abort")]).unwrap();
        race(&pool, |pool| assert!(pool.execute(|| ()).is_err()), abort);
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_shutdown_reaches_a_future_that_is_entering_the_line() {
    model(|| {
        let (pool, gate) = stalled("handoff");
        let submit = |pool: &PoolRef| block_on(pool.submit_async(|| ())).unwrap_err().reason();
        assert_eq!(race(&pool, submit, PoolRef::shutdown).0, RejectReason::ShutDown);
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_shutdown_during_a_hand_over_leaves_nobody_in_line() {
    wide_model(|| {
        let (pool, gate) = stalled("bounded(1)");
        let queued = pool.submit(|| ()).unwrap();
        let waiters = [(); 2].map(|()| line_up(&pool, |pool| pool.execute(|| ()).is_ok()));
        queued.cancel();
        let closer = start(&pool, PoolRef::shutdown);
        let [first, second] = exploring(|| waiters.map(|thread| thread.join().unwrap()));
        closer.join().unwrap();
        gate.open();
        let stats = finish(pool);
        assert_eq!((second, stats.completed, stats.waiting), (false, 1 + u64::from(first), 0));
    });
}

#[test]
fn a_job_that_enters_behind_one_of_its_key_gets_in_when_that_is_withdrawn() {
    model(|| {
        let builder = sized(1, 1, "bounded(1)").set("reject", "block").set("max_weight", 1);
        let pool = builder.build().unwrap();
        let ((gate, _), keyed) = (stall(&pool.with_weight(1)), pool.with_order_key(1));
        let future = pending(&keyed.with_weight(1));
        race(&keyed, |_| drop(future), execute);
        gate.open();
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_timer_that_enters_the_line_during_a_shutdown_runs() {
    wide_model(|| {
        let (pool, gate) = stalled("handoff");
        let timer = pool.schedule(|| (), Duration::ZERO).unwrap();
        gate.open();
        let closer = start(&pool, PoolRef::shutdown);
        exploring(|| (closer.join().unwrap(), timer.join().unwrap()));
        assert_eq!(finish(pool).completed, 2);
    });
}

#[test]
fn a_future_that_is_dropped_during_a_shutdown_drops_its_task_under_no_lock() {
    struct Inspector(PoolRef);

    impl Drop for Inspector {
        fn drop(&mut self) {
            let _ = self.0.stats();
        }
    }

    model(|| {
        let (pool, gate) = stalled("handoff");
        let inspector = Inspector(pool.view());
        let mut future = Box::pin(pool.submit_async(move || drop(inspector)));
        assert!(Gate::default().poll(&mut future).is_pending());
        race(&pool, |_| drop(future), PoolRef::shutdown);
        gate.open();
        finish(pool);
    });
}

#[test]
fn a_future_keeps_the_room_among_the_held_that_it_was_offered() {
    wide_model(|| {
        let pool = sized(1, 3, "bounded(1)").set("reject", "block").build().unwrap();
        let keyed = [1, 2].map(|key| pool.with_order_key(key));
        let gates = [stall(&keyed[0]).0, Gate::default()];
        let (held, future) = (keyed[0].submit(|| ()).unwrap(), pending(&keyed[0]));
        pool.reconfigure([("core", 2)]).unwrap();
        keyed[1].execute(gates[1].task()).unwrap();
        settle();
        held.cancel();
        assert!(explore(&keyed[1], |pool| pool.try_submit(|| ()).is_err()));
        block_on(future);
        gates.iter().for_each(Gate::open);
        finish(pool);
    });
}
