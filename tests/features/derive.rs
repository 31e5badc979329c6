//! Declared pools, with `config` and without it.

use pooltask::{Context, PoolTask, Pools, Task};

#[derive(PoolTask)]
#[pool(core = "2 * cpus", max = 16, queue = "bounded(5)")]
struct Double(u32);

impl Task for Double {
    type Output = u32;

    fn run(self, _: &Context) -> u32 {
        self.0 * 2
    }
}

fn sizes(pools: &Pools) -> (usize, usize) {
    let spec = pools.get("double").unwrap().spec();
    (spec.core(), spec.max())
}

#[test]
fn a_task_runs_on_the_pool_that_it_declares() {
    let pools = Pools::builder().build().unwrap();
    let _entered = pools.enter();
    assert_eq!(Double(21).submit().unwrap().join().unwrap(), 42);
    assert_eq!(pools.pool::<Double>().spec().grow(), pooltask::Grow::QueueFirst);
    assert!(pools.prometheus().contains("pooltask_completed_total{pool=\"double\"} 1\n"));
    assert!(pools.to_string().contains("\ndouble "), "{pools}");
}

#[test]
fn code_overrides_the_attribute_and_the_later_call_wins() {
    let builder = || Pools::builder().cpus(3);
    assert_eq!(sizes(&builder().build().unwrap()), (6, 16));
    let capped = builder().set("double", "core", 9).set("Double", "max", 12).set("*", "max", 4);
    assert_eq!(sizes(&capped.build().unwrap()), (4, 4));
}

#[test]
fn mistakes_in_code_name_their_origins() {
    let builder = Pools::builder().set("doubel", "max", 2).set("double", "core", 32);
    let error = builder.build().unwrap_err().to_string();
    assert!(error.contains("`double`?") && error.contains("derive.rs:6; raise `max`"), "{error}");
}

#[cfg(feature = "config")]
#[test]
fn config_gives_declared_pools_files_variables_and_providers() {
    let variables = pooltask::variables("APP", [("APP_DOUBLE_MAX", "32")]);
    let builder = Pools::builder().toml("pools.double = { core = 3, max = 4 }").merge(variables);
    let pools = builder.build().unwrap();
    assert_eq!(sizes(&pools), (3, 32));
    assert!(pools.explain().to_string().contains("APP_DOUBLE_MAX"));
    assert!(pools.reload().unwrap().is_empty());
}

#[derive(pooltask::Pool)]
#[pool(core = 1, fixed(max))]
struct Journal;

#[test]
fn a_fixed_key_holds_against_code_as_it_does_against_files() {
    let pools = Pools::builder().set("*", "core", 4).set("*", "max", 8).build().unwrap();
    let journal = pools.pool::<Journal>();
    assert_eq!((journal.spec().max(), sizes(&pools)), (1, (4, 8)));
    assert!(journal.reconfigure([("max", 2)]).is_err());
    assert!(Pools::builder().set("journal", "max", 2).build().is_err());
}

#[test]
fn an_instance_stands_alone_or_joins_the_pools_in_use() {
    use pooltask::Pool;

    let alone = Double::instance("a").max(3).build().unwrap();
    assert_eq!(alone.executor().submit(Double(21)).unwrap().join().unwrap(), 42);

    let pools = Pools::builder().set("double/a", "max", 5).build().unwrap();
    let _entered = pools.enter();
    let joined = Double::instance("a").max(3).build().unwrap();
    assert_eq!((alone.spec().max(), joined.spec().max(), pools.instances().len()), (3, 5, 1));
    assert!(pools.prometheus().contains("pooltask_max_threads{pool=\"double/a\"} 5\n"));
}

#[test]
fn a_standalone_function_task_runs_with_no_pools() {
    #[pooltask::task(standalone = true, weight = n)]
    fn triple(n: u32) -> u32 {
        n * 3
    }

    assert_eq!(triple(14).submit().unwrap().join().unwrap(), 42);
}
