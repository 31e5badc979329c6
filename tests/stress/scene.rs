//! What a round's clients and tasks share, and which features they use.

use std::sync::Arc;

use fastrand::Rng;
use pooltask::PoolRef;

use crate::ledger::Ledger;
use crate::terms::{Holdings, Weights};
use crate::workers::States;

/// Each is off in some rounds, since a pool that lacks a feature takes other paths.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub keys: bool,
    pub weights: Weights,
    /// Maps, pipes and scopes.
    pub batches: bool,
    pub run_timeout: bool,
    /// Pauses, rates, `max_per_key` and retries. An instance also limits the type `Report`.
    pub limits: bool,
    pub worker_state: bool,
    pub on_dropped: bool,
    pub is_instance: bool,
}

impl Features {
    pub fn any(rng: &mut Rng) -> Self {
        use Weights::{Bounded, Loose, Unused};
        Self {
            keys: rng.bool(),
            weights: rng.choice([Unused, Unused, Bounded, Bounded, Loose]).unwrap(),
            batches: rng.bool(),
            run_timeout: rng.u8(..3) == 0,
            limits: rng.u8(..3) == 0,
            worker_state: rng.u8(..3) == 0,
            on_dropped: rng.u8(..4) > 0,
            is_instance: rng.u8(..4) == 0,
        }
    }
}

pub struct Scene {
    pub pool: PoolRef,
    pub features: Features,
    pub ledger: Arc<Ledger>,
    pub holdings: Holdings,
    pub states: Option<States>,
}
