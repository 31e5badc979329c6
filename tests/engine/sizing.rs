//! `grow = "auto"` on real threads. Which size is best is tested in a simulator, in `pool/tests/sizing`. These
//! tests hold for any size that the pool may choose, or force its hand with tasks that wait for queued ones.

use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;

use pooltask::{Context, Grow, PoolRef, Task, ThreadPool, ThreadPoolBuilder};
use test_support::{
    Counter, Gate, HOUR, Log, balanced_stats, eventually, eventually_eq, sized, stall, watchdog,
};

use crate::fixtures::{output, pause, run_together};

pub fn auto(max: usize) -> ThreadPoolBuilder {
    ThreadPool::builder("test").grow(Grow::Auto).max(max).set("queue", "unbounded")
}

/// Submits tasks that wait until the gate is opened.
pub fn fill(pool: &PoolRef, count: usize) -> Gate {
    let gate = Gate::new();
    (0..count).for_each(|_| pool.execute(gate.task()).unwrap());
    gate
}

fn nap() {
    thread::sleep(std::time::Duration::from_micros(500));
}

/// Tasks that take turns at one lock, so that a second thread adds nothing.
#[derive(Clone, Default)]
struct Contended {
    lock: Arc<Mutex<()>>,
    running: Arc<AtomicUsize>,
}

impl Contended {
    /// Returns how many were running, with this one.
    fn run(&self) -> usize {
        let running = self.running.fetch_add(1, SeqCst) + 1;
        let turn = self.lock.lock().unwrap();
        nap();
        drop(turn);
        self.running.fetch_sub(1, SeqCst);
        running
    }

    fn tasks(&self, count: usize) -> Vec<impl FnOnce() -> usize + use<>> {
        vec![self.clone(); count].into_iter().map(|work| move || work.run()).collect()
    }
}

/// Waits for a `round` of contended tasks in which at most half of the pool's 16 threads ever ran at once.
fn await_shrinking(pool: &PoolRef, round: impl Fn(&Contended) -> Vec<usize>) {
    run_together(pool, 16);
    assert_eq!((pool.stats().size, pool.stats().threads), (16, 16));
    let work = Contended::default();
    eventually("fewer tasks run at once", || round(&work).into_iter().max() <= Some(8));
    assert_eq!(pool.stats().threads, 16);
}

fn submit_all(pool: &PoolRef, tasks: Vec<impl FnOnce() -> usize + Send + 'static>) -> Vec<usize> {
    let handles = Vec::from_iter(tasks.into_iter().map(|task| pool.submit(task).unwrap()));
    handles.into_iter().map(output).collect()
}

#[test]
fn a_pool_whose_workers_all_wait_for_queued_tasks_grows_up_to_max() {
    let _watchdog = watchdog();
    let pool = auto(12).build().unwrap();
    assert!(pool.stats().size <= 4);
    let gate = fill(&pool, 20);
    gate.await_arrivals(12);
    pause();
    let stats = pool.stats();
    assert_eq!((stats.size, stats.largest, stats.running, stats.queued), (12, 12, 12, 8));
    assert_eq!(pool.sizing().to_string(), "12 threads: at `max`");
    gate.open();
}

#[test]
fn the_size_limits_tasks_and_the_threads_above_it_keep_their_state() {
    let _watchdog = watchdog();
    let (pool, opened) = (auto(16).keep_alive(HOUR).build().unwrap(), Counter::new());
    let count = opened.clone();
    let states = pool.per_worker(move || Ok::<_, Infallible>(count.bump()));
    await_shrinking(&pool, |work| {
        let with_state = |task: Box<dyn FnOnce() -> usize + Send>| {
            let states = states.clone();
            move || states.with(|_| task()).unwrap()
        };
        submit_all(
            &pool,
            work.tasks(200).into_iter().map(|task| with_state(Box::new(task))).collect(),
        )
    });

    // A broadcast reaches the sleepers too, and finds the states that they had.
    let copies = pool.broadcast(move || states.with(|state| *state).unwrap()).unwrap();
    assert_eq!((copies.into_iter().map(output).max(), opened.get()), (Some(16), 16));
}

#[test]
fn a_pool_does_not_say_that_it_is_at_a_max_that_has_been_raised() {
    let _watchdog = watchdog();
    let pool = auto(2).core(2).build().unwrap();
    pool.map(0..400, |_| nap()).for_each(Result::unwrap);
    pool.wait_idle();
    assert_eq!(pool.sizing().to_string(), "2 threads: at `max`");
    pool.reconfigure([("max", 8)]).unwrap();
    assert!(!pool.sizing().to_string().contains("max"), "{}", pool.sizing());
}

