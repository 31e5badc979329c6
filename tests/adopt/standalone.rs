//! A library's pool, in applications with pools and without.

use std::thread;

use futures_executor::block_on;
use pooltask::{Context, Pool, PoolTask, Pools, PoolsBuilder, RejectReason, task};
use test_support::{Gate, eventually_eq, watchdog};

use crate::{installation, output, thread_name};

#[test]
fn with_no_pools_every_way_to_submit_reaches_one_pool_that_the_attribute_sizes() {
    #[derive(Pool)]
    #[pool(standalone = true, core = 1, queue = "bounded(5)")]
    struct Shared;

    #[task(on = Shared)]
    fn visit() -> String {
        thread_name()
    }

    let (_watchdog, _installation) = (watchdog(), installation());
    let names = [
        output(visit()),
        thread::spawn(|| output(visit())).join().unwrap(),
        block_on(visit().into_future()).unwrap(),
        Visit::executor().unwrap().map([visit()]).next().unwrap().unwrap(),
        Context::detached().submit(visit()).unwrap().join().unwrap(),
    ];
    assert_eq!(names, ["shared-1"; 5]);
    let pool = Shared::pool().unwrap();
    pool.wait_idle();
    assert_eq!(
        (pool.stats().completed, pool.spec().get("queue").unwrap()),
        (5, "bounded(5)".into())
    );
}

#[test]
fn its_core_threads_exit_when_idle_and_come_back() {
    #[task(standalone = true, core = 2, keep_alive = "1ms", core_timeout = false, prestart = true)]
    fn brief() {}

    let (_watchdog, _installation) = (watchdog(), installation());
    for _ in 0..2 {
        output(brief());
        eventually_eq("its threads", 0, || Brief::pool().unwrap().stats().threads);
    }
}

#[test]
fn it_prestarts_and_sizes_itself_as_the_applications_pool_would() {
    #[derive(Pool)]
    #[pool(standalone = true, core = 2, prestart = true, keep_alive = "1h")]
    struct Eager;

    #[derive(Pool)]
    #[pool(standalone = true, grow = "auto", max = 64)]
    struct Elastic;

    let (_watchdog, _installation) = (watchdog(), installation());
    let pools = Pools::builder().build().unwrap();
    assert_eq!(Elastic::pool().unwrap().stats().size, pools.pool::<Elastic>().stats().size);
    assert_eq!(Eager::pool().unwrap().stats().threads, 2);
}

#[test]
fn new_tasks_go_to_the_applications_pools_for_as_long_as_it_has_them() {
    #[task(standalone = true, core = 1)]
    fn migrate(cx: &Context, gate: Option<Gate>) -> [String; 2] {
        let follow_up = gate.map(|gate| {
            gate.pass();
            cx.submit(migrate(None)).unwrap().join().unwrap()[0].clone()
        });
        [thread_name(), follow_up.unwrap_or_default()]
    }

    let (_watchdog, _installation, gate) = (watchdog(), installation(), Gate::new());
    let early = migrate(Some(gate.clone())).submit().unwrap();
    let pools = PoolsBuilder::standard().toml("pools.migrate.thread_name = 'app'").build().unwrap();
    assert_eq!(output(migrate(None))[0], "app-1");
    assert!(!pools.pool::<Migrate>().spec().core_timeout());
    gate.open();
    assert_eq!(early.join().unwrap(), ["migrate-1", "app-1"]);
    drop(pools);
    assert_eq!(output(migrate(None))[0], "migrate-1");
}

#[test]
fn it_gives_no_other_declaration_a_pool() {
    #[task(standalone = false)]
    fn dependent() {}

    #[task(standalone = true)]
    fn independent(cx: &Context) -> RejectReason {
        cx.submit(dependent()).unwrap_err().reason()
    }

    let (_watchdog, _installation) = (watchdog(), installation());
    assert_eq!(output(independent()), RejectReason::NoPools);
}

#[test]
fn the_library_fixture_is_sized_by_an_application_that_has_pools() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let builder = PoolsBuilder::standard().env_from([("POOL_LIBRARY_OFFLOAD_MAX", "7")]);
    let pools = builder.build().unwrap();
    assert_eq!(fixture_library::offload(|| 6 * 7), Some(42));
    let pool = pools.get("library_offload").unwrap();
    assert_eq!((pool.spec().max(), pool.stats().completed), (7, 1));
}
