//! Waking those who wait for a batch, once for many items.
//!
//! A waiter [arms](Signal::arm) the signal, checks its condition once, and then waits for the signal to fire. Whoever
//! changes a condition [notifies](Signal::notify) afterwards. Each condition is behind a lock or is `SeqCst`, so either
//! the waiter sees the change or the notifier sees the signal armed.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use crate::sync::{AtomicU64, Subscription, WaitList};

/// What has happened to a batch, from the least notable to the most. Whoever waits for one kind of news is woken by
/// any that is more notable too.
#[derive(Clone, Copy)]
pub(super) enum News {
    /// An item has been added.
    Added,
    /// The item at this position has ended. A later item is more notable.
    Ended(u64),
    /// A runner has left, items have been removed, or a pipe's input has gone.
    Change,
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
        Self { wanted: AtomicU64::new(UNARMED), firings: AtomicU64::new(0), wakers: Arc::default() }
    }

    pub(super) fn arm(&self, news: News) -> Armed {
        // Read first: a firing that overwrites the level below is counted after this.
        let firings = self.firings.load(SeqCst);
        self.wanted.fetch_min(news.level(), SeqCst);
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
        if news.level() >= self.wanted.load(SeqCst) {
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
