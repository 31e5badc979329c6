//! The counting allocator, which one test at a time may read.

use std::alloc::System;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use test_support::{Watchdog, watchdog};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// A test's turn at the allocator. Declare it first, so that the test's threads end within it.
///
/// The harness still allocates a few kilobytes as tests come and go, so limits leave room for that.
pub struct Meter {
    _watchdog: Watchdog,
    _turn: MutexGuard<'static, ()>,
}

impl Meter {
    pub fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Self { _watchdog: watchdog(), _turn: turn }
    }

    pub fn live_bytes(&self) -> usize {
        // The totals are read one by one, so a second reading keeps a race from inflating the result.
        let allocated = ALLOCATOR.stats().bytes_allocated;
        allocated.saturating_sub(ALLOCATOR.stats().bytes_deallocated)
    }

    /// How many times any thread allocated or reallocated during `work`.
    pub fn allocations(&self, work: impl FnOnce()) -> usize {
        let count = || ALLOCATOR.stats().allocations + ALLOCATOR.stats().reallocations;
        let before = count();
        work();
        count() - before
    }

    /// Checks that the heap never grows by much over `steps` calls of `step`.
    #[track_caller]
    pub fn assert_flat(&self, steps: usize, step: impl FnMut()) {
        self.assert_within(SLACK, steps, step);
    }

    #[track_caller]
    pub fn assert_within(&self, bytes: usize, steps: usize, mut step: impl FnMut()) {
        let start = self.live_bytes();
        for done in (0..steps).step_by(1_000) {
            (0..1_000).for_each(|_| step());
            let growth = self.live_bytes().saturating_sub(start);
            assert!(growth < bytes, "{growth} bytes more after {done} steps");
        }
    }
}

/// Growth that does not count: a quarter of a byte for each of a million tasks.
pub const SLACK: usize = 256 * 1024;
