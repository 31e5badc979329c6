//! Files as people save them.

use std::{env, fs};

use pooltask_config::Sources;

use crate::fixtures::{assert_problems, assert_refused, file, load, program, sources, spec, specs};

const CLEAN: &str = "[pools.image_resize]\nmax = 1000\nkeep_alive = \"5s\"\n";

#[test]
fn every_way_of_writing_a_file_gives_the_clean_result() {
    let clean = load(sources().toml(CLEAN));
    assert_eq!(spec(&clean, "image_resize").max(), 1000);
    for text in [
        &format!("\u{feff}{CLEAN}"),
        &CLEAN.replace('\n', "\r\n"),
        &CLEAN.to_uppercase(),
        &CLEAN.replace('_', "-"),
        &CLEAN.replace("1000", "\"1000\""),
        &CLEAN.replace("1000", "1_000"),
        &CLEAN.replace("1000", "0x3e8"),
        &format!("# Größe 画像 [[[[[[[[[[ ..........\n{CLEAN}"),
        CLEAN.trim_end(),
        "[Pools.ImageResize]\n\tMax=1000\n\tkeepAlive='5 s'",
        "pools.image_resize.max = 1000\npools.image_resize.keep_alive = '5s'",
        "pools = { image_resize = { max = 1000, keep_alive = '5s' } }",
    ] {
        let (_directory, path) = file(text);
        assert_eq!(specs(&load(sources().file(path))), specs(&clean), "{text}");
    }
}

#[test]
fn an_origin_is_the_path_as_given_and_the_line() {
    let (directory, path) = file(format!("\u{feff}# é\r\n\r\n{CLEAN}"));
    let renamed = directory.path().join("größe 画像.toml");
    fs::rename(path, &renamed).unwrap();
    let loaded = load(sources().file(&renamed));
    let origin = spec(&loaded, "image_resize").origin("max").unwrap();
    assert_eq!(origin.to_string(), format!("{}:4", renamed.display()));
    assert_eq!(loaded.explain(loaded.pools()).files, [renamed.display().to_string()]);
}

#[test]
fn a_misplaced_or_ambiguous_line_is_named_with_its_cause() {
    let cases: &[(&str, &[&str])] = &[
        ("[pools.io]\nkeep_alive = '1s'\nkeep-alive = '2s'", &[":3", "twice", ":2"]),
        ("[pools.io]\nmax = 9\n[pools.IO]\nmax = 9", &[":4", "twice", ":2"]),
        ("[pools.io]\nmax = 9\nmax = 9", &[":3", "duplicate"]),
        ("[pools.io]\nkeep_alive = 60s", &[":2", "`keep_alive = 60s`", "quoted"]),
        ("[pools.io]\nmax = 1.000", &[":2", "ambiguous"]),
        ("[pools.io]\nmax = [1]", &[":2", "one value"]),
        ("[pools.io]\nqueue = { bounded = 1 }", &[":2", "`bounded(count)`"]),
        ("[pool.io]\nmax = 9", &[":1", "`pools`?"]),
        ("[io]\nmax = 9", &[":1", "[pools.NAME]"]),
        ("[profile.prod.io]\nmax = 9", &[":1", "[profile.PROFILE.pools.NAME]"]),
        ("[pools]\nmax = 9", &[":2", "[pools.\"*\"]"]),
        ("[[pools]]\nname = 'io'", &[":1", "not a table"]),
        ("profile = 'prod'", &[":1", "select it"]),
        ("[pools.image_resizer]", &[":1", "`image_resize`?", "optional = true"]),
        ("[pools.other]\noptional = 'perhaps'", &[":2", "`true` or `false`"]),
    ];
    for (text, phrases) in cases {
        assert_refused(sources().toml(*text), phrases);
    }
}

#[test]
fn a_bare_value_loads_only_if_it_is_toml() {
    let mut values = vec![String::new()];
    for _ in 0..4 {
        let longer = values.iter().flat_map(|start| "01xobe_.-٣".chars().map(move |c| (start, c)));
        values = longer.map(|(start, next)| format!("{start}{next}")).collect();
        for text in values.iter().map(|value| format!("[pools.io]\nthread_name = {value}")) {
            let is_toml = text.parse::<toml::Table>().is_ok();
            assert_eq!(sources().toml(&text).load(&program()).is_ok(), is_toml, "{text}");
        }
    }
    let unquoted = sources().toml("[pools.io]\nthread_name = 0x");
    assert_refused(unquoted, &[":2: invalid TOML in `thread_name = 0x`", "quotes"]);
}

