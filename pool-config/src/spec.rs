//! The values in force for one pool.

use std::time::Duration;

use crate::count::{Count, Cpus};
use crate::escape::Quoted;
use crate::setting::{Layer, Setting, winner};
use crate::units::size_text;
use crate::value::Value;
use crate::{ConfigError, Grow, Invalid, Key, Origin, Problem, Queue, Reject, duration_text};

/// The values in force for one pool, and where each came from.
///
/// A `Spec` is always valid: `core <= max`, and `max` is from 1 to 32,768. Two are equal when their
/// values are, whatever the origins.
#[derive(Clone, Debug)]
pub struct Spec {
    core: usize,
    max: usize,
    queue: Queue,
    reject: Reject,
    grow: Grow,
    keep_alive: Duration,
    core_timeout: bool,
    prestart: bool,
    queue_timeout: Option<Duration>,
    timing: bool,
    stack_size: Option<usize>,
    thread_name: String,
    core_wanted: usize,
    origins: [Origin; Key::ALL.len()],
}

impl Spec {
    /// Threads that stay when the pool is idle.
    #[must_use]
    pub fn core(&self) -> usize {
        self.core
    }

    /// The most threads that the pool may have.
    #[must_use]
    pub fn max(&self) -> usize {
        self.max
    }

    /// Where tasks wait for a thread.
    #[must_use]
    pub fn queue(&self) -> Queue {
        self.queue
    }

    /// What a submit does when the threads and the queue are full.
    #[must_use]
    pub fn reject(&self) -> Reject {
        self.reject
    }

    /// When threads beyond `core` start.
    #[must_use]
    pub fn grow(&self) -> Grow {
        self.grow
    }

    /// How long a thread that may exit stays idle first.
    #[must_use]
    pub fn keep_alive(&self) -> Duration {
        self.keep_alive
    }

    /// Whether core threads also exit when idle.
    #[must_use]
    pub fn core_timeout(&self) -> bool {
        self.core_timeout
    }

    /// Whether core threads start before any task.
    #[must_use]
    pub fn prestart(&self) -> bool {
        self.prestart
    }

    /// How long a task may wait before it expires, if there is a limit.
    #[must_use]
    pub fn queue_timeout(&self) -> Option<Duration> {
        self.queue_timeout
    }

    /// Whether wait and run times are recorded.
    #[must_use]
    pub fn timing(&self) -> bool {
        self.timing
    }

    /// The stack size of new threads in bytes, or `None` for the standard library's.
    #[must_use]
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// The prefix of new threads' names. It has no control characters.
    #[must_use]
    pub fn thread_name(&self) -> &str {
        &self.thread_name
    }

    /// What `core` would be, if it has followed `max` down from there.
    #[must_use]
    pub fn core_capped_from(&self) -> Option<usize> {
        (self.core_wanted > self.core).then_some(self.core_wanted)
    }

    /// A key's value as text that parses back to it, or `None` if there is no such key.
    #[must_use]
    pub fn get(&self, key: &str) -> Option<String> {
        Key::find(key).map(|key| self.text(key))
    }

    /// Where a key's value came from, or `None` if there is no such key.
    #[must_use]
    pub fn origin(&self, key: &str) -> Option<&Origin> {
        Key::find(key).map(|key| self.origin_of(key))
    }

    pub(crate) fn origin_of(&self, key: Key) -> &Origin {
        &self.origins[key as usize]
    }

    pub(crate) fn text(&self, key: Key) -> String {
        match key {
            Key::Core => self.core.to_string(),
            Key::Max => self.max.to_string(),
            Key::Queue => self.queue.to_string(),
            Key::Reject => self.reject.to_string(),
            Key::Grow => self.grow.to_string(),
            Key::KeepAlive => duration_text(self.keep_alive),
            Key::CoreTimeout => self.core_timeout.to_string(),
            Key::Prestart => self.prestart.to_string(),
            Key::QueueTimeout => self.queue_timeout.map_or_else(|| "none".into(), duration_text),
            Key::Timing => self.timing.to_string(),
            Key::StackSize => self.stack_size.map_or_else(|| "default".into(), size_text),
            Key::ThreadName => self.thread_name.clone(),
        }
    }

