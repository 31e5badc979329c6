//! Jobs in the order that they run: highest priority first, and oldest first among equals.

use std::collections::{BTreeMap, VecDeque};

use super::job::Job;

/// Together these keep at most 128 KiB.
const MAX_SPARES: usize = 16;
const MAX_SPARE_CAPACITY: usize = 256;

#[derive(Default)]
pub(super) struct Levels {
    /// No level is empty.
    by_priority: BTreeMap<i32, VecDeque<Job>>,
    /// Emptied levels, so that a queue that is mostly empty does not allocate for every job.
    spares: Vec<VecDeque<Job>>,
}

impl Levels {
    pub(super) fn is_empty(&self) -> bool {
        self.by_priority.is_empty()
    }

    pub(super) fn push(&mut self, job: Job, priority: i32) {
        self.by_priority
            .entry(priority)
            .or_insert_with(|| self.spares.pop().unwrap_or_default())
            .push_back(job);
    }

    pub(super) fn pop(&mut self) -> Option<Job> {
        let mut level = self.by_priority.last_entry()?;
        let job = level.get_mut().pop_front();
        if level.get().is_empty() {
            let emptied = level.remove();
            if self.spares.len() < MAX_SPARES && emptied.capacity() <= MAX_SPARE_CAPACITY {
                self.spares.push(emptied);
            }
        }
        job
    }

    pub(super) fn lowest_priority(&self) -> Option<i32> {
        self.by_priority.keys().next().copied()
    }

    /// Edits the jobs of the lowest priority.
    pub(super) fn edit_lowest<R>(
        &mut self,
        edit: impl FnOnce(&mut VecDeque<Job>) -> R,
    ) -> Option<R> {
        let mut level = self.by_priority.first_entry()?;
        let result = edit(level.get_mut());
        if level.get().is_empty() {
            level.remove();
        }
        Some(result)
    }

    /// Edits the jobs of each priority.
    pub(super) fn edit_each(&mut self, mut edit: impl FnMut(&mut VecDeque<Job>)) {
        self.by_priority.retain(|_, level| {
            edit(level);
            !level.is_empty()
        });
    }
}
