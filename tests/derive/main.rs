//! The derives: what they declare, and what they refuse.

/// Implements `Task` for types whose work does not matter.
macro_rules! impl_task {
    ($($task:ty),+) => {$(
        impl pooltask::Task for $task {
            type Output = ();

            fn run(self, _: &pooltask::Context) {}
        }
    )+};
}

mod attribute;
mod limits;
mod listing;
mod types;

use pooltask::{Declaration, declarations};

/// The one listed pool called `name`.
#[track_caller]
fn listed(name: &str) -> &'static Declaration {
    let found = Vec::from_iter(declarations().iter().filter(|pool| pool.name() == name));
    assert_eq!(found.len(), 1, "pools called {name}: {found:?}");
    found[0]
}

/// Whether a `T` runs on `pool`.
fn runs_on<T: pooltask::PoolTask>(pool: &Declaration) -> bool {
    std::ptr::eq(T::DECLARATION, pool)
}

/// After changing a message, run with `TRYBUILD=overwrite` and read the diff.
#[test]
fn each_mistake_gives_its_message() {
    trybuild::TestCases::new().compile_fail("tests/derive/ui/*.rs");
}

/// Each case marks its mistakes with `// mistake`, so that overwriting cannot let an echo in.
#[test]
fn each_mistake_gives_exactly_one_error() -> std::io::Result<()> {
    for file in std::fs::read_dir("tests/derive/ui")? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let mistakes = std::fs::read_to_string(&path)?.matches("// mistake").count();
            let output = std::fs::read_to_string(path.with_extension("stderr"))?;
            let is_headline =
                |line: &&str| line.starts_with("error") || line.starts_with("warning");
            assert_eq!(output.lines().filter(is_headline).count(), mistakes, "{}", path.display());
        }
    }
    Ok(())
}
