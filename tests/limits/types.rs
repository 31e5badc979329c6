//! The limits of one task type.

use std::thread;
use std::time::Duration;

use pooltask::{Context, JoinError, task};
use test_support::{Counter, Gate, await_line, eventually, stall};

use crate::fixtures::*;

#[test]
fn tasks_past_a_types_max_take_no_thread_and_delay_no_other() {
    let (db, gate) = (db("tasks.report.max = 2"), Gate::new());
    let reports = [(); 6].map(|()| db.start(report(gate.task())));
    db.rests_at(2, 4);
    assert_eq!(db.start(Login(1)).join().unwrap(), 1);
    assert_eq!(gate.arrivals(), 2);
    gate.open();
    outputs(reports);
    assert_empty(&db);
}

#[test]
fn racing_submitters_never_pass_a_types_max() {
    let (db, overlap) = (db("tasks.report.max = 2\nreject = 'block'"), Overlap::default());
    let submit = |key| {
        for n in 0..100 {
            let view = if n % 2 == 0 { db.with_order_key(key) } else { db.clone() };
            view.executor().execute(overlap.report()).unwrap();
        }
    };
    thread::scope(|threads| (0..3).for_each(|key| drop(threads.spawn(move || submit(key)))));
    assert_empty(&db);
    assert!(overlap.most() <= 2, "{} ran at once", overlap.most());
    assert_eq!(db.stats().completed, 300);
}

#[test]
fn a_new_max_reaches_queued_tasks_and_a_higher_one_releases_them() {
    let (db, busy, gate) = (db(""), Gate::new(), Gate::new());
    (0..4).for_each(|_| db.execute(busy.task()).unwrap());
    busy.await_arrivals(4);
    (0..4).for_each(|_| drop(db.start(report(gate.task()))));
    db.set("tasks.report.max", "1");
    busy.open();
    gate.await_arrivals(1);
    db.rests_at(1, 3);
    db.set("tasks.report.max", "3");
    gate.await_arrivals(3);
    db.rests_at(3, 1);
    db.reset().unwrap();
    gate.await_arrivals(4);
    gate.open();
}

#[test]
fn a_panic_frees_its_share_of_max() {
    let db = db("tasks.report.max = 1");
    let panicked = db.start(report::<()>(|| std::panic::resume_unwind(Box::new(()))));
    assert_eq!(db.start(report(|| 1)).join().unwrap(), 1);
    assert!(matches!(panicked.join(), Err(JoinError::Panicked(_))));
}

#[test]
fn a_type_that_can_be_held_gets_half_of_the_queue() {
    for limit in ["max = 1", "rate = '1/h'", "paused = true"] {
        let (db, gate) = (db(&format!("tasks.report.{limit}")), Gate::new());
        if !limit.starts_with("paused") {
            db.start(report(gate.task()));
            gate.await_arrivals(1);
        }
        let held = [(); 8].map(|()| db.start(report(|| ())));
        assert_saturated(db.offer(report(|| ())));
        assert_eq!(db.start(Login(1)).join().unwrap(), 1);
        held.iter().for_each(|handle| _ = handle.cancel());
        gate.open();
        assert_empty(&db);
    }
}

#[test]
fn a_types_queue_counts_its_tasks_that_wait_for_a_thread() {
    let db = db("core = 1\ntasks.login.queue = 'bounded(2)'");
    let (gate, _) = stall(&db);
    let handles = [1, 2].map(|n| db.start(Login(n)));
    assert_saturated(db.offer(Login(3)));
    db.execute(|| ()).unwrap();
    gate.open();
    assert_eq!(outputs(handles), [1, 2]);
}

