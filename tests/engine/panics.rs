//! A panic costs no capacity and is counted, wherever it comes from.

use std::sync::Mutex;
use std::time::Duration;
use std::{panic, thread};

use pooltask::{Cancel, Context, Hooks, JoinError, PoolRef, RejectReason, Task};
use test_support::{Counter, Gate, PATIENCE, eventually_eq, sized, stall, watchdog};

use crate::fixtures::{OnDrop, Saturated, holding, output, pause, run_together, terminate, watch};

fn bomb() -> OnDrop {
    OnDrop::new(|| panic!("destructor"))
}

/// Checks that a pool of one thread still works, and returns its counts of task and other panics.
#[track_caller]
fn panics_survived(pool: &PoolRef) -> (u64, u64) {
    pool.wait_idle();
    run_together(pool, 1);
    let stats = terminate(pool);
    (stats.panicked, stats.other_panics)
}

#[test]
fn a_panic_in_the_destructor_of_a_task_that_ran_is_the_tasks_panic() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    pool.execute(holding(bomb())).unwrap();
    assert!(matches!(pool.submit(holding(bomb())).unwrap().join(), Err(JoinError::Panicked(_))));
    assert_eq!(panics_survived(&pool), (2, 0));
}

#[test]
fn a_panic_in_the_destructor_of_a_task_that_never_ran_reaches_no_caller() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("discard_oldest");
    let evicted = pool.submit(holding(bomb())).unwrap();
    let cancelled = pool.submit(holding(bomb())).unwrap();
    pool.reconfigure([("reject", "discard")]).unwrap();
    pool.execute(holding(bomb())).unwrap();
    assert_eq!(cancelled.cancel(), Cancel::Removed);
    assert!(matches!(evicted.join(), Err(JoinError::Discarded)));
    assert!(matches!(cancelled.join(), Err(JoinError::Cancelled)));
    gate.open();
    assert_eq!(panics_survived(&pool), (0, 3));
}

#[test]
fn a_panic_in_a_detached_results_destructor_spares_the_worker() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, _) = stall(&pool);
    drop(pool.submit(bomb).unwrap());
    gate.open();
    assert_eq!(panics_survived(&pool), (0, 1));
}

#[test]
fn a_panic_in_a_payloads_destructor_spares_the_worker() {
    /// Each one's destructor panics with another.
    fn endless() -> OnDrop {
        OnDrop::new(|| panic::panic_any(endless()))
    }

    let _watchdog = watchdog();
    let hooks = Hooks::new().on_panic(|_, _| panic::panic_any(endless()));
    let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    let (gate, _) = stall(&pool);
    pool.execute(|| panic::panic_any(endless())).unwrap();
    drop(pool.submit(|| panic::panic_any(endless())).unwrap());
    gate.open();
    assert_eq!(panics_survived(&pool), (2, 2));
}

#[test]
fn a_panic_in_a_waker_spares_the_worker_and_the_other_waiters() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, mut handle) = stall(&pool);
    watch(&mut handle, || panic!("waker"));
    assert!(!handle.wait_timeout(Duration::ZERO));
    gate.open();
    output(handle);
    assert_eq!(panics_survived(&pool), (0, 1));
}

#[test]
fn a_panic_in_a_waker_does_not_cut_shutdown_now_short() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (gate, _) = stall(&pool);
    let mut handles = [(); 3].map(|()| pool.submit(|| ()).unwrap());
    handles.iter_mut().for_each(|handle| watch(handle, || panic!("waker")));
    assert_eq!(pool.shutdown_now().len(), 3);
    assert!(handles.iter().all(|handle| handle.is_finished()));
    gate.open();
    assert_eq!(terminate(&pool).other_panics, 3);
}

#[test]
fn a_panic_while_carrying_a_context_does_not_stop_the_task() {
    let _watchdog = watchdog();
    let hooks = Hooks::new()
        .carry_context(|| panic!("capture"), |(): &()| ())
        .carry_context(|| (), |()| panic!("enter"))
        .carry_context(|| (), |()| bomb())
        .carry_context(|| Mutex::new(bomb()), |_| ());
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    assert_eq!(output(pool.submit(|| 7).unwrap()), 7);
    assert_eq!(panics_survived(&pool), (0, 2 * 4));
}

#[test]
fn a_panic_in_a_tasks_priority_takes_no_room() {
    struct Undecided;

    impl Task for Undecided {
        type Output = ();

        fn run(self, _: &Context) {}

        fn priority(&self) -> i32 {
            panic!("priority")
        }
    }

    let _watchdog = watchdog();
    let pool = sized(1, 1, "priority(1)").build().unwrap();
    let submit = panic::AssertUnwindSafe(|| pool.executor().execute(Undecided));
    panic::catch_unwind(submit).unwrap_err();
    assert_eq!(panics_survived(&pool), (0, 0));
}

