//! Which pools have a thread waiting on which others.
//!
//! A thread that some pool depends on adds an edge before it parks, and looks at what that edge completes. The
//! engine's README lists the cases. Nothing polls: a deadlock can begin only when a thread parks, and a worker that
//! parks for lack of work [nudges](nudge) one that waits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use pooltask_config::Escaped;

use crate::engine::Engine;
use crate::engine::workers::current::{self, PoolId};
use crate::notice::warn;
use crate::sync::{Moment, Parked};

/// How long a cycle must have stood to count as a deadlock. Until then, a cancel or an expiry may well end it.
const SUSPICION: Duration = Duration::from_secs(1);

/// For each pool, the edges of the threads that it depends on, by serial.
type Graph = BTreeMap<PoolId, BTreeMap<u64, Arc<Edge>>>;

/// Global, as a cycle may span owners.
static GRAPH: Mutex<Graph> = Mutex::new(BTreeMap::new());

/// What a thread waits for, and so how it can give way in a deadlock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// It gives way by passing the bounds.
    Room,
    Result,
    /// A result whose task the worker has too little stack left to run. It gives way by failing.
    DeepResult,
    /// A result whose task the worker would rather not run, as its state is busy. It gives way by running the task.
    ReluctantResult,
    /// The end of a running task that holds an order key, or a share of a type's `max`. It gives way by failing.
    Key,
    /// Something that is up to the pool's user, such as the other end of a pipe.
    Nothing,
    /// Every task's end: idleness or termination.
    Everything,
}

struct Edge {
    serial: u64,
    /// The pool whose worker the thread is.
    home: Option<Arc<Engine>>,
    /// That pool, and the pools whose tasks the thread is running as their submitter.
    from: Vec<PoolId>,
    to: Arc<Engine>,
    need: Need,
    /// Whether the wait has no deadline.
    is_endless: bool,
    thread_key: usize,
    /// `None` for a future. The pool cannot see whether the thread blocks on that, and assumes so.
    parked: Option<Parked>,
    waker: Waker,
    /// Set under the graph's lock, before `waker` is woken.
    must_give_way: AtomicBool,
}

impl Edge {
    /// `None` if no pool depends on the current thread, or none can end its wait.
    fn new(to: &Engine, need: Need, waker: &Waker) -> Option<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let from = current::dependent_pools();
        (!from.is_empty() && need != Need::Nothing).then(|| Self {
            serial: SERIALS.fetch_add(1, Relaxed),
            home: current::engine(),
            from,
            to: to.arc(),
            need,
            is_endless: false,
            thread_key: current::thread_key(),
            parked: None,
            waker: waker.clone(),
            must_give_way: AtomicBool::new(false),
        })
    }

    /// A thread that has been woken will go on, or else enter the graph again.
    fn is_blocked(&self) -> bool {
        !self.must_give_way.load(Relaxed) && !self.parked.as_ref().is_some_and(Parked::is_woken)
    }

    fn is_worker_of(&self, pool: PoolId) -> bool {
        self.home.as_ref().is_some_and(|home| home.id == pool)
    }
}

/// The current thread's wait, which is in the graph from its first park until this is dropped.
#[derive(Default)]
pub(super) struct Wait {
    edge: Option<Arc<Edge>>,
    /// When the cycle that this wait has closed will count as a deadlock. `NEVER` once that has been reported.
    confirmed_at: Option<Moment>,
}

impl Wait {
    /// Call this after the last look at what is awaited. Returns until when to park, or `None` if the wait must give
    /// way. The thread is woken if that changes.
    pub(super) fn before_park(
        &mut self,
        pool: &Engine,
        need: Need,
        thread: &Parked,
        deadline: Moment,
    ) -> Option<Moment> {
        let is_endless = deadline == Moment::NEVER && need != Need::Room;
        let edge = Edge::new(pool, need, thread.waker());
        let edge = edge.map(|edge| Edge { is_endless, parked: Some(thread.clone()), ..edge });
        Some(self.enter(edge)?.min(deadline))
    }

