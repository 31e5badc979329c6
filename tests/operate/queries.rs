//! List, explain, template, schema and check.

use pooltask::{Hooks, Pools, Query};
use serde_json::Value;
use test_support::Counter;

use crate::{ConfigFile, ImageResize, Io};

#[test]
fn explain_follows_reloads_and_overrides() {
    let file = ConfigFile::new("pools.image_resize.max = 8");
    let pools = file.builder().env_from([("POOL_SERVICE_HOST", "secret")]).build().unwrap();
    file.replace("\npools.image_resize.max = 9");
    pools.reload().unwrap();
    pools.pool::<ImageResize>().reconfigure([("max", 10)]).unwrap();

    let explanation = pools.explain();
    let max = &explanation.pools[0].keys[1];
    assert_eq!((max.key.name(), &*max.value), ("max", "10"));
    assert!(max.origin.to_string().contains(file!()), "{explanation}");
    assert_eq!(Vec::from_iter(max.overrode.iter().map(|lost| &lost.value)), ["9", "16"]);
    assert!(max.overrode[0].origin.to_string().ends_with("pools.toml:2"), "{explanation}");
    assert_eq!(explanation.ignored_variables, ["POOL_SERVICE_HOST"]);
}

#[test]
fn the_template_loads_back_to_the_settings_in_force() {
    let pools = Pools::builder().set("image_resize", "max", 2).build().unwrap();
    pools.pool::<Io>().reconfigure([("core", "3"), ("reject", "block(2s)")]).unwrap();
    let template = pools.template();
    assert!(template.contains("# Scales uploaded images."), "{template}");

    let specs = |pools: &Pools| Vec::from_iter(pools.iter().map(|pool| pool.spec()));
    assert_eq!(specs(&Pools::builder().toml(template).build().unwrap()), specs(&pools));
}

#[test]
fn the_schema_is_there_even_while_the_file_is_broken() {
    let file = ConfigFile::new("# fine");
    let of_running_pools = file.pools().schema();
    file.replace("[pools");
    let answer = file.builder().answer(Query::Schema).unwrap();
    assert_eq!(answer, of_running_pools.trim_end());
    let schema: Value = serde_json::from_str(&answer).unwrap();
    assert!(schema.is_object() && answer.contains("\"image_resize\""), "{answer}");
}

#[test]
fn check_finds_a_mistake_in_a_profile_that_is_not_selected() {
    let file = ConfigFile::new("[profile.prod.pools.image_resize]\ncore = 32");
    file.pools();
    let error = file.builder().check().unwrap_err().to_string();
    assert!(error.contains("pools.toml:2") && error.contains("above `max` = 16"), "{error}");
    assert_eq!(file.builder().answer(Query::Check).unwrap_err().to_string(), error);

    file.replace("[profile.prod.pools.image_resize]\ncore = 12");
    assert_eq!(file.builder().check().unwrap().profiles, ["prod"]);
}

#[test]
fn no_query_starts_a_thread_even_with_prestart() {
    let started = Counter::new();
    let count = started.task();
    let hooks = Hooks::new().on_thread_start(move |_| count());
    let builder = Pools::builder().set("*", "prestart", true).hooks(hooks);
    for name in ["list", "explain", "template", "schema", "Check"] {
        assert!(!builder.answer(name.parse().unwrap()).unwrap().is_empty());
    }
    let list = builder.answer(Query::List).unwrap();
    let threads = Vec::from_iter(list.lines().filter_map(|line| line.split_whitespace().nth(5)));
    assert_eq!((threads, started.get()), (vec!["threads", "0", "0"], 0));

    drop(builder.build().unwrap());
    assert_eq!(started.get(), 5);
}

#[test]
fn an_unknown_query_is_answered_with_the_known_ones() {
    let error = "show\n".parse::<Query>().unwrap_err().to_string();
    assert!(error.contains("`show\\n`; write `list`, `explain`,"), "{error}");
}
