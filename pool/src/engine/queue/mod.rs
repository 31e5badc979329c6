//! Where admitted tasks wait. It has no bound of its own, since admission does the counting.
//!
//! A canceller or a joiner claims a task without finding its job, which stays behind, *stale*, until a
//! worker reaches it or a sweep drops it.

mod fifo;
mod priority;

use std::collections::VecDeque;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use self::fifo::Fifo;
use self::priority::PriorityQueue;
use crate::raw::cell::{Claim, Purpose};
use crate::raw::ring::{Head, Vacancy};
use crate::sync::Moment;
use crate::task::{Claimed, Job, TaskRef, Types};

/// Fewer stale jobs than this are left for the workers to drop.
const SWEEP_FLOOR: usize = 32;

pub(super) struct Queue {
    order: Order,
    /// About how many jobs are stale. It is exact at rest, and dips below zero when a worker drops
    /// one before its claimant counts it. It orders nothing.
    stale: CachePadded<AtomicIsize>,
}

#[expect(clippy::large_enum_variant, reason = "a pool has one, and a box is a load for each task")]
enum Order {
    Fifo(Fifo),
    Priority(PriorityQueue),
}

/// A task's priority and its time. `discard_oldest` drops the least first.
pub(super) type Rank = (i32, Option<Moment>);

/// What `discard_oldest` drops.
pub(super) enum Victim {
    Queued(Claimed),
    /// Nothing is queued that should go before the rival, or of so low a priority as the newcomer.
    Other,
}

impl Queue {
    pub(super) fn new(kind: pooltask_config::Queue, ring: Head<Job>) -> Self {
        let order = match kind.is_priority() {
            true => Order::Priority(PriorityQueue::default()),
            false => Order::Fifo(Fifo::new(ring)),
        };
        Self { order, stale: CachePadded::default() }
    }

    #[inline(always)]
    pub(super) fn is_prioritized(&self) -> bool {
        matches!(self.order, Order::Priority(_))
    }

