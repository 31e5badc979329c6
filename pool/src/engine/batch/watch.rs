//! Those who wait on a batch: for its items to end, for room in its window, or for its runners to leave.
//!
//! A watcher registers, says what it watches for and then checks its condition. Whoever ends an item reads
//! the one word that says so, and takes no lock unless it is concerned.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use crate::sync::{AtomicU64, Subscription, WaitList};

/// What a watcher waits for. It may be woken for other reasons.
#[derive(Clone, Copy)]
pub(crate) enum Watch {
    /// The end of the item at this position.
    Item(u64),
    AnyItem,
    /// The end of a runner's turn.
    Rest,
    /// Any of those, or an item's arrival.
    Anything,
}

const UNWATCHED: u64 = u64::MAX;

impl Watch {
    #[inline]
    fn to_bits(self) -> u64 {
        match self {
            Self::Item(position) => position,
            Self::AnyItem => UNWATCHED - 1,
            Self::Rest => UNWATCHED - 2,
            Self::Anything => UNWATCHED - 3,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// What a [`Watch`] says.
    #[default]
    Items,
    Window,
    /// For the last runner to be dropped. Only threads wait for this.
    Departure,
}

pub(crate) type Watcher = Subscription<Topic>;

pub(super) struct Watchers {
    /// What those of [`Topic::Items`] watch for. If they differ, it is anything.
    watch: AtomicU64,
    list: Arc<WaitList<Topic>>,
}

impl Watchers {
    pub(super) fn new() -> Self {
        Self { watch: AtomicU64::new(UNWATCHED), list: Arc::default() }
    }

    pub(super) fn watcher(&self, topic: Topic) -> Watcher {
        self.list.subscription(topic)
    }

    pub(super) fn watch_for(&self, watch: Watch) {
        let (new, any) = (watch.to_bits(), Watch::Anything.to_bits());
        let merge = |old| Some(if old == UNWATCHED || old == new { new } else { any });
        let _ = self.watch.fetch_update(SeqCst, SeqCst, merge);
    }

    #[inline]
    pub(super) fn is_watched_for(&self, news: Watch) -> bool {
        let watch = self.watch.load(SeqCst);
        watch == news.to_bits()
            || watch == Watch::Anything.to_bits()
            || watch == Watch::AnyItem.to_bits() && matches!(news, Watch::Item(_))
    }

    #[inline]
    pub(super) fn take(&self, topic: Topic) -> Vec<Waker> {
        if topic == Topic::Items {
            self.watch.store(UNWATCHED, SeqCst);
        }
        if self.list.is_occupied() { self.list.take(topic) } else { Vec::new() }
    }
}
