//! The order in which waiters with weights and keys are served.

use std::pin::pin;
use std::task::{Context, Waker};

use pooltask::Reject;
use test_support::{sized, stall, watchdog};

#[test]
fn a_light_waiter_does_not_pass_a_heavy_one_that_has_only_just_come() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").reject(Reject::Block).set("max_weight", 4);
    let pool = pool.build().unwrap();
    let (gate, _) = stall(&pool.with_weight(2));
    let queued = pool.with_weight(2).submit(|| ()).unwrap();
    let mut heavy = pin!(pool.with_weight(4).submit_async(|| ()));
    let mut light = pin!(pool.with_weight(1).submit_async(|| ()));
    let cx = &mut Context::from_waker(Waker::noop());
    assert!(heavy.as_mut().poll(cx).is_pending() && light.as_mut().poll(cx).is_pending());
    queued.cancel();
    let has_passed = light.poll(cx).is_ready();
    gate.open();
    assert!(!has_passed);
}
