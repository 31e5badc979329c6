//! Carrying a thread-local from a submitter into its task.

use std::cell::Cell;
use std::sync::Arc;

use futures_executor::block_on;
use pooltask::{Hooks, Reject};
use test_support::{HOUR, sized, stall, watchdog};

use crate::front::{Front, ORDERS, Rhythm, on_both_fronts};
use crate::probes::{Log, Stepped, TICK, fate};

thread_local!(static REQUEST: Cell<u32> = const { Cell::new(0) });

struct Restore(u32);

impl Drop for Restore {
    fn drop(&mut self) {
        REQUEST.set(self.0);
    }
}

fn enter(request: u32) -> Restore {
    Restore(REQUEST.replace(request))
}

fn request() -> u32 {
    REQUEST.get()
}

fn carrying() -> Hooks {
    Hooks::new().carry_context(request, |&request| enter(request))
}

/// Calls `observe` in a task through every way to submit one, and returns what each saw.
pub fn observe_every_way<V: Clone + Send + 'static>(pool: &Front, observe: fn() -> V) -> Vec<V> {
    let (seen, ticks) = (Log::new(), Log::new());
    let (log, tick_log) = (seen.clone(), ticks.clone());
    pool.execute(move || log.push(observe())).unwrap();
    let series = pool.repeat(move || tick_log.push(observe()), TICK, Rhythm::FixedRate(TICK));
    let _series = series.unwrap().cancel_on_drop();

    let mut all = [seen.await_len(1), ticks.await_len(3)].concat();
    let handles = [pool.submit(observe), pool.try_submit(observe), pool.schedule(observe, TICK)];
    all.extend(handles.map(|handle| fate(handle.unwrap()).unwrap()));
    all.push(block_on(pool.run(observe)).unwrap());
    all.extend(ORDERS.map(|o| pool.stream(o, 1, [observe].into_iter()).next().unwrap().unwrap()));
    all.push(pool.invoke_all([observe].into_iter(), None).remove(0).unwrap());
    all.push(pool.invoke_any([move || Ok::<V, ()>(observe())].into_iter(), None).unwrap());
    all
}

#[test]
fn every_way_to_submit_carries_the_context() {
    on_both_fronts(sized(2, 2, "unbounded").hooks(carrying()), |pool| {
        for id in [7, 8] {
            let _request = enter(id);
            let seen = observe_every_way(pool, request);
            assert_eq!(seen, vec![id; seen.len()]);
        }
    });
}

#[test]
fn a_future_keeps_its_context_while_it_waits_for_room() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::Block).hooks(carrying()), |pool| {
        let ((gate, _), guard) = (stall(pool), enter(7));
        let waiting = Stepped::pending(pool.run(request));
        drop(guard);
        gate.open();
        assert_eq!(waiting.finish().unwrap(), 7);
    });
}

#[test]
fn a_joiner_runs_a_task_in_the_tasks_context_and_gets_its_own_back() {
    on_both_fronts(sized(1, 1, "bounded(1)").hooks(carrying()), |pool| {
        let (view, _request) = (pool.clone(), enter(1));
        let parent = pool.submit(move || {
            let guard = enter(2);
            let child = view.submit(request).unwrap();
            drop(guard);
            (child.join().unwrap(), request())
        });
        assert_eq!(fate(parent.unwrap()).unwrap(), (2, 1));
    });
}

#[test]
fn hooks_run_inside_the_context_and_a_panic_leaves_none_behind() {
    let (_watchdog, seen) = (watchdog(), Log::new());
    let [before, panicked, after, stop] = [(); 4].map(|()| seen.clone());
    let hooks = carrying()
        .before_task(move |_| before.push(("before", request())))
        .on_panic(move |_, _| panicked.push(("panic", request())))
        .after_task(move |_, _| after.push(("after", request())))
        .on_thread_stop(move |_| stop.push(("stop", request())));
    let (pool, _request) = (sized(1, 1, "handoff").hooks(hooks).build().unwrap(), enter(7));
    pool.execute(|| panic!("boom")).unwrap();
    drop(pool);
    assert_eq!(seen.entries(), [("before", 7), ("panic", 7), ("after", 7), ("stop", 0)]);
}

#[test]
fn several_contexts_are_left_in_the_reverse_of_the_order_entered() {
    let (_watchdog, at_stop) = (watchdog(), Log::new());
    let log = at_stop.clone();
    let hooks = carrying()
        .carry_context(|| (), |()| enter(request() + 1))
        .on_thread_stop(move |_| log.push(request()));
    let (pool, _request) = (sized(1, 1, "handoff").hooks(hooks).build().unwrap(), enter(7));
    assert_eq!(fate(pool.submit(request).unwrap()).unwrap(), 8);
    drop(pool);
    assert_eq!(at_stop.entries(), [0]);
}

#[test]
fn a_captured_context_is_released_with_its_task_though_the_handle_lives() {
    let context = Arc::new(());
    let weak = Arc::downgrade(&context);
    let hooks = Hooks::new().carry_context(move || weak.upgrade(), |_| ());
    on_both_fronts(sized(1, 1, "bounded(1)").hooks(hooks), |pool| {
        let (gate, running) = stall(pool);
        let waiting = [pool.submit(|| ()).unwrap(), pool.schedule(|| (), HOUR).unwrap()];
        assert_eq!(Arc::strong_count(&context), 4);
        waiting.iter().for_each(|task| _ = task.cancel());
        gate.open();
        assert!(running.wait_timeout(HOUR));
        assert_eq!(Arc::strong_count(&context), 1);
    });
}
