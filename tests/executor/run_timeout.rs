//! `run_timeout`, failures, and the ways in which a task hears of a cancel.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use pooltask::{Cancel, Context, Hooks, Outcome, Reject, Task, ThreadPoolBuilder};
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually_eq, sized, stall, watchdog};

use crate::front::{Work, on_both_fronts};
use crate::probes::{BRIEF, Log, fate, sleeper, thread_name};

fn timed(threads: usize) -> ThreadPoolBuilder {
    sized(threads, threads, "bounded(8)").run_timeout(BRIEF)
}

/// Blocks until `on_cancel` interrupts it, and returns the name of the thread that did.
fn blocked_call(cx: &Context, started: &Gate) -> String {
    let (interrupt, interrupted) = mpsc::channel();
    let _guard = cx.on_cancel(move || interrupt.send(thread_name()).unwrap());
    started.open();
    interrupted.recv_timeout(PATIENCE).unwrap()
}

#[test]
fn a_task_is_asked_to_stop_at_its_deadline_and_its_result_arrives() {
    on_both_fronts(timed(1), |pool| {
        let before = Instant::now();
        let task = |cx: &Context| {
            (
                cx.sleep(HOUR),
                cx.is_cancelled() && cx.has_overrun(),
                cx.deadline().unwrap(),
                Instant::now(),
            )
        };
        let (slept, is_cancelled, deadline, woke) = fate(pool.submit_with(task).unwrap()).unwrap();
        assert!(!slept && is_cancelled && before + BRIEF <= deadline && deadline <= woke);
        assert_eq!((pool.stats().overran, pool.stats().completed), (1, 1));
    });
}

#[test]
fn a_task_that_ignores_it_counts_once_from_its_deadline_on() {
    on_both_fronts(timed(1), |pool| {
        let (gate, stuck) = stall(pool);
        eventually_eq("the overruns", 1, || pool.stats().overran);
        pool.reconfigure([("run_timeout", "none")]).unwrap();
        let next = pool.submit_with(|cx| (cx.is_cancelled(), cx.deadline())).unwrap();
        gate.open();
        assert_eq!(
            (fate(stuck).is_ok(), fate(next).unwrap(), pool.stats().overran),
            (true, (false, None), 1)
        );
    });
}

#[test]
fn it_reaches_every_way_of_running_a_task() {
    let _watchdog = watchdog();
    let pool = timed(1).set("queue", "handoff").reject(Reject::CallerRuns).build().unwrap();
    let (executor, sleep) = (pool.executor(), || Work::new(sleeper(&Gate::new())));
    assert!(executor.invoke_all([sleep(), sleep()]).into_iter().all(|it| it.unwrap()));
    assert!(fate(executor.schedule(sleep(), Duration::ZERO).unwrap()).unwrap());
    let (gate, _) = stall(&pool);
    assert!(fate(executor.submit(sleep()).unwrap()).unwrap());
    eventually_eq("the overruns", 5, || pool.stats().overran);
    gate.open();
}

#[test]
fn each_item_of_a_batch_has_a_deadline_of_its_own() {
    let _watchdog = watchdog();
    let pool = timed(1).build().unwrap();
    let item = || Work::new(|cx| (cx.deadline().unwrap(), cx.sleep(HOUR)).0);
    let deadlines = Vec::from_iter(pool.executor().map([item(), item()]).map(Result::unwrap));
    assert!(deadlines[0] + BRIEF <= deadlines[1]);
}

#[test]
fn on_cancel_runs_on_whichever_thread_cancels() {
    let _watchdog = watchdog();
    for canceller in ["handle", "shutdown", "timeout"] {
        let timeout = if canceller == "timeout" { Duration::from_millis(300) } else { HOUR };
        let (pool, started) = (timed(1).run_timeout(timeout).build().unwrap(), Gate::new());
        let gate = started.clone();
        let handle = pool.submit_with(move |cx| blocked_call(cx, &gate)).unwrap();
        started.pass();
        match canceller {
            "handle" => assert_eq!(handle.cancel(), Cancel::Requested),
            "shutdown" => drop(pool.shutdown_now()),
            _ => {}
        }
        let by = fate(handle).unwrap();
        // A task that is late to ask finds its timeout struck already.
        let expected = if canceller == "timeout" {
            ["test-timer", "test-1"].map(String::from)
        } else {
            [(); 2].map(|()| thread_name())
        };
        assert!(expected.contains(&by), "{canceller} ran it on {by}");
    }
}

