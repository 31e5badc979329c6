//! Running one function on every worker.

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use pooltask::{Cancel, Handle, JoinError, PoolRef, Reject, RejectReason, ThreadPool};
use test_support::{Gate, HOUR, PATIENCE, balanced_stats, sized, stall, watchdog};

use crate::probes::{BRIEF, Log, assert_matches, fate, thread_name};

fn started(threads: usize, queue: &str) -> ThreadPool {
    sized(threads, threads + 2, queue).set("grow", "queue_first").prestart(true).build().unwrap()
}

fn names(copies: Vec<Handle<String>>) -> Vec<String> {
    let mut names = Vec::from_iter(copies.into_iter().map(|copy| copy.join().unwrap()));
    names.sort();
    names
}

#[test]
fn each_live_worker_runs_one_copy_and_no_thread_starts() {
    let _watchdog = watchdog();
    let pool = sized(3, 5, "handoff").build().unwrap();
    assert!(pool.broadcast(thread_name).unwrap().is_empty());
    pool.prestart();
    let meeting = Barrier::new(3);
    assert_eq!(
        names(pool.broadcast(move || (meeting.wait(), thread_name()).1).unwrap()),
        ["test-1", "test-2", "test-3"]
    );
    let stats = balanced_stats(&pool);
    assert_eq!((stats.completed, stats.largest), (3, 3));
}

#[test]
fn a_copy_runs_before_its_workers_next_task_and_is_never_expired_or_evicted() {
    let _watchdog = watchdog();
    let (pool, log) =
        (sized(1, 1, "bounded(1)").reject(Reject::DiscardOldest).build().unwrap(), Log::new());
    let ((gate, _), copies) = (stall(&pool), log.clone());
    pool.execute(log.task("evicted")).unwrap();
    pool.broadcast(move || copies.push("copy")).unwrap();
    let expiring = pool.submit(log.task("expired")).unwrap();
    pool.reconfigure([("queue_timeout", "1ms")]).unwrap();
    assert_matches!(fate(expiring), Err(JoinError::Expired));
    pool.reconfigure([("queue_timeout", "none")]).unwrap();
    pool.execute(log.task("next")).unwrap();
    gate.open();
    assert_eq!(log.await_len(2), ["copy", "next"]);
}

#[test]
fn a_copy_runs_between_two_items_of_a_batch() {
    let _watchdog = watchdog();
    let (pool, log) = (sized(1, 1, "handoff").build().unwrap(), Log::new());
    let (view, entries) = (pool.view(), log.clone());
    let item = move |n: i32| {
        let copies = entries.clone();
        entries.push(n);
        view.broadcast(move || copies.push(-n)).unwrap();
    };
    pool.map(1..=2, item).for_each(Result::unwrap);
    assert_eq!(log.await_len(4), [1, -1, 2, -2]);
}

#[test]
fn a_slow_copy_strands_no_task_beside_a_sleeping_worker() {
    let _watchdog = watchdog();
    let (pool, gate) = (started(2, "bounded(8)"), Gate::new());
    let pass = gate.task();
    pool.broadcast(move || (thread_name() == "test-1").then(&pass)).unwrap();
    gate.await_arrivals(1);
    thread::sleep(BRIEF);
    assert_eq!(fate(pool.submit(thread_name).unwrap()).unwrap(), "test-2");
    gate.open();
}

#[test]
fn workers_that_join_each_others_copies_each_run_their_own() {
    let _watchdog = watchdog();
    let (pool, all_inside) = (started(3, "bounded(8)"), Arc::new(Barrier::new(3)));
    let state = pool.per_worker(|| Ok::<_, ()>(()));
    let parents = [false, true, true].map(|is_inside_with| {
        let (view, all_inside, state) = (pool.view(), Arc::clone(&all_inside), state.clone());
        let join = move || (all_inside.wait(), names(view.broadcast(thread_name).unwrap())).1;
        pool.submit(move || if is_inside_with { state.with(|()| join()).unwrap() } else { join() })
            .unwrap()
    });
    parents
        .into_iter()
        .for_each(|it| assert_eq!(fate(it).unwrap(), ["test-1", "test-2", "test-3"]));
}

