//! A file that release 0.2.0 reads must keep its meaning. `format_v1` covers what 0.1.0 could read already.
//!
//! `settings.txt` is what [`every_load`] gave when it was built against 0.2.0. Never record it
//! again with later code, and leave `pools.toml` as it is: new constructs belong in another file.

use pooltask::{Pool, PoolRef, Pools};

#[derive(Pool)]
struct EveryKey;

#[derive(Pool)]
struct Respelt;

#[derive(Pool)]
#[pool(run_timeout = "5s", max_weight = "1GiB", nice = 5, affinity = "0")]
struct Cleared;

#[derive(Pool)]
#[pool(core = 1, fixed(max, reject, run_timeout))]
struct Journal;

#[derive(Pool)]
#[pool(core = 2, reject = "block")]
struct Store;

/// One line, with the value of each key of 0.2.0.
fn describe(pool: &PoolRef) -> String {
    let spec = pool.spec();
    macro_rules! values {
        ($($key:ident)*) => { [$(format!("{}={:?}", stringify!($key), spec.$key())),*] };
    }
    let values = values! {
        core core_capped_from max queue reject grow keep_alive core_timeout prestart queue_timeout
        run_timeout max_weight timing stack_size thread_name nice affinity
    };
    format!("{}: {}", pool.name(), values.join(" "))
}

/// The declared pools and two instances, under each profile and number of processors.
fn every_load() -> Vec<String> {
    let mut lines = Vec::new();
    for (profile, cpus) in [(None, 8), (None, 1), (Some("prod"), 8)] {
        let mut builder = Pools::builder().toml(include_str!("pools.toml")).cpus(cpus);
        if let Some(profile) = profile {
            builder = builder.profile(profile);
        }
        let pools = builder.build().unwrap();
        let _entered = pools.enter();
        let instances = ["orders", "users"].map(|it| Store::instance(it).max(3).build().unwrap());
        let mut described = Vec::from_iter(pools.iter().map(describe));
        described.extend(instances.iter().map(|instance| describe(instance)));
        described.sort();
        lines.push(format!("# profile {}, cpus {cpus}", profile.unwrap_or("none")));
        lines.extend(described);
    }
    lines
}

#[test]
fn a_file_with_every_key_of_0_2_0_loads_to_the_settings_that_0_2_0_gave_it() {
    let (loaded, recorded) = (every_load(), Vec::from_iter(include_str!("settings.txt").lines()));
    for (loaded, recorded) in loaded.iter().zip(&recorded) {
        assert_eq!(loaded, recorded);
    }
    assert_eq!(loaded.len(), recorded.len());
}
