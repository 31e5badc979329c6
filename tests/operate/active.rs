//! `active()` and `periodic()`: what a pool is running, and what it will run again.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use pooltask::{ActiveTask, Cancel, Context, Origin, Outcome, PoolRef, task_fn};
use test_support::{Gate, HOUR, Log, eventually, eventually_eq, sized, stall, watchdog};

#[track_caller]
fn await_active(pool: &PoolRef, label: &str) -> ActiveTask {
    let find = || pool.active().into_iter().find(|task| task.label() == label);
    eventually("the task runs", || find().is_some());
    find().unwrap()
}

#[test]
fn each_running_task_is_listed_oldest_first_under_an_id_that_it_keeps() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").set("reject", "caller_runs").build().unwrap();
    assert!(pool.active().is_empty());
    let (gate, _) = stall(&pool.with_label("first"));
    let first = await_active(&pool, "first");
    let (sender, listing) = mpsc::channel();
    let view = pool.view();
    pool.with_label("second").execute(move || sender.send(view.active()).unwrap()).unwrap();
    gate.open();

    let listing = listing.recv().unwrap();
    let names = Vec::from_iter(listing.iter().map(|task| (task.label(), task.thread())));
    assert_eq!(names, [("first", "test-1"), ("second", "(caller)")]);
    assert!(listing[0].id() == first.id() && listing[1].id() != first.id());
    assert!(listing[0].age() > first.age());
}

#[test]
fn with_timing_an_age_counts_from_the_start_though_nobody_looked() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").timing(true).build().unwrap();
    let (gate, _) = stall(&pool);
    let started_by = Instant::now();
    eventually("some time passes", || started_by.elapsed() > Duration::from_millis(20));
    assert!(pool.active()[0].age() > Duration::from_millis(20));
    gate.open();
}

#[test]
fn a_cancel_is_heard_in_every_way_by_a_task_with_or_without_a_handle() {
    let _watchdog = watchdog();
    let listeners: [fn(&Context, &Gate) -> bool; 3] = [
        |cx, ready| (ready.pass(), !cx.sleep(HOUR)).1,
        |cx, ready| {
            let (sender, receiver) = mpsc::channel();
            let _guard = cx.on_cancel(move || sender.send(()).unwrap());
            ready.pass();
            receiver.recv().is_ok()
        },
        |cx, ready| {
            let token = cx.token();
            ready.pass();
            eventually("the token hears", || token.is_cancelled());
            cx.retry(task_fn(|_| ()), Duration::ZERO).is_err()
        },
    ];
    let pool = sized(1, 1, "unbounded").build().unwrap();
    for (listen, has_handle) in listeners.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (ready, heard) = (Gate::new(), Log::new());
        let (gate, log) = (ready.clone(), heard.clone());
        let task = move |cx: &Context| log.push(listen(cx, &gate));
        ready.open();
        match has_handle {
            true => drop(pool.submit_with(task).unwrap()),
            false => pool.execute_with(task).unwrap(),
        }
        ready.await_arrivals(1);
        assert_eq!(pool.active()[0].cancel(), Cancel::Requested);
        assert_eq!(heard.await_len(1), [true]);
        pool.wait_idle();
    }
}

#[test]
fn a_cancel_never_reaches_a_later_task_on_the_thread() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (first_gate, _) = stall(&pool.with_label("first"));
    let first = await_active(&pool, "first");
    assert_eq!(first.cancel(), Cancel::Requested);

    let gate = Gate::new();
    let pass = gate.task();
    let second =
        pool.submit_with(move |cx| (cx.is_cancelled(), pass(), cx.is_cancelled())).unwrap();
    first_gate.open();
    gate.await_arrivals(1);
    assert_eq!(first.cancel(), Cancel::TooLate);
    gate.open();
    assert_eq!(second.join().unwrap(), (false, (), false));
}

#[test]
fn a_cancel_of_one_item_spares_the_rest_of_its_batch() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let item = |index| {
        task_fn(move |cx| {
            (index == 1).then(|| cx.pool().unwrap().active()[0].cancel());
            cx.is_cancelled()
        })
    };
    let heard = Vec::from_iter(pool.executor().map((0..3).map(item)).map(Result::unwrap));
    assert_eq!(heard, [false, true, false]);
}

#[test]
fn a_periodic_task_is_listed_with_its_call_site_until_it_is_cancelled() {
    let _watchdog = watchdog();
    let (pool, before) = (sized(1, 1, "unbounded").build().unwrap(), Instant::now());
    let (series, line) = (pool.schedule_at_fixed_rate(|| (), HOUR, 2 * HOUR).unwrap(), line!());
    let [task] = &pool.periodic()[..] else { panic!("{:?}", pool.periodic()) };
    assert_eq!(task.label(), format!("{}:{line}", file!()));
    assert_eq!((task.period(), task.last_outcome()), (2 * HOUR, None));
    assert!((before + HOUR..=Instant::now() + HOUR).contains(&task.next_run().unwrap()));
    series.cancel();
    assert!(pool.periodic().is_empty());
}

#[test]
fn a_periodic_task_shows_how_its_last_run_ended() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let run_once = |label, run: fn()| {
        drop(pool.with_label(label).schedule_with_fixed_delay(run, Duration::ZERO, HOUR).unwrap());
    };
    run_once("a", || ());
    run_once("b", || panic!("on purpose"));
    let outcomes = || Vec::from_iter(pool.periodic().iter().map(|task| task.last_outcome()));
    eventually_eq(
        "the outcomes",
        vec![Some(Outcome::Completed), Some(Outcome::Panicked)],
        outcomes,
    );
    assert!(pool.periodic()[0].next_run().unwrap() > Instant::now() + HOUR / 2);
}

#[test]
fn a_change_can_name_its_origin() {
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let changes = pool.reconfigure_from(Origin::named("alice"), [("max", 2)]).unwrap();
    assert!(changes.to_string().starts_with("test: max 1 -> 2 (alice)"), "{changes}");
    assert_eq!(pool.explain().keys[1].origin, Origin::named("alice"));
}
