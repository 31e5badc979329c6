//! A view of every declared pool.

use std::sync::Arc;
use std::{fmt, slice};

use pooltask_config::{Loaded, Settings, Sources};

use super::{Pool, PoolTask};
use crate::engine::sync::{Mutex, MutexGuard};
use crate::submit::Policy;
use crate::{Executor, Handle, PoolRef, Rejected, RunError, Task};

/// A view of the pools that a [`Pools`](crate::Pools) owns. It owns no thread, and is cheap to
/// clone. Once the owner is dropped, every submit returns an error.
#[derive(Clone)]
pub struct Registry(pub(super) Arc<Contents>);

pub(super) struct Contents {
    /// In the order of [`declarations`](super::declarations).
    pub(super) pools: Vec<PoolRef>,
    pub(super) sources: Sources,
    /// What the sources said when they last loaded. It is replaced while every pool's settings are
    /// locked, and no lock is taken under it.
    pub(super) loaded: Mutex<Arc<Loaded>>,
}

impl Registry {
    /// The executor for a task type, on the pool that it declares or names with `on`.
    #[must_use]
    pub fn executor<T: PoolTask>(&self) -> Executor<T> {
        self.pool::<T>().executor()
    }

    /// [`Executor::submit`] on the task's pool.
    ///
    /// # Errors
    ///
    /// As [`Executor::submit`].
    #[inline]
    pub fn submit<T: PoolTask>(&self, task: T) -> Result<Handle<T::Output>, Rejected<T>> {
        self.pool::<T>().send(task, Policy::OfPool)
    }

    /// [`Executor::execute`] on the task's pool.
    ///
    /// # Errors
    ///
    /// As [`Executor::execute`].
    #[inline]
    pub fn execute<T: PoolTask + Task<Output = ()>>(&self, task: T) -> Result<(), Rejected<T>> {
        self.pool::<T>().send(task, Policy::OfPool)
    }

    /// [`Executor::run`] on the task's pool: the way to submit from async code.
    ///
    /// # Errors
    ///
    /// As [`Executor::run`].
    pub fn run<T: PoolTask>(
        &self,
        task: T,
    ) -> impl Future<Output = Result<T::Output, RunError<T>>> + Send + use<T> {
        self.pool::<T>().clone().run_async(task)
    }

    /// The pool that a type declares or names with `on`.
    ///
    /// # Panics
    ///
    /// If the pool is not among the [`declarations`](super::declarations): the platform runs no
    /// constructors before `main`, or its library was loaded after they were first listed.
    #[inline]
    #[must_use]
    pub fn pool<P: Pool>(&self) -> &PoolRef {
        let Some(index) = P::DECLARATION.index() else {
            panic!(
                "pool `{}` is not registered: this platform runs no constructors before `main`, or \
                 its library was loaded too late; use `ThreadPool` there",
                P::DECLARATION.name()
            );
        };
        &self.0.pools[index]
    }

    /// The pool with this name, in any spelling. A name that two pools share finds neither: give the
    /// module path too, as the listing does.
    #[must_use]
    pub fn get(&self, name: &str) -> Option<&PoolRef> {
        self.loaded().position(name).map(|index| &self.0.pools[index])
    }

    /// Every pool, sorted by name.
    pub fn iter(&self) -> slice::Iter<'_, PoolRef> {
        self.0.pools.iter()
    }

    pub(crate) fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.0.loaded.lock())
    }

    /// The last load and each pool's settings, with no reload between them.
    pub(crate) fn in_force(&self) -> (Arc<Loaded>, Vec<Settings>) {
        let locked = self.lock_settings();
        (self.loaded(), locked.iter().map(|settings| Settings::clone(settings)).collect())
    }

    /// Always in the same order, so that two callers cannot deadlock.
    pub(super) fn lock_settings(&self) -> Vec<MutexGuard<'_, Settings>> {
        self.iter().map(|pool| pool.shared.settings.lock()).collect()
    }
}

impl<'a> IntoIterator for &'a Registry {
    type Item = &'a PoolRef;
    type IntoIter = slice::Iter<'a, PoolRef>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.0.pools).finish()
    }
}
