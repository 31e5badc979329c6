//! Tasks of one key run one at a time, in the order of their admission.

use std::thread;
use std::time::Duration;

use pooltask::{Cancel, Hooks, JoinError, OrderKey, PoolRef, Reject, RejectReason};
use test_support::{
    Counter, Gate, HOUR, PATIENCE, await_line, eventually, eventually_eq, sized, stall, watchdog,
};

use crate::front::{Front, ORDERS, Work, on_both_fronts};
use crate::probes::{BRIEF, Log, TICK, assert_matches, fate, thread_name};

/// Starts a task of the key, which holds it until the gate is opened.
fn hold(pool: &Front, key: u32) -> Gate {
    let gate = Gate::new();
    pool.submit_keyed(key, gate.task()).unwrap();
    gate.await_arrivals(1);
    gate
}

#[test]
fn equal_values_have_one_key_and_others_their_own() {
    assert_eq!(OrderKey::of("alice"), OrderKey::of(String::from("alice")));
    assert_ne!(OrderKey::of(("a", "b")), OrderKey::of(("ab", "")));
}

#[test]
fn each_keys_tasks_run_in_order_and_never_overlap() {
    on_both_fronts(sized(4, 4, "bounded(16)").reject(Reject::Block), |pool| {
        let steps = [(); 3].map(|()| Counter::new());
        let handles = Vec::from_iter((0..3_000).map(|n| {
            let steps = steps[n % 3].clone();
            pool.submit_keyed(n as u32 % 3, move || [steps.bump(), steps.bump()]).unwrap()
        }));
        for (n, handle) in handles.into_iter().enumerate() {
            assert_eq!(fate(handle).unwrap(), [n / 3 * 2 + 1, n / 3 * 2 + 2]);
        }
    });
}

#[test]
fn a_backlog_counts_as_queued_holds_no_thread_and_delays_no_other_key() {
    on_both_fronts(sized(1, 3, "bounded(4)").set("grow", "eager"), |pool| {
        let gate = hold(pool, 1);
        (0..4).for_each(|_| drop(pool.submit_keyed(1, || ()).unwrap()));
        let stats = pool.stats();
        assert_eq!((stats.threads, stats.running, stats.queued), (1, 1, 4));

        // The backlog has filled the queue, and may not take the places of the other two threads.
        assert_matches!(pool.submit_keyed(1, || ()), Err(RejectReason::Saturated));
        let others = [hold(pool, 2), stall(pool).0];
        assert!(pool.is_saturated());
        assert_matches!(pool.submit(|| ()), Err(RejectReason::Saturated));
        others.iter().chain([&gate]).for_each(Gate::open);
    });
}

#[test]
fn the_order_holds_through_cancels() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let ((gate, _), log) = (stall(pool), Log::new());
        let handles = Vec::from_iter((0..200).map(|n| pool.submit_keyed(1, log.task(n)).unwrap()));
        let stays = |n: &usize| n % 7 == 3;
        (0..200)
            .filter(|n| !stays(n))
            .for_each(|n| assert_eq!(handles[n].cancel(), Cancel::Removed));
        assert_eq!(pool.stats().queued, (0..200).filter(stays).count());
        gate.open();
        pool.wait_idle();
        assert_eq!(log.entries(), Vec::from_iter((0..200).filter(stays)));
    });
}

#[test]
fn the_order_holds_against_priorities() {
    on_both_fronts(sized(1, 1, "priority(8)"), |pool| {
        let ((gate, _), log) = (stall(pool), Log::new());
        for (key, priority) in [(1, 1), (1, 9), (2, 5), (1, 0), (2, 3)] {
            pool.through(pool.with_priority(priority))
                .submit_keyed(key, log.task(priority))
                .unwrap();
        }
        gate.open();
        assert_eq!(log.await_len(5), [5, 3, 1, 9, 0]);
    });
}

#[test]
fn tasks_expire_behind_their_key_and_later_ones_still_run() {
    on_both_fronts(sized(2, 2, "bounded(8)"), |pool| {
        let gate = hold(pool, 1);
        pool.reconfigure([("queue_timeout", "5ms")]).unwrap();
        for _ in 0..3 {
            assert_matches!(fate(pool.submit_keyed(1, || ()).unwrap()), Err(JoinError::Expired));
        }
        pool.reconfigure([("queue_timeout", "none")]).unwrap();
        let later = pool.submit_keyed(1, || ()).unwrap();
        gate.open();
        fate(later).unwrap();
    });
}

