//! The settings of pools that are made from a declaration while the program runs.

use pooltask_config::{Calls, ConfigError, Declared, Grow, Loaded, Origin, Settings};

use crate::fixtures::{assert_problems, assert_refused, load, pool, program, sizes, sources};
use crate::generated::uncommented;
use crate::schema::assert_agree;

fn calls(settings: &[(&str, &str)], fixed: &[&str]) -> Calls {
    let origin = || Origin::named("the builder");
    Calls {
        settings: settings.iter().map(|&(key, text)| (key.into(), text.into(), origin())).collect(),
        fixed: fixed.iter().map(|&key| (key.into(), origin())).collect(),
    }
}

/// An instance of `image_resize`, which is declared as 4/16.
fn instance(loaded: &Loaded, name: &str, set: &[(&str, &str)]) -> Result<Settings, ConfigError> {
    loaded.instance(0, name, &calls(set, &[]))
}

#[test]
fn the_builder_is_just_above_the_attribute_and_an_instances_table_is_above_its_pools() {
    let tables = ["'image_resize/a'", "image_resize", "'*'"];
    let lines = |prefix, first| {
        let line = |(table, max)| format!("{prefix}pools.{table}.max = {max}\n");
        String::from_iter(tables.into_iter().zip((first..first + 3).rev()).map(line))
    };
    let file = lines("", 21) + &lines("profile.p.", 24);
    let variables = [("POOL_IMAGE_RESIZE_MAX", "27"), ("POOL_PROFILE", "p")];
    let loaded = load(sources().toml(file).env_from(variables).set("ImageResize/a", "max", 28));

    let history = |name| {
        let max = instance(&loaded, name, &[("max", "20")]).unwrap().explain().keys.swap_remove(1);
        let lost = max.overrode.into_iter().map(|lost| lost.value);
        Vec::from_iter([max.value].into_iter().chain(lost)).join(" ")
    };
    assert_eq!(history("a"), "28 27 26 25 24 23 22 21 20 16");
    for other in ["A", " a", "b"] {
        assert_eq!(history(other), "27 25 24 22 21 20 16");
    }
}

#[test]
fn the_builder_caps_the_attributes_core_and_declares_a_queue() {
    let loaded = load(sources());
    assert_eq!(sizes(instance(&loaded, "a", &[("max", "3")]).unwrap().spec()), (3, 3));
    let queued = loaded.instance(1, "a", &calls(&[("queue", "bounded(5)")], &[])).unwrap();
    assert_eq!(queued.spec().grow(), Grow::QueueFirst);
    let wrong = instance(&loaded, "a", &[("core", "32"), ("rejekt", "block")]);
    assert_problems(wrong, &[&["the builder", "`reject`?"], &["the builder", "src/main.rs:7"]]);
}

#[test]
fn a_bad_table_is_an_error_before_its_instance_exists() {
    for (text, phrase) in [
        ("pools.'io/a'.mxa = 2", "did you mean `max`?"),
        ("pools.'io/a'.max = 0", "invalid `max`"),
        ("pools.'io/a' = { core = 3, max = 2 }", "pool `io/a` has `core` = 3"),
        ("pools.'oi/a'.max = 2", "unknown pool `oi`; did you mean `io`?"),
        ("pools.'*/a'.max = 2", "write that pool's name before the `/`"),
        ("pools = { 'io/a'.max = 2, 'IO/a'.max = 3 }", "set twice"),
    ] {
        assert_refused(sources().toml(text), &["<toml>:1", phrase]);
    }
    let unselected = sources().toml("profile.p.pools.'io/a' = { core = 3, max = 2 }");
    assert_problems(unselected.check(&program()), &[&["`io/a`", "profile `p`"]]);
    load(sources().toml("pools.'other/a' = { optional = true, max = 2 }"));
}

#[test]
fn a_table_may_rely_on_the_max_that_the_builder_gives() {
    let loaded = load(sources().toml("pools.'image_resize/a'.core = 32"));
    assert_eq!(sizes(instance(&loaded, "a", &[("max", "64")]).unwrap().spec()), (32, 64));
    assert_problems(instance(&loaded, "a", &[]), &[&["<toml>:1", "src/main.rs:7"]]);
}

#[test]
fn a_reload_keeps_the_builders_values_its_fixed_keys_and_the_overrides() {
    let built = load(sources()).instance(0, "a", &calls(&[("max", "5")], &["max"])).unwrap();
    let (built, _) = built.reconfigured([("timing", true)], Origin::caller()).unwrap();
    let built = built.listed_as("image_resize/a#2".to_owned());

    let text = "pools.'*'.max = 9\npools.'image_resize/a' = { core = 2, timing = false }";
    let (next, changes) = load(sources().toml(text)).rebase(&built).unwrap();
    assert_eq!((sizes(next.spec()), next.spec().timing()), ((2, 5), true));
    assert!(changes.to_string().starts_with("image_resize/a#2: core 4 -> 2"), "{changes}");
    assert_eq!(sizes(load(sources()).rebase(&next).unwrap().0.spec()), (4, 5));

    let moved = load(sources().toml("pools.image_resize.max = 9")).rebase(&built);
    assert_problems(moved, &[&["<toml>:1", "fixed at the builder"]]);
}

#[test]
fn a_builder_cannot_change_what_the_attribute_fixes() {
    let program = [Declared { fixed: vec!["max"], ..pool("journal", &[("core", "1")]) }];
    let loaded = sources().load(&program).unwrap();
    for key in ["max", "core"] {
        let outcome = instance(&loaded, "a", &[(key, "2")]);
        assert_problems(outcome, &[&["the builder: ", "is fixed at src/main.rs:7"]]);
    }
}

#[test]
fn any_name_comes_back_from_the_template() {
    let long = "画".repeat(200);
    let names =
        ["", " ", "a/b.c", "*", "'\"\\", "a\n[pools.io]\nmax = 0\"", "\0\u{202e}\u{85}", &long];
    for name in names {
        let loaded = load(sources().set(format!("image_resize/{name}"), "max", 7));
        let made = instance(&loaded, name, &[]).unwrap();
        assert_eq!((made.name(), made.spec().max()), (&*format!("image_resize/{name}"), 7));

        let twin = made.clone().listed_as("twin".to_owned());
        let template = loaded.template(loaded.pools().iter().chain([&made, &twin]));
        assert!(!template.contains(['\0', '\u{202e}', '\u{85}']), "{template:?}");
        for text in [uncommented(&template), template] {
            let again = instance(&load(sources().toml(&text)), name, &[]).unwrap();
            assert_eq!(again.spec(), made.spec(), "{text}");
        }
    }
}

#[test]
fn the_schema_takes_any_instance_of_a_known_pool() {
    let good =
        ["pools.'io/a b'.max = 9", "pools.'App::IO/'.max = 9", "pools.'x/a'.optional = true"];
    let bad = ["pools.'io/a'.mxa = 9", "pools.'x/a'.max = 9", "pools.'*/a'.max = 9"];
    assert_agree(&program(), &good, &bad);
}
