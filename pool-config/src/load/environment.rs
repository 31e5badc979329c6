//! What a variable's name means.

use std::ffi::{OsStr, OsString};

use super::catalog::{Catalog, Target, suggests_every_pool};
use crate::directory::{LookupError, capitalized};
use crate::escape::is_invisible;
use crate::grammar::unquoted;
use crate::name::{did_you_mean, edits_within, fold, nearest_folded};
use crate::setting::KeyPath;
use crate::{Invalid, Key, Origin};

/// The start of every variable's name, without its last `_`.
#[derive(Clone, Debug)]
pub(super) struct Prefix(String);

impl Prefix {
    pub(super) fn new(prefix: &str) -> Self {
        Self(prefix.trim_end_matches('_').to_owned())
    }

    /// An empty prefix would claim other programs' variables, such as `CONFIG`.
    pub(super) fn check(&self) -> Result<(), Invalid> {
        if self.0.is_empty() || !self.0.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            let advice = "write ASCII letters, digits and `_`, as in `MYAPP_POOL`";
            return Err(Invalid(format!("invalid prefix for variables; {advice}")));
        }
        Ok(())
    }

    /// The canonical name of the variable for a key of a pool, or of one of its task types.
    pub(super) fn variable(&self, label: &str, KeyPath { task, key }: KeyPath<'_>) -> String {
        let task = task.map(|task| format!("_tasks_{}", capitalized(task))).unwrap_or_default();
        self.name(&format!("{}{task}_{key}", capitalized(label)))
    }

    pub(super) fn name(&self, rest: &str) -> String {
        format!("{}_{}", self.0, rest.to_uppercase())
    }

    fn strip<'a>(&self, name: &'a str) -> Option<&'a str> {
        let (start, rest) = name.split_at_checked(self.0.len())?;
        rest.strip_prefix(['_', '-']).filter(|_| start.eq_ignore_ascii_case(&self.0))
    }
}

/// A variable that steers the loading itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Control {
    Config,
    Profile,
    Cpus,
}

const CONTROLS: [(&str, Control); 3] =
    [("config", Control::Config), ("profile", Control::Profile), ("cpus", Control::Cpus)];

pub(super) enum Meaning {
    Control(Control),
    /// It sets the key at this path, such as `max` or `tasks.report.max`.
    Setting(Target, String),
    /// It misspells one of our variables, or could be for several pools.
    Mistake(Invalid),
    /// It has our prefix, and belongs to another program.
    Unrelated,
}

/// A variable that has the prefix and a value.
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) value: OsString,
    pub(super) meaning: Meaning,
}

impl Variable {
    /// In order of name, since the environment has no order of its own.
    pub(super) fn among(
        pairs: impl Iterator<Item = (OsString, OsString)>,
        prefix: &Prefix,
        catalog: &Catalog,
    ) -> Vec<Self> {
        let ours = pairs.filter(|(_, value)| !is_blank(value)).filter_map(|(name, value)| {
            let name = name.to_string_lossy();
            // An env file's byte-order mark or indent ends up in the variable's name. An origin
            // shows such a character as an escape.
            let visible = name.trim_start_matches(|c| c == ' ' || is_invisible(c));
            let meaning = meaning(prefix.strip(visible)?, prefix, catalog);
            let mark = name[..name.len() - visible.len()].escape_default();
            Some(Self { name: format!("{mark}{visible}"), value, meaning })
        });
        let mut variables: Vec<_> = ours.collect();
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        variables
    }

    pub(super) fn origin(&self) -> Origin {
        Origin::named(self.name.as_str())
    }

    pub(super) fn is(&self, control: Control) -> bool {
        matches!(self.meaning, Meaning::Control(own) if own == control)
    }

    pub(super) fn text(&self) -> Result<&str, Invalid> {
        self.value.to_str().ok_or_else(|| Invalid("the value is not UTF-8 text".to_owned()))
    }
}

fn is_blank(value: &OsStr) -> bool {
    value.to_str().is_some_and(|text| unquoted(text).is_empty())
}

fn meaning(name: &str, prefix: &Prefix, catalog: &Catalog) -> Meaning {
    let folded = fold(name);
    if let Some((_, control)) = CONTROLS.into_iter().find(|&(word, _)| word == folded) {
        return Meaning::Control(control);
    }
    let settings = || splits(name).filter_map(|(owner, key)| Some((owner, Key::find(key)?)));
    let found = (settings().find_map(|(pool, key)| of_pool(pool, key, prefix, catalog)))
        .or_else(|| settings().find_map(|(owner, key)| of_task_type(owner, key, prefix, catalog)));
    if let Some(meaning) = found {
        return meaning;
    }
    let near_control = CONTROLS.iter().find(|(word, _)| edits_within(&folded, word, 1).is_some());
    let advice = near_control
        .map(|(word, _)| did_you_mean(&prefix.name(word)))
        .or_else(|| {
            let (label, path) = setting_meant_by(name, catalog)?;
            Some(did_you_mean(&prefix.variable(label, path)))
        })
        .or_else(|| {
            let (_, key) = splits(name).find(|(pool, _)| suggests_every_pool(pool))?;
            let key = Key::meant_by(key)?;
            Some(format!("to reach every pool, set `{key}` under `[pools.\"*\"]` in the file"))
        });
    advice.map_or(Meaning::Unrelated, |advice| {
        Meaning::Mistake(Invalid(format!("unknown variable; {advice}")))
    })
}

