//! Beside a global logger or subscriber, which each test installs in a process of its own.

use pooltask::PoolRef;
use test_support::{HOUR, sized, stall, watchdog};
use tracing::subscriber::{set_default, set_global_default};
use tracing::{Event, Subscriber, info, info_span};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::fixtures::terminate;
use crate::process::{alone, finish, start};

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
    struct Shipper(PoolRef);

    impl<S: Subscriber> Layer<S> for Shipper {
        fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
            let _ = self.0.execute(|| ());
        }
    }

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