#[test]
fn a_spawner_that_panics_has_refused_the_thread_even_if_it_started_one() {
    let _watchdog = watchdog();
    let attempts = Counter::new();
    let hooks = Hooks::new().spawner(move |builder, worker| {
        let attempt = attempts.bump();
        assert!(attempt != 1, "before spawning");
        let thread = builder.spawn(|| worker.run());
        assert!(attempt != 2, "after spawning");
        thread
    });
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    for _ in 0..2 {
        let rejected = pool.execute(|| unreachable!()).unwrap_err();
        assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
    }
    assert_eq!(panics_survived(&pool), (0, 2));
}

#[test]
fn a_spawned_thread_that_panics_before_running_its_worker_costs_no_capacity() {
    let _watchdog = watchdog();
    let attempts = Counter::new();
    let hooks = Hooks::new().spawner(move |builder, worker| {
        let attempt = attempts.bump();
        builder.spawn(move || {
            assert!(attempt != 1, "setting the thread up");
            worker.run();
        })
    });
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    match pool.submit(|| ()) {
        Ok(handle) => assert!(handle.wait_timeout(PATIENCE), "the task is stranded"),
        Err(rejected) => assert_eq!(rejected.reason(), RejectReason::SpawnFailed),
    }
    assert_eq!(panics_survived(&pool).0, 0);
}

#[test]
fn a_spawned_thread_that_panics_after_its_worker_retires_does_not_reach_the_owner() {
    let _watchdog = watchdog();
    let hooks = Hooks::new().spawner(|builder, worker| {
        builder.spawn(|| {
            worker.run();
            panic!("tearing the thread down");
        })
    });
    let pool = sized(3, 3, "handoff").hooks(hooks).build().unwrap();
    let view = pool.view();
    run_together(&pool, 3);
    drop(pool);
    assert_eq!(view.stats().other_panics, 3);
}

#[test]
fn an_owner_dropped_in_a_panic_still_finishes_short_work() {
    let _watchdog = watchdog();
    let (ran, unwinding) = (Counter::new(), Gate::new());
    let fail = || {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        pool.execute(unwinding.task()).unwrap();
        (0..100).for_each(|_| pool.execute(ran.task()).unwrap());
        let gate = unwinding.clone();
        let _release = OnDrop::new(move || gate.open());
        panic!("owner");
    };
    panic::catch_unwind(fail).unwrap_err();
    assert_eq!(ran.get(), 100);
}

/// A batch's function that ignores its items, and counts its own drop before it panics there.
fn function_with_a_bomb<A>(drops: &Counter) -> impl Fn(A) + Send + Sync + use<A> {
    let count = drops.task();
    let bomb = Mutex::new(OnDrop::new(move || {
        count();
        panic!("the function's destructor");
    }));
    move |_| drop(bomb.lock())
}

#[test]
fn a_pipes_function_that_panics_as_its_last_item_expires_spares_the_worker() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let ((gate, _), dropping_item, drops) = (stall(&pool), Gate::new(), Counter::new());
    let (input, results) = pool.pipe(function_with_a_bomb(&drops));
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    input.send(OnDrop::new(dropping_item.task())).unwrap();
    pause();
    gate.open();
    dropping_item.await_arrivals(1);

    // On a thread of its own, since the pipe's owner may be the one that drops the function.
    let owner = thread::spawn(|| drop((input, results)));
    pause();
    dropping_item.open();
    drop(owner.join());
    eventually_eq("the function to be dropped", 1, || drops.get());

    pool.reset().unwrap();
    run_together(&pool, 1);
    assert_eq!(terminate(&pool).expired, 1);
}

#[test]
fn a_maps_function_that_panics_as_its_last_item_is_dropped_does_not_cut_shutdown_now_short() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let (running, dropping_item, drops) = (Gate::new(), Gate::new(), Counter::new());
    // The function drops each item: the first at once, and the second when `running` opens. The third never starts.
    let items =
        [OnDrop::new(|| ()), OnDrop::new(running.task()), OnDrop::new(dropping_item.task())];
    thread::scope(|threads| {
        // The scope's thread may be the one that drops the function, so its panic is no failure here.
        let scope = threads.spawn(|| {
            pool.scope(|scope| {
                let mut map = scope.map(items, function_with_a_bomb(&drops)).window(3);
                map.next().unwrap().unwrap();
                dropping_item.await_arrivals(1);
            })
        });
        running.await_arrivals(1);
        eventually_eq("the third item to be queued", 1, || pool.stats().queued);
        pause();
        let queued = pool.submit(|| ()).unwrap();
        let shutdown = threads.spawn(|| pool.shutdown_now().len());
        dropping_item.await_arrivals(1);
        running.open();
        pause();
        dropping_item.open();

        let handed_back = shutdown.join();
        drop(scope.join());
        assert_eq!(handed_back.expect("`shutdown_now` unwound"), 1);
        assert!(queued.is_finished());
    });
    assert_eq!((terminate(&pool).returned, drops.get()), (2, 1));
}
