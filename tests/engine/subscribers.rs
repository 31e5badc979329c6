//! Beside a global logger or subscriber, which each test installs in a process of its own.

use pooltask::{PoolRef, Reject};
use test_support::{Counter, HOUR, eventually_eq, sized, stall, watchdog};
use tracing::span::Id;
use tracing::subscriber::{set_default, set_global_default};
use tracing::{Dispatch, Event, Level, Span, Subscriber, dispatcher, enabled, info, info_span};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::fixtures::terminate;
use crate::process::{alone, finish, start};

/// Submits a task for each event.
struct Shipper(PoolRef);

impl<S: Subscriber> Layer<S> for Shipper {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        let _ = self.0.execute(|| ());
    }
}

/// Counts the spans that close.
struct Closed(Counter);

impl<S: Subscriber> Layer<S> for Closed {
    fn on_close(&self, _: Id, _: Context<'_, S>) {
        self.0.bump();
    }
}

#[test]
fn a_warning_of_lost_work_is_seen_though_a_filter_hides_it() {
    /// As the bridge to `tracing` is under a per-layer filter: enabled, and showing nothing.
    struct Filtered;

    impl log::Log for Filtered {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, _: &log::Record<'_>) {}

        fn flush(&self) {}
    }

    let _watchdog = watchdog();
    let main = || {
        log::set_logger(&Filtered).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
        sized(1, 1, "unbounded").build().unwrap().schedule(|| (), HOUR).unwrap();
    };
    let Some((_, text)) = start(main).map(finish) else { return };
    assert!(text.contains("scheduled tasks dropped: 1"), "{text}");
}

#[test]
fn a_layer_may_submit_to_a_full_pool_from_on_event() {
    let _watchdog = watchdog();
    alone(|| {
        let pool = sized(1, 1, "bounded(1)").build().unwrap();
        let other = sized(1, 1, "unbounded").build().unwrap();
        set_global_default(Registry::default().with(Shipper(pool.view()))).unwrap();
        let _request = info_span!("request").entered();
        let (gate, _) = stall(&pool);
        // `tracing` calls a layer in another way once any thread has a subscriber of its own.
        for has_scoped in [false, true] {
            if has_scoped {
                other.execute(|| std::mem::forget(set_default(Registry::default()))).unwrap();
                other.wait_idle();
            }
            for policy in ["abort", "discard", "discard_oldest", "caller_runs"] {
                pool.reconfigure([("reject", policy)]).unwrap();
                for _ in 0..500 {
                    let _ = pool.execute(|| ());
                    info!("shipped");
                    other.execute(|| ()).unwrap();
                }
            }
        }
        gate.open();
        assert_eq!([&pool, &other].map(|pool| terminate(pool).other_panics), [0, 0]);
    });
}

#[test]
fn a_scoped_layer_may_evict_a_task_whose_spans_then_close() {
    let _watchdog = watchdog();
    alone(|| {
        let pool = sized(1, 1, "bounded(1)").reject(Reject::DiscardOldest).build().unwrap();
        let ((gate, _), closed) = (stall(&pool), Counter::new());
        let layers = Shipper(pool.view()).and_then(Closed(closed.clone()));
        let _subscriber = set_default(Registry::default().with(layers));
        info_span!("outer")
            .in_scope(|| info_span!("inner").in_scope(|| pool.execute(|| ())))
            .unwrap();
        info!("shipped");
        assert_eq!((pool.stats().discarded, pool.stats().other_panics), (1, 0));
        eventually_eq("the closed spans", 2, || closed.get());
        gate.open();
    });
}

#[test]
fn a_silenced_joiner_does_not_hide_a_subscriber_that_came_after_its_worker() {
    let _watchdog = watchdog();
    alone(|| {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        set_global_default(Registry::default()).unwrap();
        let view = pool.view();
        let joiner = move || {
            let task = view.submit(|| enabled!(Level::INFO) && Span::current().is_none()).unwrap();
            dispatcher::with_default(&Dispatch::none(), || task.join().unwrap())
        };
        assert!(pool.submit(joiner).unwrap().join().unwrap());
    });
}
