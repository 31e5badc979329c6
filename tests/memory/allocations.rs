//! How often the fast path allocates.

use std::hint::black_box;
use std::sync::Arc;

use pooltask::{Context, Hooks, PoolRef, PoolTask, Pools, Task};
use test_support::{HOUR, sized};

use crate::meter::Meter;

const TASKS: usize = 20_000;
/// The queue takes a block for every few dozen tasks.
const AMORTISED: usize = TASKS / 20;

/// The largest task that fits in a queue's slot. An empty string allocates nothing.
#[derive(PoolTask)]
#[pool(core = 2, queue = "unbounded", prestart = true)]
struct Small(String);

impl Task for Small {
    type Output = ();

    fn run(self, _: &Context) {
        black_box(self.0);
    }
}

#[test]
fn a_small_execute_allocates_nothing_of_its_own() {
    let meter = Meter::take();
    let pools = Pools::builder().build().unwrap();
    let (pool, executor, _entered) = (pools.pool::<Small>(), pools.executor(), pools.enter());
    let fronts: [&dyn Fn(String); 3] = [
        &|text| pool.execute(move || _ = black_box(text)).unwrap(),
        &|text| executor.execute(Small(text)).unwrap(),
        &|text| Small(text).execute().unwrap(),
    ];
    for execute in fronts {
        let allocations = meter.allocations(|| {
            (0..TASKS).for_each(|_| execute(String::new()));
            pool.wait_idle();
        });
        assert!(allocations < AMORTISED, "{allocations}");
    }
}

#[test]
fn a_submit_allocates_at_most_once_whatever_the_tasks_size() {
    let meter = Meter::take();
    let pool = sized(2, 2, "unbounded").prestart(true).build().unwrap();
    let executor = pool.executor();
    let fronts: [&dyn Fn(usize) -> _; 2] =
        [&|_| executor.submit(Small(String::new())).unwrap(), &|n| {
            let large = [n; 32];
            pool.submit(move || _ = black_box(large)).unwrap()
        }];
    for submit in fronts {
        let mut handles = Vec::with_capacity(TASKS);
        let allocations = meter.allocations(|| {
            handles.extend((0..TASKS).map(submit));
            pool.wait_idle();
            handles.drain(..).for_each(|handle| handle.join().unwrap());
        });
        assert!(allocations < TASKS + AMORTISED, "{allocations}");
    }
}

#[test]
fn a_priority_queue_that_keeps_running_empty_allocates_nothing_of_its_own() {
    let meter = Meter::take();
    let pool = sized(1, 1, "priority(1)").prestart(true).build().unwrap();
    // Each task submits the next, so the queue empties and its worker never sleeps.
    fn relay(pool: Arc<PoolRef>, left: usize) {
        if left > 0 {
            Arc::clone(&pool).execute(move || relay(pool, left - 1)).unwrap();
        }
    }
    let allocations = meter.allocations(|| {
        relay(Arc::new(pool.view()), TASKS);
        pool.wait_idle();
    });
    assert!(allocations < AMORTISED, "{allocations}");
}

#[test]
fn hooks_a_label_timeouts_and_a_span_cost_an_execute_no_allocation() {
    let meter = Meter::take();
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    let _span = tracing::info_span!("request").entered();
    let hooks = Hooks::new().before_task(|_| ()).after_task(|_, _| ());
    let builder =
        sized(1, 1, "bounded(500)").set("reject", "block").queue_timeout(HOUR).run_timeout(HOUR);
    let pool = builder.hooks(hooks).timing(true).build().unwrap();
    let labelled = pool.with_label("a label that is too long to be copied");
    let allocations = meter.allocations(|| {
        for _ in 0..TASKS / 400 {
            (0..400).for_each(|_| labelled.execute(|| ()).unwrap());
            pool.wait_idle();
        }
    });
    assert!(allocations < 2 * AMORTISED, "{allocations}");
}
