//! Which source wins, and how `core`, `max` and `grow` follow.

use std::sync::{Arc, Mutex};

use figment::providers::Serialized;
use figment::value::{Dict, Map};
use figment::{Figment, Metadata, Profile, Provider};
use pooltask_config::{Grow, Overrides};
use serde_json::{Value, json};

use crate::fixtures::{
    assert_problems, assert_refused, load, pool, program, sizes, sources, spec, specs,
};

#[test]
fn both_sizes_move_up_or_down_in_one_step() {
    for (core, max) in [(32, 64), (1, 2)] {
        let loaded = load(sources().toml(format!("[pools.image_resize]\ncore={core}\nmax={max}")));
        assert_eq!(sizes(spec(&loaded, "image_resize")), (core, max));
    }
}

#[test]
fn core_alone_above_the_declared_max_names_both_origins() {
    let sources = sources().env_from([("POOL_IMAGE_RESIZE_CORE", "32")]);
    assert_refused(sources, &["POOL_IMAGE_RESIZE_CORE", "32", "16", "src/main.rs:7"]);
}

#[test]
fn core_above_max_in_one_table_is_an_error() {
    assert_refused(sources().toml("[pools.io]\ncore = 9\nmax = 2"), &["<toml>:2", "<toml>:3"]);
}

#[test]
fn core_follows_a_later_or_machine_dependent_max_down() {
    for (text, name, wanted) in [
        ("pools.image_resize.max = 2", "image_resize", 4),
        ("pools.io.max = 2", "io", 8),
        ("pools.io = { core = '2 * cpus', max = 2 }", "io", 16),
        ("pools.io = { core = 3, max = 'cpus / 4' }", "io", 3),
        ("pools.'*'.core = 5\npools.io.max = 2", "io", 5),
    ] {
        let loaded = load(sources().toml(text));
        let spec = spec(&loaded, name);
        assert_eq!((sizes(spec), spec.core_capped_from()), ((2, 2), Some(wanted)), "{text}");
    }
}

#[test]
fn an_unset_max_follows_the_core_in_force() {
    for (core, expected) in [(32, (32, 32)), (0, (0, 8))] {
        assert_eq!(sizes(spec(&load(sources().set("io", "core", core)), "io")), expected);
    }
}

#[test]
fn growth_is_javas_only_behind_a_declared_queue_that_can_fill() {
    let grow = |name, sources| spec(&load(sources), name).grow();
    let queue = |name, text| grow(name, sources().set(name, "queue", text));
    assert_eq!(grow("image_resize", sources()), Grow::QueueFirst);
    assert_eq!(queue("image_resize", "handoff"), Grow::QueueFirst);
    assert_eq!(queue("image_resize", "unbounded"), Grow::Eager);
    assert_eq!(grow("io", sources()), Grow::Eager);
    let sized = sources().load(&[pool("io", &[("max", "9")])]).unwrap();
    assert_eq!(spec(&sized, "io").grow(), Grow::Eager);
    assert_eq!(queue("io", "bounded(5)"), Grow::Eager);
    assert_eq!(grow("io", sources().set("io", "grow", "queue_first")), Grow::QueueFirst);
}

#[test]
fn all_mistakes_come_at_once_in_order_with_their_lines() {
    let text = "[pools.thumbnail]\n[pools.io]\nrejct = 'block'\nkeep_alive = 5\ncore = 9\nmax = 2";
    assert_problems(
        sources().toml(text).env_from([("POOL_IO_TIMING", "?")]).load(&[pool("io", &[])]),
        &[
            &["<toml>:1", "unknown pool `thumbnail`"],
            &["<toml>:3", "`reject`?"],
            &["<toml>:4", "`5s`"],
            &["POOL_IO_TIMING"],
            &["<toml>:5", "above `max`"],
        ],
    );
}

#[test]
fn a_refused_max_causes_no_second_error_about_core() {
    for max in ["max = 'lots'", "mxa = 64", "max = [64]"] {
        assert_refused(sources().toml(format!("[pools.image_resize]\ncore = 32\n{max}")), &[":3"]);
    }
}

#[test]
fn a_selected_profile_must_exist_and_may_be_empty() {
    let sources = sources().toml("[profile.prod]");
    assert_eq!(load(sources.clone().profile("PROD")).profile().unwrap().value, "PROD");
    assert_refused(sources.env_from([("POOL_PROFILE", "prd")]), &["POOL_PROFILE", "`prod`?"]);
}

#[test]
fn the_later_choice_of_profile_and_cpus_wins() {
    let file = || sources().toml("profile.a.pools.io.core = 1\nprofile.b.pools.io.core = 'cpus'");
    let variables = [("POOL_PROFILE", "b"), ("POOL_CPUS", "3")];
    assert_eq!(spec(&load(file().profile("a").env_from(variables)), "io").core(), 3);
    assert_eq!(spec(&load(file().env_from(variables).cpus(5)), "io").core(), 5);
    assert_eq!(spec(&load(file().env_from(variables).profile("a")), "io").core(), 1);
}

#[test]
fn a_typo_in_a_profile_is_found_without_selecting_it() {
    assert_refused(sources().toml("[profile.prod.pools.oi]"), &["`io`?"]);
}

