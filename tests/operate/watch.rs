//! The watch, on its own thread and real files. Its unit tests cover half-written files.

use std::fs;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use pooltask::{Background, Changes, ConfigError, Pools};
use test_support::{HOUR, PATIENCE, eventually, watchdog};

use crate::{ConfigFile, Io, sizes};

const SETTLE: Duration = Duration::from_millis(8);

fn watch(pools: &Pools, settle: Duration) -> (Background, Receiver<Result<Changes, ConfigError>>) {
    let (sender, outcomes) = mpsc::channel();
    (pools.watch_settling(settle, move |outcome| _ = sender.send(outcome)).unwrap(), outcomes)
}

#[test]
fn it_sees_a_file_created_replaced_broken_removed_and_restored() {
    let _watchdog = watchdog();
    let file = ConfigFile::absent();
    let pools = file.pools();
    let (_watch, outcomes) = watch(&pools, SETTLE);
    let next = || (outcomes.recv_timeout(PATIENCE).unwrap().is_ok(), sizes::<Io>(&pools).1);
    for max in 2..5 {
        file.replace(&format!("pools.io.max = {max}"));
        assert_eq!(next(), (true, max));
    }
    file.replace("pools.io.max = many");
    assert_eq!(next(), (false, 4));
    fs::remove_file(&file.path).unwrap();
    assert_eq!(next(), (false, 4));
    file.replace("pools.io.max = 5");
    assert_eq!(next(), (true, 5));
}

#[cfg(unix)]
#[test]
fn it_follows_the_links_of_a_config_map_through_each_update() {
    use std::os::unix::fs::symlink;

    let _watchdog = watchdog();
    let file = ConfigFile::absent();
    let at = |name: &str| file.directory.path().join(name);
    let publish = |max: usize| {
        let version = format!("..version_{max}");
        fs::create_dir(at(&version)).unwrap();
        fs::write(at(&version).join("pools.toml"), format!("pools.io.max = {max}")).unwrap();
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    publish(2);
    symlink("..data/pools.toml", &file.path).unwrap();
    let pools = file.pools();
    let (_watch, outcomes) = watch(&pools, SETTLE);
    for max in 3..6 {
        publish(max);
        fs::remove_dir_all(at(&format!("..version_{}", max - 1))).unwrap();
        let changes = outcomes.recv_timeout(PATIENCE).unwrap().unwrap().to_string();
        assert!(changes.starts_with(&format!("io: max {} -> {max}", max - 1)), "{changes}");
    }
}

#[test]
fn it_ends_with_its_guard_or_with_its_pools() {
    let _watchdog = watchdog();
    let pools = ConfigFile::absent().pools();
    let (guard, outcomes) = watch(&pools, HOUR);
    drop(guard);
    assert_eq!(outcomes.try_recv().unwrap_err(), TryRecvError::Disconnected);

    let (guard, _outcomes) = watch(&pools, SETTLE);
    assert!(!guard.is_finished());
    drop(pools);
    eventually("the watch ends", || guard.is_finished());
}

#[test]
fn it_outlives_a_panic_in_its_callback() {
    let _watchdog = watchdog();
    let file = ConfigFile::absent();
    let pools = file.pools();
    let _watch = pools.watch_settling(SETTLE, |_| panic!("on purpose")).unwrap();
    for max in 2..4 {
        file.replace(&format!("pools.io.max = {max}"));
        eventually("the file applies", || sizes::<Io>(&pools).1 == max);
    }
}

#[test]
fn pools_without_a_file_cannot_be_watched() {
    let error = Pools::builder().build().unwrap().watch(drop).unwrap_err();
    assert!(error.to_string().starts_with("nothing to watch"), "{error}");
}
