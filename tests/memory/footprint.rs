//! Memory follows the tasks that are alive, not those that have been.

use std::pin::pin;
use std::task::{self, Waker};
use std::thread;
use std::time::Duration;

use pooltask::{Cancel, Context, Reject, Task};
use test_support::{Counter, Gate, HOUR, eventually, sized, stall};

use crate::meter::{Meter, SLACK};

const MILLION: usize = 1_000_000;
/// Enough that leaking three words a step would pass the slack.
const MANY: usize = 20_000;

struct Echo(usize);

impl Task for Echo {
    type Output = usize;

    fn run(self, _: &Context) -> usize {
        self.0
    }
}

#[test]
fn a_million_cancels_behind_a_stalled_worker_leave_nothing() {
    let meter = Meter::take();
    for (queue, cancels) in [("bounded(10)", MILLION), ("priority(10)", MANY)] {
        let pool = sized(1, 1, queue).build().unwrap();
        let ((gate, _), mut priorities) = (stall(&pool), 0..);
        let survivor = pool.executor().submit(Echo(7)).unwrap();
        meter.assert_flat(cancels, || {
            let handle = pool.with_priority(priorities.next().unwrap()).submit(|| ()).unwrap();
            assert_eq!(handle.cancel(), Cancel::Removed);
        });
        gate.open();
        assert_eq!(survivor.join().unwrap(), 7);
    }
}

#[test]
fn an_endless_map_takes_constant_memory() {
    let meter = Meter::take();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    let streams: [Box<dyn Iterator<Item = _>>; 4] = [
        Box::new(pool.map(0.., |n| n)),
        Box::new(pool.map_unordered(0.., |n| n)),
        Box::new(pool.executor().map((0..).map(Echo))),
        Box::new(pool.executor().map_unordered((0..).map(Echo))),
    ];
    for mut stream in streams {
        // The window of quick items is some thousands wide.
        meter.assert_within(4 * SLACK, MILLION / 2, || _ = stream.next().unwrap().unwrap());
    }
}

#[test]
fn a_million_pending_timers_give_their_memory_back_when_cancelled() {
    let meter = Meter::take();
    let pool = sized(1, 1, "handoff").build().unwrap();
    // Due first, so that the cancelled timers never come to the front.
    let _survivor = pool.schedule(|| (), HOUR).unwrap();
    let (executor, before) = (pool.executor(), meter.live_bytes());
    let timers = (0..MILLION).map(|n| executor.schedule(Echo(n), 2 * HOUR).unwrap());
    let timers = Vec::from_iter(timers);
    assert_eq!(pool.stats().scheduled, MILLION + 1);
    assert!(meter.live_bytes() > before + MILLION * size_of::<Echo>());

    timers.into_iter().for_each(|timer| assert_eq!(timer.cancel(), Cancel::Removed));
    assert!(meter.live_bytes() < before + SLACK, "{} bytes", meter.live_bytes() - before);
}

#[test]
fn timers_cancelled_one_by_one_leave_nothing_whether_pending_or_due() {
    let meter = Meter::take();
    let pool = sized(1, 1, "handoff").build().unwrap();
    let (gate, _) = stall(&pool);
    for delay in [HOUR, Duration::ZERO] {
        let _survivor = pool.schedule(|| (), delay).unwrap();
        meter.assert_flat(MANY, || drop(pool.schedule(|| (), delay).unwrap().cancel_on_drop()));
    }
    meter
        .assert_flat(MANY, || _ = pool.schedule_at_fixed_rate(|| (), HOUR, HOUR).unwrap().cancel());
    gate.open();
}

#[test]
fn a_periodic_task_takes_constant_memory() {
    let meter = Meter::take();
    let (pool, runs) = (sized(1, 1, "bounded(1)").build().unwrap(), Counter::new());
    let before = meter.live_bytes();
    pool.schedule_with_fixed_delay(runs.task(), Duration::ZERO, Duration::from_nanos(1)).unwrap();
    eventually("it has run many times", || runs.get() > 3_000);
    assert!(meter.live_bytes() < before + SLACK, "{} bytes", meter.live_bytes() - before);
}

#[test]
fn a_parent_that_joins_child_after_child_leaves_nothing_in_the_queue() {
    let meter = Meter::take();
    let pool = sized(1, 1, "bounded(1)").build().unwrap();
    let (view, before) = (pool.view(), meter.live_bytes());
    let gate = Gate::new();
    let pass = gate.task();
    pool.execute(move || {
        (0..MANY).for_each(|_| view.submit(|| ()).unwrap().join().unwrap());
        pass();
    })
    .unwrap();
    gate.await_arrivals(1);
    let growth = meter.live_bytes().saturating_sub(before);
    gate.open();
    assert!(growth < SLACK, "{growth} bytes");
}

#[test]
fn waits_that_are_given_up_leave_nothing() {
    let meter = Meter::take();
    let pool = sized(1, 1, "handoff").reject(Reject::BlockFor(HOUR)).build().unwrap();
    let (gate, stalled) = stall(&pool);
    let mut cx = task::Context::from_waker(Waker::noop());
    meter.assert_flat(MANY, || assert!(pin!(pool.run(|| ())).poll(&mut cx).is_pending()));
    meter.assert_flat(2 * MANY, || assert!(!stalled.wait_timeout(Duration::ZERO)));
    gate.open();
}

