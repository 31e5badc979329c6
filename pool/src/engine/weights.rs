//! The sum of the unfinished tasks' weights.
//!
//! It is the difference of two counts that wrap, so that submitters and workers write different cache lines.
//! Each access is `SeqCst`, as a waiter enters the line and then looks here, and a task that ends does the
//! reverse.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crossbeam_utils::CachePadded;

use crate::sync::AtomicU64;

#[derive(Default)]
pub(super) struct Weights {
    /// With the submitters' copy of `freed`, which may lag.
    taken: CachePadded<(AtomicU64, AtomicU64)>,
    freed: CachePadded<AtomicU64>,
}

/// How much weight is held, and how much may be.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub(crate) held: u64,
    pub(crate) bound: u64,
}

impl Budget {
    /// A task that is heavier than the bound fits when it is alone.
    #[inline]
    pub(super) fn fits(self, weight: u64) -> bool {
        self.shortfall(weight) == 0
    }

    /// How much must be freed for `weight` to fit.
    #[inline]
    pub(super) fn shortfall(self, weight: u64) -> u64 {
        let excess = self.held.saturating_add(weight).saturating_sub(self.bound);
        if weight == 0 { 0 } else { excess.min(self.held) }
    }

    pub(super) fn spend(&mut self, weight: u64) {
        self.held = self.held.saturating_add(weight);
    }
}

impl Weights {
    /// Adds `weight` if it fits under `bound`.
    #[inline]
    pub(super) fn acquire(&self, weight: u64, bound: u64) -> bool {
        let (taken, freed_lately) = &*self.taken;
        // Read before `taken`, so that it counts nothing which that does not.
        let mut freed = freed_lately.load(Acquire);
        loop {
            let fits = |taken: u64| Budget { held: taken.wrapping_sub(freed), bound }.fits(weight);
            let add = |taken| fits(taken).then(|| taken.wrapping_add(weight));
            if taken.fetch_update(SeqCst, SeqCst, add).is_ok() {
                return true;
            }
            if std::mem::replace(&mut freed, self.freed.load(SeqCst)) == freed {
                return false;
            }
            freed_lately.store(freed, Release);
        }
    }

    #[inline]
    pub(super) fn release(&self, weight: u64) {
        self.freed.fetch_add(weight, SeqCst);
    }

    /// What the sum was at some moment of this call.
    pub(super) fn held(&self) -> u64 {
        loop {
            let (freed, taken) = (self.freed.load(SeqCst), self.taken.0.load(SeqCst));
            if taken == freed || self.freed.load(SeqCst) == freed {
                return taken.wrapping_sub(freed);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_holds_as_the_counts_wrap() {
        let (weights, third) = (Weights::default(), u64::MAX / 3);
        assert!(weights.acquire(5, 6));
        for _ in 0..10 {
            assert!(weights.acquire(third, third + 5) && !weights.acquire(1, third + 5));
            weights.release(third);
            assert_eq!(weights.held(), 5);
        }
    }
}
