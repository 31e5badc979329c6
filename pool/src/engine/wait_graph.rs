//! Which pools have a thread waiting on which others.
//!
//! A wait for room that is part of a cycle gives way, and is queued past the bound. A cycle of other
//! waits cannot give way, so it is reported.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pooltask_config::Escaped;

use super::Engine;
use super::current::{self, PoolId};
use crate::notice::warn;
use crate::sync::{Moment, Parked};

/// How long a cycle must have stood to count as a deadlock. A worker counts its task as finished before
/// it wakes the joiner, so for a moment a wait that has ended looks like one that cannot.
const SUSPICION: Duration = Duration::from_secs(1);

type Edges = BTreeMap<u64, Edge>;

/// One for each waiting thread that some pool depends on. Global, as a cycle may span owners.
static EDGES: Mutex<Edges> = Mutex::new(BTreeMap::new());

/// How many futures each worker has left waiting for room in its own pool. The pool cannot see whether
/// the worker blocks on them, and takes it that it does. This is locked after [`EDGES`].
static AWAITING: Mutex<BTreeMap<Awaiter, usize>> = Mutex::new(BTreeMap::new());

/// A pool, and the [key](current::thread_key) of one of its workers.
type Awaiter = (PoolId, usize);

/// What a thread waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Room,
    Result,
    /// A result whose task the worker has too little stack left to run itself.
    DeepResult,
    /// A result whose task the worker will run itself only if no other could.
    ReluctantResult,
    /// The end of a running task, for its order key. It gives way if that can never come.
    Turn,
    /// Something that is up to the pool's user, such as the other end of a pipe.
    Nothing,
    /// Every task's end: idleness or termination.
    Everything,
}

struct Edge {
    /// The pool whose worker the thread is.
    home: Option<PoolId>,
    /// That pool, and those whose tasks the thread is running as their submitter.
    from: Vec<PoolId>,
    to: Arc<Engine>,
    need: Need,
    thread: Parked,
    thread_key: usize,
    /// Since when it has waited undisturbed, unless it will end by itself.
    endless_since: Option<Moment>,
    is_reported: bool,
}

impl Edge {
    /// A thread that has been woken will go on, or else enter the graph again.
    fn is_blocked(&self) -> bool {
        !self.thread.is_woken()
    }

    fn is_within(&self, pool: PoolId) -> bool {
        self.home == Some(pool) && self.to.id == pool
    }
}

/// What a thread learns as it is about to park.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advice {
    ParkUntil(Moment),
    /// For a wait for room: it is part of a cycle of pools.
    PassBound,
    /// For a worker that waits on its own pool: so does every other, and this one must give way.
    AllWorkersWait,
}

/// The current thread's wait, which is in the graph from its first park until this is dropped.
#[derive(Default)]
pub(crate) struct Wait {
    serial: Option<u64>,
    awaiter: Option<Awaiter>,
}

impl Wait {
    /// Call this after the last look at what is awaited. The thread is woken if the advice changes.
    pub(crate) fn before_park(
        &mut self,
        pool: &Arc<Engine>,
        need: Need,
        thread: &Parked,
        deadline: Moment,
    ) -> Advice {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (home, from) = (current::home(), current::dependent_pools());
        if from.is_empty() || need == Need::Nothing {
            return Advice::ParkUntil(deadline);
        }
        let (serial, now) =
            (*self.serial.get_or_insert_with(|| SERIALS.fetch_add(1, Relaxed)), Moment::now());
        let (to, thread, workers) = (Arc::clone(pool), thread.clone(), pool.busy_threads());
        let is_endless = deadline == Moment::NEVER && need != Need::Room;

        let mut edges = lock(&EDGES);
        let earlier = edges.remove(&serial);
        let is_reported = earlier.as_ref().is_some_and(|edge| edge.is_reported);
        let since = earlier.filter(Edge::is_blocked).and_then(|edge| edge.endless_since);
        let endless_since = is_endless.then(|| since.unwrap_or(now));
        let thread_key = current::thread_key();
        let edge = Edge { home, from, to, need, thread, thread_key, endless_since, is_reported };
        edges.insert(serial, edge);

        let is_within = edges[&serial].is_within(pool.id);
        let cycle = if is_within { Vec::new() } else { cycle_through(&edges, serial) };
        let yielder = match is_within {
            true => one_to_give_way(&edges, pool.id, workers, serial),
            false => [serial]
                .iter()
                .chain(&cycle)
                .copied()
                .find(|other| cycle.contains(other) && edges[other].need == Need::Room),
        };
        let all_wait = is_within && yielder.is_none() && all_wait(&edges, pool.id, workers);
        if yielder == Some(serial) || (all_wait && need == Need::Room) {
            return if is_within { Advice::AllWorkersWait } else { Advice::PassBound };
        }
        let to_wake = Vec::from_iter(
            (cycle.iter().filter(|other| edges[other].need == Need::Room).chain(&yielder))
                .map(|other| edges[other].thread.clone()),
        );
        drop(edges);
        to_wake.iter().for_each(|thread| thread.waker().wake_by_ref());
        if all_wait {
            pool.wake_own_waiter();
        }

        if !is_endless || is_reported || !(is_within || cycle.contains(&serial)) {
            return Advice::ParkUntil(deadline);
        }
        if endless_since.is_some_and(|since| since + SUSPICION <= now)
            && end_or_report_deadlock(serial, now)
        {
            return Advice::AllWorkersWait;
        }
        Advice::ParkUntil(now + SUSPICION)
    }

