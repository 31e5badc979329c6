//! An operator finds, changes and explains instances as they do declared pools.

use std::{fs, thread};

use pooltask::{Pool, PoolRef, Pools, Query};
use test_support::{Counter, Gate, eventually, stall, watchdog};

use crate::pools_from;

#[derive(Pool)]
#[pool(core = 1, max = 2)]
struct Store;

#[derive(Pool)]
#[pool(core = 1, max = 2)]
struct StoreOrders;

fn maxes<const N: usize>(pools: [&PoolRef; N]) -> [usize; N] {
    pools.map(|pool| pool.spec().max())
}

#[test]
fn find_gives_every_pool_that_the_table_prints() {
    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let live =
        ["orders", "orders", "Orders", "new\nline"].map(|it| pools.instance::<Store>(it).build());
    let found = |name| pools.find(name).map(|pool| pool.name().to_owned());
    for name in [
        "store",
        "store_orders",
        "store/orders",
        "store/orders#2",
        "store/Orders",
        "store/new\nline",
    ] {
        assert_eq!(found(name).as_deref(), Some(name));
    }
    assert!(pools.to_string().contains(r"store/new\nline"), "{pools}");
    assert_eq!(found(r"store/new\nline").as_deref(), Some("store/new\nline"));
    assert_eq!(found("StoreOrders").as_deref(), Some("store_orders"));
    drop(live);
    assert_eq!([found("store/orders"), found("store/"), found("")], [None, None, None]);
}

#[test]
fn a_reconfigure_reaches_live_and_later_instances_above_files_and_below_their_own() {
    let _watchdog = watchdog();
    let builder = Pools::builder().toml("pools.'store/filed'.max = 4");
    let pools = builder.env_from([("POOL_STORE_KEEP_ALIVE", "1s")]).build().unwrap();
    let instance = |name| pools.instance::<Store>(name).max(3).build().unwrap();
    let (store, filed, tuned) = (pools.pool::<Store>(), instance("filed"), instance("tuned"));
    let unrelated = pools.instance::<StoreOrders>("other").build().unwrap();
    tuned.reconfigure([("max", 5)]).unwrap();

    let changes = store.reconfigure([("max", "8"), ("keep_alive", "2s")]).unwrap();
    let later = instance("later");
    assert_eq!(maxes([store, &filed, &tuned, &later, &unrelated]), [8, 8, 5, 8, 2]);
    assert_eq!([&filed, &tuned, &later].map(|it| it.spec().keep_alive().as_secs()), [2; 3]);
    assert!(changes.to_string().contains("store/filed: max 4 -> 8"), "{changes}");
    assert_eq!(later.spec().origin("max"), store.spec().origin("max"));

    tuned.reset().unwrap();
    filed.reconfigure([("max", 6)]).unwrap();
    assert_eq!(maxes([store, &filed, &tuned]), [8, 6, 8]);
    store.reset().unwrap();
    assert_eq!(maxes([store, &filed, &tuned, &later, &instance("last")]), [2, 6, 3, 3, 3]);
}

#[test]
fn it_stays_through_a_reload_which_says_what_it_hides() {
    let (_watchdog, directory) = (watchdog(), tempfile::tempdir().unwrap());
    let file = directory.path().join("pools.toml");
    fs::write(&file, "# nothing").unwrap();
    let pools = Pools::builder().file(&file).build().unwrap();
    let orders = pools.instance::<Store>("orders").build().unwrap();
    pools.pool::<Store>().reconfigure([("max", 8)]).unwrap();

    fs::write(&file, "pools.'store/orders'.max = 4").unwrap();
    let changes = pools.reload().unwrap();
    assert_eq!(orders.spec().max(), 8);
    assert!(
        changes.hidden().iter().any(|it| it.pool == "store/orders" && it.until_reset),
        "{changes}"
    );
    pools.pool::<Store>().reset().unwrap();
    assert_eq!(orders.spec().max(), 4);
}

#[test]
fn a_change_that_one_instance_refuses_reaches_no_pool() {
    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let free = pools.instance::<Store>("free").build().unwrap();
    let journal = pools.instance::<Store>("journal").max(1).fixed(["max"]).build().unwrap();
    let error = pools.pool::<Store>().reconfigure([("max", 8)]).unwrap_err().to_string();
    assert!(error.contains("pool `store/journal` depends on `max` = `1`"), "{error}");
    let later = pools.instance::<Store>("later").build().unwrap();
    assert_eq!(maxes([pools.pool::<Store>(), &free, &journal, &later]), [2, 2, 1, 2]);
}

#[test]
fn a_raised_size_starts_a_thread_for_an_instances_queued_task() {
    let (_watchdog, pools, second) = (watchdog(), pools_from("pools.store.max = 1"), Gate::new());
    let orders = pools.instance::<Store>("orders").build().unwrap();
    let (first, _) = stall(&orders);
    orders.execute(second.task()).unwrap();
    pools.pool::<Store>().reconfigure([("core", 2), ("max", 2)]).unwrap();
    second.await_arrivals(1);
    [first, second].iter().for_each(Gate::open);
}

#[test]
fn an_instance_that_is_made_during_a_reconfigure_does_not_miss_it() {
    let (_watchdog, pools) = (watchdog(), pools_from(""));
    let (made, applied) = (Counter::new(), Counter::new());
    thread::scope(|scope| {
        let making = scope.spawn(|| {
            while applied.get() < 100 {
                let instance = pools.instance::<Store>("a").build().unwrap();
                let least = applied.get();
                assert!(instance.spec().max() >= least);
                made.bump();
            }
        });
        for max in 1..=100 {
            let before = made.get();
            eventually("another is made", || made.get() > before || making.is_finished());
            pools.pool::<Store>().reconfigure([("max", max)]).unwrap();
            applied.bump();
        }
    });
}

#[test]
fn explain_lists_the_tables_that_match_no_live_instance() {
    let builder =
        Pools::builder().toml("pools.'store/orders'.max = 4\npools.'store/odrers'.max = 5");
    let (_watchdog, pools) = (watchdog(), builder.clone().build().unwrap());
    assert!(builder.answer(Query::Explain).unwrap().contains("store/odrers, store/orders"));

    let [first, namesake] = ["orders"; 2].map(|it| pools.instance::<Store>(it).build().unwrap());
    drop(first);
    assert_eq!(pools.explain().unmatched_tables, ["store/odrers"]);
    assert!(pools.explain().to_string().contains("\ntables with no live instance: store/odrers\n"));
    drop(namesake);
    assert_eq!(pools.explain().unmatched_tables, ["store/odrers", "store/orders"]);
    assert!(!pools_from("").explain().to_string().contains("no live instance"));
}
