//! Why each pool has the values that it has.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::loaded::names;
use super::{Loaded, Sourced};
use crate::escape::{Escaped, listed};
use crate::settings::Table;
use crate::{Grow, Key, Origin, Settings, padding, width};

/// What was loaded, and why every pool has the values that it has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The files that were read, from the weakest to the strongest.
    pub files: Vec<String>,
    /// The selected profile.
    pub profile: Option<Sourced<String>>,
    /// What `cpus` stands for.
    pub cpus: Sourced<usize>,
    /// Variables that have the prefix and mean nothing here. Their values are never shown.
    pub ignored_variables: Vec<String>,
    /// Tables such as `store/orders` that match no live instance: one not yet made, or a misspelt name.
    pub unmatched_tables: Vec<String>,
    /// The pools.
    pub pools: Vec<PoolExplanation>,
}

/// Why one pool has the values that it has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PoolExplanation {
    /// The pool's name.
    pub name: String,
    /// Every key, in the order of [`Key::ALL`].
    pub keys: Vec<KeyExplanation>,
    /// The task types that name the pool with `on`, and any other that has keys of its own.
    pub tasks: Vec<TaskExplanation>,
}

/// Why one task type has the limits that it has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskExplanation {
    /// The type's name in configuration.
    pub name: String,
    /// Every key, in the order of [`Key::OF_TASKS`].
    pub keys: Vec<KeyExplanation>,
}

/// Why one key has its value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeyExplanation {
    /// The key.
    pub key: Key,
    /// The value in force.
    pub value: String,
    /// Where the setting in force came from.
    pub origin: Origin,
    /// How the value follows from that setting, where it is not simply its text.
    pub note: Option<String>,
    /// Where the code fixes the key, so that no other source can change it.
    pub fixed: Option<Origin>,
    /// The settings that lost, from the strongest to the weakest.
    pub overrode: Vec<Sourced<String>>,
}

impl Loaded {
    /// Why each of `pools` has its values. Pass [`pools`](Self::pools), or what they have become.
    pub fn explain(&self, pools: impl IntoIterator<Item = impl Borrow<Settings>>) -> Explanation {
        let pools = Vec::from_iter(pools);
        let live = BTreeSet::from_iter(pools.iter().filter_map(|it| Some(it.borrow().table()?.1)));
        let tables = self.tables.iter().flat_map(|tables| tables.keys());
        Explanation {
            files: names(&self.files),
            profile: self.profile.clone(),
            cpus: self.cpus.clone(),
            ignored_variables: self.ignored.clone(),
            unmatched_tables: tables.filter(|it| !live.contains(it.as_str())).cloned().collect(),
            pools: pools.iter().map(|pool| pool.borrow().explain()).collect(),
        }
    }
}

impl Settings {
    /// Each key's value in force, its origin, and what it overrode.
    pub fn explain(&self) -> PoolExplanation {
        let tasks = self.task_tables().filter(|table| table.is_listed()).filter_map(|table| {
            Some(TaskExplanation { name: table.task_name()?.to_owned(), keys: explain(table) })
        });
        let (name, keys) = (self.name().to_owned(), explain(self.own_table()));
        PoolExplanation { name, keys, tasks: tasks.collect() }
    }
}

fn explain(table: Table<'_>) -> Vec<KeyExplanation> {
    let keys = table.keys().iter().map(|&key| KeyExplanation {
        key,
        value: table.text(key),
        origin: table.origin(key),
        note: note(table, key),
        fixed: table.fixed_at(key).cloned(),
        overrode: (table.history(key).skip(1))
            .map(|lost| Sourced { value: lost.text.clone(), origin: lost.origin.clone() })
            .collect(),
    });
    keys.collect()
}

fn note(table: Table<'_>, key: Key) -> Option<String> {
    let spec = table.pool.spec();
    let written = match (table.history(key).next(), key) {
        (Some(setting), _) => &setting.text,
        (None, _) if table.follows_pool(key) => "the pool",
        (None, Key::Queue) if table.task.is_some() => "half of the pool's bound",
        (None, Key::Core) if spec.grow() == Grow::Auto => "grow = auto",
        (None, Key::Core) => "cpus",
        (None, Key::Max) if spec.core() == 0 => "cpus",
        (None, Key::Max) => "core",
        (None, _) => return None,
    };
    if key == Key::Core && spec.core_capped_from().is_some() {
        return Some(format!("from {written}, capped by max"));
    }
    (written != table.text(key)).then(|| format!("from {written}"))
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let profile = self.profile.as_ref().map(Sourced::to_string);
        writeln!(f, "files:    {}", listed(&self.files))?;
        writeln!(f, "profile:  {}", profile.as_deref().unwrap_or("none"))?;
        writeln!(f, "cpus:     {}", self.cpus)?;
        write!(f, "ignored:  {}", listed(&self.ignored_variables))?;
        if !self.unmatched_tables.is_empty() {
            write!(f, "\ntables with no live instance: {}", listed(&self.unmatched_tables))?;
        }
        self.pools.iter().try_for_each(|pool| write!(f, "\n\n{pool}"))
    }
}

impl Display for PoolExplanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Escaped(&self.name))?;
        write_rows(&self.keys, "  ", f)?;
        self.tasks.iter().try_for_each(|task| {
            write!(f, "\n  tasks.{}", Escaped(&task.name))?;
            write_rows(&task.keys, "    ", f)
        })
    }
}

fn write_rows(keys: &[KeyExplanation], indent: &str, f: &mut Formatter<'_>) -> fmt::Result {
    let values: Vec<_> = keys.iter().map(|key| Escaped(&key.value).to_string()).collect();
    let key_width = keys.iter().map(|key| key.key.name().len()).max().unwrap_or(0);
    let columns = values.iter().map(|value| width(value)).max().unwrap_or(0);
    for (row, value) in keys.iter().zip(values) {
        let padding = padding(&value, columns);
        write!(f, "\n{indent}{:key_width$}  {value}{padding}  {}", row.key, row.origin)?;
        if let Some(note) = &row.note {
            write!(f, ", {}", Escaped(note))?;
        }
        match &row.fixed {
            Some(origin) if *origin == row.origin => f.write_str(", fixed")?,
            Some(origin) => write!(f, ", fixed at {origin}")?,
            None => {}
        }
        for lost in &row.overrode {
            write!(f, "\n{indent}{:key_width$}  {:columns$}    overrides {lost}", "", "")?;
        }
    }
    Ok(())
}
