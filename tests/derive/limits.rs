//! A task type's own limits, from its attribute to the running pool.

use std::marker::PhantomData;

use pooltask::{Pool, PoolRef, PoolTask, Pools};

#[derive(Pool)]
#[pool(core = 4, queue = "bounded(100)")]
struct Ledger;

#[derive(PoolTask)]
#[pool(on = Ledger, max = 2, rate = "5/s", paused = false, run_timeout = "1m")]
struct YearlyReport<T>(PhantomData<T>);

mod east {
    #[derive(pooltask::PoolTask)]
    #[pool(on = super::Ledger, queue = "bounded(8)")]
    pub(super) struct Audit;
}

mod west {
    #[derive(pooltask::PoolTask)]
    #[pool(on = super::Ledger)]
    pub(super) struct Audit;
}

impl_task!(YearlyReport<u8>, YearlyReport<String>, east::Audit, west::Audit);

/// Each task type of a pool, with the values of its keys.
fn limits(pools: &Pools, pool: &PoolRef) -> Vec<String> {
    let pool = pools.explain().pools.into_iter().find(|it| it.name == pool.name()).unwrap();
    let lines = pool.tasks.into_iter().map(|task| {
        let values = Vec::from_iter(task.keys.into_iter().map(|key| key.value));
        format!("{}: {}", task.name, values.join(" "))
    });
    lines.collect()
}

#[test]
fn the_keys_beside_on_are_the_types_own_and_leave_the_pool_alone() {
    let pools = Pools::builder().build().unwrap();
    let ledger = pools.pool::<Ledger>();
    let expected = [
        "derive::limits::east::audit: 4 bounded(8) none false none",
        "derive::limits::west::audit: 4 bounded(100) none false none",
        "yearly_report: 2 bounded(50) 5/s false 60s",
    ];
    assert_eq!(limits(&pools, ledger), expected);
    assert_eq!((ledger.spec().max(), ledger.spec().rate()), (4, None));
    assert!(pools.explain().to_string().contains("tests/derive/limits.rs:12"));
}

#[test]
fn a_live_change_reaches_a_type_on_one_instance() {
    let pools = Pools::builder().env_from([("POOL_LEDGER_TASKS_YEARLY_REPORT_MAX", "3")]);
    let pools = pools.build().unwrap();
    let instance = pools.instance::<Ledger>("a").build().unwrap();
    let changes = instance.reconfigure([("tasks.yearly_report.rate", "9/s")]).unwrap();
    assert!(changes.to_string().starts_with("ledger/a: tasks.yearly_report.rate 5/s -> 9/s"));
    assert_eq!(limits(&pools, &instance)[2], "yearly_report: 3 bounded(50) 9/s false 60s");
    assert_eq!(
        limits(&pools, pools.pool::<Ledger>())[2],
        "yearly_report: 3 bounded(50) 5/s false 60s"
    );
}

#[test]
fn instantiations_share_an_identity_and_namesakes_do_not() {
    let pools = Pools::builder().build().unwrap();
    let ledger = pools.pool::<Ledger>();
    ledger.reconfigure([("tasks.yearly_report.paused", "true")]).unwrap();
    ledger.reconfigure([("tasks.derive::limits::east::audit.paused", "true")]).unwrap();
    let held = [
        pools.submit(YearlyReport::<u8>(PhantomData)).unwrap(),
        pools.submit(YearlyReport::<String>(PhantomData)).unwrap(),
        pools.submit(east::Audit).unwrap(),
    ];
    pools.submit(west::Audit).unwrap().join().unwrap();
    assert!(held.iter().all(|task| !task.is_finished()));
    assert_eq!(ledger.stats().queued, 3);
}