#[test]
fn caller_runs_waits_for_room_and_a_handler_does_not_divert() {
    let spare = sized(1, 1, "unbounded").build().unwrap();
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::CallerRuns), |pool| {
        let (gate, spare) = (hold(pool, 1), spare.view());
        pool.set_rejection_handler(move |_| spare.clone());
        thread::scope(|scope| {
            let submitter = scope.spawn(|| fate(pool.submit_keyed(1, thread_name).unwrap()));
            await_line(pool, 1);
            gate.open();
            assert_eq!(submitter.join().unwrap().unwrap(), "test-1");
        });
    });
    assert_eq!(spare.stats().submitted, 0);
}

#[test]
fn discard_oldest_drops_the_oldest_that_waits_for_its_key() {
    on_both_fronts(sized(1, 1, "bounded(2)").reject(Reject::DiscardOldest), |pool| {
        let (gate, log) = (hold(pool, 1), Log::new());
        (0..5).for_each(|n| drop(pool.submit_keyed(1, log.task(n)).unwrap()));
        gate.open();
        pool.wait_idle();
        assert_eq!((log.entries(), pool.stats().discarded), (vec![3, 4], 3));
    });
}

#[test]
fn a_report_hands_a_keys_tasks_back_in_order() {
    let _watchdog = watchdog();
    let (pool, log) = (sized(1, 1, "unbounded").build().unwrap(), Log::new());
    let (gate, _) = stall(&pool);
    (0..50).for_each(|n| pool.with_order_key(n % 2).execute(log.task(n)).unwrap());
    pool.shutdown_now().run_all();
    gate.open();
    assert_eq!(log.entries(), Vec::from_iter(0..50));
}

#[test]
fn a_drain_runs_the_whole_backlog() {
    let log = Log::new();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let ((gate, _), keyed) = (stall(&pool.with_order_key(1)), pool.with_order_key(1));
    (0..100).for_each(|n| keyed.execute(log.task(n)).unwrap());
    pool.shutdown();
    gate.open();
    assert!(pool.await_termination(HOUR));
    assert_eq!(log.entries(), Vec::from_iter(0..100));
}

#[test]
fn a_joiner_runs_the_keys_earlier_tasks_first() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let (inner, log) = (pool.clone(), Log::new());
        let parent = pool.submit(move || {
            inner.submit_keyed(2, log.task(9)).unwrap();
            let handles = [0, 1, 2, 3].map(|n| inner.submit_keyed(1, log.task(n)).unwrap());
            let [_, _, third, _] = handles;
            third.join().unwrap();
            log.entries()
        });
        assert_eq!(fate(parent.unwrap()).unwrap(), [0, 1, 2]);
    });
}

#[test]
fn a_joiner_waits_for_an_earlier_task_that_runs_elsewhere() {
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        let (gate, blocker, inner) = (hold(pool, 1), Gate::new(), pool.clone());
        let pass = blocker.task();
        let parent = pool.submit(move || {
            // The worker that ends the key's first task takes this one, so only the joiner is left.
            inner.execute(pass).unwrap();
            inner.submit_keyed(1, || 7).unwrap().join().unwrap()
        });
        eventually_eq("both to be queued", 2, || pool.stats().queued);
        gate.open();
        assert_eq!(fate(parent.unwrap()).unwrap(), 7);
        blocker.open();
    });
}

#[test]
fn joining_a_later_task_of_a_held_key_would_deadlock_and_the_task_still_runs() {
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        let (inner, ran) = (pool.clone(), Counter::new());
        let child = ran.task();
        let parent = pool.submit_keyed(1, move || {
            let batch = inner.with_order_key(1_u32).invoke_all([|| ()]).remove(0);
            [batch, inner.submit_keyed(1, child).unwrap().join()]
        });
        let results = fate(parent.unwrap()).unwrap();
        assert_matches!(results, [Err(JoinError::WouldDeadlock), Err(JoinError::WouldDeadlock)]);
        eventually_eq("the child's runs", 1, || ran.get());
    });
}

