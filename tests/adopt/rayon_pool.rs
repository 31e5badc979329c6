//! `pool.rayon()`, with real rayon iterators.

use std::collections::BTreeSet;
use std::sync::{Arc, Barrier, mpsc};
use std::{fs, thread};

use pooltask::{Hooks, Pool, Pools, RejectReason, RunState};
use rayon::prelude::*;
use test_support::{Counter, Gate, eventually, eventually_eq, refusing, sized, watchdog};

use crate::thread_name;

#[derive(Pool)]
#[pool(core = 1)]
struct Compute;

/// Hooks that count the threads which start and stop.
fn counting() -> (Hooks, Counter, Counter) {
    let (started, stopped) = (Counter::new(), Counter::new());
    let (start, stop) = (started.task(), stopped.task());
    (
        Hooks::new().on_thread_start(move |_| start()).on_thread_stop(move |_| stop()),
        started,
        stopped,
    )
}

/// The names of the threads that run `count` items, which all wait for each other.
fn threads_of(rayon: &rayon::ThreadPool, count: usize) -> BTreeSet<String> {
    let together = Barrier::new(count);
    let meet = |_| (together.wait(), thread_name()).1;
    rayon.install(|| (0..count).into_par_iter().with_max_len(1).map(meet).collect())
}

#[test]
fn iterators_run_on_a_declared_pool_across_a_reload_and_the_table_notes_their_threads() {
    let (_watchdog, directory) = (watchdog(), tempfile::tempdir().unwrap());
    let (file, (hooks, _, stopped)) = (directory.path().join("pools.toml"), counting());
    fs::write(&file, "pools.compute.max = 2").unwrap();
    let pools = Pools::builder().file(&file).hooks_for::<Compute>(hooks).build().unwrap();
    let pool = pools.pool::<Compute>();
    assert!(!pools.to_string().contains("rayon"), "{pools}");

    let before = pool.rayon().unwrap();
    assert!(threads_of(&before, 2).iter().eq(["compute-1", "compute-2"]));
    assert!(pools.to_string().contains("\ncompute: 2 rayon threads"), "{pools}");

    let gate = Gate::new();
    thread::scope(|scope| {
        let numbers = (1..=100).into_par_iter().inspect(|_| gate.pass());
        let sum = scope.spawn(|| before.install(|| numbers.sum::<u32>()));
        gate.await_arrivals(1);
        fs::write(&file, "pools.compute = { max = 3, thread_name = 'new' }").unwrap();
        pools.reload().unwrap();
        assert!(threads_of(&pool.rayon().unwrap(), 3).iter().eq(["new-1", "new-2", "new-3"]));
        gate.open();
        assert_eq!(sum.join().unwrap(), 5050);
    });
    assert!(pools.to_string().contains("\ncompute: 3 rayon threads"), "{pools}");
    drop(before);
    eventually_eq("the old threads' stops", 2, || stopped.get());
    assert_eq!(pool.stats().threads, 0);
}

#[test]
fn only_a_key_that_shapes_its_threads_gives_a_new_one() {
    let (_watchdog, pool) = (watchdog(), sized(1, 1, "handoff").build().unwrap());
    let is_renewed_by = |key, value| {
        let before = pool.rayon().unwrap();
        pool.reconfigure([(key, value)]).unwrap();
        !Arc::ptr_eq(&before, &pool.rayon().unwrap())
    };
    for (key, value) in [("queue", "unbounded"), ("core", "0"), ("keep_alive", "1s")] {
        pool.reconfigure([("max", 1)]).unwrap();
        assert!(!is_renewed_by(key, value), "{key}");
    }
    let shaping = [
        ("max", "2"),
        ("thread_name", "x"),
        ("stack_size", "1MiB"),
        ("nice", "19"),
        ("affinity", "0-1023"),
    ];
    for (key, value) in shaping {
        assert!(is_renewed_by(key, value), "{key}");
    }
}

#[test]
fn callers_who_come_together_start_one_set_of_threads() {
    let (_watchdog, (hooks, spawns)) = (watchdog(), refusing(|_| false));
    let (pool, together) = (sized(1, 3, "handoff").hooks(hooks).build().unwrap(), Barrier::new(6));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| (together.wait(), pool.rayon().unwrap()));
        }
    });
    assert_eq!(spawns.get(), 3);
}

