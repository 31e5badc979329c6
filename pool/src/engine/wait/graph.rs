//! Which pools have a thread waiting on which others.
//!
//! A thread that some pool depends on adds an edge before it parks, and looks at what that edge
//! completes. The engine's README lists the cases. Nothing polls: a deadlock can begin only when a
//! thread parks, and a worker that parks for lack of work [nudges](nudge) one that waits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use pooltask_config::Escaped;

use crate::engine::workers::current::{self, PoolId, Serving};
use crate::engine::{Engine, threads_at_work};
use crate::notice::warn;
use crate::sync::{Moment, Parked};
use crate::task::RunId;

/// How long a cycle must have stood to count as a deadlock. Until then, a cancel or an expiry may
/// well end it.
const SUSPICION: Duration = Duration::from_secs(1);

/// Each edge, under every pool that depends on its thread, and its serial.
type Graph = BTreeMap<(PoolId, u64), Arc<Edge>>;

/// Global, as a cycle may span owners.
static GRAPH: Mutex<Graph> = Mutex::new(BTreeMap::new());

/// What a thread waits for, and so how it can give way in a deadlock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// It gives way by passing the bounds.
    Room,
    /// A task's result, or the pool's idleness or termination. It cannot give way.
    Result,
    /// A result whose task the worker has too little stack left to run. It gives way by failing.
    DeepResult,
    /// A result whose task the worker would rather not run, as its state is busy or it is polling a
    /// future. It gives way by running the task.
    ReluctantResult,
    /// The end of a running task that holds an order key, or a share of a type's `max`. It gives
    /// way by failing.
    Key,
    /// Something that is up to the pool's user, such as the other end of a pipe.
    Nothing,
}

struct Edge {
    serial: u64,
    /// The worker that the thread is, and the task that the worker was running.
    home: Option<Serving>,
    run: Option<RunId>,
    /// The pools that depend on the thread: `home`, and the pools whose tasks the thread is running
    /// as their submitter.
    from: Vec<PoolId>,
    to: Arc<Engine>,
    need: Need,
    /// Whether the thread is known to be parked with no deadline.
    is_endless: bool,
    /// `None` for a future. The pool cannot see whether the thread blocks on that, and assumes so.
    parked: Option<Parked>,
    waker: Waker,
    /// Set under the graph's lock, before `waker` is woken.
    must_give_way: AtomicBool,
}

impl Edge {
    /// A thread that has been woken is not blocked: it will go on, or else enter the graph again. Nor
    /// is a worker blocked by a future that has outlived the task which polled it.
    fn is_blocked(&self) -> bool {
        !self.must_give_way.load(Relaxed)
            && !self.parked.as_ref().is_some_and(Parked::is_woken)
            && self.home.as_ref().is_none_or(|(_, worker)| worker.run_id() == self.run)
    }

    fn is_worker_of(&self, pool: PoolId) -> bool {
        self.home.as_ref().is_some_and(|(home, _)| home.id == pool)
    }
}

/// The current thread's wait, which is in the graph from its first park until this is dropped.
#[derive(Default)]
pub(super) struct Wait {
    edge: Option<Arc<Edge>>,
    /// When the cycle that this wait has closed will count as a deadlock. `NEVER` once that has
    /// been reported.
    confirmed_at: Option<Moment>,
}

