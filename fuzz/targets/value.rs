//! The value grammar. An input is `KEY=VALUE`.

#![no_main]

use pooltask_config::{Declared, Key, MAX_VALUE_BYTES};
use pooltask_fuzz::{assert_readable, assert_round_trips, limits, pool, sources, specs};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((key, text)) = input.split_once('=') else { return };
    // `grow = auto` needs a `max`, and a `core` may be as large as this one.
    let declared = [Declared { attributes: vec![("max", "32768")], ..pool("app", "io") }];
    let load = |text: &str| sources().set("io", key, text).load(&declared);
    let outcome = load(text);

    // The derive macros check a value without `cpus`, and must come to the same verdict.
    let verdict = match key.strip_prefix("tasks.report.").map(Key::parse) {
        Some(Ok(key)) => Some(Key::OF_TASKS.contains(&key) && key.check_for_task(text).is_ok()),
        _ if key.contains('.') => None,
        _ => Some(Key::parse(key).and_then(|key| key.check(text)).is_ok()),
    };
    if let Some(verdict) = verdict.filter(|_| !text.to_lowercase().contains("cpus")) {
        assert_eq!(verdict, outcome.is_ok());
    }
    let loaded = match outcome {
        Ok(loaded) => loaded,
        Err(error) => return assert_readable(&error),
    };
    assert_round_trips(&loaded, &declared);

    let mut spellings = vec![format!(" {text}\t")];
    if Key::parse(key) != Ok(Key::ThreadName) {
        spellings.push(text.to_ascii_lowercase());
    }
    for spelling in spellings.iter().filter(|text| text.len() <= MAX_VALUE_BYTES) {
        let again = load(spelling).unwrap();
        assert_eq!(
            (specs(&again), limits(&again)),
            (specs(&loaded), limits(&loaded)),
            "{spelling:?}"
        );
    }
});
