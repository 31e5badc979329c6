//! The live instances of a set's declarations, and the names under which they are listed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::pool::PoolRef;
use crate::sync::{Moment, Mutex};

/// The position of a declaration, and a name.
type Name = (usize, String);

/// How far the drain of the whole set has come. It only moves forward.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    #[default]
    Open,
    /// The set's own tasks may still make instances, and the drain waits for those too.
    Draining,
    Closed,
    /// A shutdown's deadline has passed, so nobody waits for what is still running.
    CutShort,
}

/// No user code runs under its lock, so a pool is never dropped there.
#[derive(Default)]
pub(super) struct Instances(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the name under which each is listed.
    live: BTreeMap<Name, PoolRef>,
    /// By the name that they were given.
    namesakes: BTreeMap<Name, Ordinals>,
    stage: Stage,
    /// Of the shutdown, if one has begun.
    deadline: Option<Moment>,
    /// How many have ever joined that could accept work.
    arrivals: u64,
}

/// The numbers that tell the live instances of one name apart. The lowest free one is used first, so
/// that a program which opens and closes them has few names in its metrics.
#[derive(Default)]
struct Ordinals {
    highest: usize,
    free: BTreeSet<usize>,
}

impl Ordinals {
    /// The lowest free number that `fits`.
    fn take(&mut self, fits: impl Fn(usize) -> bool) -> usize {
        let mut candidates = self.free.iter().copied().chain(self.highest + 1..);
        let ordinal = candidates.find(|&ordinal| fits(ordinal)).expect("numbers do not run out");
        self.free.extend(self.highest + 1..ordinal);
        self.free.remove(&ordinal);
        self.highest = self.highest.max(ordinal);
        ordinal
    }

    /// Returns whether all are now free.
    fn release(&mut self, ordinal: usize) -> bool {
        self.free.insert(ordinal);
        self.free.len() == self.highest
    }
}

fn listed_name((declaration, name): &Name, ordinal: usize) -> Name {
    (*declaration, if ordinal == 1 { name.clone() } else { format!("{name}#{ordinal}") })
}

impl Instances {
    /// Lists the pool that `make` gives for a name that no live instance has. Returns the stage to
    /// which the caller must bring it, since a drain that has begun may not have seen it.
    pub(super) fn join(
        self: &Arc<Self>,
        name: Name,
        is_from_inside: bool,
        make: impl FnOnce(String) -> PoolRef,
    ) -> (PoolRef, Membership, Stage) {
        let State { live, namesakes, stage, arrivals, .. } = &mut *self.0.lock();
        // Another instance may have been given `orders#2` as its own name.
        let is_unused = |ordinal| !live.contains_key(&listed_name(&name, ordinal));
        let ordinal = namesakes.entry(name.clone()).or_default().take(is_unused);
        let listed = listed_name(&name, ordinal);
        let pool = make(listed.1.clone());
        live.insert(listed, pool.clone());
        // Or a thread outside that kept making them could keep the drain from ending.
        let stage =
            if *stage == Stage::Draining && !is_from_inside { Stage::Closed } else { *stage };
        *arrivals += u64::from(stage < Stage::Closed);
        (pool, Membership { instances: Arc::clone(self), name, ordinal }, stage)
    }

    /// The live instances of the declaration at this position, in order of name.
    pub(super) fn of(&self, declaration: usize) -> Vec<PoolRef> {
        let names = (declaration, String::new())..(declaration + 1, String::new());
        self.0.lock().live.range(names).map(|(_, pool)| pool.clone()).collect()
    }

    pub(super) fn advance(&self, stage: Stage) {
        let mut state = self.0.lock();
        state.stage = state.stage.max(stage);
    }

    pub(super) fn set_deadline(&self, deadline: Moment) {
        self.0.lock().deadline = Some(deadline);
    }

    pub(super) fn arrivals(&self) -> u64 {
        self.0.lock().arrivals
    }

    /// Closes, unless an instance has come since there were this many `arrivals`.
    pub(super) fn close_unless_joined_since(&self, arrivals: u64) -> bool {
        let mut state = self.0.lock();
        if state.arrivals == arrivals {
            state.stage = state.stage.max(Stage::Closed);
        }
        state.arrivals == arrivals
    }
}

/// Keeps one instance listed. It is dropped once the instance's own drain is over.
pub(super) struct Membership {
    instances: Arc<Instances>,
    name: Name,
    ordinal: usize,
}

impl Membership {
    /// That of the set's shutdown.
    pub(super) fn deadline(&self) -> Option<Moment> {
        self.instances.0.lock().deadline
    }

    pub(super) fn was_cut_short(&self) -> bool {
        self.instances.0.lock().stage == Stage::CutShort
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut state = self.instances.0.lock();
        let pool = state.live.remove(&listed_name(&self.name, self.ordinal));
        if state.namesakes.get_mut(&self.name).is_some_and(|it| it.release(self.ordinal)) {
            state.namesakes.remove(&self.name);
        }
        drop(state);
        // Its hooks' destructors are user code.
        drop(pool);
    }
}
