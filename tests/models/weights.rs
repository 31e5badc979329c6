//! Taking and freeing weight.

use pooltask::{PoolRef, Reject, ThreadPool};
use test_support::sized;

use crate::stage::{explore, finish, model, race, stall};

fn weighing(reject: Reject) -> ThreadPool {
    sized(1, 1, "bounded(4)").set("max_weight", "10B").reject(reject).build().unwrap()
}

#[test]
fn two_submits_never_both_take_the_last_weight() {
    model(|| {
        let pool = weighing(Reject::Abort);
        let (gate, _) = stall(&pool.with_weight(4));
        let submit = |pool: &PoolRef| pool.with_weight(6).execute(|| ()).is_ok();
        let (one, other) = race(&pool, submit, submit);
        assert_eq!((one != other, pool.stats().weight), (true, 10));
        gate.open();
        assert_eq!(finish(pool).weight, 0);
    });
}

#[test]
fn freed_weight_wakes_a_blocked_submitter() {
    model(|| {
        let pool = weighing(Reject::Block);
        let (gate, _) = stall(&pool.with_weight(4));
        gate.open();
        explore(&pool, |pool| pool.with_weight(20).execute(|| ()).unwrap());
        assert_eq!(finish(pool).completed, 2);
    });
}
