//! Waiting for a task, for idleness and for termination, and ending those waits.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::task::Waker;

use super::Engine;
use super::ctl::Phase;
use super::current::{self, ThreadRole};
use super::local::Borrow;
use super::wait_graph::{Advice, Need, Wait};
use crate::raw::cell::{Claim, Waiters};
use crate::stock;
use crate::sync::backoff::spin_until;
use crate::sync::{Moment, block_on, block_until};
use crate::task::{Host, PoolSetId, TaskRef, Types};

/// What a thread in the engine's list of waiters waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    /// A result from, or a cancel of, the task with this id.
    Task(usize),
    /// To learn whether the pool gets its first thread.
    FirstThread,
    /// `Stop` or `Terminated`, which wake every waiter.
    Stop,
    /// Any change of phase.
    #[default]
    Phase,
}

impl Engine {
    /// Tells pausing workers that someone has begun to wait.
    #[inline]
    pub(crate) fn hurry(&self) {
        self.hurry.signal();
    }

    /// Blocks until `is_ready` or the deadline, and returns whether it was. Given a waker, `is_ready`
    /// arranges for it to be woken. Every wait for a pool's progress but that for room comes through here.
    pub(crate) fn block_until(
        self: &Arc<Self>,
        need: Need,
        deadline: Moment,
        mut is_ready: impl FnMut(Option<&Waker>) -> bool,
    ) -> bool {
        self.hurry();
        let mut wait = Wait::default();
        spin_until(deadline, || is_ready(None))
            || !deadline.has_passed()
                && block_on(|thread| match is_ready(Some(thread.waker())) {
                    false if !deadline.has_passed() => {
                        let reads_mail = deadline == Moment::NEVER && need != Need::Everything;
                        if reads_mail && !Borrow::is_active() {
                            current::read_mail();
                        }
                        // A copy would find the state busy, so it runs only once no worker can go on.
                        let holds_mail = reads_mail
                            && need == Need::Result
                            && Borrow::is_active()
                            && current::has_mail();
                        let need = if holds_mail { Need::ReluctantResult } else { need };
                        match wait.before_park(self, need, thread, deadline) {
                            Advice::ParkUntil(until) => Continue(until),
                            Advice::AllWorkersWait if holds_mail => {
                                current::read_mail();
                                thread.waker().wake_by_ref();
                                Continue(deadline)
                            }
                            Advice::PassBound | Advice::AllWorkersWait => Break(false),
                        }
                    }
                    is_ready => Break(is_ready),
                })
    }

    #[inline(always)]
    pub(super) fn announce_if_idle(&self) {
        if self.idle_waiters.is_occupied() && self.is_idle() {
            self.callbacks.wake(self.idle_waiters.take_all_if(|| self.is_idle()));
        }
    }

    /// Returns whether the pool was idle at some moment before the deadline.
    pub(crate) fn wait_idle(self: &Arc<Self>, deadline: Moment) -> bool {
        if self.is_idle() || self.id.needs_current_thread() {
            return self.is_idle();
        }
        let mut registration = self.idle_waiters.registration(());
        let was_idle = self.block_until(Need::Everything, deadline, |waker| {
            waker.is_some_and(|waker| registration.renew(waker)) || self.is_idle()
        });
        drop(registration);
        // This thread may be the first to notice, and about to submit again.
        self.announce_if_idle();
        was_idle
    }

    /// Waits for the task to resolve, which any number of threads may do at once.
    pub(crate) fn await_task(
        self: &Arc<Self>,
        task: &TaskRef,
        need: Need,
        deadline: Moment,
    ) -> bool {
        let mut registration = self.waiters.registration(Topic::Task(task.id()));
        self.block_until(need, deadline, |waker| {
            if let Some(waker) = waker {
                registration.renew(waker);
                task.observe();
            }
            task.is_resolved()
        })
    }

    /// Resolves a task's handle, and lets go of its cell.
    #[inline(always)]
    pub(super) fn resolve(&self, claim: Claim<Types>, reason: u8) {
        if let Err(claim) = claim.try_finish(reason) {
            self.resolve_and_wake(claim, reason);
        }
    }

    #[inline(never)]
    fn resolve_and_wake(&self, claim: Claim<Types>, reason: u8) {
        self.wake(claim.finish(reason));
    }

    pub(super) fn wake(&self, Waiters { waker, observers_of }: Waiters) {
        self.callbacks.wake(waker);
        if let Some(task) = observers_of {
            self.callbacks.wake(self.waiters.take(Topic::Task(task)));
        }
    }

    /// Asks a claimed task to stop, and returns whether it is running to hear that.
    pub(crate) fn request_cancel(&self, task: &TaskRef) -> bool {
        let is_running = task.request_cancel();
        self.wake(Waiters { waker: None, observers_of: Some(task.id()) });
        is_running
    }

    /// Whoever removes a shut-down pool's last thread, task or inline run calls this afterwards.
    pub(super) fn try_terminate(&self) {
        if self.workers.begin_tidying(&self.state) {
            let role = self.id.enter(ThreadRole::Termination);
            self.callbacks.terminated();
            drop(role);
            stock::release();
            self.state.advance(Phase::Terminated);
            self.callbacks.wake(self.waiters.take_all());
        }
    }

    /// A pool terminates only once its workers have gone, with their thread-locals.
    pub(crate) fn await_termination(self: &Arc<Self>, deadline: Moment) -> bool {
        let mut registration = self.waiters.registration(Topic::Phase);
        let mut is_terminated = |waker: Option<&Waker>| {
            waker.map(|waker| registration.renew(waker));
            self.phase() == Phase::Terminated
        };
        is_terminated(None)
            || !self.id.needs_current_thread()
                && self.block_until(Need::Everything, deadline, is_terminated)
    }

    /// Waits for the last reaper of a terminated pool to be gone.
    pub(crate) fn join_threads(&self) {
        self.callbacks.join(self.workers.take_last_reaper());
    }
}

impl Host for Engine {
    fn name(&self) -> &str {
        self.name()
    }

    fn serial(&self) -> u64 {
        self.id.serial
    }

    fn set(&self) -> Option<PoolSetId> {
        self.id.set
    }

    fn is_shutting_down(&self) -> bool {
        self.phase() > Phase::Running
    }

    fn is_stopped(&self) -> bool {
        self.state.is_stopped()
    }

    fn subscribe(
        &self,
        task: Option<&TaskRef>,
        deadline: Moment,
        waker: &Waker,
    ) -> Box<dyn Send + Sync> {
        let mut subscription = self.waiters.subscription(Topic::cancel_of(task));
        subscription.renew(waker);
        Box::new((subscription, self.alarm(deadline, waker)))
    }

    fn sleep(&self, task: Option<&TaskRef>, deadline: Moment, holds: &dyn Fn() -> bool) -> bool {
        let topics = [Topic::cancel_of(task), Topic::Phase];
        let mut registrations = topics.map(|topic| self.waiters.registration(topic));
        block_until(deadline, |waker| {
            registrations.iter_mut().for_each(|registration| _ = registration.renew(waker));
            holds()
        })
    }
}

impl Topic {
    /// A canceller sets the task's flag and then takes the list's lock, so a waiter misses neither.
    fn cancel_of(task: Option<&TaskRef>) -> Self {
        task.map_or(Self::Stop, |task| Self::Task(task.id()))
    }
}
