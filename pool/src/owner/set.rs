//! The pools of one owner, which drain together.

use std::ops::Deref;
use std::sync::Arc;

#[cfg(feature = "derive")]
use super::factory::Factory;
use super::instances::{Instances, Membership};
use crate::pool::PoolRef;

/// It derefs to the pools that it was made with. Their instances come and go.
#[derive(Clone)]
pub(crate) struct PoolSet(Arc<Members>);

struct Members {
    pools: Box<[PoolRef]>,
    instances: Arc<Instances>,
    /// For the set of one instance: its place in the set that it was made in.
    membership: Option<Membership>,
    #[cfg(feature = "derive")]
    factory: Option<Arc<Factory>>,
}

impl PoolSet {
    /// The set of a `ThreadPool`.
    pub(super) fn of_one(pool: PoolRef, membership: Option<Membership>) -> Self {
        Self(Arc::new(Members {
            pools: Box::new([pool]),
            instances: Arc::default(),
            membership,
            #[cfg(feature = "derive")]
            factory: None,
        }))
    }

    /// Each pool, followed by its live instances.
    pub(crate) fn members(&self) -> Vec<PoolRef> {
        let own = self.iter().cloned().enumerate();
        let mut members = Vec::from_iter(own.chain(self.0.instances.all()));
        members.sort_by_key(|&(declaration, _)| declaration);
        members.into_iter().map(|(_, pool)| pool).collect()
    }

    pub(super) fn instances(&self) -> &Instances {
        &self.0.instances
    }

    pub(super) fn membership(&self) -> Option<&Membership> {
        self.0.membership.as_ref()
    }
}

#[cfg(feature = "derive")]
impl PoolSet {
    /// The set of a `Pools`.
    pub(crate) fn declared(factory: Arc<Factory>) -> Self {
        let (pools, instances) = (factory.declared_pools(), Arc::clone(factory.instances()));
        Self(Arc::new(Members { pools, instances, membership: None, factory: Some(factory) }))
    }

    pub(crate) fn factory(&self) -> &Arc<Factory> {
        self.0.factory.as_ref().expect("only a set of declared pools is asked for its factory")
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Deref for PoolSet {
    type Target = [PoolRef];

    #[inline]
    fn deref(&self) -> &[PoolRef] {
        &self.0.pools
    }
}

/// A set that is there for as long as its owner, its drain or a view of it is.
#[cfg(feature = "derive")]
#[derive(Clone)]
pub(crate) struct WeakPoolSet(std::sync::Weak<Members>);

#[cfg(feature = "derive")]
impl WeakPoolSet {
    pub(crate) fn of(set: &PoolSet) -> Self {
        Self(Arc::downgrade(&set.0))
    }

    pub(crate) fn upgrade(&self) -> Option<PoolSet> {
        self.0.upgrade().map(PoolSet)
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}
