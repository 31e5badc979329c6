//! What the table, the metrics, the alerts and `Serialize` all read of a pool.

use std::collections::BTreeMap;

use pooltask_config::Spec;

use crate::{PoolRef, RunState, Stats};

/// One pool at one moment.
#[cfg_attr(feature = "config", derive(serde::Serialize))]
pub(super) struct PoolSnapshot<'a> {
    pub(super) name: &'a str,
    pub(super) state: RunState,
    pub(super) saturated: bool,
    pub(super) settings: Spec,
    pub(super) core_capped_from: Option<usize>,
    pub(super) stats: Stats,
    /// The task types whose figures are kept.
    pub(super) task_stats: BTreeMap<String, Stats>,
    #[cfg(feature = "rayon")]
    #[cfg_attr(feature = "config", serde(skip))]
    pub(super) rayon_threads: Option<usize>,
}

impl<'a> PoolSnapshot<'a> {
    pub(super) fn of(pool: &'a PoolRef) -> Self {
        let (state, settings) = (pool.state(), pool.spec());
        Self {
            name: pool.name(),
            state,
            saturated: pool.is_saturated(),
            core_capped_from: settings.core_capped_from(),
            settings,
            stats: pool.stats(),
            task_stats: BTreeMap::from_iter(pool.task_stats()),
            #[cfg(feature = "rayon")]
            rayon_threads: pool.rayon_threads(),
        }
    }
}
