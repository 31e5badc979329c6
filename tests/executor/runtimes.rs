//! Pools called from real async runtimes.

use std::thread;
use std::time::{Duration, Instant};

use pooltask::{JoinError, Reject, RejectReason};
use test_support::{Counter, Gate, PATIENCE, eventually, sized, stall};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::front::{Front, RunFailure, on_both_fronts};
use crate::probes::{BRIEF, Stepped, assert_matches, fate, sleeper, thread_name};

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

fn several_threads() -> Runtime {
    Builder::new_multi_thread().worker_threads(3).enable_time().build().unwrap()
}

fn on_every_runtime(test: impl AsyncFn()) {
    one_thread().block_on(test());
    several_threads().block_on(test());
    futures_executor::block_on(test());
}

#[test]
fn outputs_and_panics_reach_an_async_caller_on_any_runtime() {
    on_both_fronts(sized(2, 2, "bounded(4)"), |pool| {
        on_every_runtime(async || {
            assert_eq!(pool.submit(|| 1).unwrap().await.unwrap(), 1);
            assert_eq!(pool.submit_async(|| 2).await.unwrap().await.unwrap(), 2);
            assert_eq!(pool.run(|| 3).await.unwrap(), 3);
            assert_eq!(pool.schedule(|| 4, BRIEF).unwrap().await.unwrap(), 4);
            assert_matches!(
                pool.run::<()>(|| panic!("boom")).await,
                Err(RunFailure::Join(JoinError::Panicked(panic))) if panic.message() == "boom"
            );
        });
    });
}

#[test]
fn caller_runs_never_runs_a_task_on_the_runtimes_thread() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::CallerRuns), |pool| {
        let (gate, _) = stall(pool);
        let (reply, answer) = oneshot::channel();
        let ran_on = one_thread().block_on(async {
            // This runs only once the submit below has yielded the runtime's one thread.
            tokio::spawn(async move {
                gate.open();
                reply.send(()).unwrap();
            });
            let needs_runtime = || answer.blocking_recv().map(|()| thread_name());
            pool.submit_async(needs_runtime).await.unwrap().await
        });
        assert_eq!(ran_on.unwrap().unwrap(), "test-1");
        assert_eq!(pool.stats().caller_ran, 0);
    });
}

#[test]
fn a_crowd_of_futures_gets_through_a_small_pool_on_its_workers() {
    for reject in [Reject::Block, Reject::CallerRuns] {
        on_both_fronts(sized(2, 2, "bounded(1)").reject(reject), |pool| {
            for runtime in [one_thread(), several_threads()] {
                let calls = (0..300).map(|n| runtime.spawn(pool.run(move || (n, thread_name()))));
                for (n, call) in Vec::from_iter(calls).into_iter().enumerate() {
                    let (output, ran_on) = runtime.block_on(call).unwrap().unwrap();
                    assert_eq!(output, n);
                    assert!(ran_on.starts_with("test-"), "{ran_on}");
                }
            }
        });
    }
}

#[test]
fn futures_aborted_at_random_points_leak_no_room_and_stall_no_one() {
    async fn call_and_abandon(pool: Front, runs: Counter) {
        for round in 0..150 {
            let abandoned = tokio::spawn(pool.run(thread::yield_now));
            for _ in 0..round % 4 {
                tokio::task::yield_now().await;
            }
            abandoned.abort();
            pool.run(runs.task()).await.unwrap();
            drop(abandoned.await);
        }
    }

    on_both_fronts(sized(1, 1, "bounded(1)").reject(Reject::Block), |pool| {
        for runtime in [one_thread(), several_threads()] {
            let runs = Counter::new();
            let callers =
                [(); 6].map(|()| runtime.spawn(call_and_abandon(pool.clone(), runs.clone())));
            callers.into_iter().for_each(|caller| runtime.block_on(caller).unwrap());
            assert_eq!(runs.get(), 6 * 150);
        }
        pool.wait_idle();
        let gate = Gate::new();
        let admitted = [(); 3].map(|()| pool.try_submit(gate.task()).is_ok());
        gate.open();
        assert_eq!(admitted, [true, true, false]);
    });
}

#[test]
fn a_runtimes_timeout_cancels_the_running_task() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let call = pool.run_with(sleeper(&Gate::new()));
        one_thread().block_on(async { tokio::time::timeout(BRIEF, call).await }).unwrap_err();
        fate(pool.submit(|| ()).unwrap()).unwrap();
    });
}

#[test]
fn a_handle_outlives_the_runtime_that_first_polled_it() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let (gate, mut handle) = stall(pool);
        let waited =
            one_thread().block_on(async { tokio::time::timeout(BRIEF, &mut handle).await });
        waited.unwrap_err();
        let elsewhere = Stepped::pending(handle);
        gate.open();
        elsewhere.finish().unwrap();
    });
}

#[test]
fn a_timed_block_gives_up_on_any_runtime_and_never_early() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::BlockFor(BRIEF)), |pool| {
        let (gate, _) = stall(pool);
        on_every_runtime(async || {
            let start = Instant::now();
            assert_matches!(pool.submit_async(|| ()).await, Err(RejectReason::Saturated));
            assert!(start.elapsed() >= BRIEF);
        });
        gate.open();
        assert_eq!(pool.stats().rejected, 3);
    });
}

#[test]
fn a_timed_block_takes_room_that_comes_in_time() {
    for limit in [2 * PATIENCE, Duration::MAX] {
        on_both_fronts(sized(1, 1, "handoff").reject(Reject::BlockFor(limit)), |pool| {
            let (gate, _) = stall(pool);
            let runtime = several_threads();
            let waiting = runtime.spawn(pool.run(|| 7));
            let also_waiting = Stepped::pending(pool.submit_async(|| ()));
            gate.open();
            also_waiting.finish().unwrap();
            eventually("the call ends", || waiting.is_finished());
            assert_eq!(runtime.block_on(waiting).unwrap().unwrap(), 7);
        });
    }
}
