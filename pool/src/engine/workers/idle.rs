//! A worker with nothing to do sleeps, until it is needed or may retire.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use super::Workers;
use super::set::WorkerSet;
use super::worker::Worker;
use crate::engine::capacity::{Capacity, Load, Phase};
use crate::stock;
use crate::sync::backoff::{Backoff, Hurry, spin_beside};
use crate::sync::{Moment, block_on};

/// A worker that slept longer than this is serving a trickle, where waiting awake only burns CPU.
const SHORT_SLEEP: Duration = Duration::from_micros(100);
/// A worker that finds the queue empty after this many [steps](Worker::steps), which is about 8
/// tasks, may be just behind a producer.
const STREAK: u64 = 32;
/// After a burst of this many [steps](Worker::steps), which is about 128 tasks, a worker wakes once
/// to free the memory that was kept for reuse. It does so when it has been idle for [`TIDY_AFTER`].
const BURST: u64 = 512;
const TIDY_AFTER: Duration = Duration::from_millis(100);

/// What a worker does next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Work,
    Exit,
}

/// What a worker remembers from one sleep to the next. This changes only speed and the use of
/// memory.
pub(crate) struct Idle {
    /// Whether the last sleep was so short that the worker should spin before the next.
    expects_more: bool,
    /// The worker's steps when it last paused or slept for long, and when it last freed memory.
    rested: u64,
    tidied: u64,
    backoff: Backoff,
}

impl Idle {
    pub(crate) fn new() -> Self {
        Self { expects_more: true, rested: 0, tidied: 0, backoff: Backoff::new() }
    }

    /// Returns whether work came soon enough to wait for it awake.
    pub(crate) fn await_work(
        &mut self,
        capacity: &Capacity,
        hurry: &Hurry,
        worker: &Worker,
        has_work: impl Fn() -> bool,
    ) -> bool {
        if worker.steps() - self.rested >= STREAK {
            (self.rested, self.expects_more) = (worker.steps(), true);
            hurry.let_producer_lead(|| capacity.admitted());
        }
        self.expects_more && spin_beside(|| capacity.finished(), Moment::NEVER, has_work)
    }

    /// Frees the memory for reuse if that is due, and else says when it will be.
    fn tidy_up(&mut self, steps: u64, idle_since: Moment) -> Moment {
        if steps - self.tidied >= BURST && (idle_since + TIDY_AFTER).has_passed() {
            stock::release();
            self.tidied = steps;
        }
        if steps - self.tidied >= BURST { idle_since + TIDY_AFTER } else { Moment::NEVER }
    }
}

impl Workers {
    /// `before_park` is called whenever the worker counts as asleep, and is about to be.
    pub(crate) fn sleep(
        &self,
        capacity: &Capacity,
        worker: &Arc<Worker>,
        idle: &mut Idle,
        before_park: impl Fn(),
    ) -> Next {
        let (idle_since, mut is_first_poll) = (Moment::now(), true);
        let next = block_on(|thread| {
            if !is_first_poll && !worker.is_asleep() {
                idle.backoff = Backoff::new();
                return Break(Next::Work);
            }
            let until = self.edit(capacity, |set| {
                if std::mem::take(&mut is_first_poll) {
                    worker.set_asleep(true);
                    set.sleepers.push((Arc::clone(worker), thread.waker().clone()));
                }
                sleep_until(capacity, set, worker, idle_since)
            });
            let Some(until) = until else { return Break(Next::Exit) };
            if !worker.is_asleep() {
                // The wake rule has woken this worker at once, so a task is admitted and not yet in
                // the queue. Let its submitter finish.
                idle.backoff.snooze();
                return Break(Next::Work);
            }
            before_park();
            Continue(idle.tidy_up(worker.steps(), idle_since).min(until))
        });
        idle.expects_more = Moment::now().since(idle_since) < SHORT_SLEEP;
        idle.rested = if idle.expects_more { idle.rested } else { worker.steps() };
        next
    }

    /// Retires a worker between two tasks, if `max` has been lowered past it.
    #[cold]
    pub(crate) fn retire_surplus(&self, capacity: &Capacity) -> Next {
        self.edit(capacity, |set| {
            let is_surplus = capacity.ctl().threads() > set.spec.max();
            while is_surplus && !capacity.try_remove_thread(capacity.ctl()) {}
            if is_surplus { Next::Exit } else { Next::Work }
        })
    }
}

/// Says how long an idle worker sleeps, or retires it and gives `None`. A worker retires while it
/// is still among the sleepers, by a compare-and-swap on the word that admits tasks. Otherwise a
/// submitter could count on a thread that is leaving.
fn sleep_until(
    capacity: &Capacity,
    set: &mut WorkerSet,
    worker: &Worker,
    idle_since: Moment,
) -> Option<Moment> {
    if !worker.is_asleep() || worker.broadcasts.is_pending() {
        set.remove_sleeper(worker);
        return Some(Moment::START);
    }
    let kept = if set.spec.core_timeout() { 0 } else { set.spec.core() };
    loop {
        let Load { ctl, work, .. } = capacity.load();
        let must_go = ctl.phase() >= Phase::Stop || ctl.threads() > set.spec.max();
        let expiry =
            if ctl.threads() > kept { idle_since + set.spec.keep_alive() } else { Moment::NEVER };
        if !must_go && work.min(set.size() as u64) >= (ctl.threads() - set.unready) as u64 {
            // The wake rule wakes this worker, unless a task finishes first. So look again.
            return Some(Moment::START);
        } else if !must_go && ctl.phase() < Phase::Shutdown && !expiry.has_passed() {
            return Some(expiry);
        } else if capacity.try_remove_thread(ctl) {
            set.remove_sleeper(worker);
            return None;
        }
    }
}