#[test]
fn a_worker_runs_its_copy_while_it_joins_a_task_of_another_pool() {
    let _watchdog = watchdog();
    let (pool, other) = (started(1, "bounded(8)"), started(1, "bounded(8)"));
    let ((gate, elsewhere), joining) = (stall(&other), Gate::new());
    let inside = joining.clone();
    pool.execute(move || (inside.open(), elsewhere.join().unwrap()).1).unwrap();
    joining.pass();
    assert_eq!(names(pool.broadcast(thread_name).unwrap()), ["test-1"]);
    gate.open();
}

#[test]
fn a_copy_can_be_cancelled_or_handed_back_and_a_drain_runs_it() {
    let _watchdog = watchdog();
    for is_stopped in [false, true] {
        let pool = started(1, "bounded(8)");
        let (gate, _) = stall(&pool);
        let [cancelled, kept] = [(); 2].map(|()| pool.broadcast(|| ()).unwrap().remove(0));
        assert_eq!(cancelled.cancel(), Cancel::Removed);
        if is_stopped {
            assert_eq!(pool.shutdown_now().len(), 1)
        } else {
            pool.shutdown()
        }
        assert_eq!(pool.broadcast(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
        gate.open();
        assert!(pool.await_termination(PATIENCE));
        assert_eq!((kept.join().is_err(), balanced_stats(&pool).running), (is_stopped, 0));
    }
}

#[test]
fn a_worker_runs_its_copy_while_it_waits_for_a_scope_under_a_queue_timeout() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").queue_timeout(HOUR).prestart(true).build().unwrap();
    let (view, item_started) = (pool.view(), Gate::new());
    let parent = pool.submit(move || {
        view.scope(|scope| {
            scope.execute(|| {
                item_started.open();
                assert_eq!(names(view.broadcast(thread_name).unwrap()), ["test-1", "test-2"]);
            });
            // So the item is on the other worker.
            item_started.pass();
        })
    });
    fate(parent.unwrap()).unwrap().unwrap();
}

/// Broadcasts to a pool whose only worker is in `wait`. That is given its own pool, and another that is full and
/// blocks. Its wait must last until both have been stopped.
fn broadcast_during(wait: fn(&PoolRef, &PoolRef)) {
    let _watchdog = watchdog();
    let pool = started(1, "bounded(8)");
    let full = sized(1, 1, "handoff").reject(Reject::Block).build().unwrap();
    full.execute_with(|cx| _ = cx.sleep(HOUR)).unwrap();
    let (own, other, waiting) = (pool.view(), full.view(), Gate::new());
    let announce = waiting.clone();
    let waiter = pool.submit(move || (announce.open(), wait(&own, &other)).1).unwrap();
    waiting.pass();
    assert!(!waiter.wait_timeout(BRIEF));

    let copy = pool.broadcast(|| ()).unwrap().remove(0);
    let (has_run, has_stopped_waiting) = (copy.wait_timeout(PATIENCE), waiter.is_finished());
    drop((pool.shutdown_now(), full.shutdown_now()));
    assert!(has_run && !has_stopped_waiting, "ran: {has_run}, ended: {has_stopped_waiting}");
    fate(waiter).unwrap();
}

#[test]
fn a_worker_runs_its_copy_while_it_joins_a_timer() {
    broadcast_during(|own, _| drop(own.schedule(|| (), HOUR).unwrap().join()));
}

#[test]
fn a_worker_runs_its_copy_during_a_timed_wait() {
    broadcast_during(|own, _| _ = own.submit(|| ()).unwrap().wait_timeout(HOUR));
    broadcast_during(|_, other| drop(other.invoke_all_timeout([|| ()], HOUR)));
    broadcast_during(|_, other| {
        let (input, mut output) = other.pipe(|()| ());
        input.send(()).unwrap();
        drop(output.recv_timeout(HOUR));
    });
}

#[test]
fn a_worker_runs_its_copy_while_it_waits_for_another_pools_room_idleness_or_end() {
    broadcast_during(|_, other| drop(other.execute(|| ())));
    broadcast_during(|_, other| other.wait_idle());
    broadcast_during(|_, other| _ = other.await_termination(HOUR));
}

/// Copies that meet at a barrier would deadlock on the first difference.
#[test]
fn broadcasts_that_race_reach_every_worker_in_one_order() {
    const EACH: usize = 3_000;
    let _watchdog = watchdog();
    let pool = started(4, "bounded(8)");
    let (seen, start) = (pool.per_worker(|| Ok::<_, ()>(Vec::new())), Barrier::new(2));
    thread::scope(|scope| {
        for numbers in [0..EACH, EACH..2 * EACH] {
            scope.spawn(|| {
                start.wait();
                for n in numbers {
                    let seen = seen.clone();
                    pool.broadcast(move || seen.with(|seen| seen.push(n))).unwrap();
                }
            });
        }
    });
    let copies = pool.broadcast(move || seen.take().unwrap()).unwrap();
    let orders = Vec::from_iter(copies.into_iter().map(|copy| fate(copy).unwrap()));
    for order in &orders {
        let first_difference = order.iter().zip(&orders[0]).position(|(a, b)| a != b);
        assert_eq!((order.len(), first_difference), (2 * EACH, None));
    }
}

#[test]
fn an_eager_pool_starts_a_thread_for_a_task_while_every_worker_is_in_a_broadcast() {
    let _watchdog = watchdog();
    let pool = sized(2, 4, "bounded(8)").set("grow", "eager").prestart(true).build().unwrap();
    let gate = Gate::new();
    pool.broadcast(gate.task()).unwrap();
    gate.await_arrivals(2);
    let ran_on = fate(pool.submit(thread_name).unwrap());
    gate.open();
    assert_eq!(ran_on.unwrap(), "test-3");
}

#[test]
fn a_task_counts_as_queued_while_the_only_worker_is_in_a_broadcast() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(1, 1, "bounded(8)").prestart(true).build().unwrap(), Gate::new());
    pool.broadcast(gate.task()).unwrap();
    gate.await_arrivals(1);
    pool.execute(|| ()).unwrap();
    let stats = balanced_stats(&pool);
    gate.open();
    assert_eq!((stats.running, stats.queued), (1, 1));
}

