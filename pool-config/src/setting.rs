//! One key's text from one place.

use std::fmt::{self, Display, Formatter};

use crate::name::fold;
use crate::{Invalid, Key, Origin, Problem};

/// Which layer a setting is in. Later layers compare greater, and win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    /// The default of a key that is fixed without being given a value.
    Default,
    /// The attribute, or the builder of a pool that has none.
    Declaration,
    /// The builder of an instance.
    Instance,
    /// Files, variables and the rest, numbered from the weakest.
    #[cfg_attr(not(feature = "declare"), expect(dead_code))]
    Source(usize),
    /// For an instance: calls of `reconfigure` on its declared pool, numbered as they are there.
    Inherited(u64),
    /// Calls of `reconfigure`, numbered from the oldest.
    Override(u64),
}

/// One key's value from one place. The key accepts the text, at least for some number of
/// processors.
#[derive(Clone, Debug)]
pub(crate) struct Setting {
    /// For a task type's key, the type's position among those of the pool.
    pub(crate) task: Option<usize>,
    pub(crate) key: Key,
    pub(crate) text: String,
    pub(crate) origin: Origin,
    pub(crate) precedence: Precedence,
    /// Whether it was written under `*`, with no thought of this pool.
    pub(crate) is_for_every_pool: bool,
}

impl Setting {
    pub(crate) fn new(key: Key, text: String, origin: Origin, precedence: Precedence) -> Self {
        Self { task: None, key, text, origin, precedence, is_for_every_pool: false }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        matches!(self.precedence, Precedence::Inherited(_))
    }

    /// Whether the code that made the pool wrote it.
    pub(crate) fn is_declared(&self) -> bool {
        matches!(self.precedence, Precedence::Declaration | Precedence::Instance)
    }

    /// Whether both are for the same key of the same pool or task type.
    pub(crate) fn competes_with(&self, other: &Self) -> bool {
        (self.task, self.key) == (other.task, other.key)
    }

    pub(crate) fn is_override(&self) -> bool {
        matches!(self.precedence, Precedence::Override(_))
    }
}

/// A key as a pool's table knows it: `max`, or `tasks.report.max` for a task type's.
#[derive(Clone, Copy)]
pub(crate) struct KeyPath<'a> {
    pub(crate) task: Option<&'a str>,
    pub(crate) key: Key,
}

impl<'a> KeyPath<'a> {
    /// Only the pool can tell whether the task type exists, so that is left to the caller.
    pub(crate) fn parse(name: &'a str) -> Result<Self, Invalid> {
        let mut parts = name.splitn(3, '.');
        if parts.next().map(fold).as_deref() != Some("tasks") {
            return Ok(Self { task: None, key: Key::parse(name)? });
        }
        let advice = "name a task type and its key, as in `tasks.report.rate`";
        let (task, key) = parts.next().zip(parts.next()).ok_or(Invalid(advice.to_owned()))?;
        Ok(Self { task: Some(task), key: Key::parse_for_task(key)? })
    }

    /// The path that `name` spells, and the text to keep for it, if the key accepts that text.
    pub(crate) fn with_text(name: &'a str, text: &str) -> Result<(Self, String), Invalid> {
        let path = Self::parse(name)?;
        match path.task {
            Some(_) => path.key.check_for_task(text)?,
            None => path.key.check(text)?,
        }
        Ok((path, text.trim().to_owned()))
    }
}

impl Display for KeyPath<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.task {
            Some(task) => write!(f, "tasks.{task}.{}", self.key),
            None => self.key.fmt(f),
        }
    }
}

/// The problem with a key that one layer sets at two places.
pub(crate) fn set_twice(key: Key, first: &Origin, second: &Origin) -> Problem {
    Problem::at(second, format_args!("`{key}` is set twice, here and at {first}; keep one"))
}

/// The setting in force for a key, in a stack that runs from the weakest to the strongest and is
/// all of one pool or all of one task type.
pub(crate) fn winner(stack: &[Setting], key: Key) -> Option<&Setting> {
    stack.iter().rfind(|setting| setting.key == key)
}