    /// For a future that finds no room. Only a worker of the same pool is taken to be blocked by that.
    pub(super) fn before_pending(&mut self, pool: &Engine, waker: &Waker) -> Option<Moment> {
        self.enter(
            pool.id.owns_current_thread().then(|| Edge::new(pool, Need::Room, waker)).flatten(),
        )
    }

    fn enter(&mut self, edge: Option<Edge>) -> Option<Moment> {
        if self.leave().is_some_and(|earlier| earlier.must_give_way.load(Relaxed)) {
            return None;
        }
        let Some(edge) = edge.map(Arc::new) else { return Some(Moment::NEVER) };
        self.edge = Some(Arc::clone(&edge));
        // Counted before the sleepers are read. A sleeper does the reverse in `nudge`, so one sees the other.
        edge.home.as_ref().map(|home| home.blocked_workers.fetch_add(1, SeqCst));

        let mut graph = lock();
        for &from in &edge.from {
            graph.entry(from).or_default().insert(edge.serial, Arc::clone(&edge));
        }
        let mut yielders = match edge.is_worker_of(edge.to.id) {
            true => Vec::from_iter(yielder_within(&graph, &edge.to)),
            false => yielders_in_cycle(&graph, &edge),
        };
        let mut stuck = stuck_with(&graph, &edge).filter(|_| yielders.is_empty());
        let confirmed_at = self.confirmed_at.unwrap_or_else(|| Moment::after(SUSPICION));
        self.confirmed_at = stuck.as_ref().map(|_| confirmed_at);
        stuck.take_if(|_| !confirmed_at.has_passed());
        yielders.extend(stuck.iter().flatten().rfind(|edge| edge.need == Need::Key).cloned());
        yielders.iter().for_each(|edge| edge.must_give_way.store(true, Relaxed));
        drop(graph);

        if let Some(stuck) = stuck {
            self.confirmed_at = Some(Moment::NEVER).filter(|_| yielders.is_empty());
            self.confirmed_at.inspect(|_| report(&stuck));
        }
        let others = yielders.iter().filter(|other| other.serial != edge.serial);
        edge.to.callbacks.wake(others.map(|other| other.waker.clone()));
        (!edge.must_give_way.load(Relaxed)).then(|| self.confirmed_at.unwrap_or(Moment::NEVER))
    }

