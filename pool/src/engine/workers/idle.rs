//! A worker with nothing to do sleeps, until it is needed or may retire.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::Workers;
use super::pace::Pace;
use super::set::WorkerSet;
use super::worker::Worker;
use crate::engine::capacity::{Capacity, Load, Phase};
use crate::sync::{Moment, block_on};

/// What a worker does next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Work,
    Exit,
}

impl Workers {
    /// `before_park` is called whenever the worker counts as asleep, and is about to be.
    pub(crate) fn sleep(
        &self,
        capacity: &Capacity,
        worker: &Arc<Worker>,
        pace: &mut Pace,
        before_park: impl Fn(),
    ) -> Next {
        let (idle_since, mut is_first_poll) = (Moment::now(), true);
        let next = block_on(|thread| {
            if !is_first_poll && !worker.is_asleep() {
                pace.was_woken();
                return Break(Next::Work);
            }
            let mut set = self.set.lock();
            if worker.broadcasts().is_pending() {
                set.remove_sleeper(worker);
                self.unlock(capacity, set);
                return Break(Next::Work);
            } else if std::mem::take(&mut is_first_poll) {
                worker.set_asleep(true);
                set.sleepers.push((Arc::clone(worker), thread.waker().clone()));
            } else if !worker.is_asleep() {
                return Break(Next::Work);
            }
            let until = sleep_until(capacity, &mut set, worker, idle_since);
            self.unlock(capacity, set);
            let Some(until) = until else { return Break(Next::Exit) };
            if !worker.is_asleep() {
                // The wake rule has woken this worker at once: a task is admitted, and not yet in the queue.
                pace.await_push();
                return Break(Next::Work);
            }
            before_park();
            Continue(pace.tidy_up(worker.steps(), idle_since).min(until))
        });
        pace.slept(Moment::now().since(idle_since));
        next
    }

    /// Retires a worker between two tasks, if `max` has been lowered past it.
    #[inline(always)]
    pub(crate) fn retire_if_surplus(&self, capacity: &Capacity) -> Next {
        if self.has_surplus() { self.retire_surplus(capacity) } else { Next::Work }
    }

    #[cold]
    fn retire_surplus(&self, capacity: &Capacity) -> Next {
        let set = self.set.lock();
        let next = if capacity.ctl().threads() > set.spec.max() { Next::Exit } else { Next::Work };
        while next == Next::Exit && !capacity.try_remove_thread(capacity.ctl()) {}
        self.unlock(capacity, set);
        next
    }
}

/// Says how long an idle worker sleeps, or retires it and gives `None`. A worker retires while it is still among the
/// sleepers, by a compare-and-swap on the word that admits tasks. Otherwise a submitter could count on a thread that
/// is leaving.
fn sleep_until(
    capacity: &Capacity,
    set: &mut WorkerSet,
    worker: &Worker,
    idle_since: Moment,
) -> Option<Moment> {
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
