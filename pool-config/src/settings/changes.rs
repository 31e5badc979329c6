//! What a reload or a reconfiguration did.

use std::fmt::{self, Display, Formatter};
use std::{iter, slice};

use super::Table;
use crate::escape::Escaped;
use crate::key::Reach;
use crate::setting::{KeyPath, Precedence, Setting};
use crate::{Grow, Key, Origin, Settings, Spec, duration_text};

/// One key whose value in force has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "load", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Change {
    /// The pool's name.
    pub pool: String,
    /// The task type's name, if the key is a task type's.
    pub task: Option<String>,
    /// The key.
    pub key: Key,
    /// The value before.
    pub old: String,
    /// The value now.
    pub new: String,
    /// Where the new value came from.
    pub origin: Origin,
    /// Whether threads that have already started keep the old value.
    pub new_threads_only: bool,
    /// For a higher `max` that starts no thread by itself: when it does, and how to get one sooner.
    pub takes_effect: Option<String>,
}

impl Change {
    fn between(before: Table<'_>, after: Table<'_>, key: Key) -> Option<Self> {
        let (old, new) = (before.text(key), after.text(key));
        // A change to a pool's value is not repeated for each task type that follows it.
        if old == new || before.follows_pool(key) && after.follows_pool(key) {
            return None;
        }
        let (was, spec) = (before.pool.spec(), after.pool.spec());
        // A capped `core` has the value of `max`, and so its origin.
        let capped = key == Key::Core && spec.core_capped_from().is_some();
        let is_pools_max = key == Key::Max && after.task.is_none();
        Some(Self {
            pool: after.pool.name().to_owned(),
            task: after.task_name().map(str::to_owned),
            key,
            old,
            new,
            origin: after.origin(if capped { Key::Max } else { key }),
            new_threads_only: key.reach() == Reach::NewThreads,
            takes_effect: is_pools_max.then(|| when_max_takes_effect(was, spec)).flatten(),
        })
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { pool, task, key, old, new, origin, new_threads_only, takes_effect } = self;
        let key = KeyPath { task: task.as_deref(), key: *key };
        let (pool, old, new) = (Escaped(pool), Escaped(old), Escaped(new));
        let reach = if *new_threads_only { ", for new threads" } else { "" };
        write!(f, "{pool}: {key} {old} -> {new} ({origin}){reach}")?;
        takes_effect.iter().try_for_each(|when| write!(f, ", {when}"))
    }
}

/// When a raised `max` adds threads, unless that is as soon as there are tasks for them.
fn when_max_takes_effect(before: &Spec, after: &Spec) -> Option<String> {
    let adds_threads_beyond_core = after.max() > before.max().max(after.core());
    if !adds_threads_beyond_core || after.grow() != Grow::QueueFirst {
        return None;
    }
    let patience = after.queue_timeout().map(|timeout| duration_text(timeout / 2));
    let when = match (after.queue().bound(), patience) {
        (Some(0), _) => return None,
        (Some(bound), None) => format!("once the queue of {bound} is full"),
        (Some(bound), Some(wait)) => {
            format!("once the queue of {bound} is full or a task has waited {wait}")
        }
        (None, Some(wait)) => format!("once a task has waited {wait}"),
        (None, None) => "once the queue is full, which an unbounded one never is".to_owned(),
    };
    Some(format!("{when}; for threads sooner, raise `core` or set `grow` to `eager`"))
}

/// A value from a file or another source that has no effect, because a stronger one sets its key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "load", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Hidden {
    /// The pool's name.
    pub pool: String,
    /// The task type's name, if the key is a task type's.
    pub task: Option<String>,
    /// The key.
    pub key: Key,
    /// The value that has no effect.
    pub value: String,
    /// Where it came from.
    pub origin: Origin,
    /// The value in force.
    pub in_force: String,
    /// Where the value in force came from.
    pub hidden_by: Origin,
    /// Whether only `reconfigure` hides the value, so that `reset` would put it in force.
    pub until_reset: bool,
}

