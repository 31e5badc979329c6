//! The layout of a source's tables: `[pools.NAME]`, `[pools.NAME.tasks.TYPE]`, and the same under
//! `[profile.PROFILE]`.

use std::collections::BTreeSet;

use figment::value::{Dict, Num, Value};
use figment::{Figment, Metadata, Profile, Provider};

use super::catalog::Target;
use super::draft::Draft;
use super::layers::{Section, Slot};
use super::providers::Position;
use super::{Sourced, TomlFile, metadata};
use crate::escape::{Escaped, Quoted};
use crate::grammar::Syntax;
use crate::name::{did_you_mean, fold};
use crate::setting::KeyPath;
use crate::{Invalid, Origin, Problem, nearest};

const TASK_TABLE: &str = "write `[pools.NAME.tasks.TYPE]` above a task type's keys";

/// What to do with top-level keys other than `pools` and `profile`.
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
    // The figment's selected profile is unselected here and read below with its other profiles, so
    // that it ranks the same however it was chosen.
    let unselected = figment.clone().select(Profile::Default);
    let (root, profiles) = match (unselected.find_value(""), figment.data()) {
        (Ok(root), Ok(profiles)) => (root.into_dict().unwrap_or_default(), profiles),
        (Err(errors), _) | (_, Err(errors)) => {
            let problem = |error: figment::Error| Problem::at(call, Escaped(&error.to_string()));
            return draft.report_unread(errors.into_iter().map(problem));
        }
    };
    if figment.profile().is_custom() {
        let value = figment.profile().to_string();
        draft.figment_profiles.push(Sourced { value, origin: call.clone() });
    }
    let mut document = Document::new(draft, Input::Figment(figment), other_keys);
    document.root(&root);
    for (profile, tables) in profiles.iter().filter(|(profile, _)| profile.is_custom()) {
        document.figment_profile(profile.as_str().as_str(), tables);
    }
}

/// The file or the figment that a document came from, which knows the origin of each value.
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

    /// A string, a whole number or a boolean, as text. The key's parser decides what it means.
    fn text(&self) -> Option<String> {
        match self.value {
            Value::String(_, text) => Some(text.clone()),
            Value::Char(_, letter) => Some(letter.to_string()),
            Value::Bool(_, flag) => Some(flag.to_string()),
            Value::Num(_, number) => (number.to_u128().map(|whole| whole.to_string()))
                .or_else(|| number.to_i128().map(|whole| whole.to_string())),
            Value::Dict(..) | Value::Array(..) | Value::Empty(..) => None,
        }
    }

    /// What is wrong with the key at `path`, which has no `text`.
    fn refusal(&self, path: &str) -> Invalid {
        match (KeyPath::parse(path), self.value) {
            (Err(unknown), _) => unknown,
            // The provider gives a float, so `1.0` cannot be told from `1.000`, which many people
            // write for a thousand.
            (Ok(path), Value::Num(_, Num::F32(_) | Num::F64(_))) => Invalid(format!(
                "invalid `{}` value: a number with a `.` is ambiguous here, as `1.000` arrives as \
                 1.0; write a whole number, or put the value in double quotes",
                path.key
            )),
            (Ok(KeyPath { task, key }), _) => {
                let values = task.and(key.for_tasks()).map_or(key.values(), |task| task.values);
                Invalid(format!("`{key}` takes one value; write {values}"))
            }
        }
    }
}

struct Document<'a> {
    draft: &'a mut Draft,
    input: Input<'a>,
    other_keys: OtherKeys,
    base: Section,
    /// The keys that figment's `global` profile sets, the widest targets first.
    globals: BTreeSet<(Target, Slot)>,
    /// The tables that a figment marks `optional` in `base`, as `POOL` or `POOL.tasks.TYPE`. The
    /// figment's profiles inherit the mark.
    optional: BTreeSet<String>,
}

