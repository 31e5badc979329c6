//! Settings that are given in code, and their checking.

use super::fixed::Fixed;
use crate::setting::{KeyPath, Precedence, Setting};
use crate::task::TaskTypes;
use crate::{ConfigError, Invalid, Key, Origin, Problem};

/// What the calls of a pool's builder have said, as yet unchecked.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    /// Each key and its text. A later entry for a key replaces an earlier one.
    pub settings: Vec<(String, String, Origin)>,
    /// The keys that no other source may change.
    pub fixed: Vec<(String, Origin)>,
}

/// The problems among some settings from code, kept so that they are all reported together.
pub(super) struct Validator<'a> {
    task_types: &'a TaskTypes,
    pub(super) problems: Vec<Problem>,
    /// Whether a `core` or a `max` was refused, so that the two cannot be compared.
    size_refused: bool,
}

impl<'a> Validator<'a> {
    pub(super) fn new(task_types: &'a TaskTypes) -> Self {
        Self { task_types, problems: Vec::new(), size_refused: false }
    }

    pub(super) fn check(
        &mut self,
        key: &str,
        text: &str,
        origin: &Origin,
        precedence: Precedence,
    ) -> Option<Setting> {
        let setting = KeyPath::with_text(key, text).and_then(|(path, text)| {
            let task = path.task.map(|name| self.task_types.find(name)).transpose()?;
            Ok(Setting { task, ..Setting::new(path.key, text, origin.clone(), precedence) })
        });
        let refuse = |invalid: Invalid| {
            self.problems.push(invalid.at(origin));
            self.size_refused |= Key::sizes_the_pool(key);
        };
        setting.map_err(refuse).ok()
    }

    /// The valid settings among a builder's calls. Its fixed keys join `fixed`.
    pub(super) fn layer(
        &mut self,
        calls: &Calls,
        precedence: Precedence,
        fixed: &mut Fixed,
    ) -> Vec<Setting> {
        let marks = calls.fixed.iter().map(|(key, origin)| fixed.add(key, origin, precedence));
        self.problems.extend(marks.filter_map(Result::err));
        let settings = calls.settings.iter();
        settings
            .filter_map(|(key, text, origin)| self.check(key, text, origin, precedence))
            .collect()
    }

    /// Joins these problems to the outcome of resolving the valid settings.
    pub(super) fn finish<T>(self, outcome: Result<T, ConfigError>) -> Result<T, ConfigError> {
        let Err(mut error) = ConfigError::unless_empty(self.problems) else { return outcome };
        if let (Err(more), false) = (outcome, self.size_refused) {
            error.append(more);
        }
        Err(error)
    }
}
