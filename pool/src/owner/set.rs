//! The pools of one owner, which drain together.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[cfg(feature = "derive")]
use super::factory::Factory;
use super::instances::{Instances, Membership};
use crate::pool::PoolRef;

/// The one pool of a `ThreadPool`, or every declared pool of a `Pools`.
#[derive(Default)]
pub(crate) struct PoolSet {
    /// For a `Pools`, in the order of the declarations.
    pub(crate) pools: Box<[PoolRef]>,
    /// The instances that have been made from those pools' declarations.
    pub(super) instances: Arc<Instances>,
    /// If this set's one pool is itself an instance: its entry in the set that it was made in.
    pub(super) membership: Option<Membership>,
    /// Whether a drain or a shutdown has begun. It orders nothing.
    pub(super) is_ending: AtomicBool,
    /// `None` for a `ThreadPool`.
    #[cfg(feature = "derive")]
    pub(super) factory: Option<Factory>,
}

impl PoolSet {
    /// Each pool, followed by its live instances.
    pub(crate) fn members(&self) -> Vec<PoolRef> {
        self.pools.iter().flat_map(PoolRef::and_instances).collect()
    }
}

impl fmt::Debug for PoolSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pools.fmt(f)
    }
}
