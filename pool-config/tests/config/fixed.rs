//! Keys that the code depends on.

use pooltask_config::figment::providers::Serialized;
use pooltask_config::{ConfigError, Declared, Grow, Loaded, Origin, Sources};

use crate::fixtures::{assert_problems, pool, sizes, sources, spec, specs};
use crate::generated::uncommented;
use crate::schema::assert_agree;

fn fixing(attributes: &[(&'static str, &'static str)], keys: &[&'static str]) -> [Declared; 2] {
    [Declared { fixed: keys.to_vec(), ..pool("journal", attributes) }, pool("io", &[])]
}

/// `core = 1, fixed(max, queue_timeout)`.
fn program() -> [Declared; 2] {
    fixing(&[("core", "1")], &["max", "queue_timeout"])
}

fn load(sources: Sources) -> Result<Loaded, ConfigError> {
    sources.load(&program())
}

const EVERY: &str = "pools.'*' = { core = 4, max = 8, queue_timeout = '1s', timing = true }";

#[test]
fn the_table_for_every_pool_passes_a_fixed_key_over_and_its_core_follows_max_down() {
    for sources in
        [sources().toml(EVERY), sources().toml(format!("[profile.p]\n{EVERY}")).profile("p")]
    {
        let loaded = load(sources).unwrap();
        let journal = spec(&loaded, "journal");
        assert_eq!(
            (sizes(journal), journal.queue_timeout(), journal.timing()),
            ((1, 1), None, true)
        );
        assert_eq!(sizes(spec(&loaded, "io")), (4, 8));
    }
    assert_eq!(sizes(spec(&load(sources().set("*", "core", 4)).unwrap(), "journal")), (1, 1));
}

#[test]
fn every_other_source_that_would_change_it_is_an_error_with_both_origins() {
    let overrides = serde_json::from_str(r#"{ "journal": { "max": 8 } }"#).unwrap();
    for (sources, origin) in [
        (sources().toml("pools.journal.max = 8"), "<toml>:1"),
        (sources().toml("profile.p.pools.journal.max = 8").profile("p"), "<toml>:1"),
        (sources().toml("pools.'journal/a'.max = 8"), "<toml>:1"),
        (sources().toml("pools.journal.core = 8"), "<toml>:1"),
        (sources().toml("pools.journal.max = 8").set("journal", "max", 1), "<toml>:1"),
        (sources().env_from([("POOL_JOURNAL_QUEUE_TIMEOUT", "1s")]), "POOL_JOURNAL_QUEUE_TIMEOUT"),
        (sources().set("journal", "max", "cpus"), "fixed.rs:"),
        (sources().overrides(overrides), "pools.journal.max in the overrides"),
        (sources().merge(Serialized::default("pools.journal.max", 8)), "pools.journal.max in"),
    ] {
        assert_problems(load(sources), &[&[origin, "is fixed at src/main.rs:7"]]);
    }
    let unselected = sources().toml("profile.p.pools.journal.max = 8").check(&program());
    assert_problems(unselected, &[&["is fixed at", "profile `p`"]]);
}

#[test]
fn a_source_may_repeat_the_value_or_move_what_its_default_follows() {
    let text = "pools.journal = { core = 0, max = '3 - 2', queue_timeout = 'NONE' }";
    assert_eq!(sizes(spec(&load(sources().toml(text)).unwrap(), "journal")), (0, 1));

    let program = fixing(&[("queue", "bounded(5)")], &["grow"]);
    let loaded = sources().set("journal", "queue", "unbounded").load(&program).unwrap();
    assert_eq!(spec(&loaded, "journal").grow(), Grow::QueueFirst);
}

#[test]
fn fixing_a_key_changes_no_value() {
    let keys = Vec::from_iter(pooltask_config::Key::ALL.iter().map(|key| key.name()));
    for attributes in [&[][..], &[("core", "0")], &[("core", "4 * cpus"), ("max", "2")]] {
        let [plain, fixed] = [&[], &keys[..]].map(|keys| sources().load(&fixing(attributes, keys)));
        assert_eq!(specs(&fixed.unwrap()), specs(&plain.unwrap()));
    }
}

#[test]
fn no_max_caps_a_fixed_core() {
    let program = fixing(&[("core", "4"), ("max", "16")], &["core"]);
    for (max, expected) in [(2, (4, 16)), (6, (4, 6))] {
        let loaded = sources().set("*", "max", max).load(&program).unwrap();
        assert_eq!(sizes(spec(&loaded, "journal")), expected);
    }
    let capped = sources().toml("pools.journal.max = 2").load(&program);
    assert_problems(capped, &[&["<toml>:1", "`core` = `4`", "src/main.rs:7", "`max` = `2`"]]);
}

#[test]
fn a_live_change_is_refused_and_a_reload_says_what_it_passed_over() {
    let loaded = load(sources()).unwrap();
    let journal = &loaded.pools()[0];
    for key in ["max", "core"] {
        let outcome = journal.reconfigured([(key, 2)], Origin::named("admin"));
        assert_problems(outcome, &[&["admin: ", "is fixed at src/main.rs:7"]]);
    }
    let (journal, _) = journal.reconfigured([("max", 1), ("core", 0)], Origin::caller()).unwrap();
    assert_eq!(sizes(journal.reset().unwrap().0.spec()), (1, 1));

    let (_, changes) = load(sources().toml("pools.'*'.max = 8")).unwrap().rebase(&journal).unwrap();
    assert_eq!(changes.to_string(), "journal: max = 1 (src/main.rs:7) hides 8 (<toml>:1)");
}

#[test]
fn the_explanation_and_the_template_show_it_and_the_template_loads_back() {
    let loaded = load(sources().toml(EVERY)).unwrap();
    let explanation = loaded.pools()[0].explain();
    let (max, text) = (&explanation.keys[1], explanation.to_string());
    assert_eq!((max.fixed.as_ref(), &*max.overrode[0].value), (Some(&max.origin), "8"));
    assert_eq!(text.matches("src/main.rs:7, fixed\n").count(), 2, "{text}");

    let template = loaded.template(loaded.pools());
    let line = template.lines().find(|line| line.starts_with("# max = 1 ")).unwrap();
    assert!(line.ends_with("# fixed at src/main.rs:7"), "{template}");
    for text in [uncommented(&template), template] {
        assert_eq!(specs(&load(sources().toml(text)).unwrap()), specs(&loaded));
    }
}

#[test]
fn the_schema_refuses_another_value_for_the_pool_and_its_instances() {
    let good = ["pools.journal = { max = 1, timing = true }", EVERY, "pools.io.max = 9"];
    let bad = [
        "pools.journal.max = 8",
        "pools.'app::journal'.Queue-Timeout = '1s'",
        "pools.'journal/a'.max = 8",
        "pools.journal.mxa = 1",
    ];
    assert_agree(&program(), &good, &bad);
    assert!(load(sources()).unwrap().schema().contains("fixed at src/main.rs:7"));
}
