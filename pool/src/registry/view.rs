//! A view of every declared pool.

use std::sync::Arc;
use std::{fmt, slice};

use pooltask_config::Loaded;

use super::Pool;
use crate::PoolRef;
use crate::owner::PoolSet;
use crate::sync::Mutex;

/// A view of the pools that a [`Pools`](crate::Pools) owns. It owns no thread, and is cheap to
/// clone. Once the owner is dropped, every submit returns an error.
#[derive(Clone)]
pub struct Registry(pub(super) Arc<Contents>);

pub(super) struct Contents {
    /// In the order of [`declarations`](super::declarations).
    pub(super) pools: PoolSet,
    #[cfg(feature = "config")]
    pub(super) sources: pooltask_config::Sources,
    /// What the sources said when they last loaded. It is replaced while every pool's settings are
    /// locked, and no lock is taken under it.
    pub(super) loaded: Mutex<Arc<Loaded>>,
}

impl Registry {
    /// The pool that a type declares or names with `on`.
    ///
    /// # Panics
    ///
    /// If the pool is not among the [`declarations`](super::declarations): the platform runs no
    /// constructors before `main`, or its library was loaded after they were first listed.
    #[inline]
    #[must_use]
    pub fn pool<P: Pool>(&self) -> &PoolRef {
        P::DECLARATION.pool_in(self.set())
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

    #[inline]
    pub(super) fn set(&self) -> &PoolSet {
        &self.0.pools
    }

    pub(crate) fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.0.loaded.lock())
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
        f.debug_tuple("Registry").field(&self.iter().as_slice()).finish()
    }
}
