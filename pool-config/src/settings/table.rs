//! One table of a pool's keys: the pool's own, or a task type's.

use crate::setting::Setting;
use crate::{Key, Origin, Settings, TaskSettings};

/// What `Changes`, the explanation and the template read, so that they treat both kinds alike.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub(crate) pool: &'a Settings,
    pub(crate) task: Option<&'a TaskSettings>,
}

impl Settings {
    pub(crate) fn own_table(&self) -> Table<'_> {
        Table { pool: self, task: None }
    }

    pub(crate) fn task_tables(&self) -> impl Iterator<Item = Table<'_>> {
        self.tasks.iter().map(|task| Table { pool: self, task: Some(task) })
    }
}

impl<'a> Table<'a> {
    pub(crate) fn keys(self) -> &'static [Key] {
        if self.task.is_some() { Key::OF_TASKS } else { Key::ALL }
    }

    pub(crate) fn task_name(self) -> Option<&'a str> {
        self.task.map(TaskSettings::name)
    }

    /// Every setting of a key, from the one in force to the weakest.
    pub(crate) fn history(self, key: Key) -> impl Iterator<Item = &'a Setting> {
        let stack = self.task.map_or(&self.pool.in_force, |task| &task.stack);
        stack.iter().rev().filter(move |setting| setting.key == key)
    }

    /// The value in force, as text that parses back to it.
    pub(crate) fn text(self, key: Key) -> String {
        let spec = self.pool.spec();
        self.task.map_or_else(|| spec.text(key), |task| task.text(key, spec))
    }

    pub(crate) fn origin(self, key: Key) -> Origin {
        self.history(key).next().map(|setting| setting.origin.clone()).unwrap_or_default()
    }

    /// Whether this is a task type whose value of the key is simply its pool's.
    pub(crate) fn follows_pool(self, key: Key) -> bool {
        self.task.is_some_and(|task| task.follows_pool(key))
    }

    /// Where the code fixes a key, if it does.
    #[cfg(feature = "load")]
    pub(crate) fn fixed_at(self, key: Key) -> Option<&'a Origin> {
        let fixed = &self.pool.identity.fixed;
        if self.task.is_some() { fixed.origin_for_tasks(key) } else { fixed.origin(key) }
    }

    /// Whether listings show the table. A type that declares its pool is sized by the pool's keys.
    #[cfg(feature = "load")]
    pub(crate) fn is_listed(self) -> bool {
        self.task.is_none_or(|task| !task.task_type().declares_pool || task.limits().has_own_keys())
    }
}