impl Wait {
    /// Call this after the last look at what is awaited. A `thread` that is about to park gives its
    /// deadline, and a future gives `None`. Returns when to call this again at the latest, or
    /// `None` if the wait must give way. `waker` is woken if that changes.
    pub(super) fn enter(
        &mut self,
        pool: &Engine,
        need: Need,
        waker: &Waker,
        thread: Option<(&Parked, Moment)>,
    ) -> Option<Moment> {
        /// It orders nothing.
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let from = current::dependent_pools();
        if self.leave().is_some_and(|earlier| earlier.must_give_way.load(Relaxed)) {
            return None;
        } else if from.is_empty() || need == Need::Nothing {
            return Some(Moment::NEVER);
        }
        let home = current::serving();
        let edge = Arc::new(Edge {
            serial: SERIALS.fetch_add(1, Relaxed),
            run: home.as_ref().and_then(|(_, worker)| worker.run_id()),
            home,
            from,
            to: pool.arc(),
            need,
            is_endless: need != Need::Room && matches!(thread, Some((_, Moment::NEVER))),
            parked: thread.map(|(parked, _)| parked.clone()),
            waker: waker.clone(),
            must_give_way: AtomicBool::new(false),
        });
        self.edge = Some(Arc::clone(&edge));
        // Counted before the sleepers are read. A sleeper does the reverse in `nudge`, so one sees
        // the other.
        let first = edge.home.as_ref().filter(|(_, it)| it.waits.fetch_add(1, SeqCst) == 0);
        first.map(|(home, _)| home.blocked_workers.fetch_add(1, SeqCst));

        let mut graph = lock();
        graph.extend(edge.from.iter().map(|&from| ((from, edge.serial), Arc::clone(&edge))));
        let mut yielders = match edge.is_worker_of(edge.to.id) {
            true => yielders_within(&graph, &edge.to).unwrap_or_default(),
            false => yielders_in_cycle(&graph, &edge),
        };
        // Waits that are stuck count as a deadlock only once they have been so for `SUSPICION`.
        let mut stuck = stuck_with(&graph, &edge).filter(|_| yielders.is_empty());
        let confirmed_at = self.confirmed_at.unwrap_or_else(|| Moment::after(SUSPICION));
        self.confirmed_at = stuck.as_ref().map(|_| confirmed_at);
        stuck.take_if(|_| !confirmed_at.has_passed());
        yielders.extend(stuck.iter().flatten().rfind(|edge| edge.need == Need::Key).cloned());
        yielders.iter().for_each(|edge| edge.must_give_way.store(true, Relaxed));
        drop(graph);

        if let Some(stuck) = stuck {
            // With no wait that can give way, all that is left is to warn, once.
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
        let last = edge.home.as_ref().filter(|(_, it)| it.waits.fetch_sub(1, SeqCst) == 1);
        last.map(|(home, _)| home.blocked_workers.fetch_sub(1, SeqCst));
        edge.from.iter().for_each(|&from| _ = lock().remove(&(from, edge.serial)));
        Some(edge)
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

/// For a worker that has fallen asleep or retired. If all the others are waiting, one of them looks
/// again.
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
    graph.range((pool, 0)..(pool, u64::MAX)).map(|(_, edge)| edge).filter(|edge| edge.is_blocked())
}

/// How many of the pool's workers are awake, or `None` if it is plain from the count of waits that
/// one of them is not waiting. This check is O(1), and spares most waits any search of the graph.
fn all_may_be_blocked(pool: &Engine) -> Option<usize> {
    let waits = Some(pool.blocked_workers.load(SeqCst)).filter(|&waits| waits > 0)?;
    Some(pool.workers.counts(&pool.capacity).awake).filter(|&awake| waits >= awake)
}

/// If all of a pool's awake workers wait on that pool, the waits that must give way: all those for
/// room, or else the newest join that can do something about it.
fn yielders_within(graph: &Graph, pool: &Engine) -> Option<Vec<Arc<Edge>>> {
    let awake = all_may_be_blocked(pool)?;
    let is_within = |edge: &&Arc<Edge>| edge.is_worker_of(pool.id) && edge.to.id == pool.id;
    let waits = Vec::from_iter(blocked(graph, pool.id).filter(is_within));
    let with =
        |need| waits.iter().rev().filter(move |it| it.need == need).map(|&it| Arc::clone(it));
    // A backlog will raise a size that is below `max`, and a timed wait will end. Either frees a
    // thread.
    let will_grow =
        pool.workers.size() < pool.spec.limits().max() && pool.queued(pool.capacity.load()) > 0;
    let may_last = |it: &&Arc<Edge>| it.is_endless || it.parked.is_none() && it.need != Need::Room;
    let is_final = !will_grow && waits.iter().all(may_last);
    let joiner = with(Need::ReluctantResult).chain(with(Need::DeepResult)).take(is_final.into());
    // One thread may have polled several futures.
    let threads = BTreeSet::from_iter(waits.iter().flat_map(|it| &it.home).map(|it| it.1.index));
    (threads.len() >= awake).then(|| with(Need::Room).chain(joiner).collect())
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

/// If `edge` closes a cycle between pools, the waits that must give way. That is `edge` alone if it
/// waits for room, and else every wait for room in the cycle.
fn yielders_in_cycle(graph: &Graph, edge: &Edge) -> Vec<Arc<Edge>> {
    let mut edges = cycle(graph, edge, |pool, edge| edge.to.id != pool).unwrap_or_default();
    let is_enough = edge.need == Need::Room;
    edges.retain(|it| if is_enough { it.serial == edge.serial } else { it.need == Need::Room });
    edges
}

/// If `edge` is among endless waits that wait only for each other, all of those.
fn stuck_with(graph: &Graph, edge: &Edge) -> Option<Vec<Arc<Edge>>> {
    let is_stuck = |pool: &Engine| {
        let stuck = blocked(graph, pool.id).filter(|it| it.is_endless && it.is_worker_of(pool.id));
        all_may_be_blocked(pool).is_some_and(|awake| stuck.count() >= awake)
    };
    if !edge.is_endless || !is_stuck(&edge.to) {
        return None;
    }
    let (edges, mut seen) = (cycle(graph, edge, |_, edge| edge.is_endless)?, BTreeSet::new());
    edges.iter().all(|edge| !seen.insert(edge.to.id) || is_stuck(&edge.to)).then_some(edges)
}

/// Warns of waits that can never end, with their pools and the labels of the tasks that those run.
fn report(stuck: &[Arc<Edge>]) {
    let pools = BTreeMap::from_iter(stuck.iter().map(|edge| (edge.to.id, &edge.to)));
    let describe = |pool: &Arc<Engine>| {
        let running = threads_at_work(pool).filter_map(|worker| worker.running());
        let labels = BTreeSet::from_iter(running.map(|task| Escaped(&task.label).to_string()));
        format!("pool `{}` (running {})", Escaped(pool.name()), Vec::from_iter(labels).join(", "))
    };
    let pools = Vec::from_iter(pools.into_values().map(describe)).join(" and ");
    warn(&format!("deadlock: the tasks of {pools} wait for each other"));
}
