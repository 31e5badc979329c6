//! Which pools are installed without a call of `install`.

use std::thread;

use pooltask::{Pool, PoolTask, Pools, PoolsBuilder, RejectReason, task};
use test_support::{eventually, stall, watchdog};

use crate::{installation, output, pools_from, thread_name};

#[task(core = 1)]
fn whereabouts() -> String {
    thread_name()
}

fn standard(thread_name: &str) -> Pools {
    PoolsBuilder::standard().set("*", "thread_name", thread_name).build().unwrap()
}

fn refusal() -> Option<RejectReason> {
    whereabouts().submit().err().map(|rejected| rejected.reason())
}

#[test]
fn load_installs_its_pools_for_every_thread_until_they_are_dropped() {
    let (_watchdog, _installation) = (watchdog(), installation());
    assert!(Whereabouts::pool().is_err());
    let pools = Pools::load().unwrap();
    assert_eq!(thread::spawn(|| output(whereabouts())).join().unwrap(), "whereabouts-1");
    assert_eq!(Whereabouts::pool().unwrap().stats().completed, 1);
    drop(pools);
    assert_eq!(refusal(), Some(RejectReason::NoPools));
}

#[test]
fn a_builder_with_no_sources_installs_nothing() {
    let (_watchdog, _installation, _pools) = (watchdog(), installation(), pools_from(""));
    assert_eq!(refusal(), Some(RejectReason::NoPools));
}

#[test]
fn a_second_load_leaves_the_first_installed_unless_it_is_installed_by_name() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let _first = standard("first");
    drop(standard("dropped"));
    let second = standard("second");
    assert_eq!(output(whereabouts()), "first-1");
    let second = second.install();
    assert_eq!(output(whereabouts()), "second-1");
    drop(second);
    assert_eq!(output(whereabouts()), "first-1");
}

#[test]
fn installing_loaded_pools_again_leaves_nothing_behind() {
    let (_watchdog, _installation) = (watchdog(), installation());
    drop(Pools::load().unwrap().install());
    assert_eq!(refusal(), Some(RejectReason::NoPools));
    Pools::load().unwrap().drain_in_background();
    assert_eq!(refusal(), Some(RejectReason::NoPools));
}

#[test]
fn during_their_drain_loaded_pools_say_that_they_are_shut_down() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let pools = Pools::load().unwrap();
    let (gate, _) = stall(pools.pool::<Whereabouts>());
    pools.pool::<Whereabouts>().reconfigure([("queue", "handoff")]).unwrap();
    let dropping = thread::spawn(|| drop(pools));
    eventually("the drain begins", || refusal() != Some(RejectReason::Saturated));
    assert_eq!(refusal(), Some(RejectReason::ShutDown));
    gate.open();
    dropping.join().unwrap();
}

#[test]
fn an_instance_obeys_the_loaded_file_and_ends_with_those_pools() {
    let (_watchdog, _installation) = (watchdog(), installation());
    let pools = PoolsBuilder::standard().toml("pools.'whereabouts/a'.max = 9").build().unwrap();
    let instance = Whereabouts::instance("a").build().unwrap();
    assert_eq!(instance.spec().max(), 9);
    drop(pools);
    assert_eq!(instance.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
}
