//! Work that workers pull, such as a batch's items.
//!
//! A source asks for *runners*. Each is a claim on one worker's time: it waits here until a worker gives it a turn,
//! and comes back if it yields. A runner takes no place, but counts as work, and keeps the pool from being idle.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_utils::CachePadded;

use super::runner::Runner;
use crate::sync::{AtomicBool, Moment, Mutex};
use crate::task::Claimed;

/// The engine calls these under none of its locks. None of them may panic.
pub(crate) trait Source: Send + Sync {
    /// Runs items through [`Runner::call`], until none is left or the runner [must yield](Runner::must_yield).
    fn run(&self, runner: &mut Runner<'_>) -> TurnEnd;

    /// How many items have not started, and how many the runners are running. A source may count its items as
    /// submitted in bulk, and has done so for all of them when this returns.
    fn load(&self) -> (usize, usize);

    /// Removes the items that have outstayed `queue_timeout`, and says when to ask again.
    fn expire(&self) -> Moment;

    /// Removes every item that has not started, for a pool that has stopped. Returns those that a report may have.
    fn take_all(&self) -> Vec<Claimed>;

    /// Acts on a change of the pool's settings.
    fn converge(self: Arc<Self>);
}

/// Why a runner's turn has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TurnEnd {
    /// The source has no more use for this runner.
    Finished,
    /// The runner wants another turn.
    Yielded,
}

/// A runner's priority, how many tasks had been admitted when it began to wait, and a serial. The least rank has the
/// next turn.
pub(crate) type Rank = (Reverse<i32>, u64, u64);

#[derive(Default)]
pub(crate) struct Sources {
    runners: CachePadded<Mutex<Runners>>,
    /// Whether any runner waits for a turn. Written under the lock, before the runner counts as work.
    has_waiting: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Runners {
    pub(crate) waiting: BTreeMap<Rank, Arc<dyn Source>>,
    pub(crate) running: BTreeMap<Rank, Arc<dyn Source>>,
    /// How many times a runner has begun to wait.
    pub(crate) arrivals: u64,
    /// Whether the sources have handed their items back, so that no runner has another turn.
    pub(crate) is_closed: bool,
}

impl Runners {
    pub(crate) fn push(&mut self, source: Arc<dyn Source>, priority: i32, admitted: u64) {
        self.arrivals += 1;
        self.waiting.insert((Reverse(priority), admitted, self.arrivals), source);
    }

    /// The priority of the runner that has the next turn.
    pub(crate) fn top(&self) -> Option<i32> {
        self.waiting.first_key_value().map(|(&(Reverse(priority), ..), _)| priority)
    }
}

impl Sources {
    #[inline(always)]
    pub(crate) fn has_waiting(&self) -> bool {
        self.has_waiting.load(SeqCst)
    }

    /// `edit` must not drop a source, whose destructor may be user code.
    pub(crate) fn edit<R>(&self, edit: impl FnOnce(&mut Runners) -> R) -> R {
        let mut runners = self.runners.lock();
        let result = edit(&mut runners);
        if self.has_waiting() == runners.waiting.is_empty() {
            self.has_waiting.store(!runners.waiting.is_empty(), SeqCst);
        }
        result
    }

    /// Each source that has a runner, once.
    pub(crate) fn all(&self) -> Vec<Arc<dyn Source>> {
        let (runners, mut seen) = (self.runners.lock(), std::collections::BTreeSet::new());
        let sources = runners.running.values().chain(runners.waiting.values());
        sources.filter(|source| seen.insert(Arc::as_ptr(source).addr())).cloned().collect()
    }
}
