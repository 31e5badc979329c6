//! User code may call its pool, or drop its owner, from wherever the pool runs it.

use std::cell::Cell;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use pooltask::{Hooks, PoolRef, Reject, RunState, ThreadPool};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually_eq, sized, stall, watchdog};

use crate::fixtures::{Log, OnDrop, Saturated, blocked, holding, output, pause, terminate, watch};
use crate::hooks::every_hook;

/// Every place where a pool runs code that is not a task.
const PLACES: [&str; 12] = [
    "capture",
    "spawner",
    "start",
    "enter",
    "before",
    "panic",
    "after",
    "waker",
    "result",
    "stop",
    "terminated",
    "reject",
];

/// Takes a 1/1/handoff pool that blocks through its life, and calls `action` once, at `place`. The
/// action is given the pool and the slot that holds its owner.
fn act_at(place: &'static str, action: fn(&PoolRef, &Mutex<Option<ThreadPool>>)) {
    let (view, owner) = (Arc::new(OnceLock::new()), Arc::new(Mutex::new(None)));
    let (visits, returned) = (Counter::new(), Counter::new());
    let visit = {
        let (view, owner, returned) = (view.clone(), owner.clone(), returned.clone());
        move |event: &str| {
            if event.starts_with(place) && visits.bump() == 1 {
                action(view.get().unwrap(), &owner);
                returned.bump();
            }
        }
    };
    let at = |event: &'static str| {
        let visit = visit.clone();
        move || visit(event)
    };
    let (hook, spawning, enter) = (visit.clone(), at("spawner"), at("enter"));
    let hooks = every_hook(move |event| hook(&event))
        .carry_context(at("capture"), move |()| enter())
        .spawner(move |builder, worker| {
            spawning();
            builder.spawn(|| worker.run())
        });
    let pool = sized(1, 1, "handoff").reject(Reject::Block).hooks(hooks).build().unwrap();
    let view = view.get_or_init(|| pool.view());
    *owner.lock().unwrap() = Some(pool);

    // An action may have shut the pool down, after which these submits fail.
    let _ = view.execute(|| panic!("task"));
    for detaches in [false, true] {
        let gate = Gate::new();
        let (wait, result) = (gate.task(), detaches.then(|| at("result")));
        let task = move || {
            wait();
            result.map(OnDrop::new)
        };
        let Ok(mut handle) = view.submit(task) else { break };
        if detaches {
            drop(handle);
            gate.open();
        } else if !handle.is_finished() {
            watch(&mut handle, at("waker"));
            gate.open();
            assert!(handle.wait_timeout(PATIENCE), "{place}");
        }
    }
    assert_eq!(terminate(view).other_panics, 0, "{place}");
    view.execute(|| ()).unwrap_err();
    eventually_eq(place, 1, || returned.get());
}

fn act_everywhere(action: fn(&PoolRef, &Mutex<Option<ThreadPool>>)) {
    let _watchdog = watchdog();
    PLACES.into_iter().for_each(|place| act_at(place, action));
}

#[test]
fn user_code_may_inspect_and_reconfigure_its_pool() {
    act_everywhere(|pool, _| {
        assert!(pool.stats().threads <= 1);
        pool.reconfigure([("keep_alive", "1h")]).unwrap();
        assert_eq!(pool.spec().keep_alive(), HOUR);
        pool.prestart();
    });
}

#[test]
fn user_code_may_submit_to_its_full_pool() {
    act_everywhere(|pool, _| drop(pool.execute(|| ())));
}

#[test]
fn user_code_may_submit_to_its_pool_and_join() {
    act_everywhere(|pool, _| pool.submit(|| ()).into_iter().for_each(|task| task.join().unwrap()));
}

#[test]
fn user_code_may_wait_for_its_pool() {
    act_everywhere(|pool, _| {
        pool.wait_idle();
        pool.shutdown();
        let _ = pool.await_termination(HOUR);
    });
}

#[test]
fn user_code_may_stop_its_pool() {
    act_everywhere(|pool, _| drop(pool.shutdown_now()));
}

#[test]
fn user_code_may_drop_its_pools_owner() {
    act_everywhere(|_, owner| {
        let pool = owner.lock().unwrap().take();
        drop(pool);
    });
}

