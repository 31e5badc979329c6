//! Which pools have a worker waiting on which others, so that no wait for room closes a cycle.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use super::current::{self, PoolId};

/// One for each waiting worker. Global, as a cycle may span owners.
static EDGES: Mutex<Vec<Edge>> = Mutex::new(Vec::new());

struct Edge {
    from: PoolId,
    to: PoolId,
    worker: Waker,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Room,
    Result,
}

fn edges() -> MutexGuard<'static, Vec<Edge>> {
    EDGES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `pool`, and all that it is waiting on, directly or not.
fn awaited_by(pool: PoolId, edges: &[Edge]) -> BTreeSet<PoolId> {
    let (mut reached, mut unvisited) = (BTreeSet::from([pool]), vec![pool]);
    while let Some(pool) = unvisited.pop() {
        let awaited = edges.iter().filter(|edge| edge.from == pool).map(|edge| edge.to);
        unvisited.extend(awaited.filter(|&awaited| reached.insert(awaited)));
    }
    reached
}

/// The current thread's wait, which is in the graph until this is dropped.
#[must_use]
pub(crate) struct Wait(Option<Waker>);

/// Waiting for room would deadlock.
pub(crate) struct Cycle;

impl Wait {
    /// A thread that is no worker holds up no pool.
    const NONE: Self = Self(None);

    /// The thread is woken if a later wait closes a cycle, and must then ask again.
    pub(crate) fn for_room(pool: PoolId, worker: &Waker) -> Result<Self, Cycle> {
        let Some(home) = current::home() else { return Ok(Self::NONE) };
        let worker = worker.clone();
        let mut edges = edges();
        if awaited_by(pool, &edges).contains(&home) {
            return Err(Cycle);
        }
        Ok(Self::add(&mut edges, Edge { from: home, to: pool, worker, kind: Kind::Room }))
    }

    /// A join cannot give way, so if it closes a cycle the submitters in that cycle must.
    pub(crate) fn for_result(pool: PoolId, worker: &Waker) -> Self {
        let Some(home) = current::home().filter(|&home| home != pool) else { return Self::NONE };
        let worker = worker.clone();
        let mut edges = edges();
        let awaited = awaited_by(pool, &edges);
        let is_stuck = |edge: &&Edge| {
            edge.kind == Kind::Room && awaited.contains(&home) && awaited.contains(&edge.from)
        };
        let stuck = Vec::from_iter(edges.iter().filter(is_stuck).map(|edge| edge.worker.clone()));
        let wait = Self::add(&mut edges, Edge { from: home, to: pool, worker, kind: Kind::Result });
        drop(edges);
        stuck.into_iter().for_each(Waker::wake);
        wait
    }

    fn add(edges: &mut Vec<Edge>, edge: Edge) -> Self {
        let wait = Self(Some(edge.worker.clone()));
        edges.push(edge);
        wait
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        let Some(worker) = &self.0 else { return };
        let mut edges = edges();
        if let Some(position) = edges.iter().position(|edge| edge.worker.will_wake(worker)) {
            edges.swap_remove(position);
        }
    }
}