#[test]
fn a_task_that_fills_the_pool_with_its_own_key_is_not_held_for_ever() {
    on_both_fronts(sized(3, 3, "bounded(1)").reject(Reject::Block), |pool| {
        let (inner, log) = (pool.clone(), Log::new());
        let children = log.clone();
        let feed =
            move || (0..500).for_each(|n| drop(inner.submit_keyed(1, children.task(n)).unwrap()));
        pool.submit_keyed(1, feed).unwrap();
        assert_eq!(log.await_len(500), Vec::from_iter(0..500));
    });
}

#[test]
fn a_timer_takes_its_turn_when_it_is_due() {
    // With a thread to spare, the timer counts as queued only once it is behind its key.
    on_both_fronts(sized(2, 2, "bounded(8)").prestart(true), |pool| {
        let (gate, log) = (hold(pool, 1), Log::new());
        let keyed = pool.through(pool.with_order_key(1_u32));
        keyed.schedule(log.task("timer"), Duration::ZERO).unwrap();
        eventually_eq("the timer to be queued", 1, || pool.stats().queued);
        keyed.submit(log.task("later")).unwrap();
        gate.open();
        assert_eq!(log.await_len(2), ["timer", "later"]);
    });
}

#[test]
fn the_items_of_every_kind_of_batch_keep_their_keys_order() {
    on_both_fronts(sized(3, 3, "bounded(4)"), |pool| {
        let (keyed, log) = (pool.through(pool.with_order_key(1)), Log::new());
        let tasks = |from| (from..from + 100).map(|n| log.task(n));
        for (order, from) in ORDERS.into_iter().zip([0, 100]) {
            keyed.stream(order, 20, tasks(from)).for_each(Result::unwrap);
        }
        keyed.invoke_all(tasks(200), None).into_iter().for_each(Result::unwrap);
        keyed.scope(|scope| tasks(300).for_each(|task| scope.execute(task))).unwrap();
        let (input, output) = keyed.executor().pipe();
        let output = output.window(100);
        tasks(400).for_each(|task| input.send(Work::new(|_| task())).unwrap());
        drop(input);
        output.for_each(Result::unwrap);
        assert_eq!(log.entries(), Vec::from_iter(0..500));
    });
}

#[test]
fn a_keyed_batch_finishes_inside_a_full_pool() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let keyed = pool.with_order_key(1);
        let parent = pool.submit(move || keyed.map(0..100, |n| n).map(Result::unwrap).eq(0..100));
        assert!(fate(parent.unwrap()).unwrap());
    });
}

#[test]
fn a_cycle_of_joins_through_keys_gives_would_deadlock() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(4, 4, "bounded(8)").build().unwrap(), Gate::new());
    let handles = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let (later, pass) = (pool.with_order_key(other), gate.task());
        let join = move || (pass(), later.submit(|| ()).unwrap().join()).1;
        pool.with_order_key(own).submit(join).unwrap()
    });
    gate.await_arrivals(2);
    gate.open();
    let joins = handles.map(|handle| fate(handle).unwrap());
    assert!(joins.iter().any(|it| matches!(it, Err(JoinError::WouldDeadlock))), "{joins:?}");
    pool.wait_idle();
    assert_eq!(pool.stats().completed, 4);
}

#[test]
fn a_backlog_that_fills_the_queue_lets_the_pool_grow_for_other_keys() {
    let _watchdog = watchdog();
    let pool = sized(1, 4, "bounded(4)").set("grow", "queue_first").build().unwrap();
    let hot = pool.with_order_key("hot");
    let (gate, _) = stall(&hot);
    (0..4).for_each(|_| hot.execute(|| ()).unwrap());
    fate(pool.with_order_key("other").submit(|| ()).unwrap()).unwrap();
    gate.open();
}

