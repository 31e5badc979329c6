//! What a variable's name means.

use std::ffi::{OsStr, OsString};

use super::catalog::{Catalog, LookupError, Target, capitalized, suggests_every_pool};
use crate::escape::is_invisible;
use crate::grammar::unquoted;
use crate::name::{did_you_mean, edits_within, fold};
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

    /// The canonical name of the variable for a pool's key.
    pub(super) fn variable(&self, label: &str, key: Key) -> String {
        self.name(&format!("{}_{key}", capitalized(label)))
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
    Setting(Target, Key),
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
            // An env file's byte-order mark or indent joins the name. Origins show it as an escape.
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
    for (pool, key) in splits(name) {
        match Key::find(key).map(|key| (catalog.target(pool), key)) {
            Some((Ok(target), key)) => return Meaning::Setting(target, key),
            Some((Err(LookupError::Ambiguous(_)), key)) => {
                let labels = catalog.namesakes(pool).map(|label| prefix.variable(label, key));
                let names = labels.collect::<Vec<_>>().join(" or ");
                return Meaning::Mistake(Invalid(format!(
                    "several pools have this name; write {names}"
                )));
            }
            _ => {}
        }
    }
    let near_control = CONTROLS.iter().find(|(word, _)| edits_within(&folded, word, 1).is_some());
    let advice = near_control
        .map(|(word, _)| did_you_mean(&prefix.name(word)))
        .or_else(|| {
            let (label, key) = setting_meant_by(name, catalog)?;
            Some(did_you_mean(&prefix.variable(label, key)))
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

/// A pool's label and a key. Another library's word for a key counts only beside the exact name of
/// a pool or a task type. Anything further off may well be another program's.
fn setting_meant_by<'a>(name: &str, catalog: &'a Catalog) -> Option<(&'a str, Key)> {
    let label = |pool: Option<usize>| pool.map(|pool| catalog.label(pool));
    let real_pool = |(pool, key)| {
        let named = label(catalog.find(pool).ok()).or_else(|| catalog.namesakes(pool).next());
        Some((named?, Key::meant_by(key)?))
    };
    let task_type = |(task, key)| Some((label(catalog.running(task))?, Key::meant_by(key)?));
    let misspelt =
        |(pool, key)| Key::near(key).and_then(|key| Some((label(catalog.nearest(pool))?, key)));
    (splits(name).find_map(real_pool))
        .or_else(|| splits(name).find_map(task_type))
        .or_else(|| splits(name).find_map(misspelt))
}

/// The ways to cut a name into a pool and a key. Both may hold `_`, but no key is the last word of
/// another, so at most one cut gives a real key. Folding drops the separator that it starts with.
fn splits(name: &str) -> impl Iterator<Item = (&str, &str)> {
    /// Room for any word for a key, however it is divided. It keeps a huge name cheap.
    const MAX_KEY_BYTES: usize = 64;
    let cuts = name.rmatch_indices(['_', '-']).map(|(at, _)| name.split_at(at));
    cuts.take_while(|(_, key)| key.len() <= MAX_KEY_BYTES)
}
