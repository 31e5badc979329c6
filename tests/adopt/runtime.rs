//! `Hooks::in_tokio`.

use std::time::Duration;

use pooltask::{Hooks, Pool, Pools};
use test_support::{refusing, sized, stall, watchdog};
use tokio::runtime::{Builder, Handle, Id, Runtime};

use crate::thread_name;

fn runtime() -> (Runtime, Hooks) {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_time().build().unwrap();
    let hooks = Hooks::new().in_tokio(runtime.handle().clone());
    (runtime, hooks)
}

fn current() -> Option<Id> {
    Handle::try_current().ok().map(|handle| handle.id())
}

#[test]
fn a_task_spawns_and_blocks_as_it_could_under_spawn_blocking() {
    let (_watchdog, (_runtime, hooks)) = (watchdog(), runtime());
    let pool = sized(1, 1, "handoff").hooks(hooks).build().unwrap();
    let answer = pool.submit(|| {
        let nap = tokio::time::sleep(Duration::from_millis(1));
        Handle::current().block_on(tokio::spawn(async { (nap.await, 42).1 }))
    });
    assert_eq!(answer.unwrap().join().unwrap().unwrap(), 42);
}

#[test]
fn it_reaches_every_way_to_run_beside_a_custom_spawner() {
    let (_watchdog, (runtime, in_tokio), (spawner, spawns)) =
        (watchdog(), runtime(), refusing(|_| false));
    let pool = sized(1, 1, "unbounded").hooks(in_tokio).hooks(spawner).build().unwrap();
    let seen = [
        pool.schedule(current, Duration::ZERO).unwrap().join().unwrap(),
        pool.map([()], |()| current()).next().unwrap().unwrap(),
        pool.scope(|scope| scope.submit(current).join()).unwrap().unwrap(),
        pool.broadcast(current).unwrap().remove(0).join().unwrap(),
        pool.rayon().unwrap().install(current),
    ];
    assert_eq!(seen, [Some(runtime.handle().id()); 5]);
    assert!(spawns.get() >= 2);
}

#[test]
fn a_caller_that_runs_a_task_is_in_the_runtime_for_that_task_alone() {
    let (_watchdog, (runtime, hooks)) = (watchdog(), runtime());
    let pool = sized(1, 1, "handoff").set("reject", "caller_runs").hooks(hooks).build().unwrap();
    let (gate, _) = stall(&pool);
    let seen = pool.submit(|| (thread_name(), current())).unwrap().join().unwrap();
    assert_eq!((seen, current()), ((thread_name(), Some(runtime.handle().id())), None));
    gate.open();
}

#[test]
fn a_pools_own_runtime_replaces_that_of_every_pool_and_reaches_its_instances() {
    #[derive(Pool)]
    struct Bridged;
    #[derive(Pool)]
    struct Ordinary;

    let (_watchdog, (common, for_all), (own, for_one)) = (watchdog(), runtime(), runtime());
    let pools = Pools::builder().hooks_for::<Bridged>(for_one).hooks(for_all).build().unwrap();
    let instance = pools.instance::<Bridged>("a").build().unwrap();
    let seen = [pools.pool::<Ordinary>(), pools.pool::<Bridged>(), &instance]
        .map(|pool| pool.submit(current).unwrap().join().unwrap());
    assert_eq!(seen, [&common, &own, &own].map(|runtime| Some(runtime.handle().id())));
}
