//! Starting threads: their names and stacks, custom spawners, and a system that refuses.

use std::time::Duration;
use std::{hint, io, thread};

use pooltask::{Cancel, Hooks, RejectReason, RunState, ThreadPool};
use test_support::{
    Counter, Gate, HOUR, PATIENCE, balanced_stats, eventually_eq, refusing, sized, stall, watchdog,
    without_hanging,
};

use crate::fixtures::{Log, Numbered, POLICIES};
use crate::fixtures::{await_threads, blocked, on_threads, output, pause, run_together, terminate};

/// Refuses one attempt, once the gate opens.
fn refusing_slowly(refused: usize) -> (Hooks, Gate) {
    let gate = Gate::new();
    let wait = gate.task();
    (refusing(move |attempt| (attempt == refused).then(&wait).is_some()).0, gate)
}

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[test]
fn one_refused_thread_is_rolled_back_and_later_submits_work() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").hooks(refusing(|attempt| attempt == 1).0).build().unwrap();
    let rejected = pool.execute(|| unreachable!()).unwrap_err();
    assert_eq!(rejected.to_string(), "pool `test` cannot start a thread: no thread today");
    let stats = balanced_stats(&pool);
    assert_eq!((stats.threads, stats.largest, stats.submitted, stats.rejected), (0, 0, 1, 1));
    run_together(&pool, 2);
    assert_eq!(terminate(&pool).completed, 2);
}

#[test]
fn when_every_thread_is_refused_each_submit_tries_once_and_gets_its_task_back() {
    let _watchdog = watchdog();
    for policy in POLICIES {
        let (hooks, attempts) = refusing(|_| true);
        let pool = sized(0, 4, "bounded(8)").set("reject", policy).hooks(hooks).build().unwrap();
        for n in 0..3 {
            let rejected = pool.executor().submit(Numbered(n)).unwrap_err();
            assert_eq!((rejected.reason(), rejected.into_task().0), (RejectReason::SpawnFailed, n));
        }
        pause();
        assert_eq!((terminate(&pool).rejected, attempts.get()), (3, 3), "{policy}");
    }
}

#[test]
fn a_task_whose_thread_is_refused_queues_only_where_there_is_room() {
    let _watchdog = watchdog();
    let pool = sized(4, 4, "bounded(1)").hooks(refusing(|attempt| attempt > 1).0).build().unwrap();
    let (gate, _) = stall(&pool);
    let queued = pool.submit(|| 7).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
    gate.open();
    assert_eq!(output(queued), 7);
    pause();
    assert_eq!(output(pool.submit(|| "wakes the sleeper").unwrap()), "wakes the sleeper");
    assert_eq!(terminate(&pool).largest, 1);
}

#[test]
fn no_task_queues_behind_a_first_thread_that_is_then_refused() {
    let _watchdog = watchdog();
    for expired_threads in [0, 1] {
        let (hooks, spawning) = refusing_slowly(expired_threads + 1);
        let pool = sized(0, 1, "unbounded").set("keep_alive", "0s").hooks(hooks).build().unwrap();
        run_together(&pool, expired_threads);
        await_threads(&pool, 0);
        thread::scope(|scope| {
            let first = scope.spawn(|| pool.submit(|| 1));
            spawning.await_arrivals(1);
            let second = scope.spawn(|| pool.submit(|| 2));
            pause();
            spawning.open();
            // The second submitter's thread may have started in time to take the first task too.
            match first.join().unwrap() {
                Ok(handle) => assert_eq!(output(handle), 1),
                Err(refused) => assert_eq!(refused.reason(), RejectReason::SpawnFailed),
            }
            assert_eq!(output(second.join().unwrap().unwrap()), 2);
        });
    }
}

#[test]
fn a_sleeping_worker_wakes_for_a_task_while_another_thread_is_being_started() {
    let _watchdog = watchdog();
    let (hooks, spawning) = refusing_slowly(2);
    let pool = sized(2, 2, "unbounded").hooks(hooks).build().unwrap();
    output(pool.submit(|| ()).unwrap());
    let view = pool.view();
    let slow = blocked(move || view.submit(|| 1).unwrap());
    spawning.await_arrivals(1);
    assert_eq!(output(pool.submit(|| 2).unwrap()), 2);
    spawning.open();
    assert_eq!(output(slow.join().unwrap()), 1);
}