    /// Returns the edge, to be dropped outside the lock, since its waker is user code.
    fn leave(&mut self) -> Option<Arc<Edge>> {
        let edge = self.edge.take()?;
        edge.home.as_ref().map(|home| home.blocked_workers.fetch_sub(1, SeqCst));
        let mut graph = lock();
        for from in &edge.from {
            let edges = graph.entry(*from).or_default();
            edges.remove(&edge.serial);
            if edges.is_empty() {
                graph.remove(from);
            }
        }
        drop(graph);
        Some(edge)
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

/// For a worker that has fallen asleep or retired. If all the others are waiting, one of them looks again.
pub(crate) fn nudge(pool: &Engine) {
    if all_may_be_blocked(pool).is_some() {
        let waiter = blocked(&lock(), pool.id).find(|edge| edge.is_worker_of(pool.id)).cloned();
        pool.callbacks.wake(waiter.map(|edge| edge.waker.clone()));
    }
}

fn lock() -> MutexGuard<'static, Graph> {
    GRAPH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The blocked threads that `pool` depends on, oldest first.
fn blocked(graph: &Graph, pool: PoolId) -> impl Iterator<Item = &Arc<Edge>> {
    graph.get(&pool).into_iter().flat_map(BTreeMap::values).filter(|edge| edge.is_blocked())
}

/// How many of the pool's workers are awake, if it has at least as many waits. This spares most waits any search.
fn all_may_be_blocked(pool: &Engine) -> Option<usize> {
    let waits = Some(pool.blocked_workers.load(SeqCst)).filter(|&waits| waits > 0)?;
    Some(pool.workers.counts(&pool.capacity).awake()).filter(|&awake| waits >= awake)
}

/// If all of a pool's awake workers wait on that pool, the newest wait that can do something about it.
fn yielder_within(graph: &Graph, pool: &Engine) -> Option<Arc<Edge>> {
    let awake = all_may_be_blocked(pool)?;
    let is_within = |edge: &&Arc<Edge>| edge.is_worker_of(pool.id) && edge.to.id == pool.id;
    let waits = Vec::from_iter(blocked(graph, pool.id).filter(is_within));
    let newest = |need| waits.iter().rfind(|edge| edge.need == need).map(|&edge| Arc::clone(edge));
    let joiner = newest(Need::ReluctantResult).or_else(|| newest(Need::DeepResult));
    // A pool whose size is below `max` will grow, and so find the join a thread.
    let is_full = pool.workers.size() >= pool.spec.limits().max();
    let joiner = joiner.filter(|_| is_full && waits.iter().all(|edge| edge.is_endless));
    let all_wait = BTreeSet::from_iter(waits.iter().map(|edge| edge.thread_key)).len() >= awake;
    newest(Need::Room).or(joiner).filter(|_| all_wait)
}

/// The edges that `follows` leads along from `start`, oldest first, if they lead back to `start`.
fn cycle(
    graph: &Graph,
    start: &Edge,
    follows: fn(PoolId, &Edge) -> bool,
) -> Option<Vec<Arc<Edge>>> {
    let (mut seen, mut edges) = (BTreeSet::from([start.to.id]), BTreeMap::new());
    let mut unvisited = vec![start.to.id];
    while let Some(pool) = unvisited.pop() {
        for edge in blocked(graph, pool).filter(|edge| follows(pool, edge)) {
            edges.insert(edge.serial, edge);
            unvisited.extend(Some(edge.to.id).filter(|&to| seen.insert(to)));
        }
    }
    edges.contains_key(&start.serial).then(|| edges.into_values().cloned().collect())
}

/// If `edge` closes a cycle between pools, the waits for room that must give way: `edge` alone, if it is one.
fn yielders_in_cycle(graph: &Graph, edge: &Edge) -> Vec<Arc<Edge>> {
    let mut edges = cycle(graph, edge, |pool, edge| edge.to.id != pool).unwrap_or_default();
    edges.retain(|it| {
        it.need == Need::Room && (edge.need != Need::Room || it.serial == edge.serial)
    });
    edges
}

/// If `edge` is among endless waits that wait only for each other, all of those.
fn stuck_with(graph: &Graph, edge: &Edge) -> Option<Vec<Arc<Edge>>> {
    // Idleness needs only one stuck task to be out of reach. Anything else needs all the awake workers to be stuck.
    let is_out_of_reach = |to: &Engine, needs_everything| {
        let mut stuck = blocked(graph, to.id).filter(|edge| edge.is_endless);
        match needs_everything {
            true => stuck.next().is_some(),
            false => all_may_be_blocked(to)
                .is_some_and(|awake| stuck.filter(|it| it.is_worker_of(to.id)).count() >= awake),
        }
    };
    if !edge.is_endless || !is_out_of_reach(&edge.to, edge.need == Need::Everything) {
        return None;
    }
    let (edges, mut seen) = (cycle(graph, edge, |_, edge| edge.is_endless)?, BTreeSet::new());
    let mut needs = edges.iter().map(|edge| (&edge.to, edge.need == Need::Everything));
    needs.all(|(to, all)| !seen.insert((to.id, all)) || is_out_of_reach(to, all)).then_some(edges)
}

/// Warns of waits that can never end, with their pools and the labels of the tasks that those are running.
fn report(stuck: &[Arc<Edge>]) {
    let pools = BTreeMap::from_iter(stuck.iter().map(|edge| (edge.to.id, &edge.to)));
    let links = BTreeSet::from_iter(stuck.iter().flat_map(|edge| {
        edge.from.iter().filter(|from| pools.contains_key(from)).map(|&from| (from, edge.to.id))
    }));
    let describe = |(from, to)| {
        let running =
            pools[&from].running().into_iter().map(|task| Escaped(&task.label).to_string());
        let labels = Vec::from_iter(BTreeSet::from_iter(running)).join(", ");
        let (from, to) = (Escaped(pools[&from].name()), Escaped(pools[&to].name()));
        format!("pool `{from}` (running {labels}) waits for pool `{to}`")
    };
    warn(&format!("deadlock: {}", Vec::from_iter(links.into_iter().map(describe)).join("; ")));
}