#[test]
fn a_spawner_that_a_change_calls_may_make_another_change() {
    let _watchdog = watchdog();
    let view = Arc::new(OnceLock::<PoolRef>::new());
    let inside = view.clone();
    let hooks = Hooks::new().spawner(move |builder, worker| {
        inside.get().unwrap().reconfigure([("max", 2)]).unwrap();
        builder.spawn(|| worker.run())
    });
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    view.get_or_init(|| pool.view()).reconfigure([("prestart", true)]).unwrap();
    assert_eq!((pool.stats().threads, pool.spec().max()), (1, 2));
}

#[test]
fn the_destructor_of_a_task_that_never_ran_may_call_its_pool() {
    let _watchdog = watchdog();
    let (Saturated { pool, gate, .. }, seen) = (Saturated::under("discard_oldest"), Log::new());
    let task = || {
        let (view, seen) = (pool.view(), seen.clone());
        holding(OnDrop::new(move || {
            view.reconfigure([("keep_alive", "1h")]).unwrap();
            seen.push(view.stats().queued);
        }))
    };
    pool.execute(task()).unwrap();
    pool.submit(task()).unwrap().cancel();
    pool.execute(task()).unwrap();
    drop(pool.shutdown_now());
    assert_eq!(seen.take(), [1, 0, 0]);
    gate.open();
}

/// Has a worker dispose of its pool's owner, and checks that the work behind it still runs.
fn drop_owner_on_a_worker(dispose: fn(ThreadPool)) {
    let _watchdog = watchdog();
    let pool = sized(0, 1, "unbounded").set("keep_alive", "0s").build().unwrap();
    let (view, ran) = (pool.view(), Counter::new());
    let (gate, _) = stall(&view);
    let dropped = view.submit(move || dispose(pool)).unwrap();
    (0..10).for_each(|_| view.execute(ran.task()).unwrap());
    gate.open();
    output(dropped);
    assert!(view.await_termination(PATIENCE));
    assert_eq!(ran.get(), 10);
}

thread_local!(static AT_EXIT: Cell<Option<OnDrop>> = const { Cell::new(None) });

#[test]
fn an_owner_dropped_by_its_own_task_still_drains() {
    drop_owner_on_a_worker(drop);
}

#[test]
fn an_owner_dropped_with_its_own_workers_thread_locals_terminates() {
    drop_owner_on_a_worker(|pool| AT_EXIT.set(Some(OnDrop::new(|| drop(pool)))));
}

/// A thread's body that leaves `action` to a thread-local's destructor, which runs once the pool's
/// own thread-locals are gone.
fn at_thread_exit(action: impl FnOnce() + Send + 'static) -> impl FnOnce() + Send {
    let exiting = || {
        // Thread-locals are destroyed in the reverse order of their first use.
        AT_EXIT.set(Some(OnDrop::new(action)));
        let pool = sized(1, 1, "handoff").build().unwrap();
        output(pool.submit(pause).unwrap());
    };
    || thread::spawn(exiting).join().unwrap()
}

#[test]
fn an_owner_dropped_in_a_thread_locals_destructor_drains() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, queued } = Saturated::under("abort");
    let view = pool.view();
    let exiting = blocked(at_thread_exit(|| drop(pool)));
    eventually_eq("the drop", RunState::Shutdown, || view.state());
    pause();
    gate.open();
    exiting.join().unwrap();
    assert_eq!((view.state(), output(queued)), (RunState::Terminated, 1));
}

#[test]
fn a_thread_locals_destructor_may_wait_for_room_and_for_a_result() {
    let _watchdog = watchdog();
    let (Saturated { pool, gate, .. }, steps) = (Saturated::under("block"), Counter::new());
    let (view, step) = (pool.view(), steps.task());
    let exiting = blocked(at_thread_exit(move || {
        step();
        view.submit(pause).unwrap().join().unwrap();
        step();
    }));
    eventually_eq("the destructor", 1, || steps.get());
    pause();
    gate.open();
    eventually_eq("the submit to wake", 2, || steps.get());
    exiting.join().unwrap();
}

#[test]
fn a_terminated_hook_may_wait_for_its_pool_in_a_thread_locals_destructor() {
    let _watchdog = watchdog();
    let (view, answers) = (Arc::new(OnceLock::<PoolRef>::new()), Log::new());
    let (inside, log) = (view.clone(), answers.clone());
    let hook = move |_: &str| log.push(inside.get().unwrap().await_termination(HOUR));
    let pool = sized(1, 1, "handoff").hooks(Hooks::new().on_terminated(hook)).build().unwrap();
    view.set(pool.view()).unwrap();
    let exiting = thread::spawn(at_thread_exit(|| drop(pool)));
    eventually_eq("the hook to return", vec![false], || answers.take());
    exiting.join().unwrap();
}
