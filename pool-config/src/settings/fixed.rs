//! Keys that the code depends on, which keep the value that the code alone gives them.

use crate::count::Cpus;
use crate::escape::Quoted;
use crate::setting::{Precedence, Setting, winner};
use crate::{ConfigError, Key, Origin, Problem, Spec};

/// One key that `fixed` names.
#[derive(Clone, Debug)]
struct Mark {
    key: Key,
    origin: Origin,
    /// The strongest layer that has a say in its value.
    layer: Precedence,
}

/// A pool's fixed keys, those of the weakest layer first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fixed(Vec<Mark>);

impl Fixed {
    /// Fixes the key that `name` spells, unless it is fixed already.
    pub(crate) fn add(
        &mut self,
        name: &str,
        origin: &Origin,
        layer: Precedence,
    ) -> Result<(), Problem> {
        let key = Key::parse(name).map_err(|invalid| invalid.at(origin))?;
        if self.origin(key).is_none() {
            self.0.push(Mark { key, origin: origin.clone(), layer });
        }
        Ok(())
    }

    /// Where the key was fixed, if it was.
    pub(crate) fn origin(&self, key: Key) -> Option<&Origin> {
        self.0.iter().find(|mark| mark.key == key).map(|mark| &mark.origin)
    }

    /// The fixed key of the pool, if any, that forbids configuration to set `key` on a task type. A
    /// fixed `max` forbids every key, since it is there to keep tasks in order and a type's limits
    /// would reorder them. A fixed `run_timeout` forbids a type's own.
    fn over_task_key(&self, key: Key) -> Option<&Mark> {
        let replaced = (key == Key::RunTimeout).then_some(key);
        self.0.iter().find(|mark| mark.key == Key::Max || Some(mark.key) == replaced)
    }

    /// Where the code fixes a key of the pool's task types, if it does.
    #[cfg(feature = "load")]
    pub(super) fn origin_for_tasks(&self, key: Key) -> Option<&Origin> {
        self.over_task_key(key).map(|mark| &mark.origin)
    }

    /// The problem, if a task type's setting comes from configuration and a fixed key forbids that.
    pub(super) fn task_conflict(&self, pool: &str, setting: &Setting) -> Option<Problem> {
        let Mark { key, origin, layer } = setting.task.and(self.over_task_key(setting.key))?;
        (setting.precedence > *layer).then(|| {
            let reason = match key {
                Key::Max => "a task type's limits would change the order of its tasks",
                _ => "no task type may have another",
            };
            let (pool, text) = (Quoted(pool), Quoted(&setting.text));
            let message = format!(
                "pool {pool} depends on `{key}`, which is fixed at {origin}, and {reason}; remove \
                 this `{}` = {text}",
                setting.key
            );
            Problem::at(&setting.origin, message)
        })
    }

    /// The stack, with each fixed key's own value as its strongest setting.
    pub(super) fn enforce(
        &self,
        pool: &str,
        mut stack: Vec<Setting>,
        cpus: &Cpus,
    ) -> Result<Vec<Setting>, ConfigError> {
        let mut problems = Vec::new();
        for marks in self.0.chunk_by(|a, b| a.layer == b.layer) {
            let own = stack.iter().filter(|setting| setting.precedence <= marks[0].layer);
            let own = Vec::from_iter(own.cloned());
            let spec = Spec::resolve(pool, &own, cpus, self.origin(Key::Max))?;
            for mark in marks {
                let pin = Pin { mark, pool, cpus, value: spec.text(mark.key) };
                problems.extend(stack.iter().filter_map(|setting| pin.conflict(setting)));
                pin.place(&mut stack, winner(&own, mark.key));
            }
        }
        ConfigError::unless_empty(problems).map(|()| stack)
    }
}

/// A fixed key with the value that it must keep.
struct Pin<'a> {
    mark: &'a Mark,
    pool: &'a str,
    cpus: &'a Cpus,
    value: String,
}

impl Pin<'_> {
    fn value_of(&self, setting: &Setting) -> Option<String> {
        setting.key.canonical(&setting.text, self.cpus).ok()
    }

    /// Whether a stronger layer gives the key another value, or caps a fixed `core` with its `max`.
    fn is_moved_by(&self, setting: &Setting) -> bool {
        let count = |text: &str| text.parse::<usize>().ok();
        setting.precedence > self.mark.layer
            && match (self.mark.key, setting.key) {
                (fixed, key) if fixed == key => {
                    self.value_of(setting).as_ref() != Some(&self.value)
                }
                (Key::Core, Key::Max) => (self.value_of(setting).as_deref().and_then(count))
                    .is_some_and(|max| Some(max) < count(&self.value)),
                _ => false,
            }
    }

    fn conflict(&self, setting: &Setting) -> Option<Problem> {
        (!setting.is_for_every_pool && self.is_moved_by(setting)).then(|| {
            let Mark { key, origin, .. } = self.mark;
            let (pool, value, text) =
                (Quoted(self.pool), Quoted(&self.value), Quoted(&setting.text));
            let message = format!(
                "pool {pool} depends on `{key}` = {value}, which is fixed at {origin}; remove this \
                 `{}` = {text}",
                setting.key
            );
            Problem::at(&setting.origin, message)
        })
    }

    /// Puts the fixed value on top of the stack. The settings that it beats stay beneath it, so
    /// that `explain` can show them.
    fn place(&self, stack: &mut Vec<Setting>, declared: Option<&Setting>) {
        let Mark { key, origin, .. } = self.mark;
        let declared = declared.filter(|it| self.value_of(it).as_ref() == Some(&self.value));
        stack.retain(|setting| match setting.key == *key {
            true => declared.is_none_or(|declared| declared.precedence != setting.precedence),
            false => !self.is_moved_by(setting),
        });
        let by_default =
            || Setting::new(*key, self.value.clone(), origin.clone(), Precedence::Default);
        stack.push(declared.cloned().unwrap_or_else(by_default));
    }
}
