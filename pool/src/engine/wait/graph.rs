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
    /// The end of a running task that holds an order key. It gives way by failing.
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
    /// These two are used under the graph's lock.
    must_give_way: AtomicBool,
    is_reported: AtomicBool,
}

impl Edge {
    /// A thread that has been woken will go on, or else enter the graph again.
    fn is_blocked(&self) -> bool {
        !self.must_give_way.load(Relaxed) && !self.parked.as_ref().is_some_and(Parked::is_woken)
    }

    fn is_worker_of(&self, pool: PoolId) -> bool {
        self.home.as_ref().is_some_and(|home| home.id == pool)
    }
}

/// What a thread learns as it is about to park.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Advice {
    ParkUntil(Moment),
    GiveWay,
}

/// The current thread's wait, which is in the graph from its first park until this is dropped.
#[derive(Default)]
pub(super) struct Wait {
    edge: Option<Arc<Edge>>,
    /// Since when the wait has been part of a cycle that nobody can break.
    stuck_since: Option<Moment>,
}

impl Wait {
    /// Call this after the last look at what is awaited. The thread is woken if the advice changes.
    pub(super) fn before_park(
        &mut self,
        pool: &Engine,
        need: Need,
        thread: &Parked,
        deadline: Moment,
    ) -> Advice {
        self.enter(pool, need, (Some(thread), thread.waker()), deadline)
    }

    /// For a future that finds no room. Only a worker of the same pool is taken to be blocked by that.
    pub(super) fn before_pending(&mut self, pool: &Engine, waker: &Waker) -> Advice {
        let need = if pool.id.owns_current_thread() { Need::Room } else { Need::Nothing };
        self.enter(pool, need, (None, waker), Moment::NEVER)
    }

    fn enter(
        &mut self,
        pool: &Engine,
        need: Need,
        (parked, waker): (Option<&Parked>, &Waker),
        deadline: Moment,
    ) -> Advice {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let from = current::dependent_pools();
        let earlier = self.leave();
        if earlier
            .as_ref()
            .is_some_and(|edge| edge.must_give_way.load(Relaxed) && edge.need == need)
        {
            return Advice::GiveWay;
        } else if from.is_empty() || need == Need::Nothing {
            return Advice::ParkUntil(deadline);
        }
        let edge = Arc::new(Edge {
            serial: SERIALS.fetch_add(1, Relaxed),
            home: current::engine(),
            from,
            to: pool.arc(),
            need,
            is_endless: deadline == Moment::NEVER && need != Need::Room,
            thread_key: current::thread_key(),
            parked: parked.cloned(),
            waker: waker.clone(),
            must_give_way: AtomicBool::new(false),
            is_reported: earlier.is_some_and(|edge| edge.is_reported.load(Relaxed)).into(),
        });
        self.edge = Some(Arc::clone(&edge));
        // Counted before the sleepers are read. A sleeper does the reverse in `nudge`, so one sees the other.
        edge.home.as_ref().map(|home| home.blocked_workers.fetch_add(1, SeqCst));

        let mut graph = lock();
        edge.from.iter().for_each(|&from| {
            _ = graph.entry(from).or_default().insert(edge.serial, Arc::clone(&edge))
        });
        let mut yielders = match edge.is_worker_of(pool.id) {
            true => Vec::from_iter(yielder_within(&graph, pool)),
            false => yielders_in_cycle(&graph, &edge),
        };
        let stuck = if yielders.is_empty() && edge.is_endless {
            stuck_with(&graph, &edge)
        } else {
            Vec::new()
        };
        let (mut until, mut to_report) = (deadline, Vec::new());
        if stuck.is_empty() {
            self.stuck_since = None;
        } else if let confirmed = *self.stuck_since.get_or_insert_with(Moment::now) + SUSPICION
            && !confirmed.has_passed()
        {
            until = confirmed;
        } else if let Some(&yielder) = stuck.iter().rfind(|edge| edge.need == Need::Key) {
            yielders.push(yielder);
        } else if !edge.is_reported.load(Relaxed) {
            stuck.iter().for_each(|edge| edge.is_reported.store(true, Relaxed));
            to_report.extend(stuck.into_iter().cloned());
        }
        yielders.iter().for_each(|edge| edge.must_give_way.store(true, Relaxed));
        let yielders = Vec::from_iter(yielders.into_iter().cloned());
        drop(graph);

        report(&to_report);
        let others = yielders.iter().filter(|other| other.serial != edge.serial);
        pool.callbacks.wake(others.map(|other| other.waker.clone()));
        if edge.must_give_way.load(Relaxed) { Advice::GiveWay } else { Advice::ParkUntil(until) }
    }

