//! Task types as the program declares them, and their names within one pool.

use std::hash::{Hash, Hasher};
use std::ptr;

use crate::Invalid;
use crate::directory::{Directory, LookupError};
use crate::escape::Quoted;
use crate::name::{choices, did_you_mean};

/// What a derive says about one task type, in a `static` that all its instantiations share.
///
/// The address is the type's identity: two are equal only if they are the same `static`.
#[derive(Debug, Default)]
pub struct TaskType {
    /// The name in Rust, without a path or type parameters.
    pub name: &'static str,
    /// The declaring module, starting with its crate.
    pub module_path: &'static str,
    /// The declaring file.
    pub file: &'static str,
    /// The line in that file.
    pub line: u32,
    /// Gives the compiler's name for the type. A generic type has no single name, so for one this
    /// names the marker struct `__Beside`, which the derive puts in the same module.
    pub type_name: Option<fn() -> &'static str>,
    /// Whether the type declares its pool, and does not name one with `on`.
    pub declares_pool: bool,
    /// The type's own limits in the attribute, as `(key, text)`.
    pub attributes: &'static [(&'static str, &'static str)],
}

impl TaskType {
    /// What [`std::any::type_name`] gives for the type, without any type parameters.
    #[must_use]
    pub fn path(&self) -> String {
        let name = self.type_name.map_or(self.name, |name| name());
        match name.strip_suffix("_::__Beside") {
            Some(scope) => format!("{scope}{}", self.name),
            None => name.to_owned(),
        }
    }
}

impl PartialEq for TaskType {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for TaskType {}

impl Hash for TaskType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}

#[cfg(feature = "declare")]
impl TaskType {
    /// The name in snake case, after its module's path.
    pub(crate) fn qualified_name(&self) -> String {
        format!("{}::{}", self.module_path, crate::snake_case(self.name))
    }
}

/// The task types that run on one pool. A setting refers to a type by its position here.
#[derive(Debug, Default)]
pub(crate) struct TaskTypes {
    pub(crate) list: Vec<&'static TaskType>,
    pub(crate) names: Directory,
}

impl TaskTypes {
    #[cfg(feature = "declare")]
    pub(crate) fn new(list: &[&'static TaskType]) -> Self {
        let named = list.iter().map(|task| crate::directory::Named {
            name: crate::snake_case(task.name),
            qualified: task.qualified_name(),
            place: (task.file, task.line),
        });
        Self { list: list.to_vec(), names: Directory::new("task types", &Vec::from_iter(named)) }
    }

    /// The position of the type that `name` spells.
    pub(crate) fn find(&self, name: &str) -> Result<usize, Invalid> {
        self.names.find(name).map_err(|error| {
            if let LookupError::Ambiguous(invalid) = error {
                return invalid;
            }
            let advice = match self.names.nearest(name) {
                Some(task) => did_you_mean(self.names.label(task)),
                None if self.list.is_empty() => "no type names this pool with `on`".to_owned(),
                None => choices(self.names.labels()),
            };
            Invalid(format!("unknown task type {}; {advice}", Quoted(name)))
        })
    }
}
