//! One pool, built in code, with no macro and no configuration file.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use pooltask_config::{Calls, ConfigError, Origin, Settings};

#[cfg(feature = "derive")]
use super::factory::Parent;
use super::instances::Membership;
use super::report::ShutdownReport;
use super::set::PoolSet;
use crate::pool::{Hooks, PoolRef};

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
    set: Arc<PoolSet>,
}

impl ThreadPool {
    /// A builder with every setting at its default.
    pub fn builder(name: impl Into<String>) -> ThreadPoolBuilder {
        ThreadPoolBuilder {
            name: name.into(),
            calls: Calls::default(),
            hooks: Hooks::new(),
            #[cfg(feature = "derive")]
            instance_of: None,
        }
    }

    fn owning(pool: PoolRef, membership: Option<Membership>) -> Self {
        pool.converge();
        let set = PoolSet { pools: Box::new([pool.clone()]), membership, ..PoolSet::default() };
        Self { pool, set: Arc::new(set) }
    }

    /// A view of the pool, for tasks, handlers and statics to hold.
    #[must_use]
    pub fn view(&self) -> PoolRef {
        self.pool.clone()
    }

    /// What [`Pools::shutdown`](crate::Pools::shutdown) does, for this pool.
    pub fn shutdown_timeout(&self, timeout: Duration) -> ShutdownReport {
        self.set.shut_down(timeout)
    }

    /// What [`Pools::shutdown_async`](crate::Pools::shutdown_async) does, for this pool.
    #[must_use = "await it for the report, which holds the tasks that never ran"]
    pub fn shutdown_async(
        &self,
        timeout: Duration,
    ) -> impl Future<Output = ShutdownReport> + Send + use<> {
        self.set.shut_down_async(timeout)
    }

    /// What [`Pools::drain_in_background`](crate::Pools::drain_in_background) does, for this pool.
    pub fn drain_in_background(self) {
        self.set.drain_in_background();
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.set.drain();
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

/// The settings of a [`ThreadPool`]: a method for each [key](crate::Key). A later call for a key wins.
#[derive(Clone, Debug)]
#[must_use]
pub struct ThreadPoolBuilder {
    name: String,
    calls: Calls,
    hooks: Hooks,
    #[cfg(feature = "derive")]
    instance_of: Option<Parent>,
}

macro_rules! define_setters {
    ($(#[doc = $doc:literal] $key:ident $name:ident {
        syntax: $syntax:ty,
        reaches: $reach:ident,
        values: $values:literal,
        default: $default:literal => $code:expr,
        $(#[$get_note:meta])* get: $type:ty,
        $(#[$note:meta])* set: |$argument:ident: $argument_type:ty| $text:expr,
    })*) => {$(
        #[doc = $doc]
        $(#[$note])*
        #[doc = concat!("\n The default is ", $default, ".")]
        #[track_caller]
        pub fn $name(self, $argument: $argument_type) -> Self {
            self.set(stringify!($name), $text)
        }
    )*};
}

impl ThreadPoolBuilder {
    #[cfg(feature = "derive")]
    pub(crate) fn instance(parent: Parent, name: impl Display) -> Self {
        Self { instance_of: Some(parent), ..ThreadPool::builder(name.to_string()) }
    }

    pooltask_config::keys!(define_setters);

    /// Any key, as a configuration file would write it: `set("core", "2 * cpus")`.
    #[track_caller]
    pub fn set(mut self, key: impl Into<String>, text: impl Display) -> Self {
        self.calls.settings.push((key.into(), text.to_string(), Origin::caller()));
        self
    }

    /// Keys that the code depends on, as names or as [`Key`](crate::Key)s. Each keeps the value that
    /// this builder gives it, or else its default, and a source that would change it is an error.
    ///
    /// ```
    /// let journal = pooltask::ThreadPool::builder("journal").core(1).fixed(["max"]).build()?;
    /// assert!(journal.reconfigure([("max", 8)]).is_err());
    /// # Ok::<(), pooltask::ConfigError>(())
    /// ```
    #[track_caller]
    pub fn fixed(mut self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let origin = Origin::caller();
        self.calls
            .fixed
            .extend(keys.into_iter().map(|it| (it.as_ref().to_owned(), origin.clone())));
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
        #[cfg(feature = "derive")]
        if let Some((set, position)) = self.instance_of.transpose()? {
            let made = set.add_instance(position, &self.name, &self.calls, self.hooks);
            return made.map(|(pool, membership)| ThreadPool::owning(pool, Some(membership)));
        }
        let settings = Settings::from_calls(&self.name, &self.calls)?;
        Ok(ThreadPool::owning(PoolRef::new(settings, self.hooks, None), None))
    }
}