    /// For a future that a worker polls, and that finds no room in that worker's pool. Returns whether
    /// every other worker waits too.
    pub(crate) fn before_pending(&mut self, pool: &Engine) -> bool {
        let (awaiter, workers) = ((pool.id, current::thread_key()), pool.busy_threads());
        if self.awaiter != Some(awaiter) {
            *self = Self { serial: None, awaiter: Some(awaiter) };
            *lock(&AWAITING).entry(awaiter).or_default() += 1;
        }
        all_wait(&lock(&EDGES), pool.id, workers)
    }
}

impl Engine {
    pub(crate) fn has_one_thread(&self) -> bool {
        self.state.ctl().threads() == 1
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        if let Some(serial) = self.serial {
            lock(&EDGES).remove(&serial);
        }
        if let Some(awaiter) = self.awaiter {
            let mut awaiting = lock(&AWAITING);
            let others = awaiting.remove(&awaiter).map_or(0, |futures| futures - 1);
            awaiting.extend((others > 0).then_some((awaiter, others)));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether some of a pool's workers await room in it, and the rest are blocked on it.
fn all_wait(edges: &Edges, pool: PoolId, workers: usize) -> bool {
    let awaiting = lock(&AWAITING);
    let awaiting = awaiting.range((pool, 0)..=(pool, usize::MAX)).map(|(&(_, key), _)| key);
    let mut threads = BTreeSet::from_iter(awaiting);
    !threads.is_empty() && {
        let blocked = edges.values().filter(|edge| edge.is_within(pool) && edge.is_blocked());
        threads.extend(blocked.map(|edge| edge.thread_key));
        threads.len() >= workers
    }
}

/// If the edge is part of a cycle between pools, every such edge that it waits behind. Otherwise none.
fn cycle_through(edges: &Edges, serial: u64) -> Vec<u64> {
    let start = &edges[&serial];
    let (mut pools, mut behind) = (BTreeSet::from([start.to.id]), Vec::new());
    let mut unvisited = vec![start.to.id];
    while let Some(pool) = unvisited.pop() {
        for (&other, edge) in edges {
            if edge.from.contains(&pool)
                && edge.to.id != pool
                && (edge.is_blocked() || other == serial)
            {
                behind.push(other);
                unvisited.extend(Some(edge.to.id).filter(|&to| pools.insert(to)));
            }
        }
    }
    if behind.contains(&serial) { behind } else { Vec::new() }
}

/// If all of a pool's busy workers wait on that pool, the one that can do something about it.
fn one_to_give_way(edges: &Edges, pool: PoolId, workers: usize, latest: u64) -> Option<u64> {
    let waiting = || edges.iter().filter(|(_, edge)| edge.is_within(pool) && edge.is_blocked());
    let one_that = |need| {
        let candidates = waiting().filter(|(_, edge)| edge.need == need).map(|(&serial, _)| serial);
        candidates.max_by_key(|&serial| serial == latest)
    };
    let none_ends = || waiting().all(|(_, edge)| edge.endless_since.is_some());
    (waiting().count() >= workers).then(|| {
        let joiner = || one_that(Need::ReluctantResult).or_else(|| one_that(Need::DeepResult));
        one_that(Need::Room).or_else(|| joiner().filter(|_| none_ends()))
    })?
}

/// Looks whether the edge is among some that wait only for each other. If so, one that waits for a key must
/// give way, and this returns whether it is this one. If there is none, it warns once.
fn end_or_report_deadlock(serial: u64, now: Moment) -> bool {
    let mut edges = lock(&EDGES);
    let has_lasted = |edge: &Edge| edge.endless_since.is_some_and(|since| since + SUSPICION <= now);
    let mut stuck =
        Vec::from_iter(edges.iter().filter(|(_, it)| it.is_blocked() && has_lasted(it)));
    loop {
        let can_end = |Edge { to, need, .. }: &Edge| match need {
            Need::Everything => !stuck.iter().any(|(_, edge)| edge.from.contains(&to.id)),
            _ => {
                let workers = stuck.iter().filter(|(_, edge)| edge.home == Some(to.id)).count();
                workers < to.busy_threads().max(1)
            }
        };
        let Some(position) = stuck.iter().position(|(_, edge)| can_end(edge)) else { break };
        stuck.remove(position);
    }
    if let Some(&(&yielder, _)) = stuck.iter().rfind(|(_, edge)| edge.need == Need::Turn) {
        return yielder == serial;
    } else if !stuck.iter().any(|(other, edge)| **other == serial && !edge.is_reported) {
        return false;
    }
    let pools = BTreeMap::from_iter(stuck.iter().map(|(_, it)| (it.to.id, Arc::clone(&it.to))));
    let links = BTreeSet::from_iter(stuck.iter().flat_map(|(_, edge)| {
        edge.from.iter().filter(|from| pools.contains_key(from)).map(|&from| (from, edge.to.id))
    }));
    for serial in Vec::from_iter(stuck.iter().map(|(serial, _)| **serial)) {
        edges.entry(serial).and_modify(|edge| edge.is_reported = true);
    }
    drop(edges);

    let describe = |(from, to)| {
        let running =
            pools[&from].running().into_iter().map(|task| Escaped(&task.label).to_string());
        let labels = Vec::from_iter(BTreeSet::from_iter(running)).join(", ");
        let (from, to) = (Escaped(pools[&from].name()), Escaped(pools[&to].name()));
        format!("pool `{from}` (running {labels}) waits for pool `{to}`")
    };
    warn(&format!("deadlock: {}", Vec::from_iter(links.into_iter().map(describe)).join("; ")));
    false
}
