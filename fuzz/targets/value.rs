//! The value grammar. An input is `KEY=VALUE`.

#![no_main]

use pooltask_config::{Key, MAX_VALUE_BYTES};
use pooltask_fuzz::{assert_readable, assert_round_trips, pool, sources, specs};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((key, text)) = input.split_once('=') else { return };
    let declared = [pool("app", "io")];
    let load = |text: &str| sources().set("io", key, text).load(&declared);
    let outcome = load(text);

    // The derive macros check a value without `cpus`, and must come to the same verdict.
    if !text.to_lowercase().contains("cpus") {
        assert_eq!(Key::parse(key).and_then(|key| key.check(text)).is_ok(), outcome.is_ok());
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
        assert_eq!(specs(&load(spelling).unwrap()), specs(&loaded), "{spelling:?}");
    }
});