    /// Takes the strongest setting of each key, then fills in the defaults, which depend on them.
    pub(crate) fn resolve(pool: &str, stack: &[Setting], cpus: &Cpus) -> Result<Self, ConfigError> {
        let mut spec = Self {
            core: 1,
            max: 1,
            queue: Queue::Bounded(1024),
            reject: Reject::Abort,
            grow: Grow::Eager,
            keep_alive: Duration::from_secs(60),
            core_timeout: false,
            prestart: false,
            queue_timeout: None,
            timing: false,
            stack_size: None,
            thread_name: pool.to_owned(),
            core_wanted: 1,
            origins: Default::default(),
        };
        let (mut core, mut max, mut grow) = (None, None, None);
        let mut problems = Vec::new();
        for setting in Key::ALL.iter().copied().filter_map(|key| winner(stack, key)) {
            spec.origins[setting.key as usize] = setting.origin.clone();
            match Value::parse(setting.key, &setting.text, Some(cpus)) {
                Ok(Value::Core(count)) => core = Some((count, setting)),
                Ok(Value::Max(count)) => max = Some((count, setting)),
                Ok(Value::Queue(queue)) => spec.queue = queue,
                Ok(Value::Reject(reject)) => spec.reject = reject,
                Ok(Value::Grow(order)) => grow = Some(order),
                Ok(Value::KeepAlive(idle)) => spec.keep_alive = idle,
                Ok(Value::CoreTimeout(on)) => spec.core_timeout = on,
                Ok(Value::Prestart(on)) => spec.prestart = on,
                Ok(Value::QueueTimeout(limit)) => spec.queue_timeout = limit,
                Ok(Value::Timing(on)) => spec.timing = on,
                Ok(Value::StackSize(bytes)) => spec.stack_size = bytes,
                Ok(Value::ThreadName(prefix)) => spec.thread_name = prefix,
                Err(invalid) => problems.push(invalid.at(&setting.origin)),
            }
        }
        problems.extend(core.zip(max).and_then(|(core, max)| conflict(pool, core, max)));
        ConfigError::unless_empty(problems)?;

        let per_cpu = || cpus.get().min(crate::MAX_THREADS);
        spec.core_wanted = core.map_or_else(per_cpu, |(count, _)| count.number);
        spec.max = match max {
            Some((count, _)) => count.number,
            None if spec.core_wanted == 0 => per_cpu(),
            None => spec.core_wanted,
        };
        spec.core = spec.core_wanted.min(spec.max);
        spec.grow = grow.unwrap_or_else(|| default_grow(stack, spec.queue));
        Ok(spec)
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        Key::ALL.iter().copied().all(|key| self.text(key) == other.text(key))
    }
}

impl Eq for Spec {}

/// Java's order only behind a queue that the author chose and that can fill: behind any other,
/// `max` would never be reached.
fn default_grow(stack: &[Setting], queue: Queue) -> Grow {
    let chosen = stack.iter().any(|s| s.key == Key::Queue && s.layer == Layer::Declaration);
    if chosen && queue.bound().is_some() { Grow::QueueFirst } else { Grow::Eager }
}

/// Whether `core` is above `max` on every machine.
fn contradict(core: Count, max: Count) -> bool {
    core.number > max.number && !core.uses_cpus && !max.uses_cpus
}

fn conflict(pool: &str, core: (Count, &Setting), max: (Count, &Setting)) -> Option<Problem> {
    let ((core, core_setting), (max, max_setting)) = (core, max);
    (contradict(core, max) && max_setting.layer <= core_setting.layer).then(|| {
        Problem::at(
            &core_setting.origin,
            format_args!(
                "pool {} has `core` = {}, above `max` = {} from {}; raise `max` or lower `core`",
                Quoted(pool),
                core.number,
                max.number,
                max_setting.origin,
            ),
        )
    })
}

/// Checks a `core` and a `max` that are written side by side, without knowing `cpus`.
///
/// # Errors
///
/// If either is invalid, or `core` is above `max` on every machine.
pub fn check_core_and_max(core: &str, max: &str) -> Result<(), Invalid> {
    match (Value::parse(Key::Core, core, None)?, Value::parse(Key::Max, max, None)?) {
        (Value::Core(core), Value::Max(max)) if contradict(core, max) => Err(Invalid(format!(
            "`core` = {} is above `max` = {}; raise `max` or lower `core`",
            core.number, max.number
        ))),
        _ => Ok(()),
    }
}
