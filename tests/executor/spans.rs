//! The `tracing` feature: a task runs in its submitter's span.

use std::sync::LazyLock;

use pooltask::Reject;
use test_support::{sized, stall};
use tracing::span::Id;
use tracing::subscriber::{set_default, set_global_default};
use tracing::{Event, Span, Subscriber, info, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::context::observe_every_way;
use crate::front::on_both_fronts;
use crate::probes::{Log, fate};

/// What the global subscriber has recorded. Every test installs it first, so that none depends on
/// whether another has run.
static GLOBAL: LazyLock<Log<String>> = LazyLock::new(|| {
    let log = Log::new();
    set_global_default(recording(&log)).unwrap();
    log
});

struct Recorder(Log<String>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        let spans = cx.event_scope(event).into_iter().flat_map(|scope| scope.from_root());
        self.0
            .push(format!("event in {}", Vec::from_iter(spans.map(|span| span.name())).join("/")));
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        self.0.push(format!("closed {}", cx.span(&id).unwrap().name()));
    }
}

fn recording(log: &Log<String>) -> impl Subscriber + use<> {
    Registry::default().with(Recorder(log.clone()))
}

/// Gives this thread a subscriber of its own, until the guard is dropped.
fn scoped() -> (Log<String>, impl Drop) {
    LazyLock::force(&GLOBAL);
    let log = Log::new();
    let guard = set_default(recording(&log));
    (log, guard)
}

fn current() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn every_way_to_submit_carries_the_span_under_either_kind_of_subscriber() {
    LazyLock::force(&GLOBAL);
    on_both_fronts(sized(2, 2, "unbounded"), |pool| {
        for _subscriber in [false, true].into_iter().map(|is_scoped| is_scoped.then(scoped)) {
            let seen = info_span!("request").in_scope(|| observe_every_way(pool, current));
            assert_eq!(seen, vec![Some("request"); seen.len()]);
        }
    });
}

#[test]
fn a_tasks_events_reach_the_global_subscriber_inside_the_span() {
    let global = &*GLOBAL;
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let task = || info_span!("step").in_scope(|| info!("working"));
        fate(info_span!("global").in_scope(|| pool.submit(task)).unwrap()).unwrap();
    });
    assert_eq!(global.entries().iter().filter(|line| *line == "event in global/step").count(), 2);
}

#[test]
fn a_tasks_events_reach_its_submitters_scoped_subscriber() {
    on_both_fronts(sized(1, 1, "bounded(1)"), |pool| {
        let ((gate, _), (log, _subscriber)) = (stall(pool), scoped());
        let handle = info_span!("request").in_scope(|| pool.submit(|| info!("working"))).unwrap();
        assert!(log.entries().is_empty());
        gate.open();
        fate(handle).unwrap();
        assert_eq!(log.entries(), ["event in request", "closed request"]);
    });
}

#[test]
fn a_span_that_a_task_held_last_closes_its_parent_in_a_scoped_subscriber() {
    on_both_fronts(sized(1, 1, "bounded(2)"), |pool| {
        let ((gate, _), (log, subscriber)) = (stall(pool), scoped());
        let submit = || info_span!("inner").in_scope(|| pool.submit(|| ()).unwrap());
        let [cancelled, run] = [(); 2].map(|()| info_span!("outer").in_scope(submit));
        drop(subscriber);
        cancelled.cancel();
        gate.open();
        fate(run).unwrap();
        assert_eq!(log.entries(), ["closed inner", "closed outer"].repeat(2));
    });
}

#[test]
fn a_worker_keeps_no_span_or_subscriber_from_a_task_that_panicked() {
    on_both_fronts(sized(1, 1, "handoff"), |pool| {
        let (log, subscriber) = scoped();
        let failing = info_span!("request").in_scope(|| pool.submit::<()>(|| panic!("boom")));
        fate(failing.unwrap()).unwrap_err();
        drop(subscriber);
        let next = pool.submit(|| (info!("working"), current()).1);
        assert_eq!(fate(next.unwrap()).unwrap(), None);
        assert_eq!(log.entries(), ["closed request"]);
    });
}

#[test]
fn the_callers_span_is_intact_after_an_inline_run() {
    on_both_fronts(sized(1, 1, "handoff").reject(Reject::CallerRuns), |pool| {
        let ((gate, _), (log, _subscriber)) = (stall(pool), scoped());
        let _request = info_span!("request").entered();
        assert_eq!(fate(pool.submit(current).unwrap()).unwrap(), Some("request"));
        fate(pool.submit::<()>(|| panic!("boom")).unwrap()).unwrap_err();
        info!("back");
        assert_eq!((log.entries(), pool.stats().caller_ran), (vec!["event in request".into()], 2));
        gate.open();
    });
}
