//! Which pools a listing, a monitor or an export covers.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use crate::PoolRef;

pub(super) fn views(pools: impl IntoIterator<Item = impl Borrow<PoolRef>>) -> Vec<PoolRef> {
    pools.into_iter().map(|pool| pool.borrow().clone()).collect()
}

/// Each pool once, and after a declared one the instances that it has now.
pub(super) fn with_instances(pools: &[PoolRef]) -> Vec<PoolRef> {
    let mut seen = BTreeSet::new();
    let all = pools.iter().flat_map(PoolRef::and_instances);
    all.filter(|pool| seen.insert(pool.engine().id())).collect()
}
