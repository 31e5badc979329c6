//! A view of every declared pool.

use std::sync::Arc;
use std::{fmt, slice};

use pooltask_config::{Escaped, Loaded};

use super::Pool;
use crate::owner::PoolSet;
use crate::{PoolRef, ThreadPoolBuilder};

/// A view of the pools that a [`Pools`](crate::Pools) owns. It owns no thread, and is cheap to
/// clone. Once the owner is dropped, every submit returns an error.
#[derive(Clone, Debug)]
pub struct Registry(pub(super) Arc<PoolSet>);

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
        &self.0.pools[P::DECLARATION.position()]
    }

    /// The pool with this name, in any spelling. A name that two pools share finds neither: give the
    /// module path too, as the listing does.
    #[must_use]
    pub fn get(&self, name: &str) -> Option<&PoolRef> {
        self.loaded().position(name).map(|index| &self.0.pools[index])
    }

    /// A view of any pool that the table prints: an instance such as `store/orders#2`, under its exact
    /// name, or else what [`get`](Self::get) finds.
    #[must_use]
    pub fn find(&self, name: &str) -> Option<PoolRef> {
        let members = self.0.members();
        let exact = members.iter().find(|pool| pool.name() == name);
        let as_printed = || members.iter().find(|pool| Escaped(pool.name()).to_string() == name);
        exact.or_else(as_printed).or_else(|| self.get(name)).cloned()
    }

    /// Every declared pool, sorted by name. This leaves out their [`instances`](Self::instances).
    pub fn iter(&self) -> slice::Iter<'_, PoolRef> {
        self.0.pools.iter()
    }

    /// [`Pool::instance`], in these pools whether or not they are in use.
    ///
    /// # Panics
    ///
    /// As [`pool`](Self::pool).
    pub fn instance<P: Pool>(&self, name: impl fmt::Display) -> ThreadPoolBuilder {
        ThreadPoolBuilder::instance(Ok((Arc::clone(&self.0), P::DECLARATION.position())), name)
    }

    /// A view of each live [instance](Pool::instance), sorted by its pool and then by name.
    #[must_use]
    pub fn instances(&self) -> Vec<PoolRef> {
        self.iter().flat_map(PoolRef::instances).collect()
    }

    pub(crate) fn set(&self) -> &Arc<PoolSet> {
        &self.0
    }

    pub(crate) fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.0.factory().loaded.lock())
    }
}

impl<'a> IntoIterator for &'a Registry {
    type Item = &'a PoolRef;
    type IntoIter = slice::Iter<'a, PoolRef>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
