//! The sum of the unfinished tasks' weights.
//!
//! The sum is the difference of two counts that wrap, so that submitters and workers write
//! different cache lines. Accesses are `SeqCst` for the handshake with the line: a job enters the
//! line and then looks for weight, and a task that ends frees weight and then looks at the line.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crossbeam_utils::CachePadded;

use crate::sync::AtomicU64;

#[derive(Default)]
pub(crate) struct Weight {
    /// The weight ever taken, and the submitters' copy of `freed`, which may lag.
    taken: CachePadded<(AtomicU64, AtomicU64)>,
    freed: CachePadded<AtomicU64>,
}

/// How much of `sum` must be freed before `weight` fits under `bound`. A task that is heavier than
/// the bound fits when it is alone.
#[inline]
fn shortfall(sum: u64, weight: u64, bound: u64) -> u64 {
    sum.saturating_add(weight).saturating_sub(bound).min(sum)
}

impl Weight {
    /// Adds `weight` if it fits under `bound`.
    #[inline]
    pub(super) fn acquire(&self, weight: u64, bound: u64) -> bool {
        let (taken, freed_lately) = &*self.taken;
        // `Acquire` pairs with the store below, so `taken` includes all the weight that `freed`
        // does.
        let mut freed = freed_lately.load(Acquire);
        loop {
            let fits = |taken: u64| shortfall(taken.wrapping_sub(freed), weight, bound) == 0;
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
    pub(crate) fn release(&self, weight: u64) {
        if weight > 0 {
            self.freed.fetch_add(weight, SeqCst);
        }
    }

    /// How much must be freed before `weight` fits under `bound`.
    pub(crate) fn shortfall(&self, weight: u64, bound: u64) -> u64 {
        if weight == 0 { 0 } else { shortfall(self.sum(), weight, bound) }
    }

    /// What the sum was at some moment of this call.
    pub(crate) fn sum(&self) -> u64 {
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
        let (weight, third) = (Weight::default(), u64::MAX / 3);
        assert!(weight.acquire(5, 6));
        for _ in 0..10 {
            assert!(weight.acquire(third, third + 5) && !weight.acquire(1, third + 5));
            weight.release(third);
            assert_eq!(weight.sum(), 5);
        }
    }
}