#[test]
fn on_cancel_runs_at_once_for_a_cancelled_task_and_never_once_withdrawn() {
    on_both_fronts(timed(1), |pool| {
        let task = |cx: &Context| {
            let calls = Counter::new();
            withdraw_and_overrun(cx, &calls);
            let _guard = cx.on_cancel(calls.task());
            calls.get()
        };
        assert_eq!(fate(pool.submit_with(task).unwrap()).unwrap(), 1);
    });

    fn withdraw_and_overrun(cx: &Context, calls: &Counter) {
        let withdrawn = Counter::new();
        drop(cx.on_cancel(withdrawn.task()));
        let before = withdrawn.get();
        cx.sleep(HOUR);
        thread::sleep(BRIEF);
        (before..withdrawn.get()).for_each(|_| _ = calls.bump());
    }
}

#[test]
fn dropping_the_guard_waits_for_a_function_that_is_running() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let (started, interrupting, log) = (Gate::new(), Gate::new(), Log::new());
    let (gates, entries) = ((started.clone(), interrupting.clone()), log.clone());
    let handle = pool.submit_with(move |cx| {
        let (pass, done) = (gates.1.task(), entries.task("interrupted"));
        let guard = cx.on_cancel(move || (pass(), done()).1);
        gates.0.open();
        gates.1.await_arrivals(1);
        drop(guard);
        entries.push("withdrawn");
    });
    let handle = handle.unwrap();
    started.pass();
    thread::scope(|scope| {
        scope.spawn(|| handle.cancel());
        assert!(!handle.wait_timeout(BRIEF));
        interrupting.open();
    });
    assert_eq!(log.await_len(2), ["interrupted", "withdrawn"]);
}

#[test]
fn a_token_follows_its_task_and_keeps_its_last_answer() {
    let _watchdog = watchdog();
    let (pool, calls) = (sized(1, 1, "bounded(8)").build().unwrap(), Counter::new());
    let (sender, tokens) = mpsc::channel();
    let call = calls.task();
    let finished =
        pool.submit_with(move |cx| (cx.token(), mem::forget(cx.on_cancel(call))).0).unwrap();
    let running = pool.submit_with(move |cx| (sender.send(cx.token()), cx.sleep(HOUR)).1).unwrap();
    let (finished, token) = (fate(finished).unwrap(), tokens.recv().unwrap());
    assert!(!token.is_cancelled());
    drop(pool.shutdown_now());
    assert!(token.is_cancelled() && !fate(running).unwrap() && token.is_cancelled());
    assert_eq!((finished.is_cancelled(), calls.get()), (false, 0));
}

#[test]
fn a_drain_cuts_wait_for_shutdown_short_and_not_a_sleep() {
    let _watchdog = watchdog();
    let (pool, started) = (sized(1, 1, "handoff").build().unwrap(), Gate::new());
    let gate = started.clone();
    let handle = pool.submit_with(move |cx| {
        let at_first = cx.wait_for_shutdown(Duration::from_millis(1));
        gate.open();
        (at_first, cx.wait_for_shutdown(HOUR), cx.sleep(Duration::from_millis(1)))
    });
    started.pass();
    drop(pool);
    assert_eq!(handle.unwrap().join().unwrap(), (false, true, true));
}

#[test]
fn a_failure_counts_as_completed_too_and_the_hook_sees_it() {
    struct Parse(&'static str);

    impl Task for Parse {
        type Output = Result<u8, std::num::ParseIntError>;

        fn run(self, _: &Context) -> Self::Output {
            self.0.parse()
        }

        fn is_failure(output: &Self::Output) -> bool {
            output.is_err()
        }
    }

    let outcomes = Log::new();
    let log = outcomes.clone();
    let hooks = Hooks::new().after_task(move |_, report| log.push(report.outcome));
    for hooks in [hooks, Hooks::new()] {
        let pool = sized(1, 1, "bounded(8)").hooks(hooks).build().unwrap();
        assert!(fate(pool.executor().submit(Parse("x")).unwrap()).unwrap().is_err());
        assert_eq!(pool.executor().invoke_all(["1", "y"].map(Parse)).len(), 2);
        assert_eq!((pool.stats().completed, pool.stats().failed), (3, 2));
    }
    assert_eq!(outcomes.entries(), [Outcome::Failed, Outcome::Completed, Outcome::Failed]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_timeout_starts_no_timer() {
    let pool = timed(1).set("thread_name", "clockless").build().unwrap();
    assert!(
        fate(pool.submit_with(|cx| (cx.token(), sleeper(&Gate::new())(cx)).1).unwrap()).unwrap()
    );
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let names =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok());
    assert_eq!(
        Vec::from_iter(names.filter(|name| name.starts_with("clockless"))),
        ["clockless-1\n"]
    );
}

#[test]
fn a_closure_that_returns_an_error_is_no_failure() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let fail = || Err::<(), _>("no");
    fate(pool.submit(fail).unwrap()).unwrap().unwrap_err();
    fate(pool.submit_with(move |_| fail()).unwrap()).unwrap().unwrap_err();
    pool.execute(|| ()).unwrap();
    pool.wait_idle();
    assert_eq!((pool.stats().completed, pool.stats().failed), (3, 0));
}
