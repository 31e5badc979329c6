//! How instances end: with their owners, and with the pools that they were made in.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use pooltask::{Hooks, Pool, PoolRef, PoolTask, Pools, RejectReason, RunState};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually_eq, stall, watchdog};

use crate::instances::io;
use crate::{ImageResize, Io};

#[track_caller]
fn await_drain(pool: &PoolRef) {
    eventually_eq("the drain to begin", RunState::Shutdown, || pool.state());
}

#[test]
fn the_drain_finishes_an_instances_work_and_its_follow_ups_in_both_directions() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (orders, ran) = (io(&pools, "orders"), Counter::new());
    let (gate, _) = stall(&orders);
    let (declared, view, count) = (pools.pool::<Io>().clone(), orders.view(), ran.task());
    let open = gate.clone();
    let follow_up = move || {
        ImageResize(open).execute().unwrap();
        declared.execute(move || view.execute(count).unwrap()).unwrap();
    };
    let handle = orders.submit(follow_up).unwrap();

    let dropping = thread::spawn(|| drop(pools));
    await_drain(&orders);
    assert_eq!(orders.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    gate.open();
    dropping.join().unwrap();
    assert_eq!((orders.state(), ran.get(), gate.arrivals()), (RunState::Terminated, 1, 2));
    handle.join().unwrap();
}

#[test]
fn the_report_covers_an_instance_whose_drop_then_does_not_wait() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let orders = io(&pools, "orders");
    let (gate, _) = stall(&orders);
    orders.executor().execute(ImageResize(gate.clone())).unwrap();
    orders.executor().schedule(ImageResize(gate.clone()), HOUR).unwrap();

    let mut report = pools.shutdown(Duration::ZERO);
    assert!(report.to_string().contains("\n  io/orders: 1 running when cancelled"), "{report}");
    assert_eq!(report.take::<ImageResize>().len(), 2);
    drop(orders);
    gate.open();
}

#[test]
fn one_that_is_made_from_outside_during_or_after_the_drain_refuses_work() {
    let _watchdog = watchdog();
    let pools = Pools::builder().set("io/late", "prestart", true).build().unwrap();
    let (registry, (gate, _)) = (pools.registry(), stall(pools.pool::<Io>()));
    let assert_refuses = || {
        let late = registry.instance::<Io>("late").build().unwrap();
        assert_eq!(late.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
        assert_eq!(late.schedule(|| (), HOUR).unwrap_err().reason(), RejectReason::ShutDown);
        assert_eq!((late.state(), late.stats().largest), (RunState::Terminated, 0));
    };
    let dropping = thread::spawn(|| drop(pools));
    await_drain(registry.pool::<Io>());
    assert_refuses();
    gate.open();
    dropping.join().unwrap();
    assert_refuses();
}

#[test]
fn the_drain_waits_for_one_that_an_accepted_task_makes_meanwhile() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let (declared, (first, _)) = (pools.pool::<Io>().clone(), stall(pools.pool::<Io>()));
    let (second, view) = (Gate::new(), declared.clone());
    let pass = second.task();
    let make = move || {
        let late = Io::instance("late").build().unwrap();
        let follow_up = late.submit(move || (pass(), view.submit(|| 7)).1).unwrap();
        (late, follow_up)
    };
    let made = declared.submit(make).unwrap();

    let dropping = thread::spawn(|| drop(pools));
    await_drain(&declared);
    first.open();
    let (late, follow_up) = made.join().unwrap();
    assert!(late.execute(|| ()).is_err());
    // Only a drain that has overlooked the instance lets the declared pool end.
    assert!(!declared.await_termination(Duration::from_millis(50)));
    second.open();
    dropping.join().unwrap();
    assert_eq!(late.state(), RunState::Terminated);
    assert_eq!(follow_up.join().unwrap().unwrap().join().unwrap(), 7);
}

