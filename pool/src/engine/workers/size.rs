//! The size: how many workers may be awake. The engine only obeys it; `sizing` chooses it.

use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;

use super::Workers;
use crate::engine::capacity::{Capacity, Ctl};

impl Workers {
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.size.load(SeqCst)
    }

    /// How many of the pool's threads may take tasks.
    #[inline]
    pub(crate) fn usable(&self, ctl: Ctl) -> usize {
        ctl.threads().min(self.size())
    }

    /// Wakes the sleepers that a larger size allows. The caller starts any threads that are still
    /// lacking.
    pub(crate) fn resize(&self, capacity: &Capacity, size: usize) {
        self.edit(capacity, |set| set.wanted_size = size);
    }

    /// Raises the size past the workers that are awake, for a join that must leave its task to
    /// another worker.
    pub(crate) fn allow_another(&self, capacity: &Capacity) {
        self.edit(capacity, |set| {
            set.wanted_size = set.wanted_size.max(set.awake(capacity.ctl().threads()) + 1);
        });
    }

    /// Has `sampler` woken by the next [`wake`](Self::wake) that finds a backlog.
    pub(crate) fn wake_on_backlog(&self, capacity: &Capacity, sampler: Waker) {
        let mut set = self.set.lock();
        set.sampler = Some(sampler);
        self.publish(capacity, &set);
    }
}
