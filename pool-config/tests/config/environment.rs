//! Variables, in an environment that is shared with strangers.

use std::time::Duration;

use pooltask_config::Declared;

use crate::fixtures::{
    assert_problems, assert_refused, file, load, pool, program, sources, spec, specs, task_type,
};

#[test]
fn a_variable_applies_though_pool_and_key_both_hold_underscores() {
    for name in [
        "POOL_IMAGE_RESIZE_KEEP_ALIVE",
        "POOL_IMAGERESIZE_KEEPALIVE",
        "POOL_IMAGE_RESIZE_KEEP_A_LIVE",
        "pool_image-resize_keep-alive",
    ] {
        let loaded = load(sources().env_from([(name, "5s")]));
        let spec = spec(&loaded, "image_resize");
        assert_eq!(spec.keep_alive(), Duration::from_secs(5));
        assert_eq!(spec.origin("keep_alive").unwrap().to_string(), name);
    }
}

#[test]
fn a_pool_may_be_named_like_part_of_a_key() {
    let declared = [pool("io", &[]), pool("io_core", &[]), pool("config", &[])];
    let variables =
        [("POOL_IO_CORE_TIMEOUT", "1"), ("POOL_IO_CORE_CORE", "2"), ("POOL_CONFIG_CORE", "3")];
    let specs = specs(&sources().env_from(variables).load(&declared).unwrap());
    let found: Vec<_> = specs.iter().map(|spec| (spec.core_timeout(), spec.core())).collect();
    assert_eq!(found, [(true, 8), (false, 2), (false, 3)]);
}

#[test]
fn a_misspelt_key_and_a_misspelt_pool_each_get_a_suggestion() {
    let variables = [("POOL_IMAGE_RESIZE_KEEP_ALIV", "5s"), ("POOL_IMAGE_RESZE_KEEP_ALIVE", "5s")];
    let meant = "`POOL_IMAGE_RESIZE_KEEP_ALIVE`?";
    assert_problems(
        sources().env_from(variables).load(&program()),
        &[&["KEEP_ALIV:", meant], &["RESZE", meant]],
    );
}

#[test]
fn a_misspelt_profile_variable_is_an_error() {
    assert_refused(sources().env_from([("POOL_PROFLE", "prod")]), &["`POOL_PROFILE`?"]);
}

#[test]
fn what_kubernetes_and_compose_set_changes_nothing() {
    let strangers = [
        "POOL_DATABASE_MAX",
        "POOL_IMAGE_RESZE_THREADS",
        "POOL_IO_PORT",
        "POOL_IO_PORT_80_TCP_ADDR",
        "POOL_IO_SERVICE_HOST",
        "POOL_SERVICE_HOST",
        "POOL_SIZE",
    ];
    let unset = [("POOL_IO_MAX", ""), ("POOL_PROFILE", " "), ("POOL_CONFIG", "\"\"")];
    let others = strangers.iter().chain(&["PATH", "POOLS"]).map(|&name| (name, "s3cret"));
    let sources = sources().env_from(others.chain(unset));
    let loaded = load(sources.clone());
    assert_eq!(specs(&loaded), specs(&load(crate::fixtures::sources())));
    assert_eq!(loaded.ignored_variables(), strangers);
    assert!(!format!("{sources:?} {loaded:?}").contains("s3cret"));
    assert!(format!("{sources:?}").contains("environment.rs:"));
}

#[test]
fn the_processs_own_variables_are_read() {
    // Cargo sets these for every test, and to set one here would need `unsafe`.
    let loaded = load(sources().env().env_prefix("CARGO_PKG"));
    assert!(loaded.ignored_variables().iter().any(|name| name == "CARGO_PKG_NAME"));
}

#[test]
fn one_variable_under_two_spellings_is_an_error() {
    for pair in [["POOL_IO_KEEP_ALIVE", "POOL_IO_KEEPALIVE"], ["POOL_CPUS", "pool_cpus"]] {
        let value = if pair[0] == "POOL_CPUS" { "2" } else { "2s" };
        assert_refused(sources().env_from(pair.map(|name| (name, value))), &pair);
    }
}

#[test]
fn a_prefix_replaces_pool_in_every_name() {
    for prefix in ["APP", "APP_"] {
        let variables = [("APP_CPUS", "3"), ("APP_IO_MAX", "9"), ("POOL_IO_CORE", "1")];
        let loaded = load(sources().env_from(variables).env_prefix(prefix));
        assert_eq!((spec(&loaded, "io").core(), spec(&loaded, "io").max()), (3, 9));
        assert!(loaded.ignored_variables().is_empty());
    }
    assert_refused(sources().env_prefix(""), &["prefix"]);
}

#[test]
fn cpus_must_be_a_positive_number() {
    for text in ["0", "0m", "-1", "many", "nan", "1500M", "99999"] {
        assert_refused(sources().env_from([("POOL_CPUS", text)]), &["POOL_CPUS", "from 1"]);
    }
    assert_refused(sources().cpus(0), &["environment.rs:", "from 1"]);
}

#[test]
fn the_named_file_replaces_the_default_one_and_yields_to_variables() {
    let (_default, default) = file("pools.io.timing = true");
    let (_named, named) = file("pools.io = { core = 2, max = 3 }");
    let variables = [("POOL_CONFIG", named.to_str().unwrap()), ("POOL_IO_MAX", "9")];
    let loaded = load(sources().default_file(default).env_from(variables));
    let io = spec(&loaded, "io");
    assert_eq!((io.core(), io.max(), io.timing()), (2, 9, false));
    assert_eq!(loaded.files(), [named]);
}