#[test]
fn a_priority_queue_gives_back_the_memory_of_a_burst() {
    let meter = Meter::take();
    for priorities in [1, MANY as i32] {
        let pool = sized(1, 1, "priority(unbounded)").build().unwrap();
        let ((gate, _), before) = (stall(&pool), meter.live_bytes());
        for priority in (0..priorities).cycle().take(MANY) {
            pool.with_priority(priority).execute(|| ()).unwrap();
        }
        gate.open();
        pool.wait_idle();
        assert!(meter.live_bytes() < before + SLACK, "{} bytes", meter.live_bytes() - before);
    }
}

#[test]
fn memory_that_is_kept_for_reuse_returns_when_threads_exit_and_the_pool_falls_idle() {
    let meter = Meter::take();
    let pool = sized(2, 2, "unbounded").prestart(true).build().unwrap();
    let before = meter.live_bytes();
    let burst = || {
        let submit = |n| {
            let (small, large) = ([n; 8], [n; 100]);
            [pool.submit(move || small[0]).unwrap(), pool.submit(move || large[0]).unwrap()]
        };
        let handles = Vec::from_iter((0..100_usize).flat_map(submit));
        handles.into_iter().for_each(|handle| _ = handle.join().unwrap());
    };
    (0..1_000).for_each(|_| thread::scope(|scope| scope.spawn(burst).join().unwrap()));
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(burst)));
    eventually("the memory returns", || meter.live_bytes() < before + SLACK / 2);
}

#[test]
fn a_million_keys_leave_nothing() {
    let meter = Meter::take();
    let (pool, mut keys) =
        (sized(2, 2, "bounded(100)").reject(Reject::Block).build().unwrap(), 0..);
    meter.assert_flat(MILLION, || pool.with_order_key(keys.next()).execute(|| ()).unwrap());
}

#[test]
fn a_backlog_of_keys_gives_its_memory_back_and_so_do_cancels_behind_one() {
    let meter = Meter::take();
    let pool = sized(1, 1, "unbounded").build().unwrap();
    let (keyed, before) = (pool.with_order_key(0), meter.live_bytes());
    let (gate, _) = stall(&keyed);
    meter.assert_flat(MANY, || _ = keyed.submit(|| ()).unwrap().cancel());
    (0..5 * MANY).for_each(|n| pool.with_order_key(n % MANY).execute(|| ()).unwrap());
    gate.open();
    eventually("the memory returns", || meter.live_bytes() < before + SLACK);
}

#[test]
fn a_pipe_and_a_scope_take_constant_memory() {
    let meter = Meter::take();
    let pool = sized(2, 2, "bounded(100)").build().unwrap();
    let (input, mut output) = pool.pipe(|n: usize| n);
    meter.assert_flat(2 * MANY, || _ = (input.send(1), output.next()));
    pool.scope(|scope| meter.assert_flat(2 * MANY, || drop(scope.submit(|| 1)))).unwrap();
}

#[test]
fn states_and_broadcasts_that_have_gone_leave_nothing() {
    let meter = Meter::take();
    let pool = sized(2, 2, "handoff").prestart(true).build().unwrap();
    meter.assert_flat(MANY / 4, || {
        let state = pool.per_worker(|| Ok::<_, ()>([0_u8; 256]));
        pool.broadcast(move || state.with(|_| ()))
            .unwrap()
            .into_iter()
            .for_each(|copy| _ = copy.join());
    });
}

#[test]
fn joins_in_a_scope_on_the_only_worker_take_constant_memory() {
    let pool = sized(1, 1, "bounded(100)").build().unwrap();
    let view = pool.view();
    let join_many = move || {
        let meter = Meter::take();
        view.scope(|scope| meter.assert_flat(MANY, || scope.submit(|| ()).join().unwrap()))
    };
    pool.submit(join_many).unwrap().join().unwrap().unwrap();
}

#[test]
fn batches_and_timed_waits_that_have_ended_leave_nothing() {
    let meter = Meter::take();
    let pool = sized(2, 2, "unbounded").build().unwrap();
    meter.assert_flat(MANY / 4, || assert!(pool.invoke_all([|| ()])[0].is_ok()));
    let (gate, stalled) = stall(&pool);
    meter.assert_flat(MANY / 4, || {
        assert!(!stalled.wait_timeout(Duration::from_micros(1)));
        assert!(!pool.await_termination(Duration::from_micros(1)));
    });
    gate.open();
}

#[test]
fn tasks_that_a_shutdown_handed_back_leave_nothing_with_their_pool() {
    let meter = Meter::take();
    meter.assert_flat(MANY / 20, || {
        let pool = sized(1, 1, "unbounded").build().unwrap();
        let handles = [(); 10].map(|()| pool.schedule(|| (), HOUR).unwrap());
        assert_eq!(pool.shutdown_now().len(), handles.len());
    });
}
