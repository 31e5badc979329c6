//! Putting workers to sleep, waking them and retiring them.
//!
//! The rule: at least `min(unfinished, threads)` workers are awake. A submit restores it after
//! admitting a task, and whoever changes the roster restores it before unlocking.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Engine;
use super::clock::Moment;
use super::ctl::Ctl;
use super::parker::Parker;
use super::patience::{Pace, give_way};
use super::roster::{IdleView, Roster, Sleeper, Verdict, shortfall};
use super::sync::MutexGuard;
use super::worker::Worker;

/// What a worker does next.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    Work,
    Leave,
}

impl Engine {
    /// Restores the rule after the admission that made `ctl`.
    #[inline]
    pub(super) fn wake_for(&self, ctl: Ctl) {
        // Pairs with the store in `unlock`: this sees a new sleeper, or the sleeper sees the task.
        let resting = self.signals.resting.load(SeqCst);
        let is_short = |finished| shortfall(ctl.threads(), resting, ctl.unfinished(finished)) > 0;
        if resting > 0 && is_short(self.finished_lately()) && is_short(self.refresh_finished()) {
            self.unlock(self.roster.lock());
        }
    }

    /// Publishes a change to the roster, and wakes the workers that the rule now calls for.
    pub(super) fn unlock(&self, mut roster: MutexGuard<'_, Roster>) {
        self.publish(&roster);
        let (ctl, unfinished) = self.load();
        let wanted = shortfall(ctl.threads(), roster.resting(), unfinished);
        let staying = roster.sleepers.len().saturating_sub(wanted);
        let mut called = roster.sleepers.drain(staying..).map(|Sleeper { worker, waker }| {
            worker.is_called.store(true, SeqCst);
            waker
        });
        // Nearly always there is at most one, which needs no allocation.
        let (first, others) = (called.next(), Vec::from_iter(called));
        self.publish(&roster);
        drop(roster);
        first.into_iter().chain(others).for_each(std::task::Waker::wake);
    }

    pub(super) fn publish(&self, roster: &Roster) {
        // Every submit and every run reads this cache line, so it is written only to change it.
        let signals = &self.signals;
        if signals.resting.load(SeqCst) != roster.resting() {
            signals.resting.store(roster.resting(), SeqCst);
        }
        let has_surplus = roster.live > self.rules.limits().max();
        if signals.has_surplus.load(SeqCst) != has_surplus {
            signals.has_surplus.store(has_surplus, SeqCst);
        }
    }

    /// Has every sleeper reconsider, after a change of spec or phase. They keep their order.
    pub(super) fn nudge_sleepers(&self) {
        let roster = self.roster.lock();
        let wakers = Vec::from_iter(roster.sleepers.iter().map(|sleeper| sleeper.waker.clone()));
        self.unlock(roster);
        wakers.into_iter().for_each(std::task::Waker::wake);
    }

    /// Sleeps until the worker is needed, or may retire.
    pub(super) fn rest(&self, worker: &Arc<Worker>, pace: &mut Pace) -> Next {
        let parker = Parker::current();
        let idle_since = Moment::now();
        let mut roster = self.roster.lock();
        worker.is_called.store(false, SeqCst);
        roster.sleepers.push(Sleeper { worker: Arc::clone(worker), waker: parker.waker().clone() });

        let mut now = idle_since;
        while !worker.is_called.load(SeqCst) {
            let deadline = match self.judge(&mut roster, worker, idle_since, now) {
                Verdict::Retire => {
                    self.unlock(roster);
                    return Next::Leave;
                }
                // The rule calls every sleeper, unless a task finishes first. Then look again.
                Verdict::Work => now,
                Verdict::SleepUntil(deadline) => deadline,
            };
            self.unlock(roster);
            if worker.is_called.load(SeqCst) {
                // A submitter has been admitted and has yet to push.
                give_way();
            } else {
                parker.park_until(deadline);
            }
            now = Moment::now();
            if worker.is_called.load(SeqCst) {
                break;
            }
            roster = self.roster.lock();
        }
        pace.slept(now.since(idle_since));
        Next::Work
    }

    /// A worker retires while it is still among the sleepers, and in one step with admission.
    /// Otherwise a submit could count on a thread that is leaving.
    fn judge(
        &self,
        roster: &mut Roster,
        worker: &Worker,
        idle_since: Moment,
        now: Moment,
    ) -> Verdict {
        let spec = self.rules.spec();
        loop {
            let (ctl, unfinished) = self.load();
            let view = IdleView {
                phase: ctl.phase(),
                threads: ctl.threads(),
                live: roster.live,
                warming: roster.warming,
                unfinished,
                kept: if spec.core_timeout() { 0 } else { spec.core() },
                max: spec.max(),
                expiry: idle_since + spec.keep_alive(),
                now,
            };
            let verdict = view.verdict();
            if verdict != Verdict::Retire {
                return verdict;
            }
            if self.try_retire(roster, ctl) {
                roster.sleepers.retain(|sleeper| sleeper.worker.index != worker.index);
                return verdict;
            }
        }
    }

    /// Retires a worker between two tasks, if `max` has been lowered past it.
    #[inline]
    pub(super) fn shed_surplus(&self) -> Next {
        if !self.signals.has_surplus.load(SeqCst) {
            return Next::Work;
        }
        let mut roster = self.roster.lock();
        let mut next = Next::Work;
        while next == Next::Work && roster.live > self.rules.limits().max() {
            if self.try_retire(&mut roster, self.intake.ctl.load()) {
                next = Next::Leave;
            }
        }
        self.unlock(roster);
        next
    }

    fn try_retire(&self, roster: &mut Roster, ctl: Ctl) -> bool {
        let retired =
            self.intake.ctl.replace(ctl, ctl.minus_thread().with_staffed(roster.live > 1));
        roster.live -= usize::from(retired);
        retired
    }
}
