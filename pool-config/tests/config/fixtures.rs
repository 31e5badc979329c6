//! Pools to configure, and ways to look at the result.

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use pooltask_config::{ConfigError, Declared, Loaded, Sources, Spec, TaskType};
use tempfile::TempDir;

pub(crate) fn pool(name: &'static str, attributes: &[(&'static str, &'static str)]) -> Declared {
    Declared {
        name,
        module_path: "app",
        file: "src/main.rs",
        line: 7,
        attributes: attributes.to_vec(),
        ..Declared::default()
    }
}

/// A task type that names its pool with `on`, declared in `module_path` at `src/tasks.rs:3`.
pub(crate) fn task_type(
    module_path: &'static str,
    name: &'static str,
    attributes: &'static [(&'static str, &'static str)],
) -> &'static TaskType {
    let (file, line) = ("src/tasks.rs", 3);
    Box::leak(Box::new(TaskType {
        name,
        module_path,
        file,
        line,
        type_name: None,
        declares_pool: false,
        attributes,
    }))
}

/// `image_resize`, declared as 4/16/bounded(100), and `io`, with nothing set.
pub(crate) fn program() -> [Declared; 2] {
    let sized = [("core", "4"), ("max", "16"), ("queue", "bounded(100)")];
    [pool("image_resize", &sized), pool("io", &[])]
}

/// No sources, on a machine with eight processors.
pub(crate) fn sources() -> Sources {
    Sources::new().cpus(8)
}

#[track_caller]
pub(crate) fn load(sources: Sources) -> Loaded {
    sources.load(&program()).unwrap()
}

#[track_caller]
pub(crate) fn spec<'a>(loaded: &'a Loaded, name: &str) -> &'a Spec {
    loaded.pools()[loaded.position(name).unwrap()].spec()
}

pub(crate) fn specs(loaded: &Loaded) -> Vec<Spec> {
    loaded.pools().iter().map(|pool| pool.spec().clone()).collect()
}

pub(crate) fn sizes(spec: &Spec) -> (usize, usize) {
    (spec.core(), spec.max())
}

/// Asserts that there is one problem for each list of phrases, in order, and that it has them all.
#[track_caller]
pub(crate) fn assert_problems<T: Debug>(outcome: Result<T, ConfigError>, expected: &[&[&str]]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.iter().len(), expected.len(), "{error}");
    for (problem, phrases) in error.iter().zip(expected) {
        for phrase in *phrases {
            assert!(problem.to_string().contains(phrase), "no {phrase:?} in: {problem}");
        }
    }
}

#[track_caller]
pub(crate) fn assert_refused(sources: Sources, phrases: &[&str]) {
    assert_problems(sources.load(&program()), &[phrases]);
}

/// A `pools.toml` that lasts as long as the directory returned with it.
pub(crate) fn file(contents: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("pools.toml");
    fs::write(&path, contents).unwrap();
    (directory, path)
}
