//! Jobs by priority: highest first, and oldest first among equals.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicU64, SpinLock};
use crate::task::Job;

/// Together these keep at most 128 KiB.
const MAX_SPARES: usize = 16;
const MAX_SPARE_CAPACITY: usize = 256;
const HAS_JOBS: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct PriorityQueue {
    levels: CachePadded<SpinLock<Levels>>,
    /// [`HAS_JOBS`] and the highest priority, or zero. Written under the lock, for workers to watch
    /// without it.
    top: CachePadded<AtomicU64>,
}

#[derive(Default)]
struct Levels {
    /// No level is empty.
    by_priority: BTreeMap<i32, VecDeque<Job>>,
    /// Emptied levels, so that a queue that is mostly empty does not allocate for every job.
    spares: Vec<VecDeque<Job>>,
}

impl Levels {
    fn top(&self) -> u64 {
        let highest = self.by_priority.last_key_value();
        highest.map_or(0, |(priority, _)| HAS_JOBS | u64::from(priority.cast_unsigned()))
    }
}

impl PriorityQueue {
    fn edit<R>(&self, edit: impl FnOnce(&mut Levels) -> R) -> R {
        let mut levels = self.levels.lock();
        let before = levels.top();
        let result = edit(&mut levels);
        if levels.top() != before {
            // The lock's next holder, or a worker that is woken for the job, sees this.
            self.top.store(levels.top(), Release);
        }
        result
    }

    #[inline(never)]
    pub(super) fn push(&self, job: Job, priority: i32) {
        self.edit(|Levels { by_priority, spares }| {
            let level = by_priority.entry(priority);
            level.or_insert_with(|| spares.pop().unwrap_or_default()).push_back(job);
        });
    }

    #[inline(never)]
    pub(super) fn pop(&self, priority: &mut i32) -> Option<Job> {
        self.edit(|Levels { by_priority, spares }| {
            let mut level = by_priority.last_entry()?;
            let job = level.get_mut().pop_front();
            *priority = *level.key();
            if level.get().is_empty() {
                let emptied = level.remove();
                if spares.len() < MAX_SPARES && emptied.capacity() <= MAX_SPARE_CAPACITY {
                    spares.push(emptied);
                }
            }
            job
        })
    }

    pub(super) fn top(&self) -> Option<i32> {
        Some(self.top.load(Acquire)).filter(|&top| top != 0).map(|top| top as i32)
    }

    /// Edits the jobs of each priority, lowest first, until `edit` gives a result.
    pub(super) fn edit_each<R>(
        &self,
        mut edit: impl FnMut(i32, &mut VecDeque<Job>) -> Option<R>,
    ) -> Option<R> {
        self.edit(|Levels { by_priority, .. }| {
            let mut emptied = Vec::new();
            let result = by_priority.iter_mut().find_map(|(&priority, level)| {
                let result = edit(priority, level);
                emptied.extend(level.is_empty().then_some(priority));
                result
            });
            emptied.iter().for_each(|priority| _ = by_priority.remove(priority));
            result
        })
    }

    pub(super) fn take_all(&self) -> Vec<VecDeque<Job>> {
        self.edit(|levels| mem::take(&mut levels.by_priority)).into_values().rev().collect()
    }
}
