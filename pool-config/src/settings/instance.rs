//! The settings of an instance: a pool that is made from a declaration while the program runs.

use std::sync::Arc;

use super::calls::Validator;
use super::{Calls, Changes, Identity, Settings, in_order};
use crate::escape::Escaped;
use crate::setting::{Precedence, Setting};
use crate::{ConfigError, Key, MAX_THREADS, MAX_VALUE_BYTES, Origin};

impl Settings {
    /// An instance of this pool, whose declaration is at `position`. `table` is the stack that the
    /// sources give the instance, if any of them names it.
    pub(crate) fn instance(
        &self,
        (position, name): (usize, &str),
        table: Option<&[Setting]>,
        calls: &Calls,
    ) -> Result<Self, ConfigError> {
        let task_types = &self.identity.task_types;
        let (mut validator, mut fixed) = (Validator::new(task_types), self.identity.fixed.clone());
        let own = validator.layer(calls, Precedence::Instance, &mut fixed);
        let stack = in_order(table.unwrap_or(&self.stack).iter().chain(&own));
        let name = format!("{}/{name}", self.name());
        let identity = Identity {
            label: label(&name),
            instance: Some((position, name.clone())),
            name,
            fixed,
            task_types: Arc::clone(task_types),
        };
        validator.finish(Self::resolve(identity, stack, self.cpus))
    }

    /// Checks an instance's table at load, before the instance exists. A `core` above the
    /// declaration's `max` is not yet a mistake, since the instance's builder may raise `max`.
    pub(crate) fn check_table(
        &self,
        instance: (usize, &str),
        table: &[Setting],
    ) -> Result<(), ConfigError> {
        let largest = (Key::Max.to_string(), MAX_THREADS.to_string(), Origin::default());
        let settings = Vec::from_iter(self.fixed_at(Key::Max).is_none().then_some(largest));
        self.instance(instance, Some(table), &Calls { settings, fixed: Vec::new() }).map(drop)
    }

    /// These settings of an instance, rebuilt on what its declaration and its table say after a
    /// reload.
    pub(crate) fn rebased_instance(
        &self,
        declaration: &Self,
        table: Option<&[Setting]>,
    ) -> Result<(Self, Changes), ConfigError> {
        self.rebased_on(table.unwrap_or(&declaration.stack), declaration.cpus)
    }

    /// For an instance: the position of its declaration, and the name of its table.
    pub(crate) fn table(&self) -> Option<(usize, &str)> {
        self.identity.instance.as_ref().map(|(position, table)| (*position, table.as_str()))
    }

    /// The same settings, under a name that tells an instance from its namesakes.
    #[must_use]
    pub fn listed_as(mut self, name: String) -> Self {
        self.identity.name = name;
        self
    }
}

/// An instance's name may be any text, but its default `thread_name` must be a valid value of that
/// key.
fn label(name: &str) -> String {
    let mut label = Escaped(name).to_string();
    let end = (0..=MAX_VALUE_BYTES).rfind(|&end| label.is_char_boundary(end)).unwrap_or(0);
    label.truncate(label[..end].trim_end().len());
    label
}
