//! The file loader. An input is the bytes of a `pools.toml`.

#![no_main]

use std::fs;

use pooltask_config::Declared;
use pooltask_fuzz::{assert_printable, assert_readable, assert_round_trips, pool, sources, specs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let attributes = vec![("core", "4"), ("max", "16"), ("queue", "bounded(100)")];
    let declared = [
        Declared { attributes, ..pool("app", "image_resize") },
        pool("app", "io"),
        Declared { attributes: vec![("core", "1")], fixed: vec!["max"], ..pool("app", "journal") },
        pool("app", "db"),
        pool("lib", "db"),
    ];
    let from_file = || sources().file(file.path());

    let checked = match from_file().check(&declared) {
        Ok(checked) => checked,
        Err(error) => {
            assert_readable(&error);
            let lines = 1..=bytes.split(|&byte| byte == b'\n').count();
            for problem in &error {
                let origin = problem.origin().unwrap().to_string();
                let (_, line) = origin.rsplit_once(':').unwrap();
                assert!(lines.contains(&line.parse().unwrap()), "{problem}");
            }
            return;
        }
    };
    assert_printable(&checked);

    // What passes the check loads, under any of its profiles.
    if let Some(profile) = checked.profiles.last() {
        assert_round_trips(&from_file().profile(profile).load(&declared).unwrap(), &declared);
    }
    let loaded = from_file().load(&declared).unwrap();
    assert_round_trips(&loaded, &declared);

    // It means the same as an editor on Windows saves it.
    let text = str::from_utf8(bytes).unwrap().trim_start_matches('\u{feff}');
    let saved = format!("\u{feff}{}", text.replace("\r\n", "\n").replace('\n', "\r\n"));
    assert_eq!(specs(&sources().toml(saved).load(&declared).unwrap()), specs(&loaded));
});
