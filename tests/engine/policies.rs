//! What each `reject` setting does with a task that finds the pool saturated.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pooltask::{JoinError, Reject, RejectReason};
use test_support::{Counter, balanced_stats, sized, watchdog};

use crate::fixtures::{Log, Numbered, POLICIES, Saturated};
use crate::fixtures::{blocked, on_threads, output, stagger, terminate, watch};

#[test]
fn abort_hands_the_task_back() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("abort");
    let rejected = pool.executor().submit(Numbered(2)).unwrap_err();
    assert_eq!((rejected.reason(), rejected.pool()), (RejectReason::Saturated, "test"));
    assert_eq!(rejected.into_task(), Numbered(2));
    gate.open();
    let stats = terminate(&pool);
    assert_eq!((stats.completed, stats.rejected), (2, 1));
}

#[test]
fn discard_resolves_the_newcomer_at_once() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, queued } = Saturated::under("discard");
    let loser = pool.submit(|| unreachable!()).unwrap();
    assert!(loser.is_finished());
    assert!(matches!(loser.join(), Err(JoinError::Discarded)));
    pool.execute(|| unreachable!()).unwrap();
    gate.open();
    assert_eq!(output(queued), 1);
    let stats = terminate(&pool);
    assert_eq!((stats.completed, stats.discarded), (2, 2));
}

#[test]
fn discard_oldest_resolves_the_evicted_task_at_once() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, queued } = Saturated::under("discard_oldest");
    let newcomer = pool.submit(|| 2).unwrap();
    assert!(queued.is_finished());
    assert!(matches!(queued.join(), Err(JoinError::Discarded)));
    gate.open();
    assert_eq!(output(newcomer), 2);
    assert_eq!(terminate(&pool).discarded, 1);
}

/// A short queue has the worker take tasks while an eviction moves them, the more so if the tasks are quick.
#[test]
fn evictions_keep_the_order_of_the_tasks_that_run() {
    let _watchdog = watchdog();
    let [quick, staggered]: [fn(usize); 2] = [|_| (), stagger];
    for (queue, tasks, work) in [("bounded(3)", 200_000, quick), ("bounded(4)", 50_000, staggered)]
    {
        let pool = sized(1, 1, queue).reject(Reject::DiscardOldest).build().unwrap();
        let ran = Log::new();
        for n in 0..tasks {
            let note = ran.task(n);
            pool.execute(move || (note(), work(n)).1).unwrap();
        }
        pool.wait_idle();
        let ran = ran.take();
        assert!(ran.is_sorted() && ran.last() == Some(&(tasks - 1)));
    }
}

#[test]
fn caller_runs_runs_the_task_before_the_submit_returns() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("caller_runs");
    let handle = pool.submit(|| thread::current().id()).unwrap();
    assert!(handle.is_finished());
    assert_eq!(output(handle), thread::current().id());
    let stats = balanced_stats(&pool);
    assert_eq!((stats.caller_ran, stats.completed), (1, 1));
    gate.open();
}

#[test]
fn block_lets_every_waiting_submitter_in_as_room_comes() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("block");
    let waiting = [2, 3, 4].map(|n| {
        let executor = pool.executor();
        blocked(move || executor.submit(Numbered(n)).unwrap())
    });
    assert_eq!(balanced_stats(&pool).queued, 1);
    gate.open();
    assert_eq!(waiting.map(|thread| output(thread.join().unwrap())), [2, 3, 4]);
}

#[test]
fn room_that_the_first_in_line_leaves_unused_goes_to_the_next() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, queued } = Saturated::under("block");
    let first = Arc::new(Mutex::new(Some(Box::pin(pool.submit_async(|| ())))));
    let to_drop = first.clone();
    watch(first.lock().unwrap().as_mut().unwrap(), move || drop(to_drop.lock().unwrap().take()));
    let view = pool.view();
    let second = blocked(move || view.submit(|| 2).unwrap());
    queued.cancel();
    let second = second.join().unwrap();
    gate.open();
    assert_eq!(output(second), 2);
}

#[test]
fn a_timed_block_hands_the_task_back_and_never_early() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("block(30ms)");
    let start = Instant::now();
    let rejected = pool.executor().submit(Numbered(2)).unwrap_err();
    assert!(start.elapsed() >= Duration::from_millis(30));
    assert_eq!((rejected.reason(), rejected.into_task()), (RejectReason::Saturated, Numbered(2)));
    gate.open();
}

#[test]
fn under_contention_every_task_has_one_fate_and_is_counted_once() {
    let _watchdog = watchdog();
    for policy in POLICIES {
        let pool = sized(1, 3, "bounded(2)").set("reject", policy).build().unwrap();
        let (outputs, discarded, rejected) = (Counter::new(), Counter::new(), Counter::new());
        let ran = Counter::new();
        let flood = || {
            for submitted in Vec::from_iter((0..1_000).map(|_| pool.submit(ran.task()))) {
                match submitted.map(|handle| handle.join()) {
                    Ok(Ok(())) => outputs.bump(),
                    Ok(Err(JoinError::Discarded)) => discarded.bump(),
                    Ok(Err(other)) => panic!("{other}"),
                    Err(_) => rejected.bump(),
                };
            }
        };
        on_threads(4, flood);
        let stats = terminate(&pool);
        let seen = [&ran, &outputs, &discarded, &rejected].map(|count| count.get() as u64);
        assert_eq!(seen, [stats.completed, stats.completed, stats.discarded, stats.rejected]);
        assert_eq!(stats.submitted, 4_000, "{policy}");
        assert!(stats.largest <= 3, "{policy}");
        assert!(stats.rejected == 0 || policy == "abort", "{policy}");
        assert!(stats.discarded == 0 || policy.starts_with("discard"), "{policy}");
    }
}