#[test]
fn a_pool_shut_down_while_its_thread_is_being_refused_terminates() {
    let _watchdog = watchdog();
    let (hooks, spawning) = refusing_slowly(1);
    let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| pool.execute(|| unreachable!()).unwrap_err());
        spawning.await_arrivals(1);
        assert!(pool.shutdown_now().is_empty());
        spawning.open();
        assert!(pool.await_termination(PATIENCE));
    });
    assert_eq!(terminate(&pool).rejected, 1);
}

#[test]
fn a_task_whose_thread_is_refused_does_not_queue_in_a_pool_that_has_stopped() {
    let _watchdog = watchdog();
    let (hooks, spawning) = refusing_slowly(2);
    let pool = sized(2, 2, "unbounded").hooks(hooks).build().unwrap();
    let (gate, _) = stall(&pool);
    thread::scope(|scope| {
        let late = scope.spawn(|| pool.execute(|| ()).map_err(|rejected| rejected.reason()));
        spawning.await_arrivals(1);
        assert!(pool.shutdown_now().is_empty());
        spawning.open();
        assert_eq!(late.join().unwrap(), Err(RejectReason::ShutDown));
    });
    gate.open();
    assert_eq!(terminate(&pool).rejected, 1);
}

#[test]
fn termination_waits_for_a_thread_that_is_being_prestarted() {
    let _watchdog = watchdog();
    let (hooks, spawning) = refusing_slowly(1);
    let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    thread::scope(|scope| {
        scope.spawn(|| pool.prestart());
        spawning.await_arrivals(1);
        pool.shutdown();
        let state = pool.state();
        spawning.open();
        assert_eq!(state, RunState::Shutdown);
    });
    terminate(&pool);
}

#[test]
fn a_thread_whose_timer_is_cancelled_while_it_starts_serves_other_tasks() {
    let _watchdog = watchdog();
    let spawning = Gate::new();
    let wait = spawning.task();
    let (hooks, attempts) = refusing(move |_| {
        wait();
        false
    });
    let pool = sized(1, 1, "bounded(1)").hooks(hooks).build().unwrap();
    let timer = pool.schedule(|| (), Duration::ZERO).unwrap();
    spawning.await_arrivals(1);
    assert_eq!(timer.cancel(), Cancel::Removed);
    spawning.open();
    assert_eq!(output(pool.submit(|| 7).unwrap()), 7);
    assert_eq!((terminate(&pool).submitted, attempts.get()), (2, 1));
}

#[test]
fn refusals_that_race_submits_and_expiry_strand_nothing() {
    let _watchdog = watchdog();
    for (core, queue) in [(0, "handoff"), (0, "unbounded"), (3, "bounded(1)")] {
        let (hooks, _) = refusing(|attempt| {
            thread::yield_now();
            attempt % 3 != 0
        });
        let pool = sized(core, 3, queue).set("keep_alive", "0s").core_timeout(true).hooks(hooks);
        let pool = pool.build().unwrap();
        let (accepted, ran) = (Counter::new(), Counter::new());
        let submit = || {
            for handle in (0..300).filter_map(|_| pool.submit(ran.task()).ok()) {
                accepted.bump();
                output(handle);
            }
        };
        on_threads(4, submit);
        assert_eq!((terminate(&pool).submitted, ran.get()), (1_200, accepted.get()));
    }
}

#[test]
fn prestart_stops_at_a_refusal_and_can_be_repeated() {
    let _watchdog = watchdog();
    let pool = sized(4, 4, "handoff").hooks(refusing(|attempt| attempt == 3).0).build().unwrap();
    assert_eq!([(); 3].map(|()| pool.prestart()), [2, 2, 0]);
    run_together(&pool, 4);
}

