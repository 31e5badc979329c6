//! A scope's end against the threads that run, or drop, what it has lent.

use std::mem;
use std::sync::Arc;

use pooltask::PoolRef;
use test_support::sized;

use crate::stage::{Unguarded, asleep, explore, finish, model, race, wide_model};

/// Touches what it borrows as it is dropped.
struct Borrower<'a>(&'a Unguarded);

impl Drop for Borrower<'_> {
    fn drop(&mut self) {
        self.0.bump();
    }
}

#[test]
fn a_forgotten_handles_result_is_dropped_before_the_scope_returns() {
    model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        explore(&pool, |pool| {
            let drops = Unguarded::new();
            let borrower = Borrower(&drops);
            pool.scope(|scope| mem::forget(scope.submit(|| borrower))).unwrap();
            assert_eq!(drops.bump(), 2);
        });
        finish(pool);
    });
}

#[test]
fn a_forgotten_maps_function_is_dropped_before_the_scope_returns() {
    wide_model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        explore(&pool, |pool| {
            let drops = Unguarded::new();
            let borrower = Borrower(&drops);
            let scope = pool.scope(|scope| {
                let mut map = scope.map(0..2, move |_| _ = &borrower);
                map.next().unwrap().unwrap();
                mem::forget(map);
            });
            assert_eq!((scope.is_ok(), drops.bump()), (true, 2));
        });
        finish(pool);
    });
}

#[test]
fn a_task_that_a_shutdown_drops_is_gone_before_the_scope_returns() {
    wide_model(|| {
        let pool = asleep(sized(1, 1, "handoff").build().unwrap());
        let scope = |pool: &PoolRef| {
            // Not `Unguarded`, as what orders this drop may be the count of an `Arc`, which loom cannot see.
            let borrowed = Arc::new(());
            let borrower = Arc::clone(&borrowed);
            let result = pool.scope(|scope| scope.execute(|| drop(borrower)));
            assert_eq!(Arc::strong_count(&borrowed), 1);
            result.is_ok()
        };
        let (has_run, handed_back) = race(&pool, scope, |pool| pool.shutdown_now().len());
        assert_eq!((handed_back, finish(pool).completed), (0, has_run.into()));
    });
}
