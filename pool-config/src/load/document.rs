//! The layout of a source's tables: `[pools.NAME]` and `[profile.PROFILE.pools.NAME]`.

use std::convert::identity;

use figment::value::{Dict, Value};
use figment::{Figment, Metadata, Profile, Provider};

use super::catalog::Target;
use super::draft::Draft;
use super::layers::Section;
use super::providers::Position;
use super::serialize::Scalar;
use super::{TomlFile, metadata};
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

/// Adds a file's settings to the draft, as one source.
pub(super) fn read_file(draft: &mut Draft, file: &TomlFile) {
    match file.tables() {
        Ok(root) => Document::new(draft, Input::File(file), OtherKeys::Refuse).root(root),
        Err(problems) => draft.report_unread(problems.iter().cloned()),
    }
}

/// Adds a figment's settings to the draft, as one source. `call` is where it was named.
pub(super) fn read_figment(
    draft: &mut Draft,
    figment: &Figment,
    other_keys: OtherKeys,
    call: &Origin,
) {
    let (root, profiles) = match (figment.find_value(""), figment.data()) {
        (Ok(root), Ok(profiles)) => (root.into_dict().unwrap_or_default(), profiles),
        (Err(errors), _) | (_, Err(errors)) => {
            let problem = |error: figment::Error| Problem::at(call, Escaped(&error.to_string()));
            return draft.report_unread(errors.into_iter().map(problem));
        }
    };
    let mut document = Document::new(draft, Input::Figment(figment), other_keys);
    document.root(&root);
    for (profile, tables) in profiles.iter().filter(|(profile, _)| profile.is_custom()) {
        let name = profile.as_str().as_str();
        let section = document.draft.layers.profile_section(&document.base, name);
        // The profile that the figment has selected is already in `root`.
        if profile != figment.profile() {
            let tables = without(tables, profiles.get(&Profile::Global));
            document.profile(document.entries(&tables, &[name]), &section);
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

/// What knows the origins of a document's values.
#[derive(Clone, Copy)]
enum Input<'a> {
    File(&'a TomlFile),
    Figment(&'a Figment),
}

impl Input<'_> {
    fn locate(self, value: &Value, path: &[&str]) -> (Origin, Position) {
        match self {
            Self::File(file) => file.locate(path).expect("each key of a file has a position"),
            Self::Figment(figment) => {
                let unknown = Metadata::named("figment");
                let provider = figment.get_metadata(value.tag()).unwrap_or(&unknown);
                (metadata::origin(provider, path), Position::default())
            }
        }
    }

    fn is_variable(self, value: &Value) -> bool {
        let Self::Figment(figment) = self else { return false };
        figment
            .get_metadata(value.tag())
            .is_some_and(|provider| provider.name == metadata::VARIABLES)
    }
}

/// One key of a table.
struct Entry<'a> {
    name: &'a str,
    /// The names from the root down to this one.
    path: Vec<&'a str>,
    value: &'a Value,
    origin: Origin,
    position: Position,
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

    /// What is wrong with a pool's key that has no `text`.
    fn refusal(&self) -> Invalid {
        let not_one =
            |key: Key| Invalid(format!("`{key}` takes one value; write {}", key.values()));
        Key::parse(self.name).map_or_else(identity, not_one)
    }
}

struct Document<'a> {
    draft: &'a mut Draft,
    input: Input<'a>,
    other_keys: OtherKeys,
    base: Section,
}

impl<'a> Document<'a> {
    fn new(draft: &'a mut Draft, input: Input<'a>, other_keys: OtherKeys) -> Self {
        let base = draft.layers.next_source();
        Self { draft, input, other_keys, base }
    }

    fn root(&mut self, root: &Dict) {
        for entry in self.entries(root, &[]) {
            if entry.is("pools") {
                self.pools(&entry, &self.base.clone());
            } else if entry.is("profile") {
                self.profiles(&entry);
            } else {
                self.other_key(&entry, &["pools", "profile"], "[pools.NAME]");
            }
        }
    }

    fn profiles(&mut self, entry: &Entry<'_>) {
        let advice = "write `[profile.PROFILE.pools.NAME]`, and select it from the environment";
        // An application may use `profile` for something other than tables.
        let other_keys = self.other_keys;
        let is_ours =
            |entry: &Entry<'_>| other_keys == OtherKeys::Refuse || entry.value.as_dict().is_some();
        let profiles = is_ours(entry).then(|| self.table(entry, advice)).flatten();
        for profile in profiles.into_iter().flatten().filter(is_ours) {
            let section = self.draft.layers.profile_section(&self.base, profile.name);
            let entries = self.table(&profile, advice).unwrap_or_default();
            self.profile(entries, &section);
        }
    }

    fn profile(&mut self, entries: Vec<Entry<'_>>, section: &Section) {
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

    fn pools(&mut self, pools: &Entry<'_>, section: &Section) {
        let entries = self.table(pools, "write `[pools.NAME]` above each pool's keys");
        entries.iter().flatten().for_each(|pool| self.pool(pool, section));
    }

    fn pool(&mut self, pool: &Entry<'_>, section: &Section) {
        let advice = "write `[pools.NAME]` above a pool's keys, or `[pools.\"*\"]` for every pool";
        let Some(entries) = self.table(pool, advice) else { return };
        let (marks, keys): (Vec<_>, _) =
            entries.into_iter().partition(|entry| entry.is("optional"));
        let is_optional = self.is_optional(&marks);
        let absent = self.draft.catalog.lacks(pool.name);
        let target = if absent && is_optional {
            None
        } else {
            let hint = " (a table with `optional = true` may name a pool of another program)";
            self.draft.target(pool.name, &pool.origin, hint)
        };
        keys.iter().for_each(|key| self.key(key, target.as_ref(), section));
    }

    fn key(&mut self, entry: &Entry<'_>, target: Option<&Target>, section: &Section) {
        let Some(text) = entry.text() else {
            self.draft.layers.note_refused(target, entry.name);
            return self.draft.problems.push(entry.refusal().at(&entry.origin));
        };
        let section =
            if self.input.is_variable(entry.value) { &section.of_variables() } else { section };
        let added = self.draft.layers.add(section, target, (entry.name, &text), &entry.origin);
        self.draft.problems.extend(added.err());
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
        let entry = |(name, value): (&'e String, &'e Value)| {
            let path = [parent, &[name]].concat();
            let (origin, position) = self.input.locate(value, &path);
            Entry { name, path, value, origin, position }
        };
        let given = table.iter().filter(|(_, value)| value.to_empty().is_none());
        let mut entries = Vec::from_iter(given.map(entry));
        entries.sort_by_key(|entry| entry.position);
        entries
    }
}
