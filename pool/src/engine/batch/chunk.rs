//! A run of a batch's items. One thread adds them, and any number claim them, one by one and in order.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crate::sync::{AtomicBool, AtomicU64, AtomicUsize};
use crate::task::{Claimed, Context, JoinError, TaskMeta, TypeLabel};

/// The cursor has the claimed items in its low half, and the added ones in its high half.
const ADDED: u64 = 1 << 32;

/// Where a chunk's items, and then their results, are kept. Each method is for an item's claimant.
pub(crate) trait Items: Send + Sync {
    /// Runs an item and keeps its output.
    fn run(&self, index: usize, cx: &Context) -> Verdict;

    /// Makes `error` the item's result, and then drops what was there.
    fn fail(&self, index: usize, error: JoinError);

    /// Takes an item out, as a task of its own. One that borrows stays.
    fn take_task(&self, index: usize, meta: TaskMeta) -> Option<Claimed>;
}

/// What an item's output means for its batch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Verdict {
    pub(crate) is_failure: bool,
    /// Whether it is all that the batch was for.
    pub(crate) has_won: bool,
}

/// How runners go through a chunk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// All together, so that items start in the order of the input.
    InOrder,
    /// Each prefers a chunk that no other is in, as the items are too quick to share a cursor for.
    Apart,
}

/// What a chunk's items have in common.
pub(crate) struct ChunkPlan {
    /// The position in the batch of its first item.
    pub(crate) first: u64,
    pub(crate) capacity: usize,
    pub(crate) sharing: Sharing,
    pub(crate) meta: TaskMeta,
    pub(crate) label: TypeLabel,
}

pub(crate) struct Chunk {
    plan: ChunkPlan,
    /// Every access is `SeqCst`. A claimant writes it after ending an item, and then looks for a
    /// watcher. A watcher announces itself, and then reads it. So one of them sees the other.
    cursor: AtomicU64,
    /// Whether a runner is here. It orders nothing.
    is_visited: AtomicBool,
    /// Zero until an item has ended, and then its rank among those that have.
    ends: Box<[AtomicUsize]>,
    items: Arc<dyn Items>,
}

impl Chunk {
    pub(crate) fn new(plan: ChunkPlan, items: Arc<dyn Items>) -> Self {
        let ends = (0..plan.capacity).map(|_| AtomicUsize::new(0)).collect();
        Self { plan, cursor: AtomicU64::new(0), is_visited: AtomicBool::new(false), ends, items }
    }

    #[inline]
    pub(crate) fn plan(&self) -> &ChunkPlan {
        &self.plan
    }

    #[inline]
    pub(in crate::engine) fn items(&self) -> &dyn Items {
        &*self.items
    }

    /// Lets the next item be claimed. Returns whether no other can be, so that the chunk needs listing.
    #[inline]
    pub(crate) fn add(&self) -> bool {
        unclaimed(self.cursor.fetch_add(ADDED, SeqCst)).is_empty()
    }

    #[inline]
    pub(crate) fn unclaimed(&self) -> Range<usize> {
        unclaimed(self.cursor.load(SeqCst))
    }

    /// Claims up to `most` items. It writes the cursor even for none.
    #[inline]
    pub(in crate::engine) fn claim(&self, most: usize) -> Range<usize> {
        let count = |cursor| unclaimed(cursor).len().min(most);
        let before = self.cursor.fetch_update(SeqCst, SeqCst, |it| Some(it + count(it) as u64));
        let before = before.expect("the update never declines");
        unclaimed(before).start..unclaimed(before).start + count(before)
    }

    /// Shows an item's result. Its claimant [claims](Self::claim) again afterwards, if only for none.
    #[inline]
    pub(in crate::engine) fn end(&self, index: usize, rank: usize) {
        self.ends[index].store(rank.saturating_add(1), Release);
    }

    /// An item's rank, if it has ended. A watcher calls [`unclaimed`](Self::unclaimed) first.
    #[inline]
    pub(crate) fn rank(&self, index: usize) -> Option<usize> {
        self.ends[index].load(Acquire).checked_sub(1)
    }

    /// For a watcher.
    pub(crate) fn has_ended(&self, index: usize) -> bool {
        index < self.unclaimed().start && self.rank(index).is_some()
    }

    pub(super) fn is_taken(&self) -> bool {
        self.plan.sharing == Sharing::Apart && self.is_visited.load(Relaxed)
    }

    pub(in crate::engine) fn set_visited(&self, is_visited: bool) {
        self.is_visited.store(is_visited, Relaxed);
    }
}

#[inline]
fn unclaimed(cursor: u64) -> Range<usize> {
    (cursor % ADDED) as usize..(cursor / ADDED) as usize
}