#[cfg(unix)]
#[test]
fn bytes_that_are_not_text_are_refused_only_in_our_own_variables() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let variable =
        |name: &[u8]| sources().env_from([(OsStr::from_bytes(name), OsStr::from_bytes(b"\xff"))]);
    assert_refused(variable(b"POOL_IO_MAX"), &["POOL_IO_MAX", "UTF-8"]);
    assert_refused(variable(b"POOL_PROFILE"), &["POOL_PROFILE", "UTF-8"]);
    assert_eq!(load(variable(b"POOL_\xfe\xfd")).ignored_variables().len(), 1);
    assert!(load(variable(b"\xfe")).ignored_variables().is_empty());
}

#[test]
fn another_librarys_word_for_a_real_pools_key_gets_a_suggestion() {
    for (name, meant) in [
        ("POOL_IO_THREADS", "`POOL_IO_MAX`?"),
        ("POOL_IO_MAX_THREADS", "`POOL_IO_MAX`?"),
        ("POOL_IO_CORE_POOL_SIZE", "`POOL_IO_CORE`?"),
        ("POOL_IO_QUEUE_SIZE", "`POOL_IO_QUEUE`?"),
        ("POOL_IMAGE_RESIZE_QUEUE_CAPACITY", "`POOL_IMAGE_RESIZE_QUEUE`?"),
    ] {
        assert_refused(sources().env_from([(name, "4")]), &[name, meant]);
    }
}

#[test]
fn a_variable_named_for_a_task_type_is_pointed_to_its_pool() {
    let io = Declared { task_types: vec![task_type("app", "SendMail", &[])], ..pool("io", &[]) };
    let variables = [("POOL_SEND_MAIL_MAX", "2"), ("POOL_SEND_MAIL_PORT", "25")];
    assert_problems(
        sources().env_from(variables).load(&[io]),
        &[&["MAIL_MAX", "`POOL_IO_TASKS_SEND_MAIL_MAX`?"]],
    );
}

#[test]
fn a_check_names_the_variables_that_it_ignored() {
    let checked = sources().env_from([("POOL_DATABASE_MAX", "2")]).check(&program()).unwrap();
    assert!(checked.to_string().ends_with("; ignored: POOL_DATABASE_MAX)"), "{checked}");
}

#[test]
fn cpus_may_be_a_kubernetes_quantity_and_rounds_down_as_a_quota_does() {
    for (text, cpus) in [("1500m", 1), ("4000m", 4), ("250m", 1), ("2.9", 2), ("0.5", 1)] {
        assert_eq!(load(sources().env_from([("POOL_CPUS", text)])).cpus().value, cpus, "{text}");
    }
}

#[test]
fn a_variable_applies_though_a_byte_order_mark_or_an_indent_has_joined_its_name() {
    for mark in ["\u{feff}", "  ", "\t"] {
        let marked = |name, value| sources().env_from([(format!("{mark}{name}"), value)]);
        assert_eq!(spec(&load(marked("POOL_IO_MAX", "9")), "io").max(), 9);
        assert_eq!(load(marked("POOL_CPUS", "3")).cpus().value, 3);
        assert_refused(marked("POOL_IO_MXA", "9"), &["`POOL_IO_MAX`?"]);
    }
    let both = sources().env_from([("\u{feff}POOL_IO_MAX", "9"), ("POOL_IO_MAX", "8")]);
    assert_refused(both, &["twice", r"\u{feff}POOL_IO_MAX"]);
}

#[test]
fn every_word_that_a_file_explains_is_explained_in_a_variable() {
    let declared = [
        Declared { task_types: vec![task_type("app", "SendMail", &[])], ..pool("io", &[]) },
        Declared { module_path: "app::a", ..pool("twin", &[]) },
        Declared { module_path: "app::b", ..pool("twin", &[]) },
    ];
    let words = [
        ("allow_core_thread_time_out", "core_timeout"),
        ("rejected_execution_handler", "reject"),
        ("max_imum_pool_size", "max"),
        ("threads", "max"),
        ("mxa", "max"),
    ];
    for name in ["io", "send_mail", "twin", "default", "all", "*"] {
        for (word, key) in words {
            let in_file = sources().toml(format!("pools.'{name}'.{word} = 1"));
            let in_variable = sources().env_from([(format!("POOL_{name}_{word}"), "1")]);
            for sources in [in_file, in_variable] {
                let error = sources.load(&declared).expect_err(word).to_string().to_lowercase();
                assert!(error.contains(&format!("{key}`")), "{error}");
            }
        }
    }
}

#[test]
fn a_size_or_a_number_of_workers_after_a_pools_name_is_an_error() {
    for word in ["SIZE", "POOL_SIZE", "NUM_THREADS", "WORKERS", "MAX_WORKERS", "WORKER_THREADS"] {
        let name = format!("POOL_IO_{word}");
        assert_refused(sources().env_from([(&name, "4")]), &[&name, "`POOL_IO_MAX`?"]);
        assert_refused(sources().toml(format!("pools.io.{word} = 4")), &["`max`?"]);
    }
}
