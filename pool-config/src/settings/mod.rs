//! One pool's layers, and changes to them.

mod calls;
mod changes;
mod fixed;
mod inherited;
#[cfg(feature = "declare")]
mod instance;

use std::fmt::Display;

pub use self::calls::Calls;
use self::calls::Validator;
pub use self::changes::{Change, Changes, Hidden};
pub(crate) use self::fixed::Fixed;
use crate::count::Cpus;
use crate::escape::{Quoted, is_control};
use crate::setting::{Precedence, Setting, set_twice, winner};
use crate::{ConfigError, Key, Origin, Problem, Spec};

/// One pool's layers of settings, and the [`Spec`] that they resolve to.
///
/// It is immutable. A change gives new `Settings` or an error, so it is validated whole before
/// anything applies it.
#[derive(Clone, Debug)]
pub struct Settings {
    identity: Identity,
    cpus: Cpus,
    /// Each key's settings run from the weakest to the strongest, and overrides come last.
    stack: Vec<Setting>,
    /// The same, with each fixed key's own value on top.
    in_force: Vec<Setting>,
    spec: Spec,
}

/// What no source can change about a pool.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    name: String,
    /// The name as a valid `thread_name`, which is also how errors give it.
    label: String,
    /// For an instance: the position of its declaration, and the name of its table.
    instance: Option<(usize, String)>,
    fixed: Fixed,
}

impl Identity {
    pub(crate) fn new(name: &str, fixed: Fixed) -> Self {
        Self { name: name.to_owned(), label: name.to_owned(), instance: None, fixed }
    }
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
        Self::from_calls(name, &Calls { settings: Vec::from_iter(entries), fixed: Vec::new() })
    }

    /// Like [`from_builder`](Self::from_builder), for a builder that may fix keys.
    ///
    /// # Errors
    ///
    /// As that, and if a fixed key is unknown.
    pub fn from_calls(name: &str, calls: &Calls) -> Result<Self, ConfigError> {
        let (mut validator, mut fixed) = (Validator::default(), Fixed::default());
        if name.trim().is_empty() || name.contains(is_control) {
            let advice = "write some text without control characters";
            let message = format!("invalid pool name {}: {advice}", Quoted(name));
            validator.problems.push(Problem::new(message));
        }
        let stack = validator.layer(calls, Precedence::Declaration, &mut fixed);
        validator.finish(Self::resolve(Identity::new(name, fixed), stack, Cpus::measure()))
    }

    pub(crate) fn resolve(
        identity: Identity,
        stack: Vec<Setting>,
        cpus: Cpus,
    ) -> Result<Self, ConfigError> {
        let Identity { label, fixed, .. } = &identity;
        let in_force = fixed.enforce(label, stack.clone(), &cpus)?;
        let spec = Spec::resolve(label, &in_force, &cpus, fixed.origin(Key::Max))?;
        Ok(Self { identity, cpus, stack, in_force, spec })
    }

    /// The name under which the pool is listed.
    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// Whether the pool was made from a declaration while the program ran.
    pub fn is_instance(&self) -> bool {
        self.identity.instance.is_some()
    }

    /// Where the code fixes a key, if it does.
    pub fn fixed_at(&self, key: Key) -> Option<&Origin> {
        self.identity.fixed.origin(key)
    }

    /// The values in force.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// These settings under one more layer, which stays until [`reset`](Self::reset).
    ///
    /// # Errors
    ///
    /// If a pair is invalid, a key comes twice, or the result is invalid, changes a fixed key or
    /// cannot apply live.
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
            if let Some(new) = validator.check(key.as_ref(), &text.to_string(), &origin, precedence)
            {
                let first = winner(&stack, new.key).filter(|first| first.precedence == precedence);
                validator
                    .problems
                    .extend(first.map(|first| set_twice(new.key, &first.origin, &origin)));
                // Or a pool that is tuned all day would keep every value that it ever had.
                stack.retain(|old| old.key != new.key || !old.is_override());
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
        let stack = self.stack.iter().filter(|setting| !setting.is_override()).cloned().collect();
        self.change_to(stack, self.cpus)
    }

    /// Newly loaded settings, under what [`reconfigured`](Self::reconfigured) added to these.
    ///
    /// # Errors
    ///
    /// If the two together are invalid, or the result cannot apply live.
    pub fn rebased(&self, loaded: Self) -> Result<(Self, Changes), ConfigError> {
        self.rebased_on(&loaded.stack, loaded.cpus)
    }

    fn rebased_on(&self, loaded: &[Setting], cpus: Cpus) -> Result<(Self, Changes), ConfigError> {
        let is_own = |it: &&Setting| {
            it.is_override() || it.is_inherited() || it.precedence == Precedence::Instance
        };
        let lower = loaded.iter().filter(|setting| !is_own(setting));
        self.change_to(in_order(lower.chain(self.stack.iter().filter(is_own))), cpus)
    }

    fn change_to(&self, stack: Vec<Setting>, cpus: Cpus) -> Result<(Self, Changes), ConfigError> {
        let next = Self::resolve(self.identity.clone(), stack, cpus)?;
        let (old, new) = (self.spec.queue(), next.spec.queue());
        if old.is_priority() != new.is_priority() {
            let message = format!(
                "pool {} cannot change its `queue` from `{old}` to `{new}` while it runs; \
                 a change to or from `priority` needs a restart",
                Quoted(self.name()),
            );
            return Err(Problem::at(next.spec.origin_of(Key::Queue), message).into());
        }
        let changes = Changes::between(self, &next);
        Ok((next, changes))
    }

    /// Every setting of a key, from the one in force to the weakest.
    pub(crate) fn history(&self, key: Key) -> impl Iterator<Item = &Setting> {
        self.in_force.iter().rev().filter(move |setting| setting.key == key)
    }
}

/// Settings from several stacks, as one. Those of one layer keep their order.
fn in_order<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<Setting> {
    let mut stack = Vec::from_iter(settings.cloned());
    stack.sort_by_key(|setting| setting.precedence);
    stack
}
