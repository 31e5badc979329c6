//! Waits for a result, for idleness and for termination: each ends when it should, or is reported.

use std::io::{self, BufRead, BufReader};
use std::time::Duration;
use std::{process, thread};

use pooltask::{Context, JoinError, PoolRef, Task, ThreadPool};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually, sized, stall, watchdog};

use crate::fixtures::{output, pause, watch};
use crate::process::{finish, start};

#[test]
fn wait_idle_returns_for_everyone_who_waited_at_a_moment_of_idleness() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    // Nothing shows that a thread has begun to wait, so a round in which one was late is repeated.
    eventually("all return though the pool is busy again", || {
        let ((gate, mut running), next) = (stall(&pool), Gate::new());
        let (view, busy) = (pool.view(), next.task());
        watch(&mut running, move || view.execute(busy.clone()).unwrap());
        thread::scope(|scope| {
            let waiters = [(); 4].map(|()| scope.spawn(|| pool.wait_idle()));
            pause();
            gate.open();
            next.await_arrivals(1);
            pause();
            let have_returned = waiters.iter().all(|waiter| waiter.is_finished());
            next.open();
            have_returned
        })
    });
}

#[test]
fn a_cycle_through_a_wait_for_idleness_or_termination_ends() {
    let _watchdog = watchdog();
    let waits: [fn(&PoolRef); 2] = [PoolRef::wait_idle, |pool| {
        pool.shutdown();
        assert!(pool.await_termination(HOUR));
    }];
    for (wait, first) in waits.into_iter().flat_map(|wait| [(wait, 0), (wait, 1)]) {
        let [a, b] =
            [(); 2].map(|()| sized(1, 1, "handoff").set("reject", "block").build().unwrap());
        let (gates, to_a, to_b) = ([Gate::new(), Gate::new()], a.view(), b.view());
        let [pass_a, pass_b] = gates.each_ref().map(Gate::task);
        let waiter = a.submit(move || (pass_a(), wait(&to_b)).1).unwrap();
        let submitter = b.submit(move || (pass_b(), to_a.execute(|| ()).unwrap()).1).unwrap();
        gates[first].open();
        pause();
        gates[1 - first].open();
        [waiter, submitter].into_iter().for_each(output);
    }
}

#[test]
fn a_cycle_of_joins_is_reported_once_with_its_pools_and_labels() {
    let _watchdog = watchdog();
    let main = || {
        let [a, b] =
            ["a", "b"].map(|name| ThreadPool::builder(name).core(1).max(1).build().unwrap());
        let (to_a, to_b) = (a.view(), b.with_label("inner"));
        let inner = move || drop(to_a.submit(|| ()).unwrap().join());
        a.with_label("outer").execute(move || drop(to_b.submit(inner).unwrap().join())).unwrap();
        drop(io::read_to_string(io::stdin()));
        process::exit(0);
    };
    let Some(mut child) = start(main) else { return };
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(
        lines.next().unwrap(),
        "pooltask: deadlock: the tasks of pool `a` (running outer) and pool `b` (running inner) \
         wait for each other"
    );
    // Long enough for each waiter to look again.
    thread::sleep(Duration::from_millis(1_200));
    finish(child);
    assert_eq!(lines.next(), None);
}

#[test]
fn a_shutdown_resolves_and_counts_a_deep_queue_without_reading_its_labels() {
    static LABELS_READ: std::sync::LazyLock<Counter> = std::sync::LazyLock::new(Counter::new);
    struct Queued;

    impl Task for Queued {
        type Output = ();

        fn run(self, _: &Context) {}

        fn type_label() -> &'static str {
            LABELS_READ.bump();
            "queued"
        }
    }

    let _watchdog = watchdog();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let ((gate, _), view) = (stall(&pool), pool.view());
    (0..10_000).for_each(|_| pool.executor().execute(Queued).unwrap());
    let last = pool.executor().submit(Queued).unwrap();
    let report = pool.shutdown_timeout(Duration::ZERO);
    gate.open();
    assert_eq!((LABELS_READ.get(), view.stats().returned), (0, 10_001));
    assert!(last.is_finished() && matches!(last.join(), Err(JoinError::ShutDown)));
    assert!(report.to_string().contains("10001 x queued"), "{report}");
    assert!(view.await_termination(PATIENCE));
}

/// A yield gives a busy neighbour a whole time slice, and Linux counts that as an involuntary switch.
#[test]
#[cfg(target_os = "linux")]
fn waits_do_not_keep_giving_their_cpu_away_to_a_busy_thread() {
    fn switches_in(wait: impl FnOnce()) -> u64 {
        let read = || {
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            let (_, rest) = status.split_once("nonvoluntary_ctxt_switches:").unwrap();
            rest.split_whitespace().next().unwrap().parse::<u64>().unwrap()
        };
        let before = read();
        wait();
        read() - before
    }

    let _watchdog = watchdog();
    let pool = sized(2, 2, "unbounded").prestart(true).build().unwrap();
    let (gate, stalled) = stall(&pool);
    let cpu = core_affinity::get_core_ids().unwrap()[0];
    let timed_wait = || switches_in(|| assert!(!stalled.wait_timeout(Duration::from_millis(1))));
    let join = || {
        let handle = pool.submit(|| thread::sleep(Duration::from_micros(200))).unwrap();
        switches_in(|| handle.join().unwrap())
    };
    thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            core_affinity::set_for_current(cpu);
            // Other load takes the CPU too, but not in every round.
            for wait in [&timed_wait as &dyn Fn() -> u64, &join] {
                eventually("few waits lose the CPU", || (0..40).map(|_| wait()).sum::<u64>() < 10);
            }
        });
        scope.spawn(move || {
            core_affinity::set_for_current(cpu);
            while !waiter.is_finished() {}
            waiter.join().unwrap();
        });
    });
    gate.open();
}

#[test]
fn a_cycle_through_wait_idle_that_no_submit_can_end_is_reported() {
    let _watchdog = watchdog();
    let main = || {
        let [a, b] =
            ["a", "b"].map(|name| ThreadPool::builder(name).core(2).max(2).build().unwrap());
        let (to_a, to_b) = (a.view(), b.with_label("inner"));
        let outer = move || drop(to_b.submit(move || to_a.wait_idle()).unwrap().join());
        a.with_label("outer").execute(outer).unwrap();
        drop(io::read_to_string(io::stdin()));
        process::exit(0);
    };
    let Some(mut child) = start(main) else { return };
    let warning = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    finish(child);
    assert!(warning.contains("(running outer) and pool `b` (running inner)"), "{warning}");
}