    /// Queues a job, in the slot that its admission claimed if it still has that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push(
        &self,
        slot: Option<Vacancy<'_, Job>>,
        job: impl FnOnce() -> Job,
        priority: i32,
    ) {
        match (&self.order, slot) {
            (Order::Fifo(fifo), Some(slot)) => fifo.await_turn(slot).fill(job()),
            (Order::Fifo(fifo), None) => fifo.push(job()),
            (Order::Priority(queue), _) => queue.push(job(), priority),
        }
    }

    /// Queues a job ahead of the others, as one that comes with a thread of its own would run before them.
    pub(super) fn push_front(&self, job: Job) {
        match &self.order {
            Order::Fifo(fifo) => fifo.edit(|jobs| jobs.push_front(job)),
            Order::Priority(queue) => queue.push(job, i32::MAX),
        }
    }

    /// Gives up the slot of a task that goes elsewhere, or is not ready, so that it blocks nobody.
    pub(super) fn skip(&self, slot: Vacancy<'_, Job>) {
        if let Order::Fifo(fifo) = &self.order {
            fifo.await_turn(slot).skip();
        }
    }

    /// The next job, which may be stale.
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<Job> {
        match &self.order {
            Order::Fifo(fifo) => fifo.pop(),
            Order::Priority(queue) => queue.pop(),
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        match &self.order {
            Order::Fifo(fifo) => fifo.is_empty(),
            Order::Priority(queue) => queue.is_empty(),
        }
    }

    /// Counts a job that has become stale. A sweep waits until those outnumber the `unfinished`
    /// tasks, so it costs each of them O(1).
    pub(super) fn mark_stale(&self, unfinished: impl FnOnce() -> u64) {
        self.stale.fetch_add(1, Relaxed);
        if self.stale() >= SWEEP_FLOOR && self.stale() as u64 > unfinished() {
            self.edit_each(|_, level| {
                let before = level.len();
                level.retain(|job| !job.is_stale());
                level.shrink_to(2 * level.len());
                self.stale.fetch_sub((before - level.len()).cast_signed(), Relaxed);
            });
        }
    }

    /// Picks the oldest task of the lowest priority, unless a `rival` elsewhere ranks lower. `queued` is asked under
    /// the queue's lock how many tasks have no thread. `None` if the queue and the counts disagree for the moment.
    pub(super) fn evict(
        &self,
        newcomer_priority: i32,
        rival: Option<Rank>,
        queued: impl FnOnce() -> Option<usize>,
    ) -> Option<Victim> {
        let pick = |priority, level: &mut VecDeque<Job>| {
            let queued = queued()?;
            while level.front().is_some_and(Job::is_stale) {
                self.claim(level.pop_front()?, Purpose::Remove);
            }
            if newcomer_priority < priority {
                return (!level.is_empty()).then_some(Victim::Other);
            }
            // Jobs ahead of the last `queued` have a thread, which has yet to pick them up.
            let spared = level.len().saturating_sub(self.stale() + queued);
            // Dropping an item of a batch would free no place.
            match (spared..level.len()).find(|&at| !level[at].is_runner()) {
                Some(at) if rival.is_some_and(|it| it < (priority, level[at].submitted())) => {
                    Some(Victim::Other)
                }
                Some(at) => self.claim(level.remove(at)?, Purpose::Remove).map(Victim::Queued),
                None => (spared < level.len()).then_some(Victim::Other),
            }
        };
        match &self.order {
            Order::Fifo(fifo) => fifo.edit(|jobs| pick(0, jobs)),
            Order::Priority(queue) => queue.edit_lowest(pick),
        }
    }

    /// Shows `is_enough` the tasks that have cells, with their priorities, in the order that they are evicted.
    pub(super) fn survey(&self, mut is_enough: impl FnMut(&TaskRef, i32) -> bool) {
        let mut has_enough = false;
        self.edit_each(|priority, level| {
            let mut tasks = level.iter().filter_map(Job::cell).filter(|task| !task.is_claimed());
            has_enough = has_enough || tasks.any(|task| is_enough(task, priority));
        });
    }

    /// Claims the tasks whose `expiry` has passed, and says when the next one's will. That is a function of
    /// when a task was submitted.
    pub(super) fn take_overdue(
        &self,
        expiry: impl Fn(Option<Moment>) -> Moment,
    ) -> (Vec<Claimed>, Moment) {
        let (now, mut overdue) = (Moment::now(), Vec::new());
        let is_overdue = |submitted| expiry(submitted) <= now;
        let mut take = |level: &mut VecDeque<Job>| {
            while level.front().is_some_and(|oldest| is_overdue(oldest.submitted())) {
                overdue.extend(level.pop_front().and_then(|job| self.claim(job, Purpose::Remove)));
            }
        };
        let oldest = match &self.order {
            Order::Fifo(fifo) => fifo.edit(|jobs| {
                take(jobs);
                jobs.front().map(Job::submitted)
            }),
            Order::Priority(queue) => queue.edit_overdue(is_overdue, take),
        };
        (overdue, oldest.map_or(Moment::NEVER, expiry))
    }

    /// Claims every task, a segment at a time, in the order that they would have run.
    pub(super) fn take_all(&self) -> impl Iterator<Item = Vec<Claimed>> {
        let segments = match &self.order {
            Order::Fifo(fifo) => fifo.take_all(),
            Order::Priority(queue) => queue.take_all(),
        };
        // Collecting from a `Vec` reuses its memory.
        let claim = |job| self.claim(job, Purpose::Remove);
        segments
            .into_iter()
            .map(move |jobs| Vec::from(jobs).into_iter().filter_map(claim).collect())
    }

    /// `None` if the job is stale, which its claimant counts.
    #[inline]
    pub(super) fn claim(&self, job: Job, purpose: Purpose) -> Option<Claimed> {
        match job {
            Job::Inline(task) => Some(Claimed::Inline(task)),
            Job::Cell(task) => self.claim_cell(task, purpose).map(Claimed::Cell),
        }
    }

    #[inline(always)]
    pub(super) fn claim_cell(&self, task: TaskRef, purpose: Purpose) -> Option<Claim<Types>> {
        let claim = task.into_claim(purpose);
        if claim.is_none() {
            self.stale.fetch_sub(1, Relaxed);
        }
        claim
    }

    fn stale(&self) -> usize {
        self.stale.load(Relaxed).max(0).cast_unsigned()
    }

    /// Edits the jobs of each priority, oldest first.
    fn edit_each(&self, mut edit: impl FnMut(i32, &mut VecDeque<Job>)) {
        match &self.order {
            Order::Fifo(fifo) => fifo.edit(|jobs| edit(0, jobs)),
            Order::Priority(queue) => queue.edit_each(edit),
        }
    }
}