#[test]
fn tasks_that_fail_or_panic_are_not_throughput() {
    struct Refused {
        panics: bool,
    }

    impl Task for Refused {
        type Output = ();

        fn run(self, _: &Context) {
            nap();
            if self.panics {
                std::panic::resume_unwind(Box::new(()));
            }
        }

        fn is_failure((): &()) -> bool {
            true
        }
    }

    let _watchdog = watchdog();
    for panics in [false, true] {
        // If these tasks counted, each thread would earn its place.
        let pool = auto(16).build().unwrap();
        run_together(&pool, 16);
        let tasks = pool.executor();
        eventually("the size falls to one", || {
            let handles =
                Vec::from_iter((0..200).map(|_| tasks.submit(Refused { panics }).unwrap()));
            handles.into_iter().for_each(|handle| drop(handle.join()));
            pool.stats().size == 1
        });
    }
}

#[test]
fn a_rate_and_order_keys_get_the_threads_that_their_released_tasks_need() {
    let _watchdog = watchdog();
    let rated = auto(16).set("rate", "500/s").build().unwrap();
    run_together(&rated, 16);

    let (keyed, gate) = (auto(16).build().unwrap(), Gate::new());
    (0..48).for_each(|key| keyed.with_order_key(key % 16).execute(gate.task()).unwrap());
    gate.await_arrivals(16);
    gate.open();
}

#[test]
fn the_size_limits_a_batch() {
    let _watchdog = watchdog();
    let pool = auto(16).keep_alive(HOUR).build().unwrap();
    await_shrinking(&pool, |work| {
        pool.map(work.tasks(200), |task| task()).map(Result::unwrap).collect()
    });
}

#[test]
fn the_size_limits_tasks_with_order_keys_which_keep_their_order() {
    let _watchdog = watchdog();
    let pool = auto(16).keep_alive(HOUR).build().unwrap();
    await_shrinking(&pool, |work| {
        let log = Log::new();
        let submit = |(index, task): (usize, _)| {
            let (note, task): (_, Box<dyn FnOnce() -> usize + Send>) = (log.task(index), task);
            pool.with_order_key(index % 40).submit(move || (note(), task()).1).unwrap()
        };
        let tasks = work.tasks(200).into_iter().map(|task| Box::new(task) as _);
        let running =
            Vec::from_iter(tasks.enumerate().map(submit)).into_iter().map(output).collect();
        let mut started = log.take();
        started.sort_by_key(|index| index % 40);
        assert!(started.chunks(5).all(<[_]>::is_sorted), "{started:?}");
        running
    });
}

#[test]
fn threads_above_the_size_leave_after_keep_alive_even_under_a_backlog() {
    let _watchdog = watchdog();
    let pool = auto(16).set("keep_alive", "1ms").build().unwrap();
    run_together(&pool, 16);
    let (work, view, threads) = (Contended::default(), pool.view(), Log::new());
    eventually("threads leave while tasks are queued", || {
        let look = |_| {
            let (work, view, threads) = (work.clone(), view.clone(), threads.clone());
            move || (threads.push(view.stats().threads), work.run()).1
        };
        submit_all(&pool, (0..400).map(look).collect());
        threads.take()[100..300].iter().any(|&threads| threads <= 8)
    });
}

#[test]
fn a_batch_whose_items_wait_for_each_other_gets_threads() {
    let _watchdog = watchdog();
    let (pool, barrier) = (auto(16).build().unwrap(), Arc::new(std::sync::Barrier::new(16)));
    let leaders = pool.map(vec![barrier; 16], |barrier| barrier.wait().is_leader());
    assert_eq!(leaders.filter(|is_leader| *is_leader.as_ref().unwrap()).count(), 1);
}

#[test]
fn a_task_gets_its_turn_beside_a_batch_though_most_threads_sleep() {
    let _watchdog = watchdog();
    let pool = auto(16).keep_alive(HOUR).build().unwrap();
    run_together(&pool, 16);
    let (work, has_run) = (Contended::default(), Counter::new());
    let mut items = pool.map(std::iter::repeat(work), |work| work.run());
    eventually("the size falls", || items.next().is_some() && pool.stats().size <= 4);
    pool.execute(has_run.task()).unwrap();
    eventually("the task runs", || items.next().is_some() && has_run.get() == 1);
}

#[test]
fn held_tasks_are_no_reason_to_grow() {
    let _watchdog = watchdog();
    let [keyed, rated, paused, control] = [(); 4].map(|()| auto(64).core(4).build().unwrap());
    rated.reconfigure([("rate", "1/h")]).unwrap();
    paused.reconfigure([("paused", true)]).unwrap();
    let gates = [&keyed.with_order_key("one"), &rated, &paused].map(|pool| fill(pool, 100));
    // By now a pool with runnable tasks has doubled four times.
    run_together(&control, 64);
    assert_eq!([&keyed, &rated, &paused].map(|pool| pool.stats().size), [4; 3]);

    // Once the tasks may run, they are a reason.
    for (pool, gate) in [&rated, &paused].into_iter().zip(&gates[1..]) {
        pool.reset().unwrap();
        gate.await_arrivals(64);
    }
    gates.iter().for_each(Gate::open);
}

