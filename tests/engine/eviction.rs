//! Which task `discard_oldest` picks: the oldest that is queued, whatever was cancelled around it.

use pooltask::{Cancel, Handle, Hooks, PoolRef, Reject};
use test_support::{Gate, sized, stall, watchdog};

use crate::fixtures::output;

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
