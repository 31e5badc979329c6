//! Closures and task types have the same methods.

use std::sync::mpsc;
use std::time::Duration;

use pooltask::{Context, Executor, Hooks, Outcome, RejectReason, task, task_fn};
use test_support::{Counter, HOUR, balanced_stats, eventually, sized, stall, watchdog};

const SOON: Duration = Duration::from_millis(1);

#[task(order_key = id, weight = 1, priority = 0)]
fn note(id: u32, log: mpsc::Sender<u32>) {
    log.send(id).unwrap();
}

#[test]
fn an_executors_label_priority_and_weight_replace_the_tasks_own() {
    let (_watchdog, (log, ran), (label, labels)) = (watchdog(), mpsc::channel(), mpsc::channel());
    let hooks = Hooks::new().before_task(move |task| label.send(task.label.to_owned()).unwrap());
    let pool = sized(1, 1, "priority(8)").hooks(hooks).build().unwrap();
    let (notes, (gate, _)): (Executor<Note>, _) = (pool.executor(), stall(&pool));
    notes.execute(note(1, log.clone())).unwrap();
    notes.with_label("rush").with_priority(1).with_weight(40).execute(note(2, log)).unwrap();
    assert_eq!(pool.stats().weight, 41);
    gate.open();
    assert!(ran.iter().eq([2, 1]));
    assert_eq!(labels.iter().nth(1).unwrap(), "rush");
}

#[test]
fn an_executors_order_key_is_the_same_key_as_a_closures() {
    let (_watchdog, (log, ran)) = (watchdog(), mpsc::channel());
    let pool = sized(2, 2, "bounded(8)").build().unwrap();
    let (gate, _) = stall(&pool.with_order_key("k"));
    pool.executor().with_order_key("k").execute(note(1, log.clone())).unwrap();
    pool.executor().submit(note(2, log)).unwrap().join().unwrap();
    gate.open();
    assert!(ran.iter().eq([2, 1]));
}

#[test]
fn try_execute_runs_what_fits_and_hands_back_the_rest_whatever_the_policy() {
    for policy in ["block", "caller_runs", "discard", "discard_oldest"] {
        let (_watchdog, (log, ran), runs) = (watchdog(), mpsc::channel(), Counter::new());
        let pool = sized(1, 1, "bounded(2)").set("reject", policy).build().unwrap();
        let (gate, _) = stall(&pool);
        pool.try_execute(runs.task()).unwrap();
        pool.executor().try_execute(note(1, log.clone())).unwrap();
        assert_eq!(pool.try_execute(runs.task()).unwrap_err().reason(), RejectReason::Saturated);
        assert_eq!(pool.executor().try_execute(note(2, log)).unwrap_err().into_task().id, 2);
        gate.open();
        pool.wait_idle();
        assert_eq!((runs.get(), Vec::from_iter(ran)), (1, vec![1]), "{policy}");
    }
}

#[test]
fn task_fn_gives_a_context_to_timers_and_batches() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").set("run_timeout", "1ms").build().unwrap();
    let overruns = task_fn(|cx: &Context| !cx.sleep(HOUR) && cx.has_overrun());
    assert!(pool.executor().schedule(overruns, SOON).unwrap().join().unwrap());
    assert!(pool.executor().map([overruns; 2]).all(Result::unwrap));

    let (name, names) = mpsc::channel();
    let tick = task_fn(move |cx| name.send(cx.pool().unwrap().name().to_owned()));
    let _series = pool.executor().schedule_at_fixed_rate(tick, SOON, SOON).unwrap();
    assert!(names.iter().take(2).eq(["test"; 2]));
}

#[test]
fn a_periodic_tasks_failures_are_counted_and_the_series_goes_on() {
    #[task(on = Note, derive(Clone))]
    fn probe(runs: Counter) -> Result<usize, &'static str> {
        Some(runs.bump()).filter(|run| ![1, 3].contains(run)).ok_or("down")
    }

    let (_watchdog, runs, (outcome, outcomes)) = (watchdog(), Counter::new(), mpsc::channel());
    let hooks = Hooks::new().after_task(move |_, report| outcome.send(report.outcome).unwrap());
    let pool = sized(1, 1, "bounded(1)").hooks(hooks).build().unwrap();
    let series =
        pool.executor().schedule_with_fixed_delay(probe(runs.clone()), SOON, SOON).unwrap();
    eventually("it has run four times", || runs.get() >= 4);
    series.cancel();
    let view = pool.view();
    drop(pool);
    assert_eq!(balanced_stats(&view).failed, 2);
    let (failed, completed) = (Outcome::Failed, Outcome::Completed);
    assert!(outcomes.iter().take(4).eq([failed, completed, failed, completed]));
}