#[test]
fn a_key_with_a_million_waiting_tasks_holds_up_no_other() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let hot = pool.with_order_key("hot");
    let (gate, _) = stall(&hot);
    (0..1_000_000).for_each(|_| hot.execute(|| ()).unwrap());
    // Were each of these to cost a step for each waiting task, the watchdog would end the test.
    let others =
        Vec::from_iter((0..20_000).map(|n| pool.with_order_key(n % 9).submit(|| ()).unwrap()));
    others.into_iter().for_each(|handle| fate(handle).unwrap());
    assert_eq!(pool.stats().completed, 20_000);
    assert_eq!(pool.shutdown_now().len(), 1_000_000);
    gate.open();
}

#[test]
fn discard_oldest_drops_a_task_that_could_run_before_one_that_waits_for_its_key() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(3)").reject(Reject::DiscardOldest).build().unwrap();
    let (gate, _) = stall(&pool.with_order_key(0));
    let keys = [None, Some(0), None, Some(0), Some(1), None];
    let view = |key: Option<i32>| key.map_or(pool.view(), |key| pool.with_order_key(key));
    let handles = keys.map(|key| view(key).submit(|| ()).unwrap());
    gate.open();
    assert_eq!(handles.map(|it| fate(it).is_ok()), [false, true, false, true, false, true]);
}

#[test]
fn a_refusal_says_how_many_wait_for_their_keys() {
    let pool = sized(2, 2, "bounded(2)").build().unwrap();
    let hot = pool.with_order_key("hot");
    let (gate, _) = stall(&hot);
    let refusal = (0..).find_map(|_| hot.execute(|| ()).err()).unwrap().to_string();
    assert!(refusal.contains("with 2 waiting for their order keys"), "{refusal}");
    gate.open();
}

#[test]
fn a_tick_waits_for_its_key() {
    let _watchdog = watchdog();
    let (pool, ticks) = (sized(2, 2, "bounded(8)").build().unwrap(), Counter::new());
    let (hot, count) = (pool.with_order_key("hot"), ticks.clone());
    let (gate, _) = stall(&hot);
    let _series = hot.schedule_at_fixed_rate(move || _ = count.bump(), TICK, TICK).unwrap();
    eventually_eq("the tick to be admitted", 1, || pool.stats().queued);
    assert_eq!(ticks.get(), 0);
    gate.open();
    eventually("the series to go on", || ticks.get() > 1);
}

#[test]
fn a_key_that_never_runs_dry_gives_its_thread_to_the_queue() {
    let _watchdog = watchdog();
    for threads in [1, 2, 4] {
        let pool = sized(threads, threads, "unbounded").build().unwrap();
        let gates = Vec::from_iter((1..threads).map(|_| stall(&pool).0));
        let (hot, ran) = (pool.with_order_key("hot"), Counter::new());
        let (gate, _) = stall(&hot);
        (0..8).for_each(|_| feed(&hot, &ran));
        gate.open();
        eventually("the key to get going", || ran.get() > 100);
        fate(pool.submit(|| ()).unwrap()).unwrap();
        pool.shutdown_now();
        gates.iter().for_each(Gate::open);
    }
}

/// Submits a task that submits another.
fn feed(view: &PoolRef, ran: &Counter) {
    let (next, ran) = (view.clone(), ran.clone());
    _ = view.execute(move || (ran.bump(), feed(&next, &ran)).1);
}

#[test]
fn tasks_that_a_worker_has_taken_along_can_be_cancelled_and_handed_back() {
    let _watchdog = watchdog();
    for is_stopped in [false, true] {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        let (hot, second) = (pool.with_order_key("hot"), Gate::new());
        let (first, _) = stall(&hot);
        hot.execute(second.task()).unwrap();
        let log = Log::new();
        let later = Vec::from_iter((0..100).map(|n| hot.submit(log.task(n)).unwrap()));
        first.open();
        second.await_arrivals(1);
        assert_eq!([later[1].cancel(), later[90].cancel()], [Cancel::Removed; 2]);
        assert_eq!(pool.stats().queued, 98);
        if is_stopped {
            pool.shutdown_now().run_all();
        }
        second.open();
        pool.wait_idle();
        assert!(log.entries().into_iter().eq((0..100).filter(|n| ![1, 90].contains(n))));
    }
}