#[test]
fn its_threads_have_the_pools_stack() {
    let (_watchdog, builder) = (watchdog(), sized(1, 1, "handoff").set("stack_size", "64MiB"));
    let deep = || std::hint::black_box(&[std::hint::black_box(1_u8); 8 << 20]).len();
    assert_eq!(builder.build().unwrap().rayon().unwrap().install(deep), 8 << 20);
}

#[cfg(target_os = "linux")]
#[test]
fn its_threads_have_the_pools_niceness_and_affinity() {
    use rustix::process::getpriority_process;
    use rustix::thread::{CpuSet, gettid, sched_getaffinity};

    let (_watchdog, allowed) = (watchdog(), sched_getaffinity(None).unwrap());
    let cpu = (0..CpuSet::MAX_CPU).find(|&cpu| allowed.is_set(cpu)).unwrap();
    let pool = sized(1, 2, "handoff").set("nice", 19).set("affinity", cpu).build().unwrap();
    let seen = pool.rayon().unwrap().broadcast(|_| {
        (getpriority_process(Some(gettid())).unwrap(), sched_getaffinity(None).unwrap().count())
    });
    assert_eq!(seen, [(19, 1); 2]);
}

#[test]
fn a_draining_task_can_use_it_and_the_pool_then_lets_go() {
    let (_watchdog, (hooks, started, stopped), gate) = (watchdog(), counting(), Gate::new());
    let pool = sized(1, 2, "handoff").hooks(hooks).build().unwrap();
    let (view, wait) = (pool.view(), gate.task());
    let late = pool.submit_with(move |cx| {
        wait();
        cx.pool().unwrap().rayon().unwrap().install(|| (1..=4).into_par_iter().sum::<u32>())
    });
    let dropping = thread::spawn(|| drop(pool));
    eventually("the drain begins", || view.state() != RunState::Running);
    gate.open();
    dropping.join().unwrap();

    assert_eq!(late.unwrap().join().unwrap(), 10);
    eventually_eq("the worker's stop, and rayon's", (3, 3), || (started.get(), stopped.get()));
    assert_eq!(view.rayon().unwrap_err().reason(), RejectReason::ShutDown);
    assert!(!view.to_string().contains("rayon"), "{view}");
}

#[test]
fn a_pool_that_ends_while_it_is_built_does_not_keep_it() {
    let (_watchdog, (hooks, _, stopped), gate) = (watchdog(), counting(), Gate::new());
    let wait = gate.task();
    let hooks = hooks.spawner(move |builder, worker| (wait(), builder.spawn(|| worker.run())).1);
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    let view = pool.view();
    let building = thread::spawn(move || view.rayon());
    gate.await_arrivals(1);
    assert!(!pool.to_string().contains("rayon"), "the table does not wait for the build");
    drop(pool);
    gate.open();
    assert_eq!(building.join().unwrap().unwrap_err().reason(), RejectReason::ShutDown);
    eventually_eq("its thread's stop", 1, || stopped.get());
}

#[test]
fn a_refused_thread_is_an_error_and_the_next_call_tries_again() {
    let (_watchdog, (hooks, _)) = (watchdog(), refusing(|attempt| attempt == 2));
    let pool = sized(1, 2, "handoff").hooks(hooks).build().unwrap();
    let refused = pool.rayon().unwrap_err();
    assert_eq!(refused.reason(), RejectReason::SpawnFailed);
    assert!(refused.to_string().contains("no thread today"), "{refused}");
    assert_eq!(pool.rayon().unwrap().current_num_threads(), 2);
}

#[test]
fn a_panic_in_a_spawned_job_or_a_hook_is_counted_and_costs_no_thread() {
    let (_watchdog, hooks) = (watchdog(), Hooks::new().on_thread_start(|_| panic!("on purpose")));
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    let (rayon, (done, is_done)) = (pool.rayon().unwrap(), mpsc::channel());
    rayon.spawn_fifo(|| panic!("on purpose"));
    rayon.spawn_fifo(move || done.send(()).unwrap());
    is_done.recv().unwrap();
    assert_eq!(pool.stats().other_panics, 2);
}
