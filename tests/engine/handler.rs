//! The custom rejection handler.

use std::thread;

use pooltask::{Hooks, JoinError, Reject, RejectReason, Remedy};
use test_support::{balanced_stats, sized, watchdog};

use crate::fixtures::{Log, Numbered, OnDrop, Saturated, blocked, output, terminate};

#[test]
fn the_handler_picks_a_policy_for_each_task_and_can_be_replaced() {
    let _watchdog = watchdog();
    let hooks = Hooks::new().rejection_handler(|overflow| match overflow.task() {
        Some(Numbered(2)) => Remedy::Apply(Reject::CallerRuns),
        _ if overflow.label() == "optional" => Remedy::Apply(Reject::Discard),
        _ => Remedy::AsConfigured,
    });
    let Saturated { pool, gate, .. } = Saturated::with(|builder| builder.hooks(hooks));
    assert_eq!(output(pool.executor().submit(Numbered(2)).unwrap()), 2);
    let optional = pool.with_label("optional").submit(|| ()).unwrap();
    assert!(matches!(optional.join(), Err(JoinError::Discarded)));
    pool.executor().submit(Numbered(3)).unwrap_err();

    pool.set_rejection_handler(|_| Reject::Block);
    let executor = pool.executor();
    let waiting = blocked(move || executor.submit(Numbered(2)).unwrap());
    gate.open();
    assert_eq!(output(waiting.join().unwrap()), 2);
    let stats = terminate(&pool);
    assert_eq!((stats.caller_ran, stats.discarded, stats.rejected), (1, 1, 1));
}

#[test]
fn a_task_that_the_handler_takes_counts_as_discarded() {
    let _watchdog = watchdog();
    let (Saturated { pool, gate, .. }, taken) = (Saturated::under("abort"), Log::new());
    let store = taken.clone();
    pool.set_rejection_handler(move |overflow| {
        store.push(overflow.take::<Numbered>());
        Reject::CallerRuns
    });
    let handle = pool.executor().submit(Numbered(2)).unwrap();
    assert!(matches!(handle.join(), Err(JoinError::Discarded)));
    assert_eq!(output(pool.submit(|| "another type").unwrap()), "another type");
    assert_eq!(taken.take(), [Some(Numbered(2)), None]);
    assert_eq!(balanced_stats(&pool).discarded, 1);
    gate.open();
}

#[test]
fn a_diverted_task_runs_on_the_other_pool_and_is_counted_in_both() {
    let _watchdog = watchdog();
    let spare = sized(1, 1, "handoff").thread_name("spare").build().unwrap();
    let (Saturated { pool, gate, .. }, view) = (Saturated::under("abort"), spare.view());
    pool.set_rejection_handler(move |_| view.clone());
    let handle = pool.submit(|| thread::current().name().map(str::to_owned)).unwrap();
    assert_eq!(output(handle).unwrap(), "spare-1");
    assert_eq!((balanced_stats(&pool).rejected, balanced_stats(&spare).completed), (1, 1));
    gate.open();
}

#[test]
fn pools_that_divert_to_each_other_hand_the_task_back() {
    let _watchdog = watchdog();
    let (a, b) = (Saturated::under("abort"), Saturated::under("abort"));
    for (from, to) in [(&a, b.pool.view()), (&b, a.pool.view())] {
        from.pool.set_rejection_handler(move |_| to.clone());
    }
    assert_eq!(a.pool.executor().submit(Numbered(2)).unwrap_err().into_task(), Numbered(2));
    for Saturated { pool, gate, .. } in [a, b] {
        assert_eq!(balanced_stats(&pool).rejected, 1);
        gate.open();
    }
}

#[test]
fn the_handler_is_not_asked_by_try_submit_or_after_a_shutdown() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("abort");
    pool.set_rejection_handler(|_| Reject::Discard);
    assert_eq!(pool.try_submit(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    pool.shutdown();
    assert_eq!(pool.submit(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
    gate.open();
}

#[test]
fn a_handler_that_panics_hands_the_task_back() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, queued } = Saturated::under("block");
    pool.set_rejection_handler(|_| -> Remedy { panic!("handler") });
    assert_eq!(pool.executor().submit(Numbered(2)).unwrap_err().into_task(), Numbered(2));
    gate.open();
    assert_eq!(output(queued), 1);
    let stats = terminate(&pool);
    assert_eq!((stats.rejected, stats.other_panics), (1, 1));
}

#[test]
fn a_handler_may_grow_its_pool_and_replace_itself() {
    let _watchdog = watchdog();
    let Saturated { pool, gate, .. } = Saturated::under("abort");
    let view = pool.view();
    let on_replacement = OnDrop::new(move || view.set_rejection_handler(|_| Reject::CallerRuns));
    let on_replacement = std::sync::Mutex::new(on_replacement);
    pool.set_rejection_handler(move |overflow| {
        let _owned = &on_replacement;
        overflow.pool().reconfigure([("queue", "bounded(2)")]).unwrap();
        overflow.pool().set_rejection_handler(|_| Reject::Discard);
        Remedy::AsConfigured
    });
    let queued = pool.submit(|| 2).unwrap();
    assert_eq!(output(pool.submit(|| 3).unwrap()), 3);
    gate.open();
    assert_eq!(output(queued), 2);
}

#[test]
fn a_diverted_task_is_prepared_as_if_it_were_submitted_to_its_new_pool() {
    thread_local!(static REQUEST: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

    let _watchdog = watchdog();
    let labels = Log::new();
    let seen = labels.clone();
    let hooks = Hooks::new()
        .carry_context(|| REQUEST.get(), |&request| REQUEST.set(request))
        .before_task(move |task| seen.push(task.label.to_owned()));
    let spare = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    let Saturated { pool, gate, .. } = Saturated::under("abort");
    let target = spare.with_label("overflow");
    pool.set_rejection_handler(move |_| target.clone());
    REQUEST.set(7);
    let request = output(pool.submit(|| REQUEST.get()).unwrap());
    gate.open();
    assert_eq!((request, labels.take()), (7, vec!["overflow".to_owned()]));
}
