//! The keys that a task type takes. They are a pool's keys, with a narrower meaning.

use crate::count::Cpus;
use crate::error::Fault;
use crate::escape::Quoted;
use crate::grammar::Syntax;
use crate::name::{choices, did_you_mean};
use crate::{Invalid, Key, Queue};

const QUEUES: &str = "`bounded(count)`, or `unbounded` for only the pool's bound";

/// One of a task type's keys, in words.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TaskKey {
    /// What the key does.
    pub doc: &'static str,
    /// The values that the key accepts.
    pub values: &'static str,
    /// What holds when nothing sets the key.
    pub default: &'static str,
}

impl Key {
    /// The keys that a task type may have of its own, in the order in which they are listed.
    pub const OF_TASKS: &[Self] =
        &[Self::Max, Self::Queue, Self::Rate, Self::Paused, Self::RunTimeout];

    /// What the key is to a task type, or `None` if the key is only a pool's.
    #[must_use]
    pub const fn for_tasks(self) -> Option<TaskKey> {
        let (values, default) = (self.values(), self.default_value());
        let (doc, values, default) = match self {
            Self::Max => ("The most tasks of the type that run at once.", values, "the pool's"),
            Self::Queue => (
                "The most tasks of the type that wait. Past that, the pool's `reject` applies.",
                QUEUES,
                "half of the pool's bound while the type has a `max` or a `rate` or is paused, \
                 else the pool's",
            ),
            Self::Rate => ("The most tasks of the type that start in some time.", values, default),
            Self::Paused => ("Whether tasks of the type are kept from starting.", values, default),
            Self::RunTimeout => {
                ("The limit on a run, in place of the pool's.", values, "the pool's")
            }
            _ => return None,
        };
        Some(TaskKey { doc, values, default })
    }

    /// Like [`parse`](Self::parse), among the keys of a task type.
    pub(crate) fn parse_for_task(text: &str) -> Result<Self, Invalid> {
        let keys = || choices(Self::OF_TASKS.iter().map(|key| key.name()));
        let message = match (Self::find(text), Self::meant_by(text).filter(|key| key.is_of_tasks()))
        {
            (Some(key), _) if key.is_of_tasks() => return Ok(key),
            (Some(key), _) => format!("`{key}` is a pool's key; for a task type, {}", keys()),
            (None, Some(key)) => {
                format!("unknown key {}; {}", Quoted(text), did_you_mean(key.name()))
            }
            (None, None) => format!("unknown key {}; {}", Quoted(text), keys()),
        };
        Err(Invalid(message))
    }

    /// Like [`check`](Self::check), for a task type's value.
    ///
    /// # Errors
    ///
    /// If a task type's key does not accept `text`. The message says what to write.
    pub fn check_for_task(self, text: &str) -> Result<(), Invalid> {
        match self {
            Self::Queue => self.value::<TaskQueue>(text, None).map(drop),
            _ => self.check(text),
        }
    }

    pub(crate) fn is_of_tasks(self) -> bool {
        Self::OF_TASKS.contains(&self)
    }
}

/// The bound of a task type's queue, or `None`. The order of tasks is the pool's to choose.
pub(crate) struct TaskQueue;

impl Syntax for TaskQueue {
    type Value = Option<usize>;

    fn parse(text: &str, cpus: Option<&Cpus>) -> Result<Option<usize>, Fault> {
        match Queue::parse(text, cpus) {
            Ok(queue) if !queue.is_priority() => Ok(queue.bound()),
            Err(Fault::Because(reason)) => Err(Fault::Because(reason)),
            _ => Err(Fault::because(format!("for a task type, write {QUEUES}"))),
        }
    }

    fn text(bound: &Option<usize>) -> String {
        bound.map_or(Queue::Unbounded, Queue::Bounded).to_string()
    }
}
