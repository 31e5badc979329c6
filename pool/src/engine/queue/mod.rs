//! Runnable jobs. The queue has no bound of its own, since admission does the counting.
//!
//! A canceller or a joiner claims a task without finding its job. The job stays behind, *stale*,
//! until a worker reaches it or a sweep drops it.

mod fifo;
mod priority;

use std::collections::VecDeque;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use self::fifo::Fifo;
use self::priority::PriorityQueue;
use super::capacity::Capacity;
use crate::raw::cell::{Claim, Purpose};
use crate::raw::ring::{Head, Vacancy};
use crate::sync::Moment;
use crate::task::{Claimed, Job, TaskRef, Types};

/// Fewer stale jobs than this are left for the workers to drop.
const SWEEP_FLOOR: usize = 32;

pub(crate) struct Queue {
    /// Every admission claims a slot here, and fills or skips it once the job is where it belongs.
    /// So whoever has emptied the ring can find every job that was admitted before.
    fifo: Fifo,
    /// Where a `priority` pool keeps its jobs instead.
    by_priority: Option<Box<PriorityQueue>>,
    /// About how many jobs are stale. The count is exact at rest, and dips below zero when a worker
    /// drops a stale job before its claimant has counted it. It orders nothing.
    stale: CachePadded<AtomicIsize>,
}

/// What `discard_oldest` finds in the queue.
pub(crate) enum Oldest {
    Task(Claimed),
    /// Every job has a thread on its way, or a higher priority than the newcomer.
    None,
    /// The queue and the pool's counts disagree for the moment.
    Unknown,
}

impl Queue {
    pub(crate) fn new(kind: pooltask_config::Queue, ring: Head<Job>) -> Self {
        let by_priority = kind.is_priority().then(Box::default);
        Self { fifo: Fifo::new(ring), by_priority, stale: CachePadded::default() }
    }

