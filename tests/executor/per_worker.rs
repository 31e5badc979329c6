//! State of which each worker has its own.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread;

use pooltask::{Handle, JoinError, PerWorker, PoolRef, Reject, StateError};
use test_support::{Counter, Gate, PATIENCE, await_line, eventually_eq, sized, stall, watchdog};

use crate::probes::{Log, TICK, assert_matches, fate, thread_name};

/// It is not `Send`, and logs where it is opened and closed.
struct Connection {
    uses: usize,
    log: Log<String>,
    _local: PhantomData<*const ()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.log.push(format!("close {}", thread_name()));
    }
}

type Connections = PerWorker<Connection, Infallible>;

fn connections(pool: &PoolRef) -> (Connections, Log<String>) {
    let log = Log::new();
    let shared = log.clone();
    let open = move || {
        shared.push(format!("open {}", thread_name()));
        Ok(Connection { uses: 0, log: shared.clone(), _local: PhantomData })
    };
    (pool.per_worker(open), log)
}

fn use_one(state: &Connections) -> impl Fn() -> usize + Send + Sync + use<> {
    let state = state.clone();
    move || state.with(|it| (it.uses += 1, it.uses).1).unwrap()
}

#[test]
fn a_state_is_opened_once_survives_a_panic_and_is_closed_as_its_worker_exits() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "bounded(8)").build().unwrap();
    let (state, log) = connections(&pool);
    assert_eq!(fate(pool.submit(use_one(&state)).unwrap()).unwrap(), 1);
    let inner = state.clone();
    assert_matches!(
        fate(pool.submit(move || inner.with(|_| panic!("in a query"))).unwrap()),
        Err(JoinError::Panicked(_))
    );
    assert_eq!(fate(pool.submit(use_one(&state)).unwrap()).unwrap(), 2);
    drop(pool);
    assert_eq!(log.entries(), ["open test-1", "close test-1"]);
}

#[test]
fn dropping_the_last_clone_closes_each_state_on_its_sleeping_worker() {
    let _watchdog = watchdog();
    let pool = sized(3, 3, "bounded(8)").prestart(true).build().unwrap();
    let (state, log) = connections(&pool);
    pool.broadcast(use_one(&state)).unwrap().into_iter().for_each(|copy| _ = fate(copy).unwrap());
    drop(state);
    let mut closed = log.await_len(6).split_off(3);
    closed.sort();
    assert_eq!(closed, ["close test-1", "close test-2", "close test-3"]);
    assert_eq!((pool.stats().threads, pool.stats().submitted), (3, 3));
}

#[test]
fn with_says_why_it_has_no_state() {
    let _watchdog = watchdog();
    let (pool, other) =
        (sized(1, 1, "bounded(8)").build().unwrap(), sized(1, 1, "bounded(8)").build().unwrap());
    let tries = Counter::new();
    let state =
        pool.per_worker(move || Some(tries.bump()).filter(|&tries| tries > 1).ok_or("not yet"));
    let read = |state: &PerWorker<usize, _>| {
        let state = state.clone();
        move || state.with(|&mut tries| tries)
    };
    assert_eq!(read(&state)(), Err(StateError::NotOnWorker));
    assert_eq!(fate(other.submit(read(&state)).unwrap()).unwrap(), Err(StateError::NotOnWorker));
    let task = move || {
        let read = read(&state);
        [read(), read(), state.with(|_| read()).unwrap(), Ok(state.take().unwrap()), read()]
    };
    let expected = [Err(StateError::Open("not yet")), Ok(2), Err(StateError::Busy), Ok(2), Ok(3)];
    assert_eq!(fate(pool.submit(task).unwrap()).unwrap(), expected);
}

#[test]
fn no_more_than_max_are_ever_open_while_workers_come_and_go() {
    let _watchdog = watchdog();
    let pool =
        sized(0, 2, "handoff").set("keep_alive", "0s").reject(Reject::Block).build().unwrap();
    let (state, log) = connections(&pool);
    (0..300).for_each(|_| _ = fate(pool.submit(use_one(&state)).unwrap()).unwrap());
    drop(pool);
    let open = log.entries().into_iter().fold(0, |open, entry| {
        let open = if entry.starts_with("open") { open + 1 } else { open - 1 };
        assert!(open <= 2);
        open
    });
    assert_eq!(open, 0);
}

#[test]
fn caller_runs_waits_for_room_while_the_pool_has_state() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, "handoff").reject(Reject::CallerRuns).build().unwrap();
    let ((state, _), (gate, _)) = (connections(&pool), stall(&pool));
    thread::scope(|scope| {
        let submitter = scope.spawn(|| fate(pool.submit(use_one(&state)).unwrap()));
        await_line(&pool, 1);
        gate.open();
        assert_eq!(submitter.join().unwrap().unwrap(), 1);
    });
    drop(state);
    let (gate, _) = stall(&pool);
    assert_eq!(fate(pool.submit(thread_name).unwrap()).unwrap(), thread_name());
    gate.open();
}

