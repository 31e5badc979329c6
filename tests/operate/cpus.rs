//! `cpus` stays as it was measured, whichever thread changes the settings.

use std::thread;

use pooltask::ThreadPool;

use crate::{ConfigFile, ImageResize, Io, sizes};

/// Makes a change from a thread that sees one processor, and gives the number that the process has.
fn from_a_pinned_thread(change: impl FnOnce() + Send) -> usize {
    let pinned = || {
        assert!(core_affinity::set_for_current(core_affinity::get_core_ids().unwrap()[0]));
        change();
    };
    thread::scope(|scope| scope.spawn(pinned).join().unwrap());
    thread::available_parallelism().unwrap().get()
}

#[test]
fn cpus_of_a_thread_pool_is_measured_at_the_build() {
    let pool = ThreadPool::builder("sized").core(1).build().unwrap();
    let cpus = from_a_pinned_thread(|| drop(pool.reconfigure([("max", "2 * cpus")]).unwrap()));
    assert_eq!(pool.spec().max(), 2 * cpus);
}

#[test]
fn cpus_of_declared_pools_is_measured_at_the_load() {
    let file = ConfigFile::absent();
    let pools = file.pools();
    file.replace("pools.io.max = '2 * cpus'");
    let cpus = from_a_pinned_thread(|| {
        pools.reload().unwrap();
        pools.pool::<ImageResize>().reconfigure([("max", "8 * cpus")]).unwrap();
    });
    assert_eq!([sizes::<Io>(&pools).1, sizes::<ImageResize>(&pools).1], [2 * cpus, 8 * cpus]);
}
