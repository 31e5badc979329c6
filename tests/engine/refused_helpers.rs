//! The system gives a pool its workers, and refuses the threads that time and drain.

use std::time::Duration;

use pooltask::{Hooks, RejectReason, RunState, ThreadPoolBuilder};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually_eq, sized, stall};

use crate::fixtures::{output, terminate};
use crate::process::alone_without_plain_threads;

fn one_worker() -> ThreadPoolBuilder {
    sized(0, 1, "bounded(1)").set("stack_size", "1MiB")
}

#[test]
fn a_task_that_waits_for_a_worker_to_go_needs_no_other_thread() {
    alone_without_plain_threads(|| {
        let stopping = Gate::new();
        let pass = stopping.task();
        let hooks = Hooks::new().on_thread_stop(move |_| pass());
        let pool = one_worker().keep_alive(Duration::ZERO).hooks(hooks).build().unwrap();
        let on_worker = || pool.submit(|| std::thread::current().id()).unwrap();
        let first = output(on_worker());
        stopping.await_arrivals(1);
        let second = on_worker();
        stopping.open();
        assert_ne!(output(second), first);
        eventually_eq("the worker to go", (0, 0), || (pool.stats().threads, pool.stats().exiting));
        assert_ne!(output(on_worker()), first);
        assert_eq!(terminate(&pool).completed, 3);
    });
}

#[test]
fn a_timer_is_handed_back() {
    alone_without_plain_threads(|| {
        let pool = one_worker().build().unwrap();
        assert_eq!(pool.schedule(|| (), HOUR).unwrap_err().reason(), RejectReason::SpawnFailed);
    });
}

#[test]
fn a_drain_in_the_background_still_finishes_accepted_work() {
    alone_without_plain_threads(|| {
        let (pool, runs) = (one_worker().build().unwrap(), Counter::new());
        let ((gate, _), view) = (stall(&pool), pool.view());
        pool.execute(runs.task()).unwrap();
        pool.drain_in_background();
        gate.open();
        assert!(view.await_termination(PATIENCE));
        assert_eq!((runs.get(), view.state()), (1, RunState::Terminated));
    });
}

#[test]
fn an_awaited_shutdown_still_gives_its_report() {
    alone_without_plain_threads(|| {
        let (pool, runs) = (one_worker().build().unwrap(), Counter::new());
        pool.execute(runs.task()).unwrap();
        assert!(futures_executor::block_on(pool.shutdown_async(PATIENCE)).is_clean());
        assert_eq!(runs.get(), 1);
    });
}
