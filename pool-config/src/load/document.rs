//! The layout of a figment's tables: `[pools.NAME]` and `[profile.PROFILE.pools.NAME]`.

use std::convert::identity;

use figment::value::{Dict, Value};
use figment::{Figment, Metadata, Profile, Provider};

use super::draft::Draft;
use super::layers::Section;
use super::metadata::{self, Position};
use super::serialize::Scalar;
use crate::escape::{Escaped, Quoted};
use crate::grammar::Syntax;
use crate::name::{did_you_mean, fold};
use crate::{Invalid, Key, Origin, Problem, nearest};

/// Whose the keys beside `pools` and `profile` are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherKeys {
    /// The document is ours alone, so they are mistakes.
    Refuse,
    /// They are the application's.
    Ignore,
}

/// Adds a provider's settings to the draft, as one source. `call` is where it was named.
pub(super) fn read(draft: &mut Draft, figment: &Figment, other_keys: OtherKeys, call: &Origin) {
    let (root, profiles) = match (figment.find_value(""), figment.data()) {
        (Ok(root), Ok(profiles)) => (root.into_dict().unwrap_or_default(), profiles),
        (Err(errors), _) | (_, Err(errors)) => {
            let problem = |error: figment::Error| Problem::at(call, Escaped(&error.to_string()));
            return draft.report_unread(errors.into_iter().map(problem));
        }
    };
    let base = draft.layers.next_source();
    let mut document = Document { draft, figment, other_keys };
    document.root(&root, base);

    // figment's own profiles are ours too. The one that it has selected is already in `root`.
    for (profile, tables) in profiles.iter().filter(|(profile, _)| profile.is_custom()) {
        let name = profile.as_str().as_str();
        document.draft.layers.scope(Some(name));
        if profile != figment.profile() {
            let tables = without(tables, profiles.get(&Profile::Global));
            document.profile(document.entries(&tables, &[name]), base.in_profile(name));
        }
    }
}

/// A profile's values, less those that figment's `global` profile overrides.
fn without(profile: &Dict, global: Option<&Dict>) -> Dict {
    let kept = profile.iter().filter_map(|(name, value)| {
        let value = match (value, global.and_then(|global| global.get(name))) {
            (_, None) => value.clone(),
            (Value::Dict(tag, table), Some(Value::Dict(_, global))) => {
                Value::Dict(*tag, without(table, Some(global)))
            }
            (_, Some(_)) => return None,
        };
        Some((name.clone(), value))
    });
    kept.collect()
}

/// One key of a table.
struct Entry<'a> {
    name: &'a str,
    /// The names from the root down to this one.
    path: Vec<&'a str>,
    value: &'a Value,
    origin: Origin,
    position: Option<Position>,
}

impl Entry<'_> {
    fn is(&self, word: &str) -> bool {
        fold(self.name) == word
    }

    /// A string, a number or a boolean, as text. The key's parser decides what it means.
    fn text(&self) -> Option<String> {
        match self.value {
            Value::Dict(..) | Value::Array(..) => None,
            Value::String(_, text) => Some(text.clone()),
            other => Some(other.deserialize::<Scalar>().map_or(String::new(), |s| s.to_string())),
        }
    }
}

struct Document<'a> {
    draft: &'a mut Draft,
    figment: &'a Figment,
    other_keys: OtherKeys,
}

