//! Our providers in an application's figment, and figment's profiles among our sources.

use std::fs;

use figment::Figment;
use figment::providers::{Format, Json, Toml};
use pooltask_config::{Loaded, Origin, Overrides, Sources, TomlFile, Variables};
use serde_json::{Value, json};

use crate::fixtures::{
    assert_problems, assert_refused, file, load, program, sizes, sources, spec, specs,
};

fn variables<const N: usize>(pairs: [(&str, &str); N]) -> Variables {
    Variables::new("POOL", pairs, &program())
}

fn origin(loaded: &Loaded, key: &str) -> String {
    spec(loaded, "io").origin(key).unwrap().to_string()
}

fn nested(contents: Value) -> Figment {
    Figment::from(Json::string(&contents.to_string()).nested())
}

#[test]
fn our_providers_keep_their_origins_through_an_applications_figment() {
    let (_directory, path) = file("port = 80\n[pools.io]\ncore = 2\nmax = 3");
    let figment = Figment::from(TomlFile::read(&path)).merge(variables([("pool_io_max", "9")]));
    let loaded = load(sources().merge(figment));
    let io = spec(&loaded, "io");
    assert_eq!(sizes(io), (2, 9));
    assert_eq!(io.origin("core"), Some(&Origin::line(path.to_str().unwrap(), 3)));
    assert_eq!(io.origin("max"), Some(&Origin::named("pool_io_max")));
}

#[test]
fn the_order_of_an_applications_merges_decides_between_our_providers() {
    let (_directory, path) = file("pools.io.max = 3");
    let figment = Figment::from(variables([("POOL_IO_MAX", "9")])).merge(TomlFile::read(path));
    assert_eq!(spec(&load(sources().merge(figment)), "io").max(), 3);
}

#[test]
fn our_variables_outrank_the_tables_beside_them_as_they_do_without_a_figment() {
    let text = "pools.IO = { core = 4, keep-alive = '1s' }\nprofile.prod.pools.io.max = 64";
    let (_directory, path) = file(text);
    let pairs = [("POOL_IO_MAX", "2"), ("POOL_IO_KEEP_ALIVE", "2s"), ("POOL_DATABASE_MAX", "?")];
    let figment = Figment::from(TomlFile::read(&path)).merge(variables(pairs));
    let merged = load(sources().merge(figment).profile("prod"));
    assert_eq!(sizes(spec(&merged, "io")), (2, 2));
    assert_eq!(specs(&merged), specs(&load(sources().file(path).env_from(pairs).profile("prod"))));
}

#[test]
fn an_application_extracts_its_own_keys_from_our_file() {
    let (_directory, path) = file("port = 80\nratio = 1.0\nhosts = ['a']\npools.io.max = 1.000");
    let figment = Figment::from(TomlFile::read(path));
    assert_eq!(figment.extract_inner::<u16>("port").unwrap(), 80);
    assert_eq!(figment.extract_inner::<f64>("ratio").unwrap().to_string(), "1");
    assert_eq!(figment.extract_inner::<Vec<String>>("hosts").unwrap(), ["a"]);
    let error = figment.extract_inner::<bool>("ratio").unwrap_err();
    assert!(error.to_string().contains("pools.toml:2\""), "{error}");
    assert_refused(sources().merge(figment), &["pools.toml:4", "ambiguous"]);
}

