//! The layout of a file: `[pools.NAME]` and `[profile.PROFILE.pools.NAME]`.

use std::convert::identity;

use super::catalog::{Catalog, Miss, Target};
use super::layers::{Layers, Section};
use super::tree::{Entry, Node};
use crate::error::MAX_SHOWN;
use crate::escape::Quoted;
use crate::grammar::Syntax;
use crate::name::{did_you_mean, fold};
use crate::{Invalid, Key, Origin, Problem, nearest};

/// Takes one source's settings into the layers.
pub(super) struct Document<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) layers: &'a mut Layers,
    pub(super) problems: &'a mut Vec<Problem>,
    pub(super) source: usize,
}

impl Document<'_> {
    pub(super) fn read(&mut self, root: &[Entry]) {
        self.section(root, None);
    }

    /// Takes a setting that stands alone, as a flag gives it.
    pub(super) fn set(&mut self, pool: &str, key: &str, text: &str, origin: &Origin) {
        let target = self.target(pool, origin, "");
        let section = Section { source: self.source, profile: None };
        self.problems.extend(self.layers.add(section, target, (key, text), origin.clone()).err());
    }

    fn section(&mut self, entries: &[Entry], profile: Option<&str>) {
        let section = Section { source: self.source, profile };
        for entry in entries {
            match (fold(&entry.name).as_str(), profile) {
                ("pools", _) => {
                    for pool in self.table(entry, "write `[pools.NAME]` above each pool's keys") {
                        self.pool(pool, section);
                    }
                }
                ("profile", None) => self.profiles(entry),
                _ => self.stray(entry, profile),
            }
        }
    }

    fn profiles(&mut self, entry: &Entry) {
        let advice = "write `[profile.PROFILE.pools.NAME]`, and select it from the environment";
        for profile in self.table(entry, advice) {
            self.layers.scope(Some(&profile.name));
            let entries = self.table(profile, advice);
            self.section(entries, Some(&profile.name));
        }
    }

    fn stray(&mut self, entry: &Entry, profile: Option<&str>) {
        let (known, home): (&[_], _) = match profile {
            None => (&["pools", "profile"], "[pools.NAME]"),
            Some(_) => (&["pools"], "[profile.PROFILE.pools.NAME]"),
        };
        let advice = nearest(&entry.name, known.iter().copied())
            .map_or_else(|| format!("a pool's keys go under `{home}`"), did_you_mean);
        self.report(&entry.origin, format!("unexpected {}; {advice}", Quoted(&entry.name)));
    }

    fn pool(&mut self, pool: &Entry, section: Section<'_>) {
        let advice = "write `[pools.NAME]` above a pool's keys, or `[pools.\"*\"]` for every pool";
        let Node::Table(entries) = &pool.node else {
            self.table(pool, advice);
            return;
        };
        let (marks, keys): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| fold(&entry.name) == "optional");
        let absent = matches!(self.catalog.target(&pool.name), Err(Miss::Unknown));
        let target = if self.is_optional(&marks) && absent {
            None
        } else {
            let advice = " (a table with `optional = true` may name a pool of another program)";
            self.target(&pool.name, &pool.origin, advice)
        };
        for Entry { name, origin, node } in keys {
            let added = match node {
                Node::Text(text) => self.layers.add(section, target, (name, text), origin.clone()),
                Node::Table(_) | Node::List => {
                    self.layers.note_refused(target, name);
                    Err(Key::parse(name).map_or_else(identity, not_one_value).at(origin))
                }
            };
            self.problems.extend(added.err());
        }
    }

    /// After a mistake in the mark the table counts as optional, so that it is one problem.
    fn is_optional(&mut self, marks: &[&Entry]) -> bool {
        let Some(last) = marks.last() else { return false };
        if let ([_], Node::Text(text)) = (marks, &last.node)
            && let Ok(optional) = bool::parse(text.trim(), None)
        {
            return optional;
        }
        self.report(&last.origin, "write `optional` once, as `true` or `false`".to_owned());
        true
    }

    fn target(&mut self, name: &str, origin: &Origin, hint: &str) -> Option<Target> {
        let message = match self.catalog.target(name) {
            Ok(target) => return Some(target),
            Err(Miss::Ambiguous(invalid)) => invalid.to_string(),
            // A suggestion searches every pool, and this one would not be printed.
            Err(Miss::Unknown) if self.problems.len() >= MAX_SHOWN => {
                format!("unknown pool {}", Quoted(name))
            }
            Err(Miss::Unknown) => {
                format!("unknown pool {}; {}{hint}", Quoted(name), self.catalog.advice(name))
            }
        };
        self.report(origin, message);
        None
    }

    fn table<'e>(&mut self, entry: &'e Entry, advice: &str) -> &'e [Entry] {
        if let Node::Table(entries) = &entry.node {
            return entries;
        }
        self.report(&entry.origin, format!("{} is not a table; {advice}", Quoted(&entry.name)));
        &[]
    }

    fn report(&mut self, origin: &Origin, message: String) {
        self.problems.push(Problem::at(origin, message));
    }
}

fn not_one_value(key: Key) -> Invalid {
    Invalid(format!("`{key}` takes one value; write {}", key.values()))
}
