//! Jobs by priority: highest first, and oldest first among equals.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;

use crate::engine::ages::{Age, Ages};
use crate::sync::{AtomicU64, SpinLock};
use crate::task::Job;

/// Together these keep at most 128 KiB.
const MAX_SPARES: usize = 16;
const MAX_SPARE_CAPACITY: usize = 256;
const HAS_JOBS: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct PriorityQueue {
    levels: CachePadded<SpinLock<Levels>>,
    /// [`HAS_JOBS`] and the highest priority, or zero. Written under the lock, for workers to watch without it.
    top: CachePadded<AtomicU64>,
}

#[derive(Default)]
struct Levels {
    /// No level is empty.
    by_priority: BTreeMap<i32, VecDeque<Job>>,
    /// Emptied levels, so that a queue that is mostly empty does not allocate for every job.
    spares: Vec<VecDeque<Job>>,
    by_age: Ages<i32>,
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
        let count = levels.by_priority.len();
        levels.by_age.trim(count);
        if levels.top() != before {
            // The lock's next holder, or a worker that is woken for the job, sees this.
            self.top.store(levels.top(), Release);
        }
        result
    }

    #[inline(never)]
    pub(super) fn push(&self, job: Job, priority: i32) {
        self.edit(|Levels { by_priority, spares, by_age }| {
            let level = by_priority.entry(priority).or_insert_with(|| {
                by_age.note(|| job.submitted(), priority);
                spares.pop().unwrap_or_default()
            });
            level.push_back(job);
        });
    }

    #[inline(never)]
    pub(super) fn pop(&self) -> Option<Job> {
        self.edit(|Levels { by_priority, spares, .. }| {
            let mut level = by_priority.last_entry()?;
            let job = level.get_mut().pop_front();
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

    /// Edits the jobs of the lowest priority.
    pub(super) fn edit_lowest<R>(
        &self,
        edit: impl FnOnce(i32, &mut VecDeque<Job>) -> Option<R>,
    ) -> Option<R> {
        self.edit(|levels| {
            let mut level = levels.by_priority.first_entry()?;
            let result = edit(*level.key(), level.get_mut());
            if level.get().is_empty() {
                level.remove();
            }
            result
        })
    }

    /// Edits the jobs of each priority, lowest first.
    pub(super) fn edit_each(&self, mut edit: impl FnMut(i32, &mut VecDeque<Job>)) {
        self.edit(|levels| {
            levels.by_priority.retain(|&priority, level| {
                edit(priority, level);
                !level.is_empty()
            });
        });
    }

    /// Calls `take` on each level whose oldest job `is_overdue`, to remove those that are. Returns when
    /// the oldest job that is left was submitted.
    pub(super) fn edit_overdue(
        &self,
        is_overdue: impl Fn(Age) -> bool,
        mut take: impl FnMut(&mut VecDeque<Job>),
    ) -> Option<Age> {
        self.edit(|Levels { by_priority, by_age, .. }| {
            let oldest = |level: &VecDeque<Job>| level.front().map(Job::submitted);
            by_age.index(by_priority.iter().filter_map(|(&at, level)| Some((oldest(level)?, at))));
            by_age.take_overdue(is_overdue, |priority| {
                let level = by_priority.get_mut(&priority)?;
                take(level);
                oldest(level).or_else(|| by_priority.remove(&priority).and(None))
            })
        })
    }

    pub(super) fn take_all(&self) -> Vec<VecDeque<Job>> {
        self.edit(|levels| mem::take(&mut levels.by_priority)).into_values().rev().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sync::Moment;
    use crate::task::{Context, Task, TaskMeta};

    struct Nothing;

    impl Task for Nothing {
        type Output = ();

        fn run(self, _: &Context) {}
    }

    #[test]
    fn expiry_looks_at_the_overdue_levels_and_one_more() {
        let (queue, at) = (PriorityQueue::default(), |n| Some(Moment::from_bits(n)));
        for n in 1..=1_000 {
            let meta = TaskMeta { submitted: at(n), ..TaskMeta::default() };
            queue.push(Job::detached(Nothing, Some(meta)), n as i32);
        }
        for now in (10..1_000).step_by(10) {
            let looks = std::cell::Cell::new(0);
            let is_overdue = |submitted| {
                looks.set(looks.get() + 1);
                submitted <= at(now)
            };
            let oldest = queue.edit_overdue(is_overdue, VecDeque::clear);
            assert_eq!((oldest, looks.get()), (Some(at(now + 1)), 11));
        }
    }
}
