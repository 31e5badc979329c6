//! The manual says what the code does.

use pooltask_config::Key;

use crate::fixtures::{pool, sources};

const MANUAL: &str = include_str!("../../../docs/configuration.md");

#[test]
fn the_manuals_table_is_the_key_table() {
    let row = |key: Key| {
        format!("| `{key}` | {} | {} | {} |\n", key.doc(), key.values(), key.default_value())
    };
    let table = Key::ALL.map(row).concat();
    assert!(MANUAL.contains(&format!("|---|\n{table}\n")), "the table should read:\n{table}");
}

#[test]
fn the_manuals_files_load_under_every_profile() {
    let blocks: Vec<_> =
        MANUAL.split("```toml").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty());
    for text in blocks {
        sources().toml(text).check(&[pool("thumbnail", &[]), pool("io", &[])]).unwrap();
    }
}

#[test]
fn a_default_that_the_table_gives_as_a_value_is_the_real_one() {
    let loaded = sources().load(&[pool("io", &[])]).unwrap();
    let literal = |key: Key| {
        let text = key.default_value().strip_prefix('`')?.strip_suffix('`')?;
        (!text.contains('`')).then_some((key.name(), text))
    };
    let defaults: Vec<_> = Key::ALL.into_iter().filter_map(literal).collect();
    assert_eq!(defaults.len(), 8);
    let origin = pooltask_config::Origin::caller();
    assert!(loaded.pools()[0].reconfigured(defaults, origin).unwrap().1.is_empty());
}