#[test]
fn a_slow_copy_makes_no_join_on_a_key_look_like_a_deadlock() {
    /// Several times as long as a cycle of joins stands before one of them gives up.
    const SLOW: Duration = Duration::from_millis(3_500);
    let _watchdog = watchdog();
    let pool = sized(3, 3, "bounded(8)").prestart(true).build().unwrap();
    let (keyed, slow_copy, workers_with_tasks) = (pool.with_order_key(1), Gate::new(), Log::new());

    let (view, busy, pass) = (pool.view(), workers_with_tasks.clone(), slow_copy.task());
    let holder = keyed.submit(move || {
        busy.push(thread_name());
        let busy = busy.await_len(2);
        let copy = move || (!busy.contains(&thread_name())).then(&pass);
        view.broadcast(copy).unwrap().into_iter().flat_map(Handle::join).count()
    });
    let busy = workers_with_tasks.clone();
    let joiner = pool.submit(move || {
        busy.push(thread_name());
        keyed.submit(|| ()).unwrap().join()
    });

    let joiner = joiner.unwrap();
    slow_copy.await_arrivals(1);
    let _ = joiner.wait_timeout(SLOW);
    slow_copy.open();
    assert_matches!((fate(holder.unwrap()), fate(joiner)), (Ok(3), Ok(Ok(()))));
}
