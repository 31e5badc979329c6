//! The keys that control tasks and threads: `run_timeout`, `max_weight`, `nice` and `affinity`.

use std::time::Duration;

use pooltask_config::Origin;

use crate::fixtures::{assert_refused, load, sources, spec};

#[test]
fn each_is_off_until_a_source_sets_it() {
    let plain = load(sources());
    let io = spec(&plain, "io");
    assert_eq!((io.run_timeout(), io.max_weight()), (None, None));
    assert_eq!((io.nice(), io.affinity()), (None, None));

    let variables = [("POOL_IO_MAX_WEIGHT", "1.5k"), ("POOL_IO_RUN_TIMEOUT", "2s")];
    let loaded =
        load(sources().toml("pools.io = { nice = -5, affinity = '8, 0-2' }").env_from(variables));
    let io = spec(&loaded, "io");
    assert_eq!((io.run_timeout(), io.max_weight()), (Some(Duration::from_secs(2)), Some(1536)));
    assert_eq!((io.nice(), io.affinity()), (Some(-5), Some(&[0, 1, 2, 8][..])));
}

#[test]
fn a_value_prints_in_its_shortest_form() {
    for (key, written, printed) in [
        ("max_weight", "1_000", "1000"),
        ("max_weight", "268435456", "256MiB"),
        ("max_weight", "18446744073709551615", "18446744073709551615"),
        ("affinity", "8,3,0-2,2,10,11", "0-3,8,10-11"),
        ("nice", "+5", "5"),
    ] {
        assert_eq!(spec(&load(sources().set("io", key, written)), "io").get(key).unwrap(), printed);
    }
}

#[test]
fn a_bad_value_is_told_what_to_write() {
    for (key, text, advice) in [
        ("run_timeout", "0s", "write `none` for no limit"),
        ("run_timeout", "30", "write `30s` or `30ms`"),
        ("max_weight", "0", "write at least `1`, or `none`"),
        ("max_weight", "16EiB", "write less than `16EiB`"),
        ("max_weight", "1.5", "write a whole number, or give it a unit"),
        ("max_weight", "-1", "write a size such as"),
        ("nice", "20", "from `-20` to `19`"),
        ("affinity", "3-0", "write `0-3`"),
        ("affinity", "0-4096", "from 0 to 1023"),
        ("affinity", "0x0f", "write a CPU list such as `0-3,8`"),
    ] {
        assert_refused(sources().set("io", key, text), &[key, advice, "controls.rs:"]);
    }
}

#[test]
fn only_nice_and_affinity_wait_for_new_threads() {
    let pairs = [("run_timeout", "1s"), ("max_weight", "1"), ("nice", "1"), ("affinity", "1")];
    let (_, changes) = load(sources()).pools()[0].reconfigured(pairs, Origin::caller()).unwrap();
    let marks = Vec::from_iter(changes.iter().map(|change| change.new_threads_only));
    assert_eq!(marks, [false, false, true, true]);
}
