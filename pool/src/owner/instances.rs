//! The live instances of a set's declarations, and the names under which they are listed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::pool::PoolRef;
use crate::sync::Mutex;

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

/// A pool is never dropped under this lock, since the destructors of its hooks are user code.
#[derive(Default)]
pub(super) struct Instances(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the name under which each is listed, such as `store/orders#2`.
    live: BTreeMap<Name, PoolRef>,
    /// By the name that the builders gave, such as `store/orders`.
    namesakes: BTreeMap<Name, Ordinals>,
    stage: Stage,
    /// How many instances have ever joined, leaving out those that refused work from the start.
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
    /// Picks a name that no live instance has, and lists the pool that `make` builds under that
    /// name. A drain that has begun may have missed the new pool, so the caller must close it as
    /// far as the returned stage says.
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
        // During a drain, an instance that is made from outside refuses work. Otherwise a thread
        // that kept making instances could keep the drain from ending.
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

    pub(super) fn arrivals(&self) -> u64 {
        self.0.lock().arrivals
    }

    /// Moves to `Stage::Closed` and returns `true`, unless an instance has joined since the count
    /// was `arrivals`.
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
        // Dropped after the unlock, since the destructors of its hooks are user code.
        drop(pool);
    }
}