#[test]
fn a_custom_spawner_wraps_each_workers_whole_life() {
    let _watchdog = watchdog();
    let log = Log::new();
    let (events, task_events) = (log.clone(), log.clone());
    let hooks = Hooks::new().spawner(move |builder, worker| {
        let events = events.clone();
        builder.spawn(move || {
            events.push(thread_name());
            worker.run();
            events.push("retired".to_owned());
        })
    });
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    pool.execute(move || task_events.push("task".to_owned())).unwrap();
    drop(pool);
    assert_eq!(log.take(), ["test-1", "task", "retired"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_threads_name_is_whole_and_the_kernels_fifteen_bytes_show_its_index() {
    let _watchdog = watchdog();
    for (prefix, first, tenth) in [
        ("io", "io-1", "io-10"),
        ("a_very_long_pool_name", "a_very_long_p-1", "a_very_long_-10"),
        ("ééééééééé", "éééééé-1", "éééééé-10"),
    ] {
        let pool = ThreadPool::builder("test").core(10).thread_name(prefix).build().unwrap();
        let both = || (thread_name(), std::fs::read_to_string("/proc/thread-self/comm").unwrap());
        let names = [(); 10].map(|()| output(pool.submit(both).unwrap()));
        assert_eq!(names[0], (format!("{prefix}-1"), format!("{first}\n")));
        assert_eq!(names[9], (format!("{prefix}-10"), format!("{tenth}\n")));
    }
}

#[test]
fn a_new_thread_takes_the_lowest_free_index() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").hooks(refusing(|attempt| attempt == 1).0).build().unwrap();
    pool.execute(|| ()).unwrap_err();
    assert_eq!(output(pool.submit(thread_name).unwrap()), "test-1");

    // A thread gives its index up some time after it stops counting.
    pool.reconfigure([("core", "0"), ("keep_alive", "0s")]).unwrap();
    eventually_eq("the index to be used again", "test-1".to_owned(), || {
        await_threads(&pool, 0);
        output(pool.submit(thread_name).unwrap())
    });
}

#[test]
fn a_new_name_and_stack_size_reach_new_threads() {
    /// Needs more than the standard library's 2 MiB.
    fn use_deep_stack() -> String {
        hint::black_box(&mut [0_u8; 4 << 20]);
        thread_name()
    }

    let _watchdog = watchdog();
    let pool = sized(2, 2, "handoff").build().unwrap();
    assert_eq!(output(pool.submit(thread_name).unwrap()), "test-1");
    pool.reconfigure([("thread_name", "deep"), ("stack_size", "32MiB")]).unwrap();
    assert_eq!(output(pool.submit(use_deep_stack).unwrap()), "deep-2");
}

#[test]
fn the_source_of_a_refused_thread_is_the_systems_error() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").hooks(refusing(|_| true).0).build().unwrap();
    let rejected = pool.execute(|| ()).unwrap_err();
    let failed_run = futures_executor::block_on(pool.run(|| ())).unwrap_err();
    for error in [&rejected as &dyn std::error::Error, &failed_run] {
        let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        assert_eq!(source.map(io::Error::to_string).as_deref(), Some("no thread today"));
    }
}

/// Work that waits for a thread, where a plain submit would be handed its task back.
#[derive(Clone, Copy, Debug)]
enum Waiter {
    Timer,
    PipeItem,
    BlockedSubmit,
}

/// The pool's one worker stays busy, and the system refuses a second thread at first. The task must get one later.
fn outlast_refusals(waiter: Waiter, max: usize) {
    let refusals = if matches!(waiter, Waiter::BlockedSubmit) { 3 } else { 1 };
    let (hooks, _) = refusing(move |attempt| (2..2 + refusals).contains(&attempt));
    let pool = sized(1, max, "handoff").set("reject", "block").hooks(hooks).build().unwrap();
    // Not a gate, whose own timeout would free the worker for the task.
    pool.execute_with(|cx| _ = cx.wait_for_shutdown(HOUR)).unwrap();
    let runs = Counter::new();
    let (input, _unread) = pool.pipe(|runs: Counter| runs.bump());
    match waiter {
        Waiter::Timer => drop(pool.schedule(runs.task(), Duration::ZERO).unwrap()),
        Waiter::PipeItem => input.send(runs.clone()).unwrap(),
        Waiter::BlockedSubmit => pool.execute(runs.task()).unwrap(),
    }
    eventually_eq(&format!("the {waiter:?} to run"), 1, || runs.get());
}

/// If the first retry took a quarter of a second, these rounds would outlast the test's patience.
fn outlast_refusals_often(waiter: Waiter) {
    let _watchdog = watchdog();
    without_hanging(move || (0..150).for_each(|_| outlast_refusals(waiter, 8)));
}

#[test]
fn a_thread_that_was_refused_for_a_timer_is_soon_asked_for_again() {
    outlast_refusals_often(Waiter::Timer);
}

#[test]
fn a_thread_that_was_refused_for_a_pipes_item_is_soon_asked_for_again() {
    outlast_refusals_often(Waiter::PipeItem);
}

#[test]
fn a_thread_that_was_refused_for_a_blocked_submit_is_soon_asked_for_again() {
    outlast_refusals_often(Waiter::BlockedSubmit);
}

#[test]
fn a_pools_last_thread_is_asked_for_again_while_its_other_worker_is_busy() {
    let _watchdog = watchdog();
    for waiter in [Waiter::Timer, Waiter::PipeItem, Waiter::BlockedSubmit] {
        without_hanging(move || outlast_refusals(waiter, 2));
    }
}