    /// Returns the edge, to be dropped outside the lock, since its waker is user code.
    fn leave(&mut self) -> Option<Arc<Edge>> {
        let edge = self.edge.take()?;
        edge.home.as_ref().map(|home| home.blocked_workers.fetch_sub(1, SeqCst));
        let mut graph = lock();
        for from in &edge.from {
            if graph
                .get_mut(from)
                .is_some_and(|edges| edges.remove(&edge.serial).is_some() && edges.is_empty())
            {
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
fn yielder_within<'g>(graph: &'g Graph, pool: &Engine) -> Option<&'g Arc<Edge>> {
    let awake = all_may_be_blocked(pool)?;
    let is_within = |edge: &&Arc<Edge>| edge.is_worker_of(pool.id) && edge.to.id == pool.id;
    let waits = Vec::from_iter(blocked(graph, pool.id).filter(is_within));
    let newest = |need| waits.iter().copied().rfind(|edge| edge.need == need);
    let joiner = || newest(Need::ReluctantResult).or_else(|| newest(Need::DeepResult));
    let all_wait = BTreeSet::from_iter(waits.iter().map(|edge| edge.thread_key)).len() >= awake;
    newest(Need::Room)
        .or_else(|| joiner().filter(|_| waits.iter().all(|edge| edge.is_endless)))
        .filter(|_| all_wait)
}

/// The edges that `follows` leads along, starting with those of the pool that `start` waits for.
fn reachable<'g>(
    graph: &'g Graph,
    start: &Edge,
    follows: impl Fn(PoolId, &Edge) -> bool,
) -> BTreeMap<u64, &'g Arc<Edge>> {
    let (mut seen, mut unvisited, mut edges) =
        (BTreeSet::from([start.to.id]), vec![start.to.id], BTreeMap::new());
    while let Some(pool) = unvisited.pop() {
        for edge in blocked(graph, pool).filter(|edge| follows(pool, edge)) {
            edges.insert(edge.serial, edge);
            unvisited.extend(Some(edge.to.id).filter(|&to| seen.insert(to)));
        }
    }
    edges
}

/// If `edge` closes a cycle between pools, the waits for room that must give way: `edge` alone, if it is one.
fn yielders_in_cycle<'g>(graph: &'g Graph, edge: &Edge) -> Vec<&'g Arc<Edge>> {
    let behind = reachable(graph, edge, |pool, edge| edge.to.id != pool);
    match behind.get(&edge.serial) {
        None => Vec::new(),
        Some(&own) if own.need == Need::Room => vec![own],
        Some(_) => behind.into_values().filter(|edge| edge.need == Need::Room).collect(),
    }
}

/// If `edge` is among endless waits that wait only for each other, all of those, oldest first. Otherwise none.
fn stuck_with<'g>(graph: &'g Graph, edge: &Edge) -> Vec<&'g Arc<Edge>> {
    let may_be_stuck =
        |edge: &Edge| edge.need == Need::Everything || all_may_be_blocked(&edge.to).is_some();
    if !may_be_stuck(edge) {
        return Vec::new();
    }
    let mut stuck = reachable(graph, edge, |_, edge| edge.is_endless);
    loop {
        // For each pool: whether it depends on a stuck thread, and whether all of its awake workers are stuck.
        let mut pools = BTreeMap::new();
        for pool in stuck.values().map(|edge| &edge.to) {
            pools.entry(pool.id).or_insert_with(|| {
                let workers = stuck.values().filter(|edge| edge.is_worker_of(pool.id)).count();
                let has_any = stuck.values().any(|edge| edge.from.contains(&pool.id));
                (has_any, all_may_be_blocked(pool).is_some_and(|awake| workers >= awake.max(1)))
            });
        }
        let before = stuck.len();
        stuck.retain(|_, edge| {
            if edge.need == Need::Everything { pools[&edge.to.id].0 } else { pools[&edge.to.id].1 }
        });
        if !stuck.contains_key(&edge.serial) {
            return Vec::new();
        } else if stuck.len() == before {
            return stuck.into_values().collect();
        }
    }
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
    if !links.is_empty() {
        warn(&format!("deadlock: {}", Vec::from_iter(links.into_iter().map(describe)).join("; ")));
    }
}
