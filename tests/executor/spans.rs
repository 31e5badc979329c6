//! The `tracing` feature: a task runs in its submitter's span.

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use pooltask::{PoolRef, Reject};
use test_support::{HOUR, eventually, sized, stall, watchdog};
use tracing::span::Id;
use tracing::subscriber::{set_default, set_global_default};
use tracing::{Dispatch, Event, Span, Subscriber, info, info_span};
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

    fn on_follows_from(&self, id: &Id, cause: &Id, cx: Context<'_, S>) {
        let [span, cause] = [id, cause].map(|id| cx.span(id).unwrap().name());
        self.0.push(format!("{span} follows {cause}"));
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
            let mut seen = info_span!("request").in_scope(|| observe_every_way(pool, current));
            seen.dedup();
            // The ticks and the timer have spans of their own.
            assert_eq!(seen, ["request", "task", "request", "task", "request"].map(Some));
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

/// How many spans the current one keeps open, itself included.
fn depth() -> usize {
    let count = |(id, subscriber): (&Id, &Dispatch)| {
        subscriber.downcast_ref::<Registry>().unwrap().span(id).unwrap().scope().count()
    };
    Span::current().with_subscriber(count).unwrap()
}

#[test]
fn a_loop_of_tasks_that_each_open_a_span_keeps_few_open() {
    type Resend = fn(&PoolRef, Box<dyn FnOnce() + Send>);

    fn attempt(pool: PoolRef, resend: Resend, left: u32, depths: mpsc::Sender<usize>) {
        let _span = info_span!("attempt").entered();
        if left > 0 && depths.send(depth()).is_ok() {
            resend(&pool.clone(), Box::new(move || attempt(pool, resend, left - 1, depths)));
        }
    }

    let _watchdog = watchdog();
    LazyLock::force(&GLOBAL);
    let ways: [(Resend, usize); 2] = [
        (|pool, task| drop(pool.schedule(task, Duration::ZERO).unwrap()), 2),
        (|pool, task| pool.execute(task).unwrap(), 102),
    ];
    for (resend, deepest) in ways {
        let (pool, (depths, seen)) = (sized(1, 1, "unbounded").build().unwrap(), mpsc::channel());
        attempt(pool.view(), resend, 10_000, depths);
        assert_eq!(seen.iter().take_while(|&depth| depth <= deepest).count(), 10_000);
    }
}

#[test]
fn a_timer_follows_from_its_schedulers_span_and_lets_it_close() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let (log, _subscriber) = scoped();
        let timer = info_span!("request").in_scope(|| pool.schedule(|| (), HOUR)).unwrap();
        assert_eq!(log.entries(), ["task follows request", "closed request"]);
        timer.cancel();
    });
}

#[test]
fn a_periodic_task_lets_its_requests_span_close_and_has_a_span_for_each_run() {
    on_both_fronts(sized(1, 1, "unbounded"), |pool| {
        let ((log, _subscriber), period) = (scoped(), Duration::from_millis(1));
        let start = || pool.schedule_with_fixed_delay(|| info!("tick"), period, period);
        let series = info_span!("request").in_scope(start).unwrap();
        let count = |line| log.entries().iter().filter(|entry| *entry == line).count();
        assert_eq!([count("task follows request"), count("closed request")], [1, 1]);
        eventually("runs end", || count("event in task") > 2 && count("closed task") > 2);
        series.cancel();
    });
}

#[test]
fn a_task_that_a_join_runs_in_place_is_traced_as_on_an_idle_worker() {
    type Around = fn(&mut dyn FnMut());
    let joiners: [Around; 3] = [
        |join| join(),
        |join| info_span!("further").in_scope(join),
        |join| tracing::dispatcher::with_default(&Dispatch::none(), join),
    ];
    let _watchdog = watchdog();
    LazyLock::force(&GLOBAL);
    let traced = || (current(), tracing::enabled!(tracing::Level::INFO));
    for (around, is_scoped) in joiners.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        let ((gate, _), (send, handles)) = (stall(&pool), mpsc::channel::<pooltask::Handle<_>>());
        let _subscriber = is_scoped.then(scoped);
        let joiner = move || {
            let mut seen = Vec::new();
            around(&mut || {
                let before = traced();
                seen.extend(handles.try_iter().map(|handle| handle.join().unwrap()));
                assert_eq!(traced(), before);
            });
            seen
        };
        let request = info_span!("request");
        let joiner = request.in_scope(|| pool.submit(joiner)).unwrap();
        send.send(pool.submit(traced).unwrap()).unwrap();
        send.send(request.in_scope(|| pool.submit(traced)).unwrap()).unwrap();
        gate.open();
        assert_eq!(fate(joiner).unwrap(), [(None, true), (Some("request"), true)]);
        assert_eq!(pool.stats().other_panics, 0);
    }
}

#[test]
fn items_and_broadcasts_that_a_silenced_worker_runs_while_it_waits_are_traced() {
    let _watchdog = watchdog();
    LazyLock::force(&GLOBAL);
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (view, is_traced) = (pool.view(), || tracing::enabled!(tracing::Level::INFO));
    let silenced = move || {
        let _silence = tracing::dispatcher::set_default(&Dispatch::none());
        let item = view.invoke_all([is_traced]).remove(0).unwrap();
        let copy = view.broadcast(is_traced).unwrap().remove(0).join().unwrap();
        [item, copy, is_traced()]
    };
    assert_eq!(fate(pool.submit(silenced).unwrap()).unwrap(), [true, true, false]);
}
