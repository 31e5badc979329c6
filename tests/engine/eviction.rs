//! Which task `discard_oldest` picks: the oldest that is queued, whatever was cancelled around it.

use pooltask::{Cancel, Handle, Hooks, PoolRef, Reject};
use test_support::{Gate, PATIENCE, sized, stall, watchdog, without_hanging};

use crate::fixtures::{on_threads, output, stagger};

fn submit(pool: &PoolRef) -> Handle<()> {
    pool.submit(|| ()).unwrap()
}

fn cancel_some(pool: &PoolRef, count: usize) {
    (0..count).for_each(|_| assert_eq!(submit(pool).cancel(), Cancel::Removed));
}

#[test]
fn the_oldest_task_is_evicted_after_any_number_of_cancels() {
    let _watchdog = watchdog();
    for cancels in 0..100 {
        let pool = sized(1, 1, "bounded(3)").reject(Reject::DiscardOldest).build().unwrap();
        let (gate, _) = stall(&pool);
        let (first, second) = (submit(&pool), submit(&pool));
        cancel_some(&pool, cancels);
        let tasks = [first, second, submit(&pool), submit(&pool)];
        let evicted = tasks.each_ref().map(Handle::is_finished);
        gate.open();
        assert_eq!(evicted, [true, false, false, false], "after {cancels} cancels");
    }
}

#[test]
fn a_task_whose_thread_has_yet_to_pick_it_up_is_not_evicted() {
    let _watchdog = watchdog();
    for cancels @ [long_ago, ahead, behind] in [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]] {
        let starting = Gate::new();
        let wait = starting.task();
        let hooks = Hooks::new().on_thread_start(move |thread| {
            if thread.index == 2 {
                wait();
            }
        });
        let pool = sized(1, 1, "bounded(1)").reject(Reject::DiscardOldest).hooks(hooks);
        let pool = pool.build().unwrap();
        let (gate, stalled) = stall(&pool);
        cancel_some(&pool, long_ago);
        gate.open();
        output(stalled);

        let (gate, _) = stall(&pool);
        pool.reconfigure([("core", 2), ("max", 2)]).unwrap();
        assert_eq!(pool.prestart(), 1);
        cancel_some(&pool, ahead);
        let has_a_thread = submit(&pool);
        cancel_some(&pool, behind);
        let tasks = [has_a_thread, submit(&pool), submit(&pool)];
        let evicted = tasks.each_ref().map(Handle::is_finished);
        starting.open();
        gate.open();
        assert_eq!(evicted, [false, true, false], "{cancels:?}");
    }
}

/// The worker is released just as a key's first task is evicted, so that it may run the newcomer and fall asleep
/// before the key's second task is queued.
#[test]
fn the_later_tasks_of_a_key_run_after_its_first_is_evicted() {
    let _watchdog = watchdog();
    // Several pools at once, so that a submitter is often preempted in the middle of an eviction.
    on_threads(4, || {
        let pool = sized(1, 1, "bounded(2)").reject(Reject::DiscardOldest).build().unwrap();
        let keyed = pool.with_order_key("account");
        for round in 0..1_000 {
            let (gate, _) = stall(&pool);
            let [_first, second] = [submit(&keyed), submit(&keyed)];
            gate.open();
            stagger(round);
            let newcomer = submit(&pool);
            assert!(second.wait_timeout(PATIENCE), "the key's second task is stranded");
            output(newcomer);
            pool.wait_idle();
        }
    });
}

/// If each eviction took a step for each key, these would take billions.
#[test]
fn an_eviction_costs_the_same_however_many_keys_wait() {
    const KEYS: usize = 50_000;
    let _watchdog = watchdog();
    let queue = format!("bounded({})", 2 * KEYS);
    let pool = sized(1, 1, &queue).reject(Reject::DiscardOldest).build().unwrap();
    let ((gate, _), view) = (stall(&pool), pool.view());
    without_hanging(move || {
        (0..4 * KEYS).for_each(|n| view.with_order_key(n / 2).execute(|| ()).unwrap());
    });
    let stats = pool.stats();
    gate.open();
    assert_eq!((stats.queued, stats.discarded as usize), (2 * KEYS, 2 * KEYS));
}
