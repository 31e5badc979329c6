//! A semaphore that locks only to sleep and to wake. Those of `tokio` and `async-lock` lock on
//! every release, which would be charged to the pool behind them.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex};

pub(crate) struct Semaphore {
    /// Below zero it counts sleepers. A permit guards no data, so no access needs an ordering.
    permits: AtomicIsize,
    /// Permits that were released to sleepers, and not yet collected.
    handed_over: Mutex<usize>,
    woken: Condvar,
}

impl Semaphore {
    pub(crate) const fn empty() -> Self {
        Self { permits: AtomicIsize::new(0), handed_over: Mutex::new(0), woken: Condvar::new() }
    }

    pub(crate) fn try_acquire(&self) -> Option<()> {
        self.permits.fetch_update(Relaxed, Relaxed, |n| (n > 0).then(|| n - 1)).ok().map(drop)
    }

    pub(crate) fn acquire(&self) {
        if self.permits.fetch_sub(1, Relaxed) <= 0 {
            let handed_over = self.handed_over.lock().unwrap();
            *self.woken.wait_while(handed_over, |count| *count == 0).unwrap() -= 1;
        }
    }

    pub(crate) fn release(&self) {
        if self.permits.fetch_add(1, Relaxed) < 0 {
            *self.handed_over.lock().unwrap() += 1;
            self.woken.notify_one();
        }
    }
}
