//! `max_per_key`, and what a stuck key leaves to the others.

use std::thread;

use pooltask::JoinError;
use test_support::{Gate, Log, await_line, stall};

use crate::fixtures::*;

#[test]
fn max_per_key_counts_the_running_task_and_spares_other_keys() {
    let db = db("max_per_key = 3");
    let account = db.with_order_key(7);
    let (gate, _) = stall(&account);
    let (second, third) = (account.start(Login(2)), account.start(Login(3)));
    assert_saturated(account.offer(Login(4)));
    assert_eq!(db.with_order_key(8).start(Login(5)).join().unwrap(), 5);
    second.cancel();
    let fourth = account.start(Login(4));
    gate.open();
    assert_eq!(outputs([third, fourth]), [3, 4]);
}

#[test]
fn past_max_per_key_discard_oldest_drops_the_newcomer() {
    let db = db("max_per_key = 2\nreject = 'discard_oldest'");
    let account = db.with_order_key(7);
    let (gate, _) = stall(&account);
    let (second, third) = (account.start(Login(2)), account.start(Login(3)));
    assert!(matches!(third.join(), Err(JoinError::Discarded)));
    gate.open();
    assert_eq!(second.join().unwrap(), 2);
}

#[test]
fn a_submitter_past_max_per_key_waits_for_the_key_or_a_higher_limit_and_delays_no_other() {
    for is_raised in [false, true] {
        let db = db("max_per_key = 1\nreject = 'block'");
        let account = db.with_order_key(7);
        let (gate, _) = stall(&account);
        thread::scope(|threads| {
            let submitter = threads.spawn(|| account.start(Login(2)));
            await_line(&db, 1);
            assert_eq!(db.with_order_key(8).start(Login(5)).join().unwrap(), 5);
            if is_raised {
                db.set("max_per_key", "2")
            } else {
                gate.open()
            }
            submitter.join().unwrap();
        });
        gate.open();
        assert_empty(&db);
    }
}

#[test]
fn a_task_may_submit_to_its_own_full_key() {
    let db = db("max_per_key = 1\nreject = 'block'");
    let account = db.with_order_key(7);
    let same = account.clone();
    let follow_up = account.submit(move || same.start(Login(2))).unwrap().join().unwrap();
    assert_eq!(follow_up.join().unwrap(), 2);
}

#[test]
fn a_stuck_key_fills_the_queue_and_leaves_the_threads_their_places() {
    let (db, others) = (db("queue = 'bounded(2)'"), Gate::new());
    let account = db.with_order_key(7);
    let (gate, _) = stall(&account);
    (0..2).for_each(|n| drop(account.start(Login(n))));
    assert_saturated(account.offer(Login(2)));
    (0..3).for_each(|_| db.execute(others.task()).unwrap());
    others.await_arrivals(3);
    assert_saturated(db.submit(|| ()));
    gate.open();
    others.open();
}

#[test]
fn a_keys_order_holds_across_types() {
    let (db, log) = (db("tasks.report.paused = true"), Log::new());
    let account = db.with_order_key(7);
    account.start(report(log.task(1)));
    account.execute(log.task(2)).unwrap();
    account.start(report(log.task(3)));
    db.rests_at(0, 3);
    db.set("tasks.report.paused", "false");
    assert_eq!(log.await_len(3), [1, 2, 3]);
}

#[test]
fn a_cancelled_task_no_longer_counts_against_max_per_key() {
    let (db, gate) = (db("max_per_key = 4"), Gate::new());
    let account = db.with_order_key(7);
    account.execute(gate.task()).unwrap();
    let waiting = [1, 2, 3].map(|number| account.start(Login(number)));
    assert_saturated(account.offer(Login(4)));
    waiting[1].cancel();
    account.start(Login(5));
    assert_saturated(account.offer(Login(6)));
    gate.open();
}
