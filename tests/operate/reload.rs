//! Changing the settings of pools that are running tasks.

use std::fs;

use pooltask::Pools;
use test_support::{Gate, balanced_stats, eventually, watchdog};

use crate::{ConfigFile, ImageResize, Io, sizes};

#[test]
fn a_file_that_is_cut_to_nothing_or_gone_is_an_error_and_max_stays() {
    let file = ConfigFile::new("pools.image_resize.max = 64");
    let pools = file.pools();
    fs::write(&file.path, "").unwrap();
    assert!(pools.reload().unwrap_err().to_string().contains("it is empty"));
    fs::remove_file(&file.path).unwrap();
    assert!(pools.reload().unwrap_err().to_string().contains("cannot use this file"));
    assert_eq!(sizes::<ImageResize>(&pools), (4, 64));
}

#[test]
fn sizes_move_up_and_down_in_one_step_each_under_load() {
    let _watchdog = watchdog();
    let file = ConfigFile::absent();
    let (pools, gate) = (file.pools(), Gate::new());
    let pool = pools.pool::<ImageResize>();
    (0..40).for_each(|_| pools.execute(ImageResize(gate.clone())).unwrap());
    gate.await_arrivals(4);

    file.replace("[pools.image_resize]\ncore = 32\nmax = 64");
    let changes = pools.reload().unwrap().to_string();
    assert!(changes.contains("core 4 -> 32") && changes.contains("max 16 -> 64"), "{changes}");
    gate.await_arrivals(32);

    file.replace("[pools.image_resize]\ncore = 1\nmax = 2");
    assert_eq!(pools.reload().unwrap().len(), 2);
    gate.open();
    pool.wait_idle();
    eventually("the pool is within its new max", || pool.stats().threads <= 2);
    assert_eq!(balanced_stats(pool).completed, 40);
}

#[test]
fn core_alone_above_max_names_both_origins_and_changes_nothing() {
    let file = ConfigFile::absent();
    let pools = file.pools();
    file.replace("pools.io.core = 2\npools.image_resize.core = 32");
    let error = pools.reload().unwrap_err().to_string();
    assert!(error.contains("pools.toml:2") && error.contains("main.rs:"), "{error}");
    assert_eq!([sizes::<ImageResize>(&pools), sizes::<Io>(&pools)], [(4, 16), (1, 1)]);
}

#[test]
fn a_change_that_one_pool_refuses_reaches_no_pool() {
    let file = ConfigFile::absent();
    let pools = file.pools();
    file.replace("pools.image_resize.max = 5\npools.io.queue = 'priority(8)'");
    assert!(pools.reload().unwrap_err().to_string().contains("priority"));
    assert_eq!(sizes::<ImageResize>(&pools), (4, 16));
    assert!(pools.explain().files.is_empty());
}

#[test]
fn an_override_hides_the_file_until_reset_and_the_reload_says_so() {
    let file = ConfigFile::new("pools.io.max = 2");
    let pools = file.pools();
    pools.pool::<Io>().reconfigure([("max", 9)]).unwrap();
    file.replace("pools.io.max = 3");
    let changes = pools.reload().unwrap();
    assert!(changes.is_empty() && changes.to_string().contains("hides 3"), "{changes}");
    assert_eq!(sizes::<Io>(&pools), (1, 9));
    pools.pool::<Io>().reset().unwrap();
    assert_eq!(sizes::<Io>(&pools), (1, 3));
}

#[test]
fn keep_alive_from_the_environment_ends_idle_threads() {
    let _watchdog = watchdog();
    let variables =
        [("POOL_IMAGE_RESIZE_KEEP_ALIVE", "1ms"), ("POOL_IMAGE_RESIZE_CORE_TIMEOUT", "true")];
    let pools = Pools::builder().env_from(variables).build().unwrap();
    let pool = pools.pool::<ImageResize>();
    pool.submit(|| ()).unwrap().join().unwrap();
    eventually("the thread expires", || pool.stats().threads == 0);
}

#[test]
fn a_reload_reaches_workers_that_are_asleep() {
    let _watchdog = watchdog();
    let file = ConfigFile::new("[pools.image_resize]\nprestart = true\nkeep_alive = '1h'");
    let pools = file.pools();
    assert_eq!(pools.pool::<ImageResize>().stats().threads, 4);
    file.replace("[pools.image_resize]\ncore_timeout = true\nkeep_alive = '1ms'");
    pools.reload().unwrap();
    eventually("the threads expire", || pools.pool::<ImageResize>().stats().threads == 0);
}