#[test]
fn a_wait_inside_with_leaves_the_task_to_another_worker_if_there_can_be_one() {
    type Child = Box<dyn FnOnce() -> Result<(), StateError<Infallible>> + Send>;
    type Wait = fn(&PoolRef, Child) -> Result<(), StateError<Infallible>>;
    let waits: [Wait; 3] = [
        |pool, child| pool.submit(child).unwrap().join().unwrap(),
        |pool, child| pool.invoke_all([child]).remove(0).unwrap(),
        |pool, child| pool.scope(|scope| scope.submit(child).join().unwrap()).unwrap(),
    ];
    let _watchdog = watchdog();
    for wait in waits {
        for (max, expected) in [(2, Ok(())), (1, Err(StateError::Busy))] {
            let pool = sized(1, max, "bounded(8)").set("grow", "queue_first").build().unwrap();
            let ((state, _), view) = (connections(&pool), pool.view());
            let inner = state.clone();
            let parent =
                move || state.with(|_| wait(&view, Box::new(move || inner.with(|_| ())))).unwrap();
            assert_eq!(fate(pool.submit(parent).unwrap()).unwrap(), expected);
        }
    }
}

#[test]
fn workers_that_all_join_inside_with_still_finish() {
    let _watchdog = watchdog();
    let (pool, gate) = (sized(3, 3, "bounded(8)").build().unwrap(), Gate::new());
    let (state, _) = connections(&pool);
    for _ in 0..3 {
        let (state, view, pass) = (state.clone(), pool.view(), gate.task());
        pool.execute(move || {
            state.with(|_| (pass(), view.submit(|| ()).unwrap().join().unwrap()).1).unwrap()
        })
        .unwrap();
    }
    gate.await_arrivals(3);
    gate.open();
    eventually_eq("the tasks to complete", 6, || pool.stats().completed);
    assert!(pool.shutdown_timeout(PATIENCE).is_clean());
}

#[test]
fn a_batch_inside_with_runs_no_item_in_place_while_another_worker_can() {
    type Item = Box<dyn Fn(u8) -> bool + Send + Sync>;
    let batches: [fn(&PoolRef, Item) -> usize; 4] = [
        |pool, item| pool.map(0..20, item).flatten().filter(|&it| it).count(),
        |pool, item| {
            let (input, output) = pool.pipe(item);
            (0..20).for_each(move |n| input.send(n).unwrap());
            output.flatten().filter(|&it| it).count()
        },
        |pool, item| {
            let count = Counter::new();
            let task = || _ = item(0).then(|| count.bump());
            pool.scope(|scope| (0..20).for_each(|_| scope.execute(task))).unwrap();
            count.get()
        },
        |pool, item| {
            let item = Arc::new(item);
            let items = (0..20).map(|n| (Arc::clone(&item), n)).map(|(item, n)| move || item(n));
            let results = pool.invoke_all_timeout(items, PATIENCE);
            results.into_iter().flatten().filter(|&it| it).count()
        },
    ];
    let _watchdog = watchdog();
    for batch in batches {
        for (max, with_state) in [(2, 20), (1, 0)] {
            let pool = sized(1, max, "bounded(8)").set("queue_timeout", "1h").build().unwrap();
            let ((state, _), view) = (connections(&pool), pool.view());
            let inner = state.clone();
            let item = Box::new(move |_| (thread::sleep(TICK), inner.with(|_| ())).1.is_ok());
            let parent = move || state.with(|_| batch(&view, item)).unwrap();
            assert_eq!(fate(pool.submit(parent).unwrap()).unwrap(), with_state);
            assert_eq!(pool.stats().completed, 21);
        }
    }
}

#[test]
fn a_worker_inside_with_runs_its_copy_once_every_worker_waits() {
    let _watchdog = watchdog();
    let pool = sized(2, 2, "bounded(8)").prestart(true).build().unwrap();
    let ((state, _), view, inner) = (connections(&pool), pool.view(), pool.view());
    let child = move || inner.broadcast(|| 1).unwrap().into_iter().flat_map(Handle::join).sum();
    let parent = move || state.with(|_| view.submit(child).unwrap().join().unwrap()).unwrap();
    assert_eq!(fate::<u32>(pool.submit(parent).unwrap()).unwrap(), 2);
}

#[test]
fn a_join_after_with_runs_its_task_in_place_again() {
    let _watchdog = watchdog();
    let pool = sized(1, 2, "bounded(8)").set("grow", "queue_first").build().unwrap();
    let ((state, _), view) = (connections(&pool), pool.view());
    let parent = move || {
        use_one(&state)();
        view.submit(use_one(&state)).unwrap().join().unwrap()
    };
    assert_eq!((fate(pool.submit(parent).unwrap()).unwrap(), pool.stats().threads), (2, 1));
}
