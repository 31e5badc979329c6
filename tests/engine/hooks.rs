//! When hooks run, and what they see.

use std::cell::Cell;

use pooltask::{Hooks, JoinError};
use test_support::{Counter, Gate, balanced_stats, sized, watchdog};

use crate::fixtures::{Log, OnDrop, Saturated, output, run_together, terminate};

thread_local!(static SPAN: Cell<&'static str> = const { Cell::new("none") });

/// Every hook, each telling `note` of its call.
pub fn every_hook(note: impl Fn(String) + Clone + Send + Sync + 'static) -> Hooks {
    let [start, stop, before, after, panic, reject, end] = [(); 7].map(|()| note.clone());
    Hooks::new()
        .on_thread_start(move |thread| start(format!("start {} {}", thread.pool, thread.index)))
        .on_thread_stop(move |thread| stop(format!("stop {} {}", thread.pool, thread.index)))
        .before_task(move |task| before(format!("before {}", task.label)))
        .after_task(move |task, report| after(format!("after {} {:?}", task.label, report.outcome)))
        .on_panic(move |task, cause| panic(format!("panic {} {cause}", task.label)))
        .on_reject(move |task, reason| reject(format!("reject {} {reason:?}", task.label)))
        .on_terminated(move |pool| end(format!("terminated {pool}")))
}

fn logging_hooks() -> (Hooks, Log<String>) {
    let log = Log::new();
    let events = log.clone();
    (every_hook(move |event| events.push(event)), log)
}

#[test]
fn hooks_follow_a_pool_from_its_first_thread_to_its_end() {
    let _watchdog = watchdog();
    let (hooks, log) = logging_hooks();
    let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    pool.with_label("good").execute(|| ()).unwrap();
    pool.with_label("bad").execute(|| panic!("oops")).unwrap();
    terminate(&pool);
    pool.with_label("late").execute(|| ()).unwrap_err();
    let expected = [
        "start test 1",
        "before good",
        "after good Completed",
        "before bad",
        "panic bad oops",
        "after bad Panicked",
        "stop test 1",
        "terminated test",
        "reject late ShutDown",
    ];
    assert_eq!(log.take(), expected);
}

#[test]
fn the_reject_hook_names_the_task_that_lost() {
    let _watchdog = watchdog();
    for (policy, loser) in
        [("abort", "new"), ("discard", "new"), ("discard_oldest", "engine::fixtures::Numbered")]
    {
        let (hooks, log) = logging_hooks();
        let Saturated { pool, gate, .. } =
            Saturated::with(|builder| builder.set("reject", policy).hooks(hooks));
        log.take();
        let _ = pool.with_label("new").execute(|| ());
        assert_eq!(log.take(), [format!("reject {loser} Saturated")]);
        gate.open();
    }
}

#[test]
fn a_task_holds_its_room_and_its_result_until_the_after_hook_returns() {
    let _watchdog = watchdog();
    let gate = Gate::new();
    let wait = gate.task();
    let hooks = Hooks::new().after_task(move |_, _| wait());
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    let handle = pool.submit(|| 7).unwrap();
    gate.await_arrivals(1);
    assert!(!handle.is_finished() && pool.execute(|| ()).is_err());
    gate.open();
    assert_eq!(output(handle), 7);
    let stats = balanced_stats(&pool);
    assert_eq!((stats.completed, stats.running), (1, 0));
}

#[test]
fn an_inline_run_has_hooks_and_counters_and_leaves_the_callers_context_intact() {
    let _watchdog = watchdog();
    let (hooks, log) = logging_hooks();
    let enter = |&span: &&'static str| {
        let outer = SPAN.replace(span);
        OnDrop::new(move || SPAN.set(outer))
    };
    let hooks = hooks.carry_context(|| SPAN.get(), enter);
    let Saturated { pool, gate, .. } =
        Saturated::with(|builder| builder.set("reject", "caller_runs").hooks(hooks));
    log.take();

    SPAN.set("request");
    let inline = pool.with_label("inline").submit(|| panic!("in {}", SPAN.replace("task")));
    assert!(matches!(inline.unwrap().join(), Err(JoinError::Panicked(_))));
    assert_eq!(SPAN.get(), "request");
    assert_eq!(log.take(), ["before inline", "panic inline in request", "after inline Panicked"]);
    let stats = balanced_stats(&pool);
    assert_eq!((stats.caller_ran, stats.panicked), (1, 1));
    gate.open();
}

#[test]
fn panics_in_tasks_and_in_every_hook_cost_no_capacity() {
    let _watchdog = watchdog();
    let (calls, (later_hooks, log)) = (Counter::new(), logging_hooks());
    let count = calls.task();
    let panicking = every_hook(move |event| {
        count();
        panic!("{event}");
    });
    let pool = sized(2, 2, "handoff").set("keep_alive", "0s").core_timeout(true);
    let pool = pool.hooks(panicking).hooks(later_hooks).build().unwrap();
    for _ in 0..10 {
        let fate = pool.submit(|| panic!("task")).unwrap().join();
        assert!(matches!(fate, Err(JoinError::Panicked(panic)) if panic.message() == "task"));
        run_together(&pool, 2);
    }
    pool.shutdown();
    (0..10).for_each(|_| drop(pool.execute(|| ()).unwrap_err()));

    let (stats, events) = (terminate(&pool), log.take());
    assert_eq!((stats.completed, stats.panicked, stats.rejected), (20, 10, 10));
    assert_eq!((stats.other_panics as usize, events.len()), (calls.get(), calls.get()));
    let count = |kind| events.iter().filter(|event| event.starts_with(kind)).count();
    assert_eq!(["before", "after", "panic", "reject", "term"].map(count), [30, 30, 10, 10, 1]);
    assert_eq!(count("start"), count("stop"));
}
