//! One pool's layers, and changes to them.

mod changes;

use std::fmt::Display;

pub use self::changes::{Change, Changes, Hidden};
use crate::count::Cpus;
use crate::escape::{Quoted, is_control};
use crate::setting::{self, Precedence, Setting, set_twice, winner};
use crate::{ConfigError, Key, Origin, Problem, Spec};

/// One pool's layers of settings, and the [`Spec`] that they resolve to.
///
/// It is immutable. A change gives new `Settings` or an error, so it is validated whole before
/// anything applies it.
#[derive(Clone, Debug)]
pub struct Settings {
    name: String,
    cpus: Cpus,
    /// Each key's settings run from the weakest to the strongest, and overrides come last.
    stack: Vec<Setting>,
    spec: Spec,
}

impl Settings {
    /// The settings of a pool that is built in code, from `(key, text, origin)` entries.
    ///
    /// A later entry for a key replaces an earlier one. The entries are the pool's declaration.
    ///
    /// # Errors
    ///
    /// If the name is empty or has control characters, or any entry is invalid.
    pub fn from_builder(
        name: &str,
        entries: impl IntoIterator<Item = (String, String, Origin)>,
    ) -> Result<Self, ConfigError> {
        let mut validator = Validator::default();
        if name.trim().is_empty() || name.contains(is_control) {
            let advice = "write some text without control characters";
            let message = format!("invalid pool name {}: {advice}", Quoted(name));
            validator.problems.push(Problem::new(message));
        }
        let stack = entries
            .into_iter()
            .filter_map(|(key, text, origin)| {
                validator.check(&key, &text, origin, Precedence::Declaration)
            })
            .collect();
        validator.finish(Self::resolve(name, stack, Cpus::measure()))
    }

    pub(crate) fn resolve(
        name: &str,
        stack: Vec<Setting>,
        cpus: Cpus,
    ) -> Result<Self, ConfigError> {
        let spec = Spec::resolve(name, &stack, &cpus)?;
        Ok(Self { name: name.to_owned(), cpus, stack, spec })
    }

    /// The name under which the pool is listed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The values in force.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// These settings under one more layer, which stays until [`reset`](Self::reset).
    ///
    /// # Errors
    ///
    /// If a pair is invalid, a key comes twice, or the result is invalid or cannot apply live.
    pub fn reconfigured(
        &self,
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl Display)>,
        origin: Origin,
    ) -> Result<(Self, Changes), ConfigError> {
        let precedence = match self.stack.last().map(|setting| setting.precedence) {
            Some(Precedence::Override(latest)) => Precedence::Override(latest + 1),
            _ => Precedence::Override(0),
        };
        let mut stack = self.stack.clone();
        let mut validator = Validator::default();
        for (key, text) in pairs {
            if let Some(new) =
                validator.check(key.as_ref(), &text.to_string(), origin.clone(), precedence)
            {
                let first = winner(&stack, new.key).filter(|first| first.precedence == precedence);
                validator
                    .problems
                    .extend(first.map(|first| set_twice(new.key, &first.origin, &origin)));
                // Or a pool that is tuned all day would keep every value that it ever had.
                stack.retain(|old| old.key != new.key || !is_override(old));
                stack.push(new);
            }
        }
        validator.finish(self.change_to(stack, self.cpus))
    }

    /// These settings without what [`reconfigured`](Self::reconfigured) added.
    ///
    /// # Errors
    ///
    /// If the result cannot apply live.
    pub fn reset(&self) -> Result<(Self, Changes), ConfigError> {
        let stack = self.stack.iter().filter(|setting| !is_override(setting)).cloned().collect();
        self.change_to(stack, self.cpus)
    }

    /// Newly loaded settings, under what [`reconfigured`](Self::reconfigured) added to these.
    ///
    /// # Errors
    ///
    /// If the two together are invalid, or the result cannot apply live.
    pub fn rebased(&self, loaded: Self) -> Result<(Self, Changes), ConfigError> {
        let overrides = self.stack.iter().filter(|setting| is_override(setting)).cloned();
        let lower = loaded.stack.into_iter().filter(|setting| !is_override(setting));
        self.change_to(lower.chain(overrides).collect(), loaded.cpus)
    }

    fn change_to(&self, stack: Vec<Setting>, cpus: Cpus) -> Result<(Self, Changes), ConfigError> {
        let next = Self::resolve(&self.name, stack, cpus)?;
        let (old, new) = (self.spec.queue(), next.spec.queue());
        if old.is_priority() != new.is_priority() {
            let message = format!(
                "pool {} cannot change its `queue` from `{old}` to `{new}` while it runs; \
                 a change to or from `priority` needs a restart",
                Quoted(&self.name),
            );
            return Err(Problem::at(next.spec.origin_of(Key::Queue), message).into());
        }
        let changes = Changes::between(self, &next);
        Ok((next, changes))
    }

    /// Every setting of a key, from the one in force to the weakest.
    pub(crate) fn history(&self, key: Key) -> impl Iterator<Item = &Setting> {
        self.stack.iter().rev().filter(move |setting| setting.key == key)
    }
}

fn is_override(setting: &Setting) -> bool {
    matches!(setting.precedence, Precedence::Override(_))
}

/// The problems among some settings from code, kept so that they are all reported together.
#[derive(Default)]
struct Validator {
    problems: Vec<Problem>,
    /// Whether a `core` or a `max` was refused, so that the two cannot be compared.
    size_refused: bool,
}

impl Validator {
    fn check(
        &mut self,
        key: &str,
        text: &str,
        origin: Origin,
        precedence: Precedence,
    ) -> Option<Setting> {
        let refuse = |problem| {
            self.problems.push(problem);
            self.size_refused |= Key::sizes_the_pool(key);
        };
        let (key, text) = setting::parse(key, text, &origin).map_err(refuse).ok()?;
        Some(Setting { key, text, origin, precedence })
    }

    /// Joins these problems to the outcome of resolving the valid settings.
    fn finish<T>(self, outcome: Result<T, ConfigError>) -> Result<T, ConfigError> {
        let Err(mut error) = ConfigError::unless_empty(self.problems) else { return outcome };
        if let (Err(more), false) = (outcome, self.size_refused) {
            error.append(more);
        }
        Err(error)
    }
}
