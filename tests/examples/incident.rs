//! Slow reports take every thread of the service's `io` pool, and one live change gives its logins some back.

#[expect(dead_code, unreachable_pub, reason = "only the `io` pool and its task are used")]
#[path = "../../examples/service/tasks.rs"]
mod tasks;

use std::fs;

use pooltask::Pools;
use tempfile::TempDir;
use test_support::{balanced_stats, eventually_eq, watchdog};

use self::tasks::{Io, count_lines};
use crate::make_fifo;

#[pooltask::task(on = Io)]
fn log_in(user: usize) -> usize {
    user
}

#[test]
fn one_live_change_gives_the_logins_their_threads_back_and_no_report_is_lost() {
    let (_watchdog, directory) = (watchdog(), TempDir::new().unwrap());
    let pools = Pools::builder().toml("pools.io.max = 4").build().unwrap();
    let io = pools.pool::<Io>();
    let load = || (io.stats().running, io.stats().queued);

    // A report counts the lines of a FIFO, so it runs until the test writes to that.
    let files = Vec::from_iter((0..10).map(|name| directory.path().join(name.to_string())));
    files.iter().for_each(|file| make_fifo(file));
    let reports =
        Vec::from_iter(files.iter().map(|it| pools.submit(count_lines(it.clone())).unwrap()));
    let logins = Vec::from_iter((0..20).map(|user| pools.submit(log_in(user)).unwrap()));
    eventually_eq("the reports take every thread", (4, 6 + 20), load);

    io.reconfigure([("tasks.count_lines.max", 1)]).unwrap();
    let finish = |file| fs::write(file, "line\n").unwrap();
    files[..4].iter().for_each(finish);
    assert!(logins.into_iter().map(|login| login.join().unwrap()).eq(0..20));
    eventually_eq("one report runs, and the rest are held", (1, 5), load);
    assert_eq!(pools.submit(log_in(20)).unwrap().join().unwrap(), 20);

    std::thread::scope(|threads| {
        files[4..].iter().for_each(|it| drop(threads.spawn(move || finish(it))))
    });
    assert!(reports.into_iter().map(|report| report.join().unwrap().unwrap()).eq([1; 10]));
    assert_eq!(balanced_stats(io).completed, 10 + 21);
}