/// What `POOL_<pool>_<key>` means, if there is such a pool.
fn of_pool(pool: &str, key: Key, prefix: &Prefix, catalog: &Catalog) -> Option<Meaning> {
    let path = KeyPath { task: None, key };
    match catalog.target(pool) {
        Ok(target) => Some(Meaning::Setting(target, path.to_string())),
        Err(LookupError::Unknown) => None,
        Err(LookupError::Ambiguous(_)) => {
            let pools = catalog.pools.namesakes(pool);
            Some(ambiguous("pools", pools.map(|label| prefix.variable(label, path))))
        }
    }
}

/// What `POOL_<owner>_<key>` means, if `owner` is a pool's name, `_TASKS_` and something more.
fn of_task_type(owner: &str, key: Key, prefix: &Prefix, catalog: &Catalog) -> Option<Meaning> {
    let mut mistake = None;
    for (pool, task) in task_splits(owner) {
        let variable = |pool, task| prefix.variable(pool, KeyPath { task: Some(task), key });
        let pool = match catalog.pools.find(pool) {
            Ok(pool) => pool,
            Err(LookupError::Unknown) => continue,
            Err(LookupError::Ambiguous(_)) => {
                let pools = catalog.pools.namesakes(pool);
                mistake = Some(ambiguous("pools", pools.map(|label| variable(label, task))));
                continue;
            }
        };
        let (label, names) = (catalog.label(pool), &catalog.task_types(pool).names);
        mistake = Some(match (catalog.task(&Target::One(pool), task), names.nearest(task)) {
            (Ok(task), _) => {
                let path = KeyPath { task: Some(names.label(task)), key };
                return Some(Meaning::Setting(Target::One(pool), path.to_string()));
            }
            _ if names.namesakes(task).next().is_some() => {
                ambiguous("task types", names.namesakes(task).map(|task| variable(label, task)))
            }
            (_, Some(near)) => {
                let advice = did_you_mean(&variable(label, names.label(near)));
                Meaning::Mistake(Invalid(format!("unknown variable; {advice}")))
            }
            (Err(invalid), None) => Meaning::Mistake(invalid),
        });
    }
    mistake
}

fn ambiguous(plural: &str, variables: impl Iterator<Item = String>) -> Meaning {
    let variables = Vec::from_iter(variables).join(" or ");
    Meaning::Mistake(Invalid(format!("several {plural} have this name; write {variables}")))
}

/// The pool and the key that a misspelt variable was probably meant for. Another library's word for
/// a key, such as `SIZE`, counts only beside the name of a task type or the exact name of a pool.
/// Anything further off may well be another program's variable.
fn setting_meant_by<'a>(name: &str, catalog: &'a Catalog) -> Option<(&'a str, KeyPath<'a>)> {
    let own = |key| KeyPath { task: None, key };
    let real_pool = |(pool, key)| {
        let exact = catalog.pools.find(pool).ok().map(|pool| catalog.label(pool));
        Some((exact.or_else(|| catalog.pools.namesakes(pool).next())?, own(Key::meant_by(key)?)))
    };
    let task_type = |(owner, key)| {
        let key = Key::meant_by(key)?;
        let (pool, task) = catalog.home_of(owner).or_else(|| task_type_near(owner, catalog))?;
        let types = catalog.task_types(pool);
        let has_on = types.find(task).is_ok_and(|task| !types.list[task].declares_pool);
        let task = (has_on && key.is_of_tasks()).then_some(task);
        Some((catalog.label(pool), KeyPath { task, key }))
    };
    let misspelt = |(pool, key)| {
        let key = Key::near(key)?;
        Some((catalog.label(catalog.pools.nearest(pool)?), own(key)))
    };
    (splits(name).find_map(real_pool))
        .or_else(|| splits(name).find_map(task_type))
        .or_else(|| splits(name).find_map(misspelt))
}

/// The pool and the task type that `owner` is close to: `DB_TASKS_REPORT` misspelt, or `DB_REPORT`.
fn task_type_near<'a>(owner: &str, catalog: &'a Catalog) -> Option<(usize, &'a str)> {
    let owner = fold(owner);
    let tasks = (0..catalog.declared().len())
        .flat_map(|pool| catalog.task_types(pool).names.labels().map(move |task| (pool, task)));
    let spelt = |(pool, task), word| fold(&[catalog.label(pool), word, task].concat());
    (tasks.clone().find(|&task| spelt(task, "") == owner))
        .or_else(|| nearest_folded(&owner, tasks.map(|task| (spelt(task, "tasks"), task))))
}

/// The ways to cut `DB_TASKS_REPORT` into a pool and a task type. There may be several, as either
/// name may itself contain `TASKS`.
fn task_splits(owner: &str) -> impl Iterator<Item = (&str, &str)> {
    /// More than any real name has. It keeps a huge name cheap.
    const MAX_CUTS: usize = 8;
    let cuts = owner.match_indices(['_', '-']).filter_map(|(at, _)| {
        let (word, rest) = owner[at + 1..].split_at_checked("tasks".len())?;
        let task = rest.strip_prefix(['_', '-']).filter(|_| word.eq_ignore_ascii_case("tasks"))?;
        Some((&owner[..at], task))
    });
    cuts.take(MAX_CUTS)
}

/// The ways to cut a name into a pool and a key. Both may hold `_`, but no key is the last word of
/// another, so at most one cut gives a real key. The key's part begins with the separator, which
/// [`fold`] drops.
fn splits(name: &str) -> impl Iterator<Item = (&str, &str)> {
    /// Room for any word for a key, however it is divided. It keeps a huge name cheap.
    const MAX_KEY_BYTES: usize = 64;
    let cuts = name.rmatch_indices(['_', '-']).map(|(at, _)| name.split_at(at));
    cuts.take_while(|(_, key)| key.len() <= MAX_KEY_BYTES)
}