#[test]
fn a_small_queue_takes_max_plus_its_bound_under_every_policy() {
    let _watchdog = watchdog();
    let policies = ["abort", "caller_runs", "discard", "discard_oldest", "block(1ms)"];
    for (queue, bound) in [("handoff", 0), ("bounded(2)", 2)] {
        for policy in policies {
            let pool = auto(8).set("queue", queue).set("reject", policy).build().unwrap();
            let gate = fill(&pool, 8 + bound);
            let turned_away = || {
                let stats = pool.stats();
                stats.rejected + stats.discarded + stats.caller_ran
            };
            assert_eq!(turned_away(), 0, "{queue}, {policy}");
            gate.await_arrivals(8);
            let _ = pool.execute(|| ());
            assert_eq!(turned_away(), 1, "{queue}, {policy}");
            gate.open();
            pool.wait_idle();
            assert_eq!(balanced_stats(&pool).largest, 8);
        }
    }
}

#[test]
fn a_pool_that_becomes_auto_under_a_backlog_starts_small_and_then_grows() {
    let _watchdog = watchdog();
    let pool = sized(1, 16, "unbounded").grow(Grow::QueueFirst).build().unwrap();
    assert_eq!(pool.sizing().to_string(), "16 threads: `max`, since `grow` is not `auto`");
    let gate = fill(&pool, 16);
    gate.await_arrivals(1);
    pool.reconfigure([("grow", "auto")]).unwrap();
    gate.await_arrivals(16);
    gate.open();

    let idle = sized(1, 16, "unbounded").build().unwrap();
    idle.reconfigure([("grow", "auto")]).unwrap();
    assert!(idle.stats().size <= 4);
}

#[test]
fn a_pool_that_stops_being_auto_may_use_max_at_once_and_can_go_back() {
    let _watchdog = watchdog();
    let pool = auto(16).keep_alive(HOUR).build().unwrap();
    await_shrinking(&pool, |work| submit_all(&pool, work.tasks(200)));
    pool.reconfigure([("grow", "eager")]).unwrap();
    assert_eq!(pool.stats().size, 16);
    run_together(&pool, 16);

    pool.reconfigure([("grow", "auto"), ("max", "24")]).unwrap();
    assert!(pool.stats().size < 24);
    run_together(&pool, 24);
}

#[test]
fn the_size_keeps_between_core_and_max_as_they_change() {
    let _watchdog = watchdog();
    let pool = auto(16).build().unwrap();
    for (core, max, size) in [(9, 16, 9), (1, 1, 1), (20, 20, 20)] {
        pool.reconfigure([("core", core), ("max", max)]).unwrap();
        assert_eq!((pool.stats().size, pool.sizing().size()), (size, size));
        run_together(&pool, size);
    }
}

#[test]
fn a_pool_that_has_been_shut_down_still_grows_for_its_tasks() {
    let _watchdog = watchdog();
    let pool = auto(8).build().unwrap();
    let gate = fill(&pool, 8);
    pool.shutdown();
    gate.await_arrivals(8);
    gate.open();
}

#[test]
fn each_of_many_instances_has_its_own_size() {
    #[derive(pooltask::Pool)]
    #[pool(grow = "auto", max = 6)]
    struct Tenant;

    let _watchdog = watchdog();
    let pools = pooltask::Pools::builder().cpus(1).build().unwrap();
    let instances =
        Vec::from_iter((0..60).map(|id| pools.instance::<Tenant>(id.to_string()).build().unwrap()));
    let (busy, quiet) = instances.split_at(30);
    let stalls = Vec::from_iter(quiet.iter().map(|pool| stall(pool).0));
    let gates = Vec::from_iter(busy.iter().map(|pool| fill(pool, 6)));
    gates.iter().for_each(|gate| gate.await_arrivals(6));
    eventually_eq("the sizes", [[6; 30], [1; 30]].concat(), || {
        instances.iter().map(|it| it.stats().size).collect()
    });
    gates.iter().chain(&stalls).for_each(Gate::open);
}

#[test]
fn the_size_is_in_the_table_and_the_metrics() {
    let _watchdog = watchdog();
    let pool = auto(64).core(7).build().unwrap();
    let table = pool.to_string();
    let cells = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    let column = cells[0].iter().position(|&heading| heading == "size").unwrap();
    assert_eq!(cells[1][column], "7");
    assert!(pool.prometheus().contains("pooltask_size{pool=\"test\"} 7\n"));
    assert_eq!(sized(1, 5, "unbounded").build().unwrap().stats().size, 5);
}