#[test]
fn a_deadline_reports_one_that_a_task_made_during_the_shutdown() {
    let _watchdog = watchdog();
    // On a slow machine the deadline passes before the task has made it, so try a longer one.
    let is_made_in_time = |timeout| {
        let pools = Pools::builder().build().unwrap();
        let ((first, _), second) = (stall(pools.pool::<Io>()), Gate::new());
        let pass = second.task();
        let make = move || {
            let late = Io::instance("late").build().unwrap();
            late.execute(pass).map(|()| late).ok()
        };
        let made = pools.pool::<Io>().submit(make).unwrap();
        let ending = pools.shutdown_async(timeout);
        first.open();
        let (late, report) = (made.join().ok().flatten(), futures_executor::block_on(ending));
        second.open();
        assert_eq!(report.to_string().contains("\n  io/late: 1 "), late.is_some(), "{report}");
        late.is_some()
    };
    assert!((4..15).map(|power| Duration::from_millis(1 << power)).any(is_made_in_time));
}

#[test]
fn an_instance_that_drains_alone_takes_follow_ups_only_from_itself() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let orders = io(&pools, "orders");
    let (view, (gate, _)) = (orders.view(), stall(&orders));
    let submit = |to: PoolRef| move || to.execute(|| ()).is_ok();
    let from_itself = orders.submit(submit(view.clone())).unwrap();
    orders.drain_in_background();

    assert!(!pools.pool::<Io>().submit(submit(view)).unwrap().join().unwrap());
    assert_eq!(pools.instances().len(), 1);
    gate.open();
    assert!(from_itself.join().unwrap());
    eventually_eq("the instances", 0, || pools.instances().len());
    assert_eq!(pools.pool::<Io>().state(), RunState::Running);
}

#[test]
fn an_instances_task_may_drop_the_pools() {
    let _watchdog = watchdog();
    let (sender, ended) = mpsc::channel();
    let hooks = Hooks::new().on_terminated(move |pool| _ = sender.send(pool.to_owned()));
    let pools = Pools::builder().hooks_for::<Io>(hooks).build().unwrap();
    let orders = io(&pools, "orders");
    orders.submit(|| drop(pools)).unwrap().join().unwrap();
    let mut names = [(); 2].map(|()| ended.recv_timeout(PATIENCE).unwrap());
    names.sort();
    assert_eq!(names, ["io", "io/orders"]);
}

#[test]
fn every_task_that_an_instance_accepts_as_the_drain_begins_has_run_when_it_ends() {
    let _watchdog = watchdog();
    for _ in 0..100 {
        let pools = Pools::builder().build().unwrap();
        let (registry, ran, started) = (pools.registry(), Counter::new(), Gate::new());
        started.open();
        thread::scope(|scope| {
            let maker = scope.spawn(|| {
                started.pass();
                let made = (0..20).map(|_| registry.instance::<Io>("racing").build().unwrap());
                Vec::from_iter(made.take_while(|pool| pool.execute(ran.task()).is_ok()))
            });
            started.await_arrivals(1);
            drop(pools);
            assert_eq!(ran.get(), maker.join().unwrap().len());
        });
    }
}

#[test]
fn an_instances_drop_ends_at_the_deadline_of_a_shutdown_in_progress() {
    let _watchdog = watchdog();
    let pools = Pools::builder().build().unwrap();
    let orders = io(&pools, "orders");
    let (gate, _) = stall(&orders);
    let report = pools.shutdown_async(Duration::from_millis(50));
    drop(orders);
    assert!(futures_executor::block_on(report).to_string().contains("io/orders: 1 running"));
    gate.open();
}

#[test]
fn a_task_that_has_outlived_its_pools_gets_an_instance_that_refuses_work() {
    let _watchdog = watchdog();
    let (pools, gate) = (Pools::builder().build().unwrap(), Gate::new());
    let pass = gate.task();
    let straggler = pools.pool::<Io>().submit(move || {
        pass();
        Io::instance("late").build().unwrap().execute(|| ()).map_err(|refused| refused.reason())
    });
    gate.await_arrivals(1);
    assert!(!pools.shutdown(Duration::ZERO).is_clean());
    drop(pools);
    gate.open();
    assert_eq!(straggler.unwrap().join().unwrap(), Err(RejectReason::ShutDown));
}
