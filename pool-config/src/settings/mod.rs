//! One pool's layers, and changes to them.

mod calls;
mod changes;
mod fixed;
mod inherited;
#[cfg(feature = "declare")]
mod instance;
mod table;

use std::fmt::Display;
use std::sync::Arc;

pub use self::calls::Calls;
use self::calls::Validator;
pub use self::changes::{Change, Changes, Hidden};
pub(crate) use self::fixed::Fixed;
pub(crate) use self::table::Table;
use crate::count::Cpus;
use crate::escape::{Quoted, is_control};
use crate::setting::{Precedence, Setting, set_twice};
use crate::task::TaskTypes;
use crate::{ConfigError, Grow, Key, Origin, Problem, Spec, TaskSettings};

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
    /// `stack` without the task types' settings, and with each fixed key's own value on top.
    in_force: Vec<Setting>,
    spec: Spec,
    tasks: Vec<TaskSettings>,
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
    task_types: Arc<TaskTypes>,
}

impl Identity {
    pub(crate) fn new(name: &str, fixed: Fixed, task_types: Arc<TaskTypes>) -> Self {
        Self { name: name.to_owned(), label: name.to_owned(), instance: None, fixed, task_types }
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
    /// As `from_builder`, and if a fixed key is unknown.
    pub fn from_calls(name: &str, calls: &Calls) -> Result<Self, ConfigError> {
        let no_tasks = Arc::<TaskTypes>::default();
        let (mut validator, mut fixed) = (Validator::new(&no_tasks), Fixed::default());
        if name.trim().is_empty() || name.contains(is_control) {
            let advice = "write some text without control characters";
            let message = format!("invalid pool name {}: {advice}", Quoted(name));
            validator.problems.push(Problem::new(message));
        }
        let stack = validator.layer(calls, Precedence::Declaration, &mut fixed);
        let identity = Identity::new(name, fixed, Arc::clone(&no_tasks));
        validator.finish(Self::resolve(identity, stack, Cpus::measure()))
    }

    pub(crate) fn resolve(
        identity: Identity,
        stack: Vec<Setting>,
        cpus: Cpus,
    ) -> Result<Self, ConfigError> {
        let Identity { label, fixed, task_types, .. } = &identity;
        let own = Vec::from_iter(stack.iter().filter(|setting| setting.task.is_none()).cloned());
        let in_force = fixed.enforce(label, own, &cpus)?;
        let spec = Spec::resolve(label, &in_force, &cpus, fixed.origin(Key::Max))?;

        let mut problems = Vec::from_iter(auto_without_max(label, &spec, &in_force));
        problems.extend(stack.iter().filter_map(|setting| fixed.task_conflict(label, setting)));
        let tasks = TaskSettings::resolve(task_types, &stack, (&spec, &cpus), &mut problems);
        ConfigError::unless_empty(problems)?;
        Ok(Self { identity, cpus, stack, in_force, spec, tasks })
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

    /// What `cpus` stands for in these settings.
    pub fn cpus(&self) -> usize {
        self.cpus.get()
    }

    /// Every task type that is declared to run on the pool, with its limits. An instance has those
    /// of its declaration. No change to the settings adds, removes or reorders any.
    pub fn tasks(&self) -> &[TaskSettings] {
        &self.tasks
    }

    /// These settings under one more layer, which stays until [`reset`](Self::reset). A task type's
    /// key is written `tasks.report.rate`.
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
        let mut validator = Validator::new(&self.identity.task_types);
        for (key, text) in pairs {
            if let Some(new) = validator.check(key.as_ref(), &text.to_string(), &origin, precedence)
            {
                let first = stack
                    .iter()
                    .find(|old| old.competes_with(&new) && old.precedence == precedence);
                validator
                    .problems
                    .extend(first.map(|first| set_twice(new.key, &first.origin, &origin)));
                // The key's earlier override is dropped. Otherwise a pool that is tuned all day
                // would keep every value that it ever had.
                stack.retain(|old| !old.competes_with(&new) || !old.is_override());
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
}

/// `grow = "auto"` needs a `max` that somebody chose, since the pool may really grow that far.
fn auto_without_max(pool: &str, spec: &Spec, stack: &[Setting]) -> Option<Problem> {
    let is_max = |it: &Setting| it.key == Key::Max && it.precedence != Precedence::Default;
    (spec.grow() == Grow::Auto && !stack.iter().any(is_max)).then(|| {
        let message = format!(
            "pool {} has `grow` = `auto` and no `max`; set `max` to the most tasks at once that \
             the services behind the pool can bear",
            Quoted(pool)
        );
        Problem::at(spec.origin_of(Key::Grow), message)
    })
}

/// Settings from several stacks, as one. Those of one layer keep their order.
fn in_order<'a>(settings: impl Iterator<Item = &'a Setting>) -> Vec<Setting> {
    let mut stack = Vec::from_iter(settings.cloned());
    stack.sort_by_key(|setting| setting.precedence);
    stack
}