impl Hidden {
    /// The values of a key that lose to a stronger one. A value that only `reconfigure` hides is
    /// reported at every change, and any other only when it first appears.
    fn between(before: Table<'_>, after: Table<'_>, key: Key) -> impl Iterator<Item = Self> {
        let is_configured = |setting: &Setting| matches!(setting.precedence, Precedence::Source(_));
        let mut history = after.history(key);
        let top = history.next();
        history.enumerate().filter_map(move |(rank, lost)| {
            let top = top.filter(|top| is_configured(lost) && top.text != lost.text)?;
            let until_reset = rank == 0 && (top.is_override() || top.is_inherited());
            let is_new =
                !before.history(key).any(|old| is_configured(old) && old.text == lost.text);
            (until_reset || is_new).then(|| Self {
                pool: after.pool.name().to_owned(),
                task: after.task_name().map(str::to_owned),
                key,
                value: lost.text.clone(),
                origin: lost.origin.clone(),
                in_force: after.text(key),
                hidden_by: top.origin.clone(),
                until_reset,
            })
        })
    }
}

impl Display for Hidden {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { pool, task, key, value, origin, in_force, hidden_by, until_reset } = self;
        let key = KeyPath { task: task.as_deref(), key: *key };
        let (pool, value, in_force) = (Escaped(pool), Escaped(value), Escaped(in_force));
        let (from, until) =
            if *until_reset { (" from reconfigure", " until reset") } else { ("", "") };
        write!(f, "{pool}: {key} = {in_force}{from} ({hidden_by}) hides {value} ({origin}){until}")
    }
}

/// What a reload or a reconfiguration did. It prints a line for each change and each hidden value.
///
/// Collect or extend it to join the changes of several pools.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "load", derive(serde::Serialize))]
pub struct Changes {
    changed: Vec<Change>,
    hidden: Vec<Hidden>,
}

impl Changes {
    pub(super) fn between(before: &Settings, after: &Settings) -> Self {
        let mut changes = Self::default();
        let own = iter::once((before.own_table(), after.own_table()));
        for (before, after) in own.chain(before.task_tables().zip(after.task_tables())) {
            for &key in after.keys() {
                changes.changed.extend(Change::between(before, after, key));
                changes.hidden.extend(Hidden::between(before, after, key));
            }
        }
        changes
    }

    /// Whether every value in force is as it was. Some may still be [`hidden`](Self::hidden).
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    /// How many values changed.
    #[must_use]
    pub fn len(&self) -> usize {
        self.changed.len()
    }

    /// The values that changed.
    pub fn iter(&self) -> slice::Iter<'_, Change> {
        self.changed.iter()
    }

    /// The configured values that `reconfigure` hides, and new ones that a stronger source hides.
    #[must_use]
    pub fn hidden(&self) -> &[Hidden] {
        &self.hidden
    }

    /// Adds another pool's changes to these.
    pub fn append(&mut self, other: Self) {
        self.changed.extend(other.changed);
        self.hidden.extend(other.hidden);
    }
}

impl Extend<Changes> for Changes {
    fn extend<I: IntoIterator<Item = Changes>>(&mut self, others: I) {
        others.into_iter().for_each(|other| self.append(other));
    }
}

impl FromIterator<Changes> for Changes {
    fn from_iter<I: IntoIterator<Item = Changes>>(parts: I) -> Self {
        let mut all = Self::default();
        all.extend(parts);
        all
    }
}

impl IntoIterator for Changes {
    type Item = Change;
    type IntoIter = std::vec::IntoIter<Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.changed.into_iter()
    }
}

impl<'a> IntoIterator for &'a Changes {
    type Item = &'a Change;
    type IntoIter = slice::Iter<'a, Change>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Display for Changes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let changed = self.changed.iter().map(Change::to_string);
        let lines: Vec<_> = changed.chain(self.hidden.iter().map(Hidden::to_string)).collect();
        if lines.is_empty() { f.write_str("no changes") } else { f.write_str(&lines.join("\n")) }
    }
}