#[test]
fn overrides_that_were_extracted_from_a_figment_are_named_by_their_call() {
    let figment = Figment::from(Json::string(r#"{ "pools": { "io": { "max": 9 } } }"#));
    let overrides: Overrides = figment.extract_inner("pools").unwrap();
    let origin = origin(&load(sources().overrides(overrides)), "max");
    assert!(origin.starts_with("pools.io.max in the overrides at"), "{origin}");
}

#[test]
fn a_mistake_that_our_providers_find_is_the_figments_error() {
    assert_refused(sources().merge(TomlFile::read("absent.toml")), &["absent.toml: cannot use"]);
    let (_directory, path) = file("a = =\n\nb = =");
    let broken = sources().merge(TomlFile::read(path));
    assert_problems(broken.load(&program()), &[&["pools.toml:1"], &["pools.toml:3"]]);
    let misspelt = sources().merge(variables([("POOL_IO_MXA", "2"), ("POOL_IO_QUEUE", "2")]));
    assert_problems(misspelt.load(&program()), &[&["`POOL_IO_MAX`?"], &["`bounded(2)`"]]);
}

#[test]
fn mistakes_on_one_line_come_in_the_order_written() {
    let sources = sources().toml("pools.io = { timing = 2, grow = 2, queue = 2 }");
    assert_problems(sources.load(&program()), &[&["`timing`"], &["`grow`"], &["`queue`"]]);
}

#[test]
fn a_nested_providers_profile_applies_when_it_is_selected_in_any_way() {
    let figment = nested(json!({
        "default": { "pools": { "io": { "core": 2, "max": 3 } } },
        "prod": { "port": 80, "pools": { "io": { "max": 64 } } },
    }));
    let merged = || sources().merge(figment.clone());
    assert_eq!(sizes(spec(&load(merged()), "io")), (2, 3));
    for selected in [
        merged().profile("prod"),
        merged().env_from([("POOL_PROFILE", "PROD")]),
        merged().toml("[profile.prod]").profile("prod"),
        sources().merge(figment.clone().select("prod")),
        sources().merge(figment.clone().select("prod")).profile("prod"),
    ] {
        assert_eq!(sizes(spec(&load(selected), "io")), (2, 64));
    }
    let origin = origin(&load(merged().profile("prod")), "max");
    assert_eq!(origin, "prod.pools.io.max in JSON source string");
    assert_refused(merged().profile("prd"), &["`prod`?"]);
}

#[test]
fn figments_global_profile_beats_a_selected_one_and_a_later_source_beats_both() {
    let figment = nested(json!({
        "prod": { "pools": { "io": { "core": 2, "max": 64 } } },
        "global": { "pools": { "io": { "max": 9 } } },
    }));
    let selected = || sources().merge(figment.clone()).profile("prod");
    let sizes_under = |sources: Sources| sizes(spec(&load(sources), "io"));
    assert_eq!(sizes_under(selected()), (2, 9));
    assert_eq!(sizes_under(selected().env_from([("POOL_IO_CORE", "3")])), (3, 9));
}

#[test]
fn check_covers_a_nested_providers_profiles() {
    let core = |core| nested(json!({ "prod": { "pools": { "image_resize": { "core": core } } } }));
    assert_eq!(sources().merge(core(8)).check(&program()).unwrap().profiles, ["prod"]);
    assert_problems(sources().merge(core(32)).check(&program()), &[&["profile `prod`"]]);
}

#[test]
fn a_reload_refuses_a_providers_file_that_is_cut_to_nothing_or_gone() {
    let (_directory, path) = file("pools.io.max = 64");
    let (_unused, always_empty) = file("");
    let sources = sources().merge(Toml::file(always_empty)).merge(Toml::file(&path));
    let loaded = sources.reload(&load(sources.clone())).unwrap();

    fs::write(&path, "").unwrap();
    assert_problems(sources.reload(&loaded), &[&["providers.rs:", "pools.toml is empty"]]);
    fs::remove_file(&path).unwrap();
    assert_problems(sources.reload(&loaded), &[&["providers.rs:"]]);
    for cleared in ["# nothing", "[pools]"] {
        fs::write(&path, cleared).unwrap();
        assert_eq!(spec(&sources.reload(&loaded).unwrap(), "io").max(), 8);
    }
}

/// `figment` as a source, with the profile `prod` chosen in each of the ways that there are.
fn under_prod(figment: &Figment) -> [Sources; 4] {
    let selected = figment.clone().select("prod");
    [
        sources().merge(figment.clone()).profile("prod"),
        sources().merge(figment.clone()).env_from([("POOL_PROFILE", "prod")]),
        sources().merge(selected.clone()).profile("prod"),
        sources().merge(selected),
    ]
}

fn nested_toml(text: &str) -> Figment {
    Figment::from(Toml::string(text).nested())
}

#[test]
fn our_variables_beat_a_figments_profile_however_it_is_chosen() {
    let file = nested_toml("[prod.pools.io]\ncore = 2\nmax = 64");
    for sources in under_prod(&file.merge(variables([("POOL_IO_MAX", "9")]))) {
        let loaded = load(sources);
        assert_eq!(sizes(spec(&loaded, "io")), (2, 9));
        assert_eq!(origin(&loaded, "max"), "POOL_IO_MAX");
    }
}

#[test]
fn a_profiles_table_for_every_pool_beats_a_default_table_however_it_is_chosen() {
    for sources in under_prod(&nested_toml("default.pools.io.max = 9\nprod.pools.'*'.max = 64")) {
        assert_eq!(spec(&load(sources), "io").max(), 64);
    }
}

#[test]
fn the_global_profile_beats_a_profiles_table_for_every_pool_however_it_is_chosen() {
    for sources in under_prod(&nested_toml("global.pools.io.max = 9\nprod.pools.'*'.max = 64")) {
        let loaded = load(sources);
        assert_eq!(["io", "image_resize"].map(|pool| spec(&loaded, pool).max()), [9, 64]);
    }
}

#[test]
fn a_figments_profile_inherits_the_mark_optional_however_it_is_chosen() {
    let figment = nested_toml("default.pools.video.optional = true\nprod.pools.video.max = 2");
    for sources in under_prod(&figment) {
        assert_eq!(load(sources).profile().unwrap().value, "prod");
    }
}

#[test]
fn our_choice_of_profile_replaces_a_figments() {
    let figment = nested_toml("prod.pools.io.max = 64\ndev.pools.io.core = 2").select("prod");
    let dev = [("POOL_PROFILE", "dev")];
    for sources in [
        sources().merge(figment.clone()).env_from(dev),
        sources().env_from(dev).merge(figment.clone()),
        sources().profile("dev").merge(figment),
    ] {
        assert_eq!(sizes(spec(&load(sources), "io")), (2, 2));
    }
}

#[test]
fn a_figment_may_select_a_profile_that_has_no_tables() {
    let loaded = load(sources().merge(nested_toml("default.pools.io.max = 9").select("debug")));
    assert_eq!((spec(&loaded, "io").max(), loaded.profile()), (9, None));
}

#[test]
fn a_number_with_a_point_is_refused_from_every_format() {
    let json = r#"{ "pools": { "io": { "max": 1.000 } } }"#;
    let overrides = Figment::from(Json::string(json)).extract_inner("pools").unwrap();
    for sources in [
        sources().merge(Json::string(json)),
        sources().merge(Toml::string("pools.io.max = 1.000")),
        sources().overrides(overrides),
    ] {
        assert_refused(sources, &["pools.io.max in", "ambiguous"]);
    }
}
