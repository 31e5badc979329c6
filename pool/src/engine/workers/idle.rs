//! A worker with nothing to do sleeps, until it is needed or may retire.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use super::Workers;
use super::pace::Pace;
use super::set::{IdleView, Verdict, WorkerSet};
use super::worker::Worker;
use crate::engine::capacity::Capacity;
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
            let now = if is_first_poll { idle_since } else { Moment::now() };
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
            let verdict = judge(capacity, &mut set, worker, idle_since, now);
            self.unlock(capacity, set);
            match verdict {
                Verdict::Retire => Break(Next::Exit),
                // The wake rule has woken this worker at once: a task is admitted, and not yet in the queue.
                _ if !worker.is_asleep() => {
                    pace.await_push();
                    Break(Next::Work)
                }
                // The rule would have woken this worker, had a task not finished meanwhile. So look again.
                Verdict::Work => Continue(now),
                Verdict::SleepUntil(deadline) => {
                    before_park();
                    Continue(pace.tidy_up(idle_since, now).min(deadline))
                }
            }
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
        let next = if self.has_surplus() { Next::Exit } else { Next::Work };
        while next == Next::Exit && !capacity.try_remove_thread(capacity.ctl()) {}
        self.unlock(capacity, set);
        next
    }
}

/// A worker retires while it is still among the sleepers, by a compare-and-swap on the word that admits tasks.
/// Otherwise a submitter could count on a thread that is leaving.
fn judge(
    capacity: &Capacity,
    set: &mut WorkerSet,
    worker: &Worker,
    idle_since: Moment,
    now: Moment,
) -> Verdict {
    loop {
        let load = capacity.load();
        let view = IdleView {
            phase: load.ctl.phase(),
            threads: load.ctl.threads(),
            unready: set.unready,
            work: load.work,
            kept: if set.spec.core_timeout() { 0 } else { set.spec.core() },
            max: set.spec.max(),
            expiry: idle_since + set.spec.keep_alive(),
            now,
        };
        match view.verdict() {
            Verdict::Retire if capacity.try_remove_thread(load.ctl) => {
                set.remove_sleeper(worker);
                return Verdict::Retire;
            }
            Verdict::Retire => {}
            verdict => return verdict,
        }
    }
}