#[test]
fn past_a_types_queue_the_policy_applies() {
    let db = db("reject = 'discard_oldest'\ntasks.login = { paused = true, queue = 'bounded(1)' }");
    let (first, second) = (db.start(Login(1)), db.start(Login(2)));
    assert!(matches!(second.join(), Err(JoinError::Discarded)));
    db.set("reject", "block");
    thread::scope(|threads| {
        let submitter = threads.spawn(|| db.start(Login(3)));
        await_line(&db, 1);
        db.submit(|| ()).unwrap().join().unwrap();
        db.set("tasks.login.paused", "false");
        assert_eq!(outputs([first, submitter.join().unwrap()]), [1, 3]);
    });
}

#[test]
fn a_types_run_timeout_replaces_the_pools() {
    let db = db("run_timeout = '1h'\ntasks.report.run_timeout = '5ms'");
    let overruns = |cx: &Context| !cx.sleep(Duration::from_millis(50));
    assert!(db.start(report_with(overruns)).join().unwrap());
    assert!(db.executor().invoke_all([report_with(overruns)]).remove(0).unwrap());
    assert!(!db.submit_with(overruns).unwrap().join().unwrap());
    db.reconfigure([("run_timeout", "5ms"), ("tasks.report.run_timeout", "none")]).unwrap();
    assert!(!db.start(report_with(overruns)).join().unwrap());
    assert!(db.submit_with(overruns).unwrap().join().unwrap());
}

#[test]
fn instantiations_of_a_generic_type_share_its_limits() {
    let (db, gate) = (db("tasks.report.max = 1"), Gate::new());
    db.start(report(gate.task()));
    gate.await_arrivals(1);
    let other = db.start(report(|| "text"));
    db.rests_at(1, 1);
    gate.open();
    assert_eq!(other.join().unwrap(), "text");
}

#[test]
fn a_function_task_has_the_limits_of_its_attribute() {
    #[task(on = Db, paused = true)]
    fn report_later<T: Send + 'static>(value: T) -> T {
        value
    }

    let db = db("");
    let held = db.start(report_later(5));
    // One name begins with the other.
    db.start(report(|| ())).join().unwrap();
    db.rests_at(0, 1);
    db.set("tasks.report_later.paused", "false");
    assert_eq!(held.join().unwrap(), 5);
}

#[test]
fn each_instance_has_the_limits_separately() {
    let (db, gate) = (db("tasks.report.max = 1"), Gate::new());
    let instances = ["a", "b"].map(|name| db.pools.instance::<Db>(name).build().unwrap());
    for instance in &instances {
        (0..2).for_each(|_| drop(instance.start(report(gate.task()))));
        instance.rests_at(1, 1);
    }
    db.set("tasks.report.max", "2");
    gate.await_arrivals(4);
    gate.open();
}

#[test]
fn a_types_timers_and_ticks_obey_its_limits() {
    let (db, ticks) = (db("tasks.login.paused = true"), Counter::new());
    let (logins, period) = (db.executor(), Duration::from_millis(1));
    let timer = logins.schedule(Login(1), period).unwrap();
    let series = logins.schedule_at_fixed_rate(Login(2), period, period).unwrap();
    db.rests_at(0, 2);
    assert_eq!(db.stats().completed, 0);
    db.schedule(ticks.task(), period).unwrap().join().unwrap();
    db.set("tasks.login.paused", "false");
    assert_eq!(timer.join().unwrap(), 1);
    eventually("the series goes on", || db.stats().completed > 5);
    series.cancel();
}

#[test]
fn a_task_that_a_pause_sends_back_from_the_queue_gives_up_its_share_of_max() {
    let (db, gate) = (db("core = 1\ntasks.login.max = 1"), Gate::new());
    let first = db.submit(gate.task()).unwrap();
    let login = db.start(Login(1));
    // Runs after the worker has taken the login from the queue.
    let last = db.submit(|| ()).unwrap();
    db.set("tasks.login.paused", "true");
    gate.open();
    outputs([first, last]);
    db.set("tasks.login.paused", "false");
    assert_eq!(outputs([login, db.start(Login(2))]), [1, 2]);
}
