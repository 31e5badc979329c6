//! Changes to a whole pool: a new spec, and the phases from running to terminated.
//!
//! | To           | From             | When                                       |
//! |--------------|------------------|--------------------------------------------|
//! | `Draining`   | `Running`        | the owner is dropped or shut down          |
//! | `Shutdown`   | any earlier      | `shutdown`, or the end of a drain          |
//! | `Stop`       | any earlier      | `shutdown_now`, or a drain's deadline      |
//! | `Tidying`    | `Shutdown`, `Stop` | no thread, task or inline run is left    |
//! | `Terminated` | `Tidying`        | the `on_terminated` hooks have returned    |

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use pooltask_config::Spec;

use super::clock::Moment;
use super::ctl::Phase;
use super::current::Duty;
use super::job::{Claimed, Unrun};
use super::patience::{give_way, linger};
use super::sync::thread::JoinHandle;
use super::tally::bump;
use super::{Engine, JoinError};

impl Engine {
    /// Puts a spec in force for new submits. Runs no user code; [`converge`](Self::converge) does.
    pub(crate) fn set_spec(&self, spec: &Spec) {
        let roster = self.roster.lock();
        self.rules.replace(spec);
        self.unlock(roster);
    }

    /// Brings the spec in force to sleeping workers, queued tasks and waiting submitters.
    pub(crate) fn converge(self: &Arc<Self>) {
        self.nudge_sleepers();
        self.launch_for_queue();
        if self.rules.spec().prestart() {
            self.prestart();
        }
        self.room.wake_all();
    }

    pub(crate) fn phase(&self) -> Phase {
        self.intake.ctl.load().phase()
    }

    /// Whether the phase has reached `Stop`, read without touching the submitters' cache line.
    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.signals.is_stopped.load(SeqCst)
    }

    pub(crate) fn advance(self: &Arc<Self>, phase: Phase) {
        self.intake.ctl.update(|ctl| ctl.advanced_to(phase));
        if phase == Phase::Stop {
            self.signals.is_stopped.store(true, SeqCst);
            self.milestones.wake_all();
        }
        if phase >= Phase::Shutdown {
            self.nudge_sleepers();
        }
        self.announce_change();
    }

    /// Takes back every task that no worker holds, once the phase is `Stop`.
    ///
    /// A task may have been admitted and not yet pushed, so this drains until the counts agree.
    pub(crate) fn take_back_queued(self: &Arc<Self>) -> Vec<Unrun> {
        let mut taken = Vec::new();
        loop {
            let mut levels = self.gather();
            while let Some(job) = levels.pop() {
                if let Some(job) = self.claim_or_bury(job) {
                    taken.push(job);
                    bump(&self.counters.returned);
                    self.count_finished();
                }
            }
            drop(levels);
            if self.every_task_has_a_thread() {
                break;
            }
            give_way();
        }
        let taken = taken.into_iter().map(|job| self.hand_back(job)).collect();
        self.announce_change();
        taken
    }

    pub(crate) fn hand_back(&self, job: Claimed) -> Unrun {
        self.unpack(job, JoinError::ShutDown, |task| task)
    }

    fn every_task_has_a_thread(&self) -> bool {
        let roster = self.roster.lock();
        let (_, unfinished) = self.load();
        let holding = roster.workers().filter_map(|worker| worker.current_run()).count();
        unfinished <= (holding + roster.launching_with_task) as u64
    }

    /// Wakes every waiter that a change of phase, or of many seats at once, may concern.
    pub(super) fn announce_change(self: &Arc<Self>) {
        self.room.wake_all();
        self.announce_if_idle();
        self.try_terminate();
    }

    /// Whoever removes a shut-down pool's last thread, task or inline run calls this afterwards.
    pub(super) fn try_terminate(self: &Arc<Self>) {
        let is_closing = || matches!(self.phase(), Phase::Shutdown | Phase::Stop);
        if !is_closing() {
            return;
        }
        let roster = self.roster.lock();
        let has_threads = !roster.members.is_empty() || self.intake.ctl.load().threads() > 0;
        if !is_closing() || has_threads || !self.is_idle() {
            return;
        }
        self.intake.ctl.update(|ctl| ctl.advanced_to(Phase::Tidying));
        drop(roster);

        let on_duty = self.go_on_duty(Duty::Termination);
        let hooks = &self.callbacks.terminated;
        self.faults.call_each("an `on_terminated` hook", hooks, |hook| hook(self.name()));
        drop(on_duty);
        self.intake.ctl.update(|ctl| ctl.advanced_to(Phase::Terminated));
        self.milestones.wake_all();
    }

    pub(crate) fn await_termination(&self, deadline: Moment) -> bool {
        let is_terminated = || self.phase() == Phase::Terminated;
        is_terminated()
            || (!self.needs_current_thread() && self.milestones.wait(deadline, is_terminated))
    }

    /// Waits for the threads of a terminated pool to be gone, their thread-locals included.
    pub(crate) fn join_threads(&self) {
        let last = self.roster.lock().departed.take();
        self.join(last);
    }

    pub(crate) fn join(&self, thread: Option<JoinHandle<()>>) {
        // Only a custom spawner's own code can have panicked.
        if let Some(Err(payload)) = thread.map(JoinHandle::join) {
            self.faults.contain("a spawned thread", || std::panic::resume_unwind(payload));
        }
    }

    /// Whether no task is queued or running.
    pub(crate) fn is_idle(&self) -> bool {
        // If nothing was admitted between the first read and the last, the middle one is the truth.
        let finished = self.finished.load(SeqCst);
        self.inline_runs.load(SeqCst) == 0 && self.intake.ctl.load().unfinished(finished) == 0
    }

    /// Returns whether the pool fell idle before the deadline.
    pub(crate) fn wait_idle(&self, deadline: Moment) -> bool {
        if self.is_idle() || self.needs_current_thread() {
            return self.is_idle();
        }
        self.hurry.signal();
        linger(|| self.is_idle()) || self.idleness.wait(deadline, || self.is_idle())
    }

    #[inline]
    pub(super) fn announce_if_idle(&self) {
        if self.idleness.is_occupied() && self.is_idle() {
            self.idleness.wake_all();
        }
    }
}
