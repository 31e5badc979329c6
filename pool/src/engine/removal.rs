//! Taking tasks out of the queue unrun: cancelling, evicting, expiring, and sweeping up after them.

use std::borrow::BorrowMut;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::admission::Seat;
use super::callbacks::TaskInfo;
use super::cell::Ticket;
use super::clock::Moment;
use super::job::{Claimed, Job, Unrun};
use super::patience::give_way;
use super::queue::Locked;
use super::tally::bump;
use super::{Engine, JoinError, RejectReason};

/// Fewer dead jobs than this are left for the workers to drop.
const SWEEP_FLOOR: usize = 32;

/// What `discard_oldest` finds in a saturated pool.
pub(crate) enum Eviction<'a> {
    /// The newcomer takes this job's seat.
    Victim(Seat<'a>, Claimed),
    /// Nothing is queued, or nothing of so low a priority.
    Newcomer,
    /// The queue and the counts disagree for the moment.
    Retry,
}

impl Engine {
    /// Returns whether the task was still queued.
    pub(crate) fn cancel_queued(self: &Arc<Self>, ticket: Ticket) -> bool {
        let Some(job) = Claimed::to_remove(ticket) else { return false };
        bump(&self.counters.cancelled);
        self.leave_queue();
        self.abandon(job, JoinError::Cancelled);
        true
    }

    /// Frees the seat of a task that was claimed while its job stays in the queue.
    ///
    /// A sweep waits until the dead outnumber the living, so it costs each of them O(1).
    pub(super) fn leave_queue(self: &Arc<Self>) {
        self.queue.count_dead(1);
        self.finish();
        self.try_terminate();
        let dead = self.queue.dead();
        if dead >= SWEEP_FLOOR && dead as u64 > self.load().1 {
            self.gather().edit_each(|level| {
                let before = level.len();
                level.retain(|job| !job.is_dead());
                level.shrink_to(2 * level.len());
                self.queue.count_dead(-(before - level.len()).cast_signed());
            });
        }
    }

    pub(crate) fn evict(&self, newcomer_priority: i32) -> Eviction<'_> {
        // `None` if a task has finished since the pool was found saturated.
        let queued = || {
            let (ctl, unfinished) = self.load();
            let is_full = !self.rules.limits().has_room(ctl.threads(), unfinished);
            is_full.then(|| (ctl, (unfinished as usize).saturating_sub(ctl.threads())))
        };
        match queued() {
            None => return Eviction::Retry,
            Some((_, 0)) => return Eviction::Newcomer,
            Some(_) => {}
        }
        let mut levels = self.gather();
        let Some((ctl, queued)) = queued().filter(|&(ctl, queued)| queued > 0 && self.accepts(ctl))
        else {
            return Eviction::Retry;
        };
        let lowest = levels.lowest_priority();
        let is_newcomer_lower = lowest.is_some_and(|lowest| newcomer_priority < lowest);
        let victim = levels.edit_lowest(|level| {
            self.drop_leading_dead(level);
            if is_newcomer_lower {
                return (!level.is_empty()).then_some(Eviction::Newcomer);
            }
            // Jobs ahead of the last `queued` have a thread, which has yet to pick them up.
            let spared = level.len().saturating_sub(self.queue.dead() + queued);
            let victim = self.claim_or_bury(level.remove(spared)?)?;
            Some(Eviction::Victim(Seat::in_queue(self, ctl), victim))
        });
        victim.flatten().unwrap_or(Eviction::Retry)
    }

    /// Resolves the tasks that have waited too long, and returns when the next one will have.
    pub(crate) fn expire_overdue(self: &Arc<Self>) -> Moment {
        let (now, mut next, mut overdue) = (Moment::now(), Moment::NEVER, Vec::new());
        self.gather().edit_each(|level| {
            while let Some(oldest) = level.front() {
                let expiry = self.rules.expiry(|| oldest.queued_at());
                if expiry > now {
                    next = next.min(expiry);
                    break;
                }
                overdue.extend(level.pop_front().and_then(|job| self.claim_or_bury(job)));
            }
        });
        // All the room is freed before any destructor can hold it up.
        for _ in &overdue {
            bump(&self.counters.expired);
            self.count_finished();
        }
        if !overdue.is_empty() {
            self.announce_change();
        }
        overdue.into_iter().for_each(|job| self.abandon(job, JoinError::Expired));
        next
    }

    /// Drops a task that will never run, and resolves its handle.
    pub(crate) fn abandon(&self, job: Claimed, fate: JoinError) {
        self.unpack(job, fate, |task| self.faults.dispose(task));
    }

    /// Like [`abandon`](Self::abandon), for a task that saturation has cost its run.
    pub(crate) fn abandon_refused(&self, job: Claimed, reason: RejectReason) {
        self.unpack(job, JoinError::Discarded, |task| {
            self.report_refusal(&task.label(), reason);
            self.faults.dispose(task);
        });
    }

    /// Passes the task to `receive`, and then resolves its handle with `fate`.
    pub(crate) fn unpack<R>(
        &self,
        job: Claimed<impl BorrowMut<Job>>,
        fate: JoinError,
        receive: impl FnOnce(Unrun) -> R,
    ) -> R {
        match job {
            Claimed::Bare(mut job) => receive(job.borrow_mut().take_bare()),
            Claimed::Cell(ticket) => {
                let received = receive(ticket.take_task(fate));
                if let Some(watchers) = ticket.status.resolve() {
                    watchers.wake(&self.faults);
                }
                received
            }
        }
    }

    pub(crate) fn report_refusal(&self, label: &str, reason: RejectReason) {
        let task = TaskInfo { pool: self.name(), label };
        let hooks = &self.callbacks.reject;
        self.faults.call_each("an `on_reject` hook", hooks, |hook| hook(&task, reason));
    }

    pub(super) fn claim_or_bury(&self, job: Job) -> Option<Claimed> {
        let claimed = job.claim_to_remove();
        if claimed.is_none() {
            self.queue.count_dead(-1);
        }
        claimed
    }

    fn drop_leading_dead(&self, level: &mut VecDeque<Job>) {
        while level.front().is_some_and(Job::is_dead) {
            level.pop_front();
            self.queue.count_dead(-1);
        }
    }

    /// The whole queue, locked. The pool's lock may be taken under this one, never the reverse.
    pub(super) fn gather(&self) -> Locked<'_> {
        self.queue.gather(|| {
            // Either a worker's latest finish comes before this one, which then shows its flag, or
            // after, and shows it the detour.
            self.finished.fetch_add(0, SeqCst);
            let workers = Vec::from_iter(self.roster.lock().workers().cloned());
            for worker in workers {
                while worker.is_looking() {
                    give_way();
                }
            }
        })
    }
}
