//! The limits in force for one task type.

use std::time::Duration;

use super::key::TaskQueue;
use super::{TaskType, TaskTypes};
use crate::count::Cpus;
use crate::grammar::{RunTimeout, Syntax, Threads};
use crate::setting::{Setting, winner};
use crate::spec::Resolver;
use crate::{Key, Problem, Rate, Spec};

/// The limits in force for one task type on one pool. The pool's own limits apply as well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskLimits {
    max: Option<usize>,
    queue_bound: Option<usize>,
    rate: Option<Rate>,
    paused: bool,
    run_timeout: Option<Duration>,
    has_own_keys: bool,
}

impl TaskLimits {
    fn resolve(task: &mut Resolver<'_>, pool: &Spec) -> Self {
        let max = task.given::<Threads<1>>(Key::Max);
        let rate = task.given::<Option<Rate>>(Key::Rate).flatten();
        let paused = task.given::<bool>(Key::Paused).unwrap_or(false);
        // By default a type that may be held gets half of the pool's queue. Otherwise its waiting
        // tasks could fill the queue, and shut out every other type.
        let may_be_held = max.is_some() || rate.is_some() || paused;
        let half = pool.queue().bound().filter(|_| may_be_held).map(half_of);
        Self {
            max,
            queue_bound: task.given::<TaskQueue>(Key::Queue).unwrap_or(half),
            rate,
            paused,
            run_timeout: (task.given::<Option<RunTimeout>>(Key::RunTimeout))
                .unwrap_or(pool.run_timeout()),
            has_own_keys: !task.stack.is_empty(),
        }
    }

    /// The most of the type's tasks that run at once. `None` leaves only the pool's `max`.
    #[must_use]
    pub const fn max(&self) -> Option<usize> {
        self.max
    }

    /// The most of the type's tasks that wait: its own `queue`, or else half of the pool's bound
    /// while it has a `max` or a `rate` or is paused. `None` leaves only the pool's bound.
    #[must_use]
    pub const fn queue_bound(&self) -> Option<usize> {
        self.queue_bound
    }

    /// The most of the type's tasks that start in some time. `None` leaves only the pool's `rate`.
    #[must_use]
    pub const fn rate(&self) -> Option<Rate> {
        self.rate
    }

    /// Whether the type itself is paused, whatever the pool is.
    #[must_use]
    pub const fn paused(&self) -> bool {
        self.paused
    }

    /// The type's own `run_timeout`, or else the pool's. `None` is no limit.
    #[must_use]
    pub const fn run_timeout(&self) -> Option<Duration> {
        self.run_timeout
    }

    /// Whether any layer sets a key of the type, even to its default.
    #[must_use]
    pub const fn has_own_keys(&self) -> bool {
        self.has_own_keys
    }
}

/// Rounded down, except that a queue of 1 still lets a task wait.
fn half_of(bound: usize) -> usize {
    (bound / 2).max(bound.min(1))
}

/// One task type's layers of settings on one pool, and the [`TaskLimits`] that they resolve to.
#[derive(Clone, Debug)]
pub struct TaskSettings {
    name: String,
    task_type: &'static TaskType,
    limits: TaskLimits,
    /// Each key's settings run from the weakest to the strongest.
    pub(crate) stack: Vec<Setting>,
}

impl TaskSettings {
    /// Each of `types` on a pool, given the pool's whole stack.
    pub(crate) fn resolve(
        types: &TaskTypes,
        stack: &[Setting],
        (pool, cpus): (&Spec, &Cpus),
        problems: &mut Vec<Problem>,
    ) -> Vec<Self> {
        let mut stacks = vec![Vec::new(); types.list.len()];
        for setting in stack {
            if let Some(own) = setting.task.and_then(|task| stacks.get_mut(task)) {
                own.push(setting.clone());
            }
        }
        let tasks = types.names.labels().zip(&types.list).zip(stacks);
        let resolved = tasks.map(|((name, &task_type), stack)| {
            let mut task = Resolver::new(name, &stack, cpus);
            let limits = TaskLimits::resolve(&mut task, pool);
            problems.extend(task.problems);
            Self { name: name.to_owned(), task_type, limits, stack }
        });
        resolved.collect()
    }

    /// The name in configuration: the type's in snake case, after its module's path if another type
    /// on the pool has the same.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type's identity.
    #[must_use]
    pub const fn task_type(&self) -> &'static TaskType {
        self.task_type
    }

    /// The values in force.
    #[must_use]
    pub const fn limits(&self) -> &TaskLimits {
        &self.limits
    }

    /// Whether the key's value is simply the pool's.
    pub(crate) fn follows_pool(&self, key: Key) -> bool {
        let inherits = match key {
            Key::Queue => self.limits.queue_bound.is_none(),
            _ => matches!(key, Key::Max | Key::RunTimeout),
        };
        inherits && winner(&self.stack, key).is_none()
    }

    /// The value of one of [`Key::OF_TASKS`], as text that parses back to it.
    pub(crate) fn text(&self, key: Key, pool: &Spec) -> String {
        let limits = &self.limits;
        match key {
            Key::Max => limits.max.unwrap_or(pool.max()).to_string(),
            Key::Queue if self.follows_pool(key) => TaskQueue::text(&pool.queue().bound()),
            Key::Queue => TaskQueue::text(&limits.queue_bound),
            Key::Rate => Option::<Rate>::text(&limits.rate),
            Key::Paused => limits.paused.to_string(),
            Key::RunTimeout => Option::<RunTimeout>::text(&limits.run_timeout),
            _ => unreachable!("a task type has no `{key}`"),
        }
    }
}
