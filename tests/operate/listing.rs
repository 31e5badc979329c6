//! The table, and the same data through `Serialize`.

use std::time::Duration;

use pooltask::{Pools, Queue, Reject, ThreadPool};
use serde_json::json;
use test_support::{Gate, HOUR, watchdog};

use crate::{ImageResize, Io};

/// `image_resize` is capped and saturated until the gate opens, and `io` has had a panic.
fn troubled_pools() -> (Pools, Gate) {
    let config = "[pools.image_resize]\nmax = 2\nqueue = 'bounded(1)'";
    let (pools, gate) = (Pools::builder().toml(config).build().unwrap(), Gate::new());
    let accepted = (0..8).filter(|_| pools.execute(ImageResize(gate.clone())).is_ok());
    assert_eq!(accepted.count(), 3);
    pools.pool::<Io>().submit(|| ()).unwrap().join().unwrap();
    pools.pool::<Io>().submit(|| panic!("on purpose")).unwrap().join().unwrap_err();
    (pools, gate)
}

#[test]
fn the_table_shows_settings_figures_and_what_is_unusual() {
    let _watchdog = watchdog();
    let (pools, gate) = troubled_pools();
    let tables = [pools.to_string(), pools.registry().to_string()];
    gate.open();
    let expected = "\
pool          core  max  queue          reject  threads  running  queued  completed  rejected
image_resize     2    2  bounded(1)     abort         2        2       1          0         5
io               1    1  bounded(1024)  abort         1        0       0          1         0

image_resize: saturated; max caps core at 2, down from 4
io: 1 panicked";
    assert_eq!(tables, [expected; 2]);
}

#[test]
fn remarks_too_long_for_a_line_go_on_under_the_name_and_none_is_split() {
    let _watchdog = watchdog();
    let name = "n".repeat(60);
    let pool = ThreadPool::builder(&name).build().unwrap();
    pool.schedule(|| (), HOUR).unwrap().cancel();
    pool.schedule(|| (), HOUR).unwrap();
    assert_eq!(pool.shutdown_now().len(), 1);
    assert!(pool.await_termination(HOUR));
    let remarks = format!("\n{name}: terminated; 1 cancelled\n{name}: 1 still waiting at shutdown");
    assert!(pool.to_string().ends_with(&remarks), "{pool}");
}

#[test]
fn serialize_gives_what_the_table_shows() {
    let _watchdog = watchdog();
    let (pools, gate) = troubled_pools();
    let listing = serde_json::to_value(&pools).unwrap();
    gate.open();
    for (path, value) in [
        ("/0/name", json!("image_resize")),
        ("/0/state", json!("running")),
        ("/0/saturated", json!(true)),
        ("/0/core_capped_from", json!(4)),
        ("/0/settings/core", json!(2)),
        ("/0/settings/queue", json!("bounded(1)")),
        ("/0/stats/rejected", json!(5)),
        ("/1/core_capped_from", json!(null)),
        ("/1/stats/panicked", json!(1)),
    ] {
        assert_eq!(listing.pointer(path), Some(&value), "{path}");
    }
}

#[test]
fn installed_pools_are_listed_and_exported_as_others_are() {
    let pools = Pools::builder().build().unwrap().install();
    let registry = pools.registry();
    assert_eq!(pools.to_string(), registry.to_string());
    assert_eq!(json!(pools), json!(registry));
    assert_eq!(pooltask::prometheus(&pools), registry.prometheus());
}

#[test]
fn the_widest_values_fit_in_100_columns_and_none_is_cut() {
    for length in [1, 12, 30, 31, 100, 128] {
        let name = "é".repeat(length / 2) + &"x".repeat(length % 2) + &"n".repeat(length / 2);
        let policy = Reject::BlockFor(Duration::MAX);
        let builder = ThreadPool::builder(&name).thread_name("wide").core(32_768).reject(policy);
        let pool = builder.queue(Queue::Bounded(u32::MAX as _)).build().unwrap();
        pool.shutdown();
        let table = pool.to_string();
        assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
        for text in [&name, "bounded(4294967295)", &policy.to_string(), "rejected", ": terminated"]
        {
            assert!(table.replace('\n', "").contains(text), "{text} in\n{table}");
        }
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let error = ThreadPool::builder("a\u{202e}b").build().unwrap_err().to_string();
    assert!(error.contains(r"invalid pool name `a\u{202e}b`"), "{error}");
}

#[test]
fn a_name_prints_as_it_was_written() {
    let name = r#"Bob's "big" में"#;
    let pool = ThreadPool::builder(name).build().unwrap();
    pool.shutdown();
    assert_eq!(pool.to_string().matches(name).count(), 2, "{pool}");
}

#[test]
fn names_align_and_wrap_by_the_columns_that_they_take() {
    let table = |name: &str| {
        let pool = ThreadPool::builder(name).thread_name("w").core(1).build().unwrap();
        pool.shutdown();
        pool.to_string()
    };
    for length in [1, 4, 15, 16, 50, 70] {
        for (letter, as_wide) in [("画", "##"), ("e\u{301}", "#")] {
            let drawn = table(&letter.repeat(length)).replace(letter, as_wide);
            assert_eq!(drawn, table(&as_wide.repeat(length)));
        }
    }
}
