//! A worker that polls the handle of a task which a limit holds.

use std::pin::Pin;
use std::task::{Context, Waker};

use futures_executor::block_on;
use pooltask::{Handle, JoinError};
use test_support::Gate;

use crate::fixtures::*;

const AUTO: &str = "grow = 'auto'\ncore = 1\nmax = 8";

fn is_pending<O>(handle: &mut Handle<O>) -> bool {
    Pin::new(handle).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

#[test]
fn a_poll_does_not_wait_through_a_pause_or_a_rate() {
    for (key, on) in [("tasks.login.paused", "true"), ("rate", "1/h")] {
        let db = db("core = 1");
        db.set(key, on);
        let polls = db.submit_with(|cx| {
            let keyed = cx.pool().unwrap().with_order_key(7);
            let mut logins = [1, 2].map(|number| keyed.start(Login(number)));
            assert!(logins.iter_mut().all(is_pending));
            logins
        });
        let logins = polls.unwrap().join().unwrap();
        db.reset().unwrap();
        assert_eq!(outputs(logins), [1, 2]);
    }
}

#[test]
fn an_awaited_task_uses_the_share_of_its_type_beneath_it() {
    for size in ["core = 1", "core = 4", AUTO] {
        let db = db(&format!("{size}\ntasks.report.max = 1"));
        let parent = report_with(|cx| block_on(cx.pool().unwrap().start(report(|| 7))));
        assert_eq!(db.start(parent).join().unwrap().unwrap(), 7);
    }
}

#[test]
fn a_pool_that_sizes_itself_tells_of_a_task_that_awaits_its_own_key() {
    let db = db(AUTO);
    let keyed = db.with_order_key(7);
    let own = keyed.clone();
    let parent = keyed.start(report(move || block_on(own.start(Login(1)))));
    assert!(matches!(parent.join().unwrap(), Err(JoinError::WouldDeadlock)));
}

#[test]
fn a_handle_that_outlives_the_task_which_polled_it_leaves_no_worker_waiting() {
    let (db, gate) = (db("core = 2\ntasks.login.paused = true"), Gate::new());
    let (wait, first) = (gate.task(), Gate::new());
    let other = db.submit(first.task()).unwrap();
    let polls = db.submit_with(|cx| {
        let mut login = cx.pool().unwrap().start(Login(1));
        assert!(is_pending(&mut login));
        login
    });
    let _kept = polls.unwrap().join().unwrap();
    // The worker that polled is now busy, so the other need not run a child in place.
    let busy = db.submit(wait).unwrap();
    db.rests_at(2, 1);
    first.open();
    other.join().unwrap();
    let polls = db.submit_with(|cx| is_pending(&mut cx.pool().unwrap().start(report(|| ()))));
    assert!(polls.unwrap().join().unwrap());
    gate.open();
    busy.join().unwrap();
}