#[test]
fn check_resolves_every_profile() {
    let text = "profile.dev.pools.io.max = 1\nprofile.prod.pools.image_resize.core = 32";
    load(sources().toml(text));
    assert_problems(sources().toml(text).check(&program()), &[&["<toml>:2", "profile `prod`"]]);

    let checked = sources().toml(text.replace("32", "12")).check(&program()).unwrap();
    assert_eq!(checked.to_string(), "ok (pools: 2; files: none; profiles: dev, prod)");
}

#[test]
fn check_resolves_each_pool_that_a_profile_reaches() {
    for table in ["io", "'*'"] {
        let sources = sources().toml(format!("pools.io.max = 2\nprofile.a.pools.{table}.core = 3"));
        assert_problems(sources.check(&program()), &[&["pool `io`", "profile `a`"]]);
    }
}

#[test]
fn a_later_source_beats_an_earlier_ones_profile() {
    let sources = sources().toml("profile.a.pools.io.max = 9").toml("pools.'*'.max = 10");
    assert_eq!(spec(&load(sources.profile("a")), "io").max(), 10);
}

#[test]
fn check_reports_a_mistake_outside_the_profiles_once() {
    let text = "pools.image_resize.core = 32\nprofile.a.pools.'*'.timing = true";
    assert_problems(sources().toml(text).check(&program()), &[&["<toml>:1"]]);
}

#[test]
fn a_flag_is_checked_and_named_by_its_call() {
    assert_refused(sources().set("oi", "max", 2), &["layers.rs:", "`io`?"]);
}

#[test]
fn overrides_pass_through_serde_and_keep_their_origin() {
    let table = json!({ "IO": { "max": 9, "core": 2, "timing": true, "keep-alive": "5s" } });
    let overrides: Overrides = serde_json::from_value(table.clone()).unwrap();
    assert_eq!(serde_json::to_value(&overrides).unwrap(), table);
    assert!(!overrides.is_empty() && Overrides::default().is_empty());

    let loaded = load(sources().overrides(overrides));
    let io = spec(&loaded, "io");
    assert_eq!((sizes(io), io.timing(), io.keep_alive().as_secs()), ((2, 9), true, 5));
    let origin = io.origin("max").unwrap().to_string();
    assert!(
        origin.starts_with("pools.IO.max in the overrides at") && origin.contains("layers.rs:")
    );
}

#[test]
fn serialized_specs_are_valid_overrides() {
    let loaded = load(sources().toml("pools.io = { stack_size = '1MiB', thread_name = '007' }"));
    let table = json!({ "image_resize": spec(&loaded, "image_resize"), "io": spec(&loaded, "io") });
    assert_eq!((&table["io"]["max"], &table["io"]["timing"]), (&json!(8), &json!(false)));
    let again = load(sources().cpus(1).overrides(serde_json::from_value(table).unwrap()));
    assert_eq!(specs(&again), specs(&loaded));
}

/// A provider whose contents can change between loads.
#[derive(Clone)]
struct AppFile(&'static str, Arc<Mutex<Value>>);

fn app_file(name: &'static str, contents: Value) -> AppFile {
    AppFile(name, Arc::new(Mutex::new(contents)))
}

impl Provider for AppFile {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.0)
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Serialized::defaults(&*self.1.lock().unwrap()).data()
    }
}

#[test]
fn a_figment_gives_its_pools_with_each_providers_name() {
    let base = json!({ "port": 80, "profile": "x", "pools": { "io": { "core": 2, "max": 3 } } });
    let figment = Figment::from(app_file("base.json", base))
        .merge(app_file("site.json", json!({ "pools": { "io": { "max": 9, "grow": null } } })));
    let loaded = load(sources().merge(figment));
    let io = spec(&loaded, "io");
    assert_eq!(sizes(io), (2, 9));
    assert_eq!(io.origin("core").unwrap().to_string(), "pools.io.core in base.json");
    assert_eq!(io.origin("max").unwrap().to_string(), "pools.io.max in site.json");
}

#[test]
fn a_figments_value_must_be_one_value() {
    for max in [json!([9]), json!({ "a": { "b": 9 } })] {
        let contents = json!({ "profile": { "a": { "pools": { "io": { "max": max } } } } });
        assert_refused(sources().merge(app_file("app.json", contents)), &["takes one value"]);
    }
}

#[test]
fn a_provider_is_asked_again_on_reload() {
    let contents =
        |max| json!({ "profile": { "a": { "port": 1, "pools": { "io": { "max": max } } } } });
    let file = app_file("app.json", contents(9));
    let sources = sources().merge(file.clone()).profile("a");
    let loaded = load(sources.clone());
    *file.1.lock().unwrap() = contents(12);
    assert_eq!(spec(&sources.reload(&loaded).unwrap(), "io").max(), 12);
    *file.1.lock().unwrap() = json!("not a table");
    assert_problems(sources.reload(&loaded), &[&["layers.rs:", "app.json"]]);
}

#[test]
fn in_overrides_a_null_sets_nothing_and_a_wrong_shape_is_reported_at_load() {
    let given = |table| sources().overrides(serde_json::from_value(table).unwrap());
    let nulls = json!({ "io": { "max": null }, "image_resize": null });
    assert_eq!(specs(&load(given(nulls))), specs(&load(sources())));
    assert_problems(
        given(json!({ "io": { "core": [1, null], "max": { "n": 2 } }, "max": 8 })).load(&program()),
        &[&["pools.io.core", "one value"], &["pools.io.max", "one value"], &["not a table"]],
    );
}
