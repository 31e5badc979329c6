//! A file of format version 1, which release 0.1.0 reads, must keep its meaning.
//!
//! `settings.txt` is what [`every_load`] gave when it was built against that release. Never record it
//! again with later code, and leave `pools.toml` as it is: new constructs belong in another file.

mod declarations;

use std::fs;
use std::path::Path;

use pooltask::{PoolRef, Pools};

const FILE: &str = include_str!("pools.toml");
const RECORDED: &str = include_str!("settings.txt");

/// Each profile, and each number of processors, for which the file is loaded.
const LOADS: [(Option<&str>, usize); 5] =
    [(None, 8), (None, 1), (Some("prod"), 8), (Some("load-test"), 8), (Some("empty"), 8)];

/// The keys of format version 1.
fn describe(pool: &PoolRef) -> String {
    let spec = pool.spec();
    let settings = [
        format!("core={} capped_from={:?}", spec.core(), spec.core_capped_from()),
        format!("max={} queue={:?} reject={:?}", spec.max(), spec.queue(), spec.reject()),
        format!("grow={:?} keep_alive={:?}", spec.grow(), spec.keep_alive()),
        format!("core_timeout={} prestart={}", spec.core_timeout(), spec.prestart()),
        format!("queue_timeout={:?} timing={}", spec.queue_timeout(), spec.timing()),
        format!("stack_size={:?} thread_name={:?}", spec.stack_size(), spec.thread_name()),
    ];
    format!("{}: {}", pool.name(), settings.join(" "))
}

/// The first load's pools, and of each later load those that differ from the first.
fn every_load(file: &Path) -> Vec<String> {
    let (mut lines, mut first) = (Vec::new(), None::<Vec<String>>);
    for (profile, cpus) in LOADS {
        let mut builder = Pools::builder().file(file).cpus(cpus);
        if let Some(profile) = profile {
            builder = builder.profile(profile);
        }
        let mut pools = Vec::from_iter(builder.build().unwrap().iter().map(describe));
        pools.sort();
        lines.push(format!("# profile {}, cpus {cpus}", profile.unwrap_or("none")));
        lines.extend(
            pools.iter().filter(|it| !first.iter().flatten().any(|old| old == *it)).cloned(),
        );
        first.get_or_insert(pools);
    }
    lines
}

fn assert_loads_as_recorded(text: &str) {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("pools.toml");
    fs::write(&file, text).unwrap();
    let loaded = every_load(&file);
    for (loaded, recorded) in loaded.iter().zip(RECORDED.lines()) {
        assert_eq!(loaded, recorded);
    }
    assert_eq!(loaded.len(), RECORDED.lines().count());
}

#[test]
fn a_version_1_file_loads_to_the_settings_that_0_1_0_gave_it() {
    assert_loads_as_recorded(FILE);
}

#[test]
fn so_it_does_with_a_byte_order_mark_and_crlf() {
    assert_loads_as_recorded(&format!("\u{feff}{}", Vec::from_iter(FILE.lines()).join("\r\n")));
}