impl Document<'_> {
    fn root(&mut self, root: &Dict, base: Section<'_>) {
        for entry in self.entries(root, &[]) {
            if entry.is("pools") {
                self.pools(&entry, base);
            } else if entry.is("profile") {
                self.profiles(&entry, base);
            } else {
                self.other_key(&entry, &["pools", "profile"], "[pools.NAME]");
            }
        }
    }

    fn profiles(&mut self, entry: &Entry<'_>, base: Section<'_>) {
        let advice = "write `[profile.PROFILE.pools.NAME]`, and select it from the environment";
        // An application may use `profile` for something other than tables.
        let other_keys = self.other_keys;
        let is_ours =
            |entry: &Entry<'_>| other_keys == OtherKeys::Refuse || entry.value.as_dict().is_some();
        let profiles = is_ours(entry).then(|| self.table(entry, advice)).flatten();
        for profile in profiles.into_iter().flatten().filter(is_ours) {
            self.draft.layers.scope(Some(profile.name));
            let entries = self.table(&profile, advice).unwrap_or_default();
            self.profile(entries, base.in_profile(profile.name));
        }
    }

    fn profile(&mut self, entries: Vec<Entry<'_>>, section: Section<'_>) {
        for entry in entries {
            if entry.is("pools") {
                self.pools(&entry, section);
            } else {
                self.other_key(&entry, &["pools"], "[profile.PROFILE.pools.NAME]");
            }
        }
    }

    fn other_key(&mut self, entry: &Entry<'_>, known: &[&str], home: &str) {
        if self.other_keys == OtherKeys::Refuse {
            let advice = nearest(entry.name, known.iter().copied())
                .map_or_else(|| format!("a pool's keys go under `{home}`"), did_you_mean);
            self.draft
                .report(&entry.origin, format!("unexpected {}; {advice}", Quoted(entry.name)));
        }
    }

    fn pools(&mut self, pools: &Entry<'_>, section: Section<'_>) {
        let entries = self.table(pools, "write `[pools.NAME]` above each pool's keys");
        entries.iter().flatten().for_each(|pool| self.pool(pool, section));
    }

    fn pool(&mut self, pool: &Entry<'_>, section: Section<'_>) {
        let advice = "write `[pools.NAME]` above a pool's keys, or `[pools.\"*\"]` for every pool";
        let Some(entries) = self.table(pool, advice) else { return };
        let (marks, keys): (Vec<_>, _) =
            entries.into_iter().partition(|entry| entry.is("optional"));
        let absent = self.draft.catalog.lacks(pool.name);
        let target = if self.is_optional(&marks) && absent {
            None
        } else {
            let hint = " (a table with `optional = true` may name a pool of another program)";
            self.draft.target(pool.name, &pool.origin, hint)
        };
        for key in keys {
            let provider = self.figment.get_metadata(key.value.tag());
            let is_variable = provider.is_some_and(|provider| provider.name == metadata::VARIABLES);
            let section = if is_variable { section.of_variables() } else { section };
            let added = match key.text() {
                Some(text) => {
                    self.draft.layers.add(section, target, (key.name, &text), &key.origin)
                }
                None => {
                    self.draft.layers.note_refused(target, key.name);
                    Err(Key::parse(key.name).map_or_else(identity, not_one_value).at(&key.origin))
                }
            };
            self.draft.problems.extend(added.err());
        }
    }

    /// After a mistake in the mark the table counts as optional, so that it is one problem.
    fn is_optional(&mut self, marks: &[Entry<'_>]) -> bool {
        let Some(last) = marks.last() else { return false };
        if let ([_], Some(text)) = (marks, last.text())
            && let Ok(optional) = bool::parse(text.trim(), None)
        {
            return optional;
        }
        self.draft.report(&last.origin, "write `optional` once, as `true` or `false`".to_owned());
        true
    }

    /// The entries of what must be a table. Anything else is reported.
    fn table<'e>(&mut self, entry: &Entry<'e>, advice: &str) -> Option<Vec<Entry<'e>>> {
        let table = entry.value.as_dict();
        if table.is_none() {
            let message = format!("{} is not a table; {advice}", Quoted(entry.name));
            self.draft.report(&entry.origin, message);
        }
        table.map(|table| self.entries(table, &entry.path))
    }

    /// In the order of a file's lines, so that its mistakes are too. A null is no entry.
    fn entries<'e>(&self, table: &'e Dict, parent: &[&'e str]) -> Vec<Entry<'e>> {
        let unknown = Metadata::named("figment");
        let entry = |(name, value): (&'e String, &'e Value)| {
            let path = [parent, &[name]].concat();
            let provider = self.figment.get_metadata(value.tag()).unwrap_or(&unknown);
            let (origin, position) = metadata::locate(provider, &path);
            Entry { name, path, value, origin, position }
        };
        let given = table.iter().filter(|(_, value)| value.to_empty().is_none());
        let mut entries = Vec::from_iter(given.map(entry));
        entries.sort_by_key(|entry| entry.position);
        entries
    }
}

fn not_one_value(key: Key) -> Invalid {
    Invalid(format!("`{key}` takes one value; write {}", key.values()))
}