#[test]
fn an_optional_table_may_name_an_absent_pool_and_is_still_checked() {
    let text = "[pools.io]\noptional = true\nmax = 9\n[pools.other]\noptional = true\nmax = 2";
    assert_eq!(spec(&load(sources().toml(text)), "io").max(), 9);
    assert_refused(sources().toml(format!("{text}\nmxa = 1")), &[":7", "`max`?"]);
    assert_refused(sources().toml(text.replace("true", "false")), &["unknown pool `other`"]);
}

#[test]
fn another_encoding_is_refused_with_its_line() {
    let (_directory, path) = file(b"[pools.io]\n# Gr\xf6\xdfe\n");
    assert_refused(sources().file(path), &["pools.toml:2", "UTF-8"]);
}

#[test]
fn a_named_file_must_exist() {
    assert_refused(sources().file("absent.toml"), &["absent.toml"]);
    let named = sources().env_from([("POOL_CONFIG", "absent.toml"), ("POOL_PROFILE", "prod")]);
    assert_refused(named, &["absent.toml", "POOL_CONFIG"]);
}

/// The only test that changes directory, or reads a relative path that exists.
#[test]
fn the_standard_file_is_the_working_directorys_and_never_a_parents() {
    let (parent, _stray) = file("pools.io.core = 99");
    let child = parent.path().join("child");
    fs::create_dir(&child).unwrap();
    let home = env::current_dir().unwrap();
    env::set_current_dir(&child).unwrap();
    let standard = Sources::standard().env_prefix("NO_SUCH_PREFIX").cpus(8);
    env::set_current_dir(home).unwrap();

    let without = load(standard.clone());
    assert_eq!((spec(&without, "io").core(), without.files().len()), (8, 0));

    fs::write(child.join("pools.toml"), "pools.io.core = 2").unwrap();
    assert_ne!(&without.snapshot().reread(), without.snapshot());
    let with = standard.reload(&without).unwrap();
    assert_eq!(spec(&with, "io").origin("core").unwrap().to_string(), "pools.toml:1");
}

#[test]
fn a_reload_refuses_a_file_that_is_cut_to_nothing_or_gone() {
    let (_directory, path) = file("pools.io.max = 64");
    let sources = sources().default_file(&path);
    let loaded = load(sources.clone());

    fs::write(&path, "").unwrap();
    assert_problems(sources.reload(&loaded), &[&["pools.toml", "empty"]]);
    assert_eq!(spec(&sources.load(&program()).unwrap(), "io").max(), 8);
    fs::remove_file(&path).unwrap();
    assert_problems(sources.reload(&loaded), &[&["pools.toml", "cannot use"]]);
    fs::write(&path, "# nothing").unwrap();
    assert_eq!(spec(&sources.reload(&loaded).unwrap(), "io").max(), 8);
}

#[test]
fn a_default_file_that_was_never_there_may_stay_absent() {
    let (directory, path) = file("pools.io.max = 64");
    let sources = sources().default_file(directory.path().join("absent.toml")).file(path);
    assert_eq!(spec(&sources.reload(&load(sources.clone())).unwrap(), "io").max(), 64);
}

#[test]
fn snapshots_agree_unless_a_file_in_both_differs() {
    let ((_first, shared), (_second, other)) = (file("# s3cret"), file("# other"));
    let one = load(sources().file(&shared)).snapshot().clone();
    let both = load(sources().file(&shared).file(other)).snapshot().clone();
    assert!(one.agrees_with(&both) && both.agrees_with(&one));
    assert_eq!(format!("{one:?}"), format!("{{{shared:?}: Ok(8)}}"));

    fs::write(shared, "# changed").unwrap();
    assert!(!one.reread().agrees_with(&both));
}

#[test]
fn a_reload_keeps_cpus() {
    let loaded = load(sources());
    let reloaded = Sources::new().reload(&loaded).unwrap();
    assert_eq!((reloaded.cpus(), specs(&reloaded)), (loaded.cpus(), specs(&loaded)));
}

#[cfg(unix)]
#[test]
fn a_snapshot_sees_a_relinked_file_and_not_a_rewrite_of_the_same_bytes() {
    use std::os::unix::fs::symlink;

    let ((directory, old), (_other, new)) = (file("pools.io.max = 10"), file("pools.io.max = 20"));
    let link = directory.path().join("link.toml");
    symlink(&old, &link).unwrap();
    let sources = sources().default_file(&link);
    let loaded = load(sources.clone());

    fs::write(&old, "pools.io.max = 10").unwrap();
    assert_eq!(&loaded.snapshot().reread(), loaded.snapshot());
    fs::remove_file(&link).unwrap();
    symlink(&new, &link).unwrap();
    assert_ne!(&loaded.snapshot().reread(), loaded.snapshot());

    fs::remove_file(&new).unwrap();
    assert_refused(sources, &["link.toml"]);
}