impl<'a> Document<'a> {
    fn new(draft: &'a mut Draft, input: Input<'a>, other_keys: OtherKeys) -> Self {
        let base = draft.layers.next_source();
        Self { draft, input, other_keys, base, globals: BTreeSet::new(), optional: BTreeSet::new() }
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

    /// Reads one of figment's own profiles as our profile of that name. As in figment, values of
    /// the `global` profile still beat it.
    fn figment_profile(&mut self, name: &str, tables: &Dict) {
        let section = self.draft.layers.profile_section(&self.base, name);
        self.profile(self.entries(tables, &[name]), &section);
        for (target, key) in &self.globals {
            self.draft.layers.prefer(&self.base, &section, target, *key);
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
        let Some((keys, is_optional)) = self.keys(pool, pool.name, section, advice) else { return };
        let target = if is_optional && self.draft.catalog.lacks(pool.name) {
            None
        } else {
            let hint = " (a table with `optional = true` may name a pool of another program)";
            self.draft.target(pool.name, &pool.origin, hint)
        };
        for entry in &keys {
            if entry.is("tasks") {
                for task in self.table(entry, TASK_TABLE).into_iter().flatten() {
                    self.task(&task, (pool.name, target.as_ref()), section);
                }
            } else if let Some(advice) = self.misplaced_tasks(entry) {
                let message = format!("unknown key {}; {advice}", Quoted(entry.name));
                self.draft.report(&entry.origin, message);
            } else {
                self.key(entry, entry.name, target.as_ref(), section);
            }
        }
    }

    /// What to write in place of a table inside a pool's, if it was meant for a task type.
    fn misplaced_tasks(&self, entry: &Entry<'_>) -> Option<String> {
        entry.value.as_dict()?;
        nearest(entry.name, ["tasks"]).map(did_you_mean).or_else(|| {
            let (_, task) = self.draft.catalog.home_of(entry.name)?;
            Some(format!("a task type's table is under `tasks`, as in `tasks.{task}`"))
        })
    }

    fn task(
        &mut self,
        task: &Entry<'_>,
        (pool, target): (&str, Option<&Target>),
        section: &Section,
    ) {
        let name = format!("{pool}.tasks.{}", task.name);
        let Some((keys, is_optional)) = self.keys(task, &name, section, TASK_TABLE) else { return };
        // The type is looked up once, so that a wrong name is one problem however many keys follow.
        let target = target.filter(|target| {
            let Err(invalid) = self.draft.catalog.task(target, task.name) else { return true };
            if !(is_optional && self.draft.catalog.lacks_task(target, task.name)) {
                self.draft.problems.push(invalid.at(&task.origin));
            }
            false
        });
        // A name with a `.` is no type's, and would shift the parts of the path.
        let name = task.name.replace('.', "");
        for entry in &keys {
            self.key(entry, &format!("tasks.{name}.{}", entry.name), target, section);
        }
    }

    /// The entries of the table `name` without its `optional` key, and whether the table is
    /// optional.
    fn keys<'e>(
        &mut self,
        table: &Entry<'e>,
        name: &str,
        section: &Section,
        advice: &str,
    ) -> Option<(Vec<Entry<'e>>, bool)> {
        let (marks, keys): (Vec<_>, _) =
            self.table(table, advice)?.into_iter().partition(|entry| entry.is("optional"));
        let is_marked = self.is_optional(&marks);
        if is_marked && *section == self.base && matches!(self.input, Input::Figment(_)) {
            self.optional.insert(name.to_owned());
        }
        Some((keys, is_marked || self.optional.contains(name)))
    }

    /// Reads one setting. `path` is the key's path within its pool's table, such as
    /// `tasks.report.max`.
    fn key(&mut self, entry: &Entry<'_>, path: &str, target: Option<&Target>, section: &Section) {
        let Some(text) = entry.text() else {
            self.draft.layers.note_refused(target, path);
            return self.draft.problems.push(entry.refusal(path).at(&entry.origin));
        };
        let is_global =
            *section == self.base && entry.value.tag().profile() == Some(Profile::Global);
        let section =
            if self.input.is_variable(entry.value) { &section.of_variables() } else { section };
        let slot = self.draft.add(section, target, (path, &text), &entry.origin);
        if is_global {
            self.globals.extend(target.cloned().zip(slot));
        }
    }

    /// If `optional` itself is written wrongly, the table counts as optional, so that its name is
    /// not reported as well.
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
