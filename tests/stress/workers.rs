//! What concerns each worker by itself: its state, and its copy of a broadcast.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, ThreadId};

use fastrand::Rng;
use pooltask::{JoinError, PerWorker, PoolRef, StateError};

use crate::ledger::Ledger;
use crate::scene::Scene;
use crate::terms::IS_WORKER;

pub type States = PerWorker<State, ()>;

/// It holds the ledger, so one that is never dropped fails the round.
pub struct State {
    ledger: Arc<Ledger>,
    open: Arc<AtomicUsize>,
    owner: ThreadId,
    not_send: PhantomData<*const ()>,
}

impl State {
    fn check_thread(&self) {
        let is_home = self.owner == thread::current().id();
        self.ledger.expect(is_home, format_args!("a state has left its worker"));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.check_thread();
        self.open.fetch_sub(1, Relaxed);
    }
}

/// For a pool whose `max` is never above `most`. Now and then a state fails to open.
pub fn states(pool: &PoolRef, ledger: &Arc<Ledger>, most: usize) -> States {
    let (ledger, open) = (Arc::clone(ledger), Arc::new(AtomicUsize::new(0)));
    let attempts = AtomicUsize::new(0);
    pool.per_worker(move || {
        if attempts.fetch_add(1, Relaxed) % 8 == 7 {
            return Err(());
        }
        let count = open.fetch_add(1, Relaxed) + 1;
        ledger.expect(count <= most, format_args!("{count} states are open, of {most} at most"));
        let (ledger, open) = (Arc::clone(&ledger), Arc::clone(&open));
        Ok(State { ledger, open, owner: thread::current().id(), not_send: PhantomData })
    })
}

/// Calls `body`, inside `with` if this worker's state can be had.
pub fn with_state(scene: &Scene, rng: &mut Rng, mut body: impl FnMut(&mut Rng)) {
    let Some(states) = &scene.states else { return body(rng) };
    let result = states.with(|state| {
        state.check_thread();
        let is_busy = states.with(|_| ()) == Err(StateError::Busy);
        scene.ledger.expect(is_busy, format_args!("a state was lent twice"));
        body(rng);
    });
    if let Err(error) = result {
        let is_on_worker = error != StateError::NotOnWorker;
        scene.ledger.expect(is_on_worker, format_args!("a caller ran a task that needs state"));
        body(rng);
    } else if rng.u8(..16) == 0 {
        drop(states.take());
    }
}

/// No worker may run two copies, and no other thread any.
pub fn broadcast(scene: &Arc<Scene>) {
    let (ledger, shared) = (&scene.ledger, Arc::clone(scene));
    let posted = scene.pool.broadcast(move || {
        shared.ledger.other_runs.fetch_add(1, Relaxed);
        shared.states.as_ref().map(|states| states.with(|state| state.check_thread()));
        IS_WORKER.get().then(|| thread::current().id())
    });
    ledger.copies.fetch_add(posted.as_ref().map_or(1, Vec::len) as u64, Relaxed);
    ledger.refused.fetch_add(posted.is_err().into(), Relaxed);
    let mut threads = HashSet::new();
    for result in posted.into_iter().flatten().map(|handle| handle.join()) {
        let is_true = match result {
            Ok(thread) => thread.is_some_and(|thread| threads.insert(thread)),
            Err(ref error) => matches!(error, JoinError::ShutDown),
        };
        ledger.expect(is_true, format_args!("a broadcast gave {result:?}"));
    }
}