#[test]
fn a_sleeping_worker_is_woken_for_the_successor_of_a_task_that_its_joiner_ran() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").build().unwrap();
    let ((other, stalled), head, hot) = (stall(&pool), Gate::new(), pool.with_order_key("hot"));
    let pass = head.task();
    let parent = pool.submit(move || {
        let [first, second] = [hot.submit(pass).unwrap(), hot.submit(|| ()).unwrap()];
        first.join().unwrap();
        second.wait_timeout(PATIENCE)
    });
    head.await_arrivals(1);
    other.open();
    fate(stalled).unwrap();
    thread::sleep(BRIEF);
    head.open();
    assert!(fate(parent.unwrap()).unwrap());
}

#[test]
fn a_timer_that_waits_for_its_key_starts_no_thread() {
    on_both_fronts(sized(3, 3, "bounded(4)"), |pool| {
        let gate = hold(pool, 1);
        let timer = pool.with_order_key(1_u32).schedule(|| (), TICK).unwrap();
        eventually_eq("the timer to be admitted", 1, || pool.stats().queued);
        thread::sleep(BRIEF);
        assert_eq!(pool.stats().largest, 1);
        gate.open();
        fate(timer).unwrap();
    });
}

#[test]
fn an_overdue_successor_does_not_run_though_the_timers_thread_is_stuck() {
    let _watchdog = watchdog();
    let expiring = Gate::new();
    let pass = expiring.task();
    let hooks = Hooks::new().on_dropped(move |_, _, _| {
        if thread_name().ends_with("timer") {
            pass();
        }
    });
    let pool = sized(1, 1, "bounded(8)").hooks(hooks).build().unwrap();
    let keyed = pool.with_order_key(1);
    let (gate, _) = stall(&keyed);
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    pool.execute(|| ()).unwrap();
    expiring.await_arrivals(1);
    let late = keyed.submit(|| ()).unwrap();
    thread::sleep(BRIEF);
    gate.open();
    assert_matches!(fate(late), Err(JoinError::Expired));
    expiring.open();
}

#[test]
fn joining_a_keys_second_timer_does_not_run_it_before_the_first() {
    let _watchdog = watchdog();
    for (threads, delay) in [(1, Duration::ZERO), (1, TICK), (2, TICK)].repeat(20) {
        let (pool, log) = (sized(threads, threads, "bounded(8)").build().unwrap(), Log::new());
        let (keyed, tasks) = (pool.with_order_key(1), [1, 2].map(|n| log.task(n)));
        let parent = pool.submit(move || {
            let [_first, second] = tasks.map(|task| keyed.schedule(task, delay).unwrap());
            second.join()
        });
        fate(parent.unwrap()).unwrap().unwrap();
        assert_eq!(log.await_len(2), [1, 2]);
    }
}

#[test]
fn a_weightless_timer_does_not_pass_one_of_its_key_that_waits_for_weight() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").set("max_weight", 100).build().unwrap();
    let ((gate, _), keyed, log) =
        (stall(&pool.with_weight(80)), pool.with_order_key(1), Log::new());
    keyed.with_weight(80).schedule(log.task("heavy"), TICK).unwrap();
    let weightless = keyed.schedule(log.task("weightless"), TICK).unwrap();
    eventually("a timer waits for room", || pool.stats().waiting > 0);
    let _ = weightless.wait_timeout(BRIEF);
    gate.open();
    assert_eq!(log.await_len(2), ["heavy", "weightless"]);
}

#[test]
fn integers_of_equal_value_are_one_key_whatever_their_types() {
    macro_rules! keys {
        ($value:literal as $($integer:ty),*) => { [$(OrderKey::of($value as $integer)),*] };
    }
    let sevens = keys!(7 as u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
    assert_eq!(sevens, [OrderKey::of(7); 12]);
    assert_eq!(keys!(-7 as i8, i16, i32, i64, i128, isize), [OrderKey::of(-7); 6]);
    assert_eq!(OrderKey::of(("eu", 7_u32)), OrderKey::of(("eu", 7_u64)));

    assert_ne!(OrderKey::of(-1_i8), OrderKey::of(u8::MAX));
    assert_ne!(OrderKey::of(-1_i128), OrderKey::of(u128::MAX));
    assert_ne!(OrderKey::of(1_u128 << 64), OrderKey::of(0));
}
