//! A send that races the drop of its pipe's output.

use std::sync::Barrier;
use std::thread;

use test_support::{balanced_stats, sized, watchdog};

#[test]
fn an_item_that_is_sent_as_the_output_is_dropped_is_still_counted() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    for _ in 0..200 {
        let ((input, output), start) = (pool.pipe(|()| ()), Barrier::new(3));
        let output = output.window(1 << 20);
        thread::scope(|scope| {
            // Each sender waits for the other after its look at the output, which widens the race.
            for _ in 0..2 {
                scope.spawn(|| {
                    start.wait();
                    while input.send(()).is_ok() {}
                });
            }
            start.wait();
            drop(output);
        });
        pool.wait_idle();
        balanced_stats(&pool);
    }
}
