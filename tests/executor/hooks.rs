//! Hooks on declared pools, and the panic hook.

use std::panic::panic_any;

use pooltask::{Context, Hooks, JoinError, Pool, PoolTask, Pools, Task};
use test_support::{sized, watchdog};

use crate::front::{Order, on_both_fronts};
use crate::probes::{Log, TICK, assert_matches, fate};

#[derive(Pool)]
#[pool(core = 1)]
struct Mail;

#[derive(PoolTask)]
#[pool(on = Mail)]
struct Bounce;

impl Task for Bounce {
    type Output = ();

    fn run(self, _: &Context) {
        panic!("no such address");
    }
}

#[derive(Pool)]
#[pool(core = 1)]
struct Billing;

#[test]
fn hooks_for_reaches_one_pool_after_the_hooks_of_all() {
    let (_watchdog, calls) = (watchdog(), Log::new());
    let noting = |name: &'static str| {
        let calls = calls.clone();
        Hooks::new().before_task(move |task| calls.push(format!("{name} on {}", task.pool)))
    };
    let builder = Pools::builder().hooks_for::<Mail>(noting("by pool")).hooks(noting("all"));
    let pools = builder.hooks_for::<Bounce>(noting("by task")).build().unwrap();
    for pool in [pools.pool::<Billing>(), pools.pool::<Mail>()] {
        fate(pool.submit(|| ()).unwrap()).unwrap();
    }
    let expected = ["all on billing", "all on mail", "by pool on mail", "by task on mail"];
    assert_eq!(calls.entries(), expected);
}

#[test]
fn the_panic_hook_is_told_the_pool_the_label_and_the_message() {
    let (_watchdog, reports) = (watchdog(), Log::new());
    let log = reports.clone();
    let hooks = Hooks::new()
        .on_panic(move |task, panic| log.push(format!("{}, {}: {panic}", task.pool, task.label)));
    let pools = Pools::builder().hooks_for::<Mail>(hooks).build().unwrap();
    pools.execute(Bounce).unwrap();
    pools.pool::<Mail>().with_label("digest").execute(|| panic!("{} too long", 3)).unwrap();
    pools.pool::<Billing>().execute(|| panic!("on another pool")).unwrap();
    drop(pools);
    let expected = ["mail, executor::hooks::Bounce: no such address", "mail, digest: 3 too long"];
    assert_eq!(reports.entries(), expected);
}

#[test]
fn the_panic_hook_runs_once_for_each_panic_and_the_handle_keeps_the_payload() {
    let reports = Log::new();
    let log = reports.clone();
    let hooks = Hooks::new().on_panic(move |_, _| log.push(()));
    on_both_fronts(sized(1, 1, "handoff").hooks(hooks), |pool| {
        let (before, fail) = (reports.entries().len(), || -> () { panic_any(7_u8) });
        let results = [
            fate(pool.submit(fail).unwrap()),
            fate(pool.schedule(fail, TICK).unwrap()),
            pool.stream(Order::OfInput, 1, [fail].into_iter()).next().unwrap(),
        ];
        assert_matches!(fate(pool.submit(|| Err::<(), _>(7)).unwrap()), Ok(Err(7)));
        assert_eq!(reports.entries().len(), before + 3);
        for result in results {
            let Err(JoinError::Panicked(panic)) = result else { panic!("{result:?}") };
            assert_eq!(panic.into_payload().downcast_ref(), Some(&7_u8));
        }
    });
}

#[test]
fn a_closure_is_labelled_with_its_own_type_however_it_is_submitted() {
    fn chore() {}
    fn chore_with(_: &Context) {}
    fn chore_of(_: u8) {}

    let _watchdog = watchdog();
    let labels = Log::new();
    let log = labels.clone();
    let hooks = Hooks::new().before_task(move |task| log.push(task.label.to_owned()));
    let pool = sized(1, 1, "unbounded").hooks(hooks).build().unwrap();
    pool.execute(chore).unwrap();
    pool.execute_with(chore_with).unwrap();
    pool.map([0], chore_of).for_each(Result::unwrap);
    pool.broadcast(chore).unwrap().into_iter().for_each(|copy| fate(copy).unwrap());
    pool.schedule(chore, TICK).unwrap().join().unwrap();
    let labels = labels.await_len(5);
    let names = Vec::from_iter(labels.iter().map(|label| label.rsplit("::").next().unwrap()));
    assert_eq!(names, ["chore", "chore_with", "chore_of", "chore", "chore"]);
}
