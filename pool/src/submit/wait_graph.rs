//! Which pools have a worker waiting for room in which others, so that no wait closes a cycle.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::engine::EngineId;

/// `(from, to)`, once for each waiting worker. Global, as a cycle may span owners.
static EDGES: Mutex<Vec<(EngineId, EngineId)>> = Mutex::new(Vec::new());

fn edges() -> MutexGuard<'static, Vec<(EngineId, EngineId)>> {
    EDGES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker's wait, which is in the graph until this is dropped.
pub(super) struct Edge(EngineId, EngineId);

impl Edge {
    /// `None` if `to` is already waiting for `from`, directly or not.
    pub(super) fn unless_cyclic(from: EngineId, to: EngineId) -> Option<Self> {
        let mut edges = edges();
        let (mut reached, mut unvisited) = (BTreeSet::from([to]), vec![to]);
        while let Some(pool) = unvisited.pop() {
            let awaited = edges.iter().filter(|edge| edge.0 == pool).map(|edge| edge.1);
            unvisited.extend(awaited.filter(|&awaited| reached.insert(awaited)));
        }
        (!reached.contains(&from)).then(|| {
            edges.push((from, to));
            Self(from, to)
        })
    }
}

impl Drop for Edge {
    fn drop(&mut self) {
        let mut edges = edges();
        if let Some(position) = edges.iter().position(|&edge| edge == (self.0, self.1)) {
            edges.swap_remove(position);
        }
    }
}
