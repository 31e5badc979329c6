//! Blocking until a pool has done something, and ending those waits.

mod graph;
mod host;
mod join;
mod room;

use std::ops::ControlFlow::{Break, Continue};
use std::task::Waker;

use self::graph::Wait;
pub(crate) use self::graph::{Need, nudge};
pub(crate) use self::room::RoomWait;
use super::Engine;
use super::capacity::Phase;
use super::core::run_broadcasts;
use super::workers::current;
use super::workers::local::Borrow;
use crate::raw::cell::{Claim, Waiters};
use crate::sync::backoff::spin_until;
use crate::sync::{Moment, block_on};
use crate::task::{RunId, TaskRef, Types};

/// What an entry in the engine's list of waiters waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// A result from, or a cancel of, the task with this id.
    Task(usize),
    /// A cancel of this run alone.
    Run(RunId),
    /// News of the job with this id, which waits in the line.
    Line(usize),
    /// Any change to what the throttle allows.
    Throttle,
    /// The end of a spawn, whether the system gave the thread or not.
    Spawn,
    /// Only the phases `Stop` and `Terminated`, which wake the waiters of every topic.
    Stop,
    /// Any change of phase.
    #[default]
    Phase,
}

/// How a wait ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waited {
    Ready,
    TimedOut,
    /// The wait cannot end unless this thread gives way, as its [`Need`] says.
    Deadlock,
}

impl Engine {
    /// Blocks until `is_ready` or the deadline. Given a waker, `is_ready` arranges for it to be
    /// woken.
    ///
    /// Every wait for a pool comes through here, so every wait is in the wait graph, and runs a
    /// worker's broadcasts.
    pub(crate) fn wait(
        &self,
        need: Need,
        deadline: Moment,
        mut is_ready: impl FnMut(Option<&Waker>) -> bool,
    ) -> Waited {
        self.hurry.signal();
        if spin_until(deadline, || is_ready(None)) {
            return Waited::Ready;
        }
        let mut wait = Wait::default();
        block_on(|thread| {
            if is_ready(Some(thread.waker())) {
                return Break(Waited::Ready);
            } else if deadline.has_passed() {
                return Break(Waited::TimedOut);
            }
            // A worker runs its copies of broadcasts while it waits. Inside `PerWorker::with` a
            // copy would find the worker's state busy, so there the copies run only if the wait
            // would deadlock.
            let has_copies = current::worker_with_broadcasts().is_some();
            if !has_copies || Borrow::is_active() {
                let defers_copies =
                    has_copies && need != Need::Room && self.id.owns_current_thread();
                let need = if defers_copies { Need::ReluctantResult } else { need };
                match wait.enter(self, need, thread.waker(), Some((thread, deadline))) {
                    Some(until) => return Continue(until.min(deadline)),
                    None if !defers_copies => return Break(Waited::Deadlock),
                    None => {}
                }
            }
            wait = Wait::default();
            run_broadcasts();
            Continue(Moment::START)
        })
    }

    /// Waits for a task to resolve, which any number of threads may do at once.
    pub(crate) fn await_task(&self, task: &TaskRef, need: Need, deadline: Moment) -> Waited {
        let mut registration = self.waiters.registration(Topic::Task(task.id()));
        self.wait(need, deadline, |waker| {
            if let Some(waker) = waker {
                registration.renew(waker);
                task.observe();
            }
            task.is_resolved()
        })
    }

    /// Returns whether the pool was idle at some moment before the deadline.
    pub(crate) fn wait_idle(&self, deadline: Moment) -> bool {
        let is_idle = || self.capacity.is_idle();
        if is_idle() || self.id.needs_current_thread() {
            return is_idle();
        }
        let mut registration = self.idle_waiters.registration(());
        let waited = self.wait(Need::Result, deadline, |waker| {
            waker.is_some_and(|waker| registration.renew(waker)) || is_idle()
        });
        drop(registration);
        // This thread may have seen the idleness before the worker did, and may submit again at
        // once. The other waiters would then miss that moment.
        self.announce_if_idle();
        waited == Waited::Ready
    }

    /// A pool terminates only once its workers have gone, with their thread-locals.
    pub(crate) fn await_termination(&self, deadline: Moment) -> bool {
        let mut registration = self.waiters.registration(Topic::Phase);
        let mut is_terminated = |waker: Option<&Waker>| {
            waker.map(|waker| registration.renew(waker));
            self.phase() == Phase::Terminated
        };
        is_terminated(None)
            || !self.id.needs_current_thread()
                && self.wait(Need::Result, deadline, is_terminated) == Waited::Ready
    }

    #[inline(always)]
    pub(super) fn announce_if_idle(&self) {
        if self.idle_waiters.is_occupied() && self.capacity.is_idle() {
            self.callbacks.wake(self.idle_waiters.take_all_if(|| self.capacity.is_idle()));
        }
    }

    /// Resolves a task's handle, and lets go of its cell.
    #[inline(always)]
    pub(super) fn resolve(&self, claim: Claim<Types>, reason: u8) {
        #[inline(never)]
        fn resolve_and_wake(engine: &Engine, claim: Claim<Types>, reason: u8) {
            engine.wake(claim.finish(reason));
        }

        if let Err(claim) = claim.try_finish(reason) {
            resolve_and_wake(self, claim, reason);
        }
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
}
