//! The explanation and the template.

use pooltask_config::{Declared, Key, Loaded};
use serde_json::json;

use crate::fixtures::{load, pool, sources, specs, task_type};

fn layered() -> Loaded {
    let text = "pools.image_resize.max = 8\nprofile.prod.pools.image_resize.max = 64";
    let variables = [
        ("POOL_PROFILE", "prod"),
        ("POOL_CPUS", "4"),
        ("POOL_IMAGE_RESIZE_MAX", "cpus / 2"),
        ("POOL_SIZE", "1"),
    ];
    load(sources().toml(text).env_from(variables))
}

#[test]
fn the_explanation_gives_each_value_its_origin_and_what_it_overrode() {
    let loaded = layered();
    let text = loaded.explain(loaded.pools()).to_string();
    let expected = "\
files:    none
profile:  prod (POOL_PROFILE)
cpus:     4 (POOL_CPUS)
ignored:  POOL_SIZE

image_resize
  core           2             src/main.rs:7, from 4, capped by max
  max            2             POOL_IMAGE_RESIZE_MAX, from cpus / 2
                                 overrides 64 (<toml>:2)
                                 overrides 8 (<toml>:1)
                                 overrides 16 (src/main.rs:7)
  queue          bounded(100)  src/main.rs:7
  reject         abort         default
";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn an_unset_max_says_what_it_follows() {
    for (core, note, commented) in
        [("0", "from cpus", "cpus"), ("2 * cpus", "from core", "2 * cpus")]
    {
        let loaded = load(sources().set("io", "core", core));
        let io = &loaded.pools()[1];
        assert_eq!(io.explain().keys[1].note.as_deref(), Some(note));
        assert!(loaded.template([io]).contains(&format!("# max = \"{commented}\"")));
    }
}

#[test]
fn the_template_keeps_core_as_written_unless_max_contradicts_it() {
    for (max, core, line) in [(2, "4", "\ncore = 2 "), (2, "cpus", "\ncore = \"cpus\"")] {
        let loaded = load(sources().set("io", "core", core).set("io", "max", max));
        assert!(loaded.template(loaded.pools()).contains(line), "{line}");
    }
    let loaded = load(sources());
    assert!(loaded.template(loaded.pools()).contains("# core = \"cpus\""));
}

#[test]
fn the_explanation_serializes() {
    let loaded = layered();
    let json = serde_json::to_value(loaded.explain(loaded.pools())).unwrap();
    let max = &json["pools"][0]["keys"][1];
    assert_eq!(json["cpus"], json!({ "value": 4, "origin": "POOL_CPUS" }));
    assert_eq!((&max["key"], &max["value"]), (&json!("max"), &json!("2")));
    assert_eq!(max["overrode"][0], json!({ "value": "64", "origin": "<toml>:2" }));
}

/// A template with every commented setting switched on.
pub(crate) fn uncommented(template: &str) -> String {
    let switch_on =
        |text: String, key| text.replace(&format!("\n# {key} = "), &format!("\n{key} = "));
    Key::ALL.iter().copied().fold(template.to_owned(), switch_on)
}

#[test]
fn the_template_documents_each_pool_and_pins_only_what_was_configured() {
    let documented = Declared {
        doc: "Scales images.\n\n[pools.io]\rmax = 1\0",
        task_types: vec![task_type("app", "Thumbnail", &[])],
        ..pool("größe", &[("core", "2 * cpus")])
    };
    let declared = [documented, pool("io", &[]), Declared { line: 9, ..pool("io", &[]) }];
    let name = r#"a"b'c\d # e"#;
    let loaded =
        sources().set("größe", "thread_name", name).env_prefix("APP").load(&declared).unwrap();
    let template = loaded.template(loaded.pools());
    for part in [
        "# Scales images.\n#\n",
        "Tasks: Thumbnail.",
        "# core = \"2 * cpus\"",
        "APP_APP__IO__2_MAX",
    ] {
        assert!(template.contains(part), "no {part:?} in {template}");
    }
    for text in [uncommented(&template), template] {
        assert_eq!(specs(&sources().toml(text).load(&declared).unwrap()), specs(&loaded));
    }
}

#[test]
fn the_template_keeps_each_value_on_its_line() {
    let declared = [pool("io", &[("core", "2\n*\u{2028}cpus")])];
    let loaded = sources().load(&declared).unwrap();
    assert!(loaded.template(loaded.pools()).contains("# core = \"2 * cpus\""));
}

#[test]
fn a_doc_comment_reads_in_the_template_as_it_was_written() {
    let doc = "हिन्दी में 👩\u{200d}💻\nBob's\t\"pool\"\u{202e}";
    let loaded = sources().load(&[Declared { doc, ..pool("io", &[]) }]).unwrap();
    let template = loaded.template(loaded.pools());
    let expected = "# हिन्दी में 👩\u{200d}💻\n# Bob's    \"pool\"\\u{202e}\n";
    assert!(template.contains(expected) && template.contains("replace none"), "{template}");
}

#[test]
fn wide_characters_align_in_the_explanation_and_the_template() {
    let texts = |name: &str| {
        let loaded = load(sources().set("io", "thread_name", name));
        [loaded.explain(loaded.pools()).to_string(), loaded.template(loaded.pools())]
    };
    for length in [2, 9] {
        let drawn = texts(&"画".repeat(length)).map(|text| text.replace('画', "xx"));
        assert_eq!(drawn, texts(&"xx".repeat(length)));
    }
}
