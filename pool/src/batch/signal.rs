//! Waking those who wait for a batch, once for many items.
//!
//! A waiter [arms](Signal::arm) the signal, checks its condition once, and then waits for the signal to fire. Whoever
//! changes a condition [notifies](Signal::notify) afterwards. Each condition is behind a lock or is `SeqCst`, so either
//! the waiter sees the change or the notifier sees the signal armed.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use crate::sync::{AtomicU64, Subscription, WaitList};

/// What has happened to a batch, from the least notable to the most.
#[derive(Clone, Copy)]
pub(super) enum News {
    /// An item has been added.
    Added,
    /// The item at this position has ended. A later item is more notable.
    Ended(u64),
    /// A runner has left, items have been removed, or a pipe's input has gone.
    Change,
}

/// What a waiter is woken by.
#[derive(Clone, Copy)]
pub(super) enum Interest {
    /// This news, or any that is more notable.
    AtLeast(News),
    /// The end of the item at this position, or a `News::Change`. Only the batch's one consumer asks for this.
    Item(u64),
}

const UNARMED: u64 = u64::MAX;

impl News {
    #[inline]
    fn level(self) -> u64 {
        match self {
            Self::Added => 0,
            Self::Ended(position) => position + 1,
            Self::Change => UNARMED - 1,
        }
    }
}

pub(super) struct Signal {
    /// The lowest level that anyone waits for. Runners read it for each item, and rarely write it.
    wanted: AtomicU64,
    /// The level of the last `Interest::Item`. It is never cleared: an item ends only once, so a stale value causes
    /// at most one needless firing.
    wanted_item: AtomicU64,
    firings: AtomicU64,
    wakers: Arc<WaitList<()>>,
}

/// One wait for a [`Signal`].
pub(super) struct Armed {
    firings: u64,
    subscription: Subscription<()>,
}

impl Signal {
    pub(super) fn new() -> Self {
        let [wanted, wanted_item] = [UNARMED; 2].map(AtomicU64::new);
        Self { wanted, wanted_item, firings: AtomicU64::new(0), wakers: Arc::default() }
    }

    pub(super) fn arm(&self, interest: Interest) -> Armed {
        // Read before `wanted` is lowered. A firing that then resets `wanted` also changes `firings`, so it is seen.
        let firings = self.firings.load(SeqCst);
        let least = match interest {
            Interest::AtLeast(news) => news,
            Interest::Item(position) => {
                self.wanted_item.store(News::Ended(position).level(), SeqCst);
                News::Change
            }
        };
        self.wanted.fetch_min(least.level(), SeqCst);
        Armed { firings, subscription: self.wakers.subscription(()) }
    }

    /// If the signal has not fired since it was armed, `waker` is woken when it does.
    pub(super) fn has_fired(&self, armed: &mut Armed, waker: Option<&Waker>) -> bool {
        waker.map(|waker| armed.subscription.renew(waker));
        self.firings.load(SeqCst) != armed.firings
    }

    /// Calls `wake` if anyone waits for this news.
    #[inline]
    pub(super) fn notify(&self, news: News, wake: impl FnOnce(Vec<Waker>)) {
        let level = news.level();
        if level >= self.wanted.load(SeqCst) || level == self.wanted_item.load(SeqCst) {
            wake(self.fire());
        }
    }

    #[cold]
    fn fire(&self) -> Vec<Waker> {
        self.wanted.store(UNARMED, SeqCst);
        self.firings.fetch_add(1, SeqCst);
        self.wakers.take_all()
    }
}
