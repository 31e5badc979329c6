//! A pool as the program declares it.

use crate::{Origin, TaskType};

/// What a derive says about one pool.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// The type's name in snake case, or the one that `name` gives.
    pub name: &'static str,
    /// Whether the attribute gave the name.
    pub explicit_name: bool,
    /// The declaring module, starting with its crate.
    pub module_path: &'static str,
    /// The declaring file.
    pub file: &'static str,
    /// The line in that file.
    pub line: u32,
    /// The type's doc comment.
    pub doc: &'static str,
    /// The task types that run on the pool.
    pub task_types: Vec<&'static TaskType>,
    /// The attribute's settings, as `(key, text)`.
    pub attributes: Vec<(&'static str, &'static str)>,
    /// The keys that the attribute fixes.
    pub fixed: Vec<&'static str>,
}

impl Declared {
    pub(super) fn origin(&self) -> Origin {
        Origin::line(self.file, self.line as usize)
    }

    pub(super) fn qualified_name(&self) -> String {
        format!("{}::{}", self.module_path, self.name)
    }

    pub(super) fn crate_name(&self) -> &'static str {
        self.module_path.split_once("::").map_or(self.module_path, |(name, _)| name)
    }
}
