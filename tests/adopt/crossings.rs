//! A function task's key, weight, priority and failure hold however it is submitted and however it ends.

use std::sync::mpsc;
use std::time::Duration;

use futures_executor::block_on;
use pooltask::{Context, Hooks, JoinError, Pool, PoolTask, Pools, Registry, task};
use test_support::{HOUR, balanced_stats, eventually_eq, stall, watchdog};

use crate::pools_from;

#[derive(Pool)]
#[pool(core = 2, queue = "bounded(64)")]
struct Ledger;

#[task(on = Ledger, order_key = account, weight = memo.len(), priority = account, derive(Debug))]
fn book(account: u64, memo: &'static str, log: mpsc::Sender<&'static str>) -> Result<(), u64> {
    log.send(memo).unwrap();
    if memo == "bad" { Err(account) } else { Ok(()) }
}

/// Submits a task in one way, and waits for its output.
type Way = fn(&Registry, Book) -> Result<(), u64>;

const WAYS: [(&str, Way); 7] = [
    ("submit", |_, task| task.submit().unwrap().join().unwrap()),
    ("await", |_, task| block_on(task.into_future()).unwrap()),
    ("run", |pools, task| block_on(pools.run(task)).unwrap()),
    ("timer", |pools, task| {
        pools.executor().schedule(task, Duration::ZERO).unwrap().join().unwrap()
    }),
    ("map", |pools, task| pools.executor().map([task]).next().unwrap().unwrap()),
    ("invoke_all", |pools, task| pools.executor().invoke_all([task]).remove(0).unwrap()),
    ("pipe", |pools, task| {
        let (input, mut output) = pools.executor().pipe();
        input.send(task).unwrap();
        output.recv().unwrap().unwrap()
    }),
];

#[test]
fn every_way_to_submit_keeps_its_order_holds_its_weight_and_counts_its_failure() {
    for (name, way) in WAYS {
        let (_watchdog, pools, (log, booked)) = (watchdog(), pools_from(""), mpsc::channel());
        let pool = pools.pool::<Ledger>();
        let (gate, _) = stall(&pool.with_order_key(7_u64));
        std::thread::scope(|scope| {
            let held = scope.spawn(|| (pools.enter(), way(&pools, book(7, "bad", log.clone()))).1);
            eventually_eq(name, 3, || pool.stats().weight);
            pools.submit(book(8, "other", log.clone())).unwrap().join().unwrap().unwrap();
            gate.open();
            assert_eq!(held.join().unwrap(), Err(7), "{name}");
        });
        pool.wait_idle();
        assert!(booked.try_iter().eq(["other", "bad"]), "{name}");
        assert_eq!(balanced_stats(pool).failed, 1, "{name}");
    }
}

#[test]
fn a_priority_queue_orders_it_by_its_expression() {
    let (_watchdog, (log, booked)) = (watchdog(), mpsc::channel());
    let pools = pools_from("pools.ledger = { max = 1, queue = 'priority(8)' }");
    let (gate, _) = stall(pools.pool::<Ledger>());
    for (account, memo) in [(1, "low"), (9, "high"), (5, "middle")] {
        pools.submit(book(account, memo, log.clone())).unwrap();
    }
    gate.open();
    assert!(booked.iter().take(3).eq(["high", "middle", "low"]));
}

#[test]
fn a_report_and_a_dead_letter_hook_hand_back_its_arguments() {
    let (_watchdog, (log, _booked), (letter, letters)) =
        (watchdog(), mpsc::channel(), mpsc::channel());
    let hooks = Hooks::new().on_dropped(move |_, _, mut task| {
        task.take().into_iter().for_each(|Book { memo, .. }| letter.send(memo).unwrap());
    });
    let builder = Pools::builder().toml("pools.ledger = { max = 1, queue_timeout = '1ms' }");
    let pools = builder.hooks(hooks).build().unwrap();
    pools.executor().schedule(book(1, "later", log.clone()), HOUR).unwrap();
    pools.pool::<Ledger>().reconfigure([("queue_timeout", "none")]).unwrap();
    let (gate, _) = stall(pools.pool::<Ledger>());
    pools.pool::<Ledger>().reset().unwrap();

    let expired = pools.submit(book(2, "stale", log)).unwrap().join();
    assert!(matches!(expired, Err(JoinError::Expired)));
    assert_eq!(letters.recv().unwrap(), "stale");
    gate.open();
    let unstarted: Vec<Book> = pools.shutdown(HOUR / 2).take();
    assert!(unstarted.iter().map(|task| (task.account, task.memo)).eq([(1, "later")]));
}

#[test]
fn on_an_instance_it_uses_that_pool_and_awaits_the_declared_one() {
    #[task(on = Ledger)]
    fn pool_names(cx: &Context, depth: u8) -> Vec<String> {
        let inner = (depth > 0).then(|| block_on(pool_names(depth - 1).into_future()).unwrap());
        [vec![cx.pool().unwrap().name().to_owned()], inner.unwrap_or_default()].concat()
    }

    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let instance = pools.instance::<Ledger>("eu").build().unwrap();
    let names = instance.executor().submit(pool_names(1)).unwrap().join().unwrap();
    assert_eq!(names, ["ledger/eu", "ledger"]);
}
