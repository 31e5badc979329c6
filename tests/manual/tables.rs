//! The manual's tables and files say what the code does.

use std::fs;

use pooltask::{Key, Pool, Pools, TaskKey, ThreadPool};

const README: &str = include_str!("../../README.md");
const CONFIGURATION: &str = include_str!("../../docs/configuration.md");

/// The pool that the manual's files configure.
#[derive(Pool)]
struct Thumbnail;

#[test]
fn the_manuals_table_is_the_key_table() {
    let row = |key: Key| {
        format!("| `{key}` | {} | {} | {} |\n", key.doc(), key.values(), key.default_value())
    };
    let table = String::from_iter(Key::ALL.iter().copied().map(row));
    assert!(
        CONFIGURATION.contains(&format!("|---|\n{table}\n")),
        "the table should read:\n{table}"
    );
}

#[test]
fn the_manuals_table_for_task_types_is_their_key_table() {
    let row = |key: &Key| {
        let TaskKey { doc, values, default, .. } = key.for_tasks().unwrap();
        format!("| `{key}` | {doc} | {values} | {default} |\n")
    };
    let table = String::from_iter(Key::OF_TASKS.iter().map(row));
    assert!(
        CONFIGURATION.contains(&format!("|---|\n{table}\n")),
        "the table should read:\n{table}"
    );
}

#[test]
fn the_manuals_files_load_under_every_profile() {
    let blocks = CONFIGURATION.split("```toml").skip(1).filter_map(|rest| rest.split("```").next());
    let blocks = Vec::from_iter(blocks);
    assert!(!blocks.is_empty());
    for text in blocks {
        Pools::builder().cpus(8).toml(text).check().unwrap();
    }
}

#[test]
fn a_default_that_the_table_gives_as_a_value_is_the_real_one() {
    let literal = |key: Key| {
        let text = key.default_value().strip_prefix('`')?.strip_suffix('`')?;
        (!text.contains('`')).then_some((key.name(), text))
    };
    let defaults: Vec<_> = Key::ALL.iter().copied().filter_map(literal).collect();
    assert_eq!(defaults.len(), 12);
    let pool = ThreadPool::builder("io").build().unwrap();
    assert!(pool.reconfigure(defaults).unwrap().is_empty());
}

#[test]
fn the_readme_shows_the_table_that_its_pool_prints() {
    #[derive(Pool)]
    #[pool(core = 4, max = 16, queue = "bounded(100)", reject = "caller_runs")]
    struct WordCount;

    let pools = Pools::builder().env_from([("POOL_WORD_COUNT_MAX", "32")]).build().unwrap();
    let pool = pools.pool::<WordCount>();
    pool.submit(|| ()).unwrap().join().unwrap();
    assert!(README.contains(&format!("\n{pool}\n```")), "the table should read:\n{pool}");
}

#[test]
fn the_manual_says_that_a_quota_rounds_down() {
    let pools = Pools::builder().env_from([("POOL_CPUS", "1500m")]).build().unwrap();
    let example = format!("With a limit of `1500m`, `cpus` is {} ", pools.explain().cpus.value);
    let page = include_str!("../../docs/operating.md");
    assert!(page.contains("A quota rounds down") && page.contains(&example));
}

#[test]
fn the_readme_states_the_minimum_rust_version() {
    let manifest: toml::Table = include_str!("../../Cargo.toml").parse().unwrap();
    let version = manifest["workspace"]["package"]["rust-version"].as_str().unwrap();
    assert!(README.contains(&format!("Rust {version} or later")));
}

#[test]
fn the_architecture_page_names_every_module() {
    let page = include_str!("../../docs/architecture.md");
    for module in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../pool/src")).unwrap() {
        let name = module.unwrap().file_name().into_string().unwrap();
        let is_named = page.contains(&format!("`{name}`")) || page.contains(&format!("`{name}/`"));
        assert!(is_named || name == "lib.rs", "add {name} to architecture.md");
    }
}

#[test]
fn every_page_with_a_snippet_is_run() {
    for page in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap() {
        let page = page.unwrap();
        let name = page.file_name().into_string().unwrap();
        if name.ends_with(".md") && fs::read_to_string(page.path()).unwrap().contains("```rust") {
            assert!(include_str!("lib.rs").contains(&format!("/{name}")), "add {name} to lib.rs");
        }
    }
}
