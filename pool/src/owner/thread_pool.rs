//! One pool, built in code, with no macro and no configuration file.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::time::Duration;

use pooltask_config::{ConfigError, Grow, Key, Origin, Queue, Reject, Settings, duration_text};

use super::{Owner, ShutdownReport};
use crate::shared::Shared;
use crate::{Hooks, PoolRef};

/// Owns one pool, and derefs to its [`PoolRef`].
///
/// Dropping it finishes the accepted work and joins the threads, as dropping
/// [`Pools`](crate::Pools#dropping) does.
///
/// ```
/// use pooltask::{Queue, Reject, ThreadPool};
///
/// let pool = ThreadPool::builder("resize")
///     .core(4)
///     .max(16)
///     .queue(Queue::Bounded(100))
///     .reject(Reject::CallerRuns)
///     .build()?;
/// assert_eq!(pool.submit(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ThreadPool {
    pool: PoolRef,
    owner: Owner,
}

impl ThreadPool {
    /// A builder with every setting at its default.
    pub fn builder(name: impl Into<String>) -> ThreadPoolBuilder {
        ThreadPoolBuilder { name: name.into(), settings: Vec::new(), hooks: Hooks::new() }
    }

    /// A view of the pool, for tasks, handlers and statics to hold.
    #[must_use]
    pub fn view(&self) -> PoolRef {
        self.pool.clone()
    }

    /// What [`Pools::shutdown`](crate::Pools::shutdown) does, for this pool.
    pub fn shutdown_timeout(&self, timeout: Duration) -> ShutdownReport {
        self.owner.shut_down(timeout)
    }
}

impl Deref for ThreadPool {
    type Target = PoolRef;

    fn deref(&self) -> &PoolRef {
        &self.pool
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadPool").field(&self.pool).finish()
    }
}

/// The settings of a [`ThreadPool`]: a method for each [key](Key). A later call for a key wins.
#[derive(Clone, Debug)]
#[must_use]
pub struct ThreadPoolBuilder {
    name: String,
    settings: Vec<(String, String, Origin)>,
    hooks: Hooks,
}

impl ThreadPoolBuilder {
    /// How many threads stay when idle. The default is one for each CPU.
    #[track_caller]
    pub fn core(self, threads: usize) -> Self {
        self.set(Key::Core.name(), threads)
    }

    /// The most threads. The default is `core`.
    #[track_caller]
    pub fn max(self, threads: usize) -> Self {
        self.set(Key::Max.name(), threads)
    }

    /// Where tasks wait. The default is a FIFO queue of 1,024.
    #[track_caller]
    pub fn queue(self, queue: Queue) -> Self {
        self.set(Key::Queue.name(), queue)
    }

    /// What a submit does when the pool is saturated. The default is to return an error.
    #[track_caller]
    pub fn reject(self, policy: Reject) -> Self {
        self.set(Key::Reject.name(), policy)
    }

    /// Whether threads past `core` start before the queue fills or after. The default is after if
    /// [`queue`](Self::queue) gave it a bound, and else before.
    #[track_caller]
    pub fn grow(self, order: Grow) -> Self {
        self.set(Key::Grow.name(), order)
    }

    /// How long a thread past `core` stays idle. The default is a minute.
    #[track_caller]
    pub fn keep_alive(self, idle: Duration) -> Self {
        self.set(Key::KeepAlive.name(), duration_text(idle))
    }

    /// Whether core threads expire too.
    #[track_caller]
    pub fn core_timeout(self, on: bool) -> Self {
        self.set(Key::CoreTimeout.name(), on)
    }

    /// Whether the core threads start with the pool, and not with its first tasks.
    #[track_caller]
    pub fn prestart(self, on: bool) -> Self {
        self.set(Key::Prestart.name(), on)
    }

    /// How long a task may wait before it [expires](crate::JoinError::Expired). The default is forever,
    /// and zero is an error.
    #[track_caller]
    pub fn queue_timeout(self, wait: Duration) -> Self {
        self.set(Key::QueueTimeout.name(), duration_text(wait))
    }

    /// Whether [`Stats`](crate::Stats) has wait and run times.
    #[track_caller]
    pub fn timing(self, on: bool) -> Self {
        self.set(Key::Timing.name(), on)
    }

    /// Each worker's stack. The default is the standard library's.
    #[track_caller]
    pub fn stack_size(self, bytes: usize) -> Self {
        self.set(Key::StackSize.name(), bytes)
    }

    /// What the threads' names begin with. The default is the pool's name.
    #[track_caller]
    pub fn thread_name(self, prefix: impl Display) -> Self {
        self.set(Key::ThreadName.name(), prefix)
    }

    /// Any key, as a configuration file would write it: `set("core", "2 * cpus")`.
    #[track_caller]
    pub fn set(mut self, key: impl Into<String>, text: impl Display) -> Self {
        self.settings.push((key.into(), text.to_string(), Origin::caller()));
        self
    }

    /// Adds hooks, after any given before.
    pub fn hooks(mut self, hooks: Hooks) -> Self {
        self.hooks.append(hooks);
        self
    }

    /// Makes the pool. No thread starts until its first task, unless `prestart` is on.
    ///
    /// # Errors
    ///
    /// With every invalid setting, and the call that gave it.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let settings = Settings::from_builder(&self.name, self.settings)?;
        let pool = PoolRef::new(Shared::new(settings, self.hooks, None));
        Ok(ThreadPool { owner: Owner::new(vec![pool.clone()], None), pool })
    }
}
