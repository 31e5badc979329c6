//! Growing before a task expires.

use test_support::stall;

use crate::fixtures::*;

#[test]
fn a_task_that_has_used_half_of_its_queue_timeout_gets_a_thread() {
    // A machine that stands still for the other half lets the task expire, so this has several tries.
    let has_run = |timeout| {
        let db = db("core = 1\nmax = 2\ngrow = 'queue_first'");
        let (gate, _) = stall(&db);
        db.set("queue_timeout", timeout);
        let result = db.start(Login(1)).join();
        gate.open();
        result.is_ok()
    };
    assert!(["100ms", "1s", "10s"].into_iter().any(has_run));
}

#[test]
fn a_held_task_is_no_reason_to_grow() {
    let db = db("core = 1\nmax = 2\ngrow = 'queue_first'\ntasks.login.paused = true");
    let (gate, _) = stall(&db);
    db.set("queue_timeout", "20ms");
    db.start(Login(1)).join().unwrap_err();
    assert_eq!(db.stats().largest, 1);
    gate.open();
}