    /// Queues a job that has just been admitted. `job` is called only once the slot is ready, so
    /// that the job is written straight into the slot and never copied.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn push(&self, slot: Vacancy<'_, Job>, job: impl FnOnce() -> Job, priority: i32) {
        let slot = self.fifo.await_turn(slot);
        match &self.by_priority {
            None => slot.fill(job()),
            Some(queue) => {
                queue.push(job(), priority);
                slot.skip();
            }
        }
    }

    /// Queues a job that was held since its admission.
    pub(crate) fn push_released(&self, job: Job, priority: i32) {
        match &self.by_priority {
            None => self.fifo.spill_all(Some(job)),
            Some(queue) => queue.push(job, priority),
        }
    }

    /// Gives up the slot of a task that goes elsewhere.
    #[inline]
    pub(crate) fn skip(&self, slot: Vacancy<'_, Job>) {
        self.fifo.await_turn(slot).skip();
    }

    /// The next job, which may be stale. A priority queue also sets `priority`. Returning a pair
    /// would copy each job through memory, which costs as much as the rest of a small task.
    #[inline(always)]
    pub(crate) fn pop(&self, priority: &mut i32) -> Option<Job> {
        match &self.by_priority {
            None => self.fifo.pop(),
            Some(queue) => queue.pop(priority),
        }
    }

    /// The priority of the next job. `None` means that [`pop`](Self::pop) would find nothing.
    #[inline]
    pub(crate) fn top(&self) -> Option<i32> {
        match &self.by_priority {
            None => (!self.fifo.is_empty()).then_some(0),
            Some(queue) => queue.top(),
        }
    }

    /// Counts a job that has become stale. A sweep waits until stale jobs outnumber the live ones,
    /// so it costs each stale job O(1).
    pub(crate) fn mark_stale(&self, capacity: &Capacity) {
        self.stale.fetch_add(1, Relaxed);
        // The pool's work still includes the task that has just been claimed.
        if self.stale() >= SWEEP_FLOOR && self.stale() as u64 >= capacity.load().work {
            self.edit_each(|_, level| {
                let before = level.len();
                level.retain(|job| !job.is_stale());
                level.shrink_to(2 * level.len());
                self.stale.fetch_sub((before - level.len()).cast_signed(), Relaxed);
                None::<()>
            });
        }
    }

    /// Claims the oldest task of the lowest priority, unless that is above `priority`. `queued` is
    /// asked, under the queue's lock, how many tasks have no thread.
    pub(crate) fn take_oldest(&self, priority: i32, queued: impl Fn() -> usize) -> Oldest {
        let take = |lowest, level: &mut VecDeque<Job>| {
            level.front()?;
            // Jobs ahead of the last `queued` have a thread, which has yet to pick them up.
            let spared = level.len().saturating_sub(self.stale() + queued());
            let mut claim = || self.claim(level.remove(spared)?, Purpose::Remove).map(Oldest::Task);
            Some(if priority < lowest { Oldest::None } else { claim().unwrap_or(Oldest::Unknown) })
        };
        if queued() == 0 { Oldest::None } else { self.edit_each(take).unwrap_or(Oldest::Unknown) }
    }

    /// Shows `is_enough` the tasks that have cells, with their priorities, in the order that they
    /// are evicted.
    pub(crate) fn survey(&self, mut is_enough: impl FnMut(&TaskRef, i32) -> bool) {
        self.edit_each(|priority, level| {
            let mut tasks = level.iter().filter_map(Job::cell).filter(|task| !task.is_claimed());
            tasks.any(|task| is_enough(task, priority)).then_some(())
        });
    }

    /// Claims the tasks at the front of each priority that are overdue, given when they were
    /// submitted.
    pub(crate) fn take_overdue(
        &self,
        mut is_overdue: impl FnMut(Option<Moment>) -> bool,
    ) -> Vec<Claimed> {
        let mut overdue = Vec::new();
        self.edit_each(|_, level| {
            let count = level.iter().take_while(|job| is_overdue(job.submitted())).count();
            overdue.extend(level.drain(..count).filter_map(|job| self.claim(job, Purpose::Remove)));
            None::<()>
        });
        overdue
    }

    /// Claims every task, a segment at a time, in the order that they would have run.
    pub(crate) fn take_all(&self) -> impl Iterator<Item = Vec<Claimed>> {
        let mut segments = self.fifo.take_all();
        segments.extend(self.by_priority.iter().flat_map(|queue| queue.take_all()));
        // Collecting from a `Vec` reuses its memory, so a deep queue is not copied.
        let claim = |job| self.claim(job, Purpose::Remove);
        segments
            .into_iter()
            .map(move |jobs| Vec::from(jobs).into_iter().filter_map(claim).collect())
    }

    /// Claims a task whose job has left the queue. `None` if the job was stale.
    pub(crate) fn claim(&self, job: Job, purpose: Purpose) -> Option<Claimed> {
        match job {
            Job::Inline(task) => Some(Claimed::Inline(task)),
            Job::Cell(task) => self.claim_cell(task, purpose).map(Claimed::Cell),
        }
    }

    /// Like [`claim`](Self::claim), for a job that is a cell.
    #[inline(always)]
    pub(crate) fn claim_cell(&self, task: TaskRef, purpose: Purpose) -> Option<Claim<Types>> {
        let claim = task.into_claim(purpose);
        if claim.is_none() {
            self.stale.fetch_sub(1, Relaxed);
        }
        claim
    }

    fn stale(&self) -> usize {
        self.stale.load(Relaxed).max(0).cast_unsigned()
    }

    /// Edits the jobs of each priority, lowest first, until `edit` gives a result.
    fn edit_each<R>(
        &self,
        mut edit: impl FnMut(i32, &mut VecDeque<Job>) -> Option<R>,
    ) -> Option<R> {
        let mut edit = |priority, level: &mut VecDeque<Job>| {
            // Without this, each eviction would walk past the jobs of all the earlier victims.
            let stale = level.iter().take_while(|job| job.is_stale()).count();
            self.stale.fetch_sub(level.drain(..stale).len().cast_signed(), Relaxed);
            edit(priority, level)
        };
        match &self.by_priority {
            None => self.fifo.edit(|jobs| edit(0, jobs)),
            Some(queue) => queue.edit_each(edit),
        }
    }
}
