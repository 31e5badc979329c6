//! Waiting for room, for a task, for idleness and for termination, and ending those waits.

use std::task::Waker;

use super::Engine;
use super::ctl::Phase;
use super::current::ThreadRole;
use crate::raw::cell::Waiters;
use crate::sync::backoff::spin_until;
use crate::sync::{Moment, WaitKey};
use crate::task::{Context, Host, PoolSetId, TaskRef};

/// What a thread in the engine's list of waiters waits for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    /// A result from, or a cancel of, the task with this id.
    Task(usize),
    /// To learn whether the pool gets its first thread.
    FirstThread,
    /// `Stop` or `Terminated`, which wake every waiter.
    #[default]
    Phase,
}

impl Engine {
    /// Tells pausing workers that someone has begun to wait.
    #[inline]
    pub(crate) fn hurry(&self) {
        self.hurry.signal();
    }

    /// Asks for a wake-up when there may be room. An attempt must follow before sleeping.
    pub(crate) fn wait_for_room(&self, place: &mut Option<WaitKey<()>>, waker: &Waker) {
        self.room.register(place, (), waker);
    }

    pub(crate) fn stop_waiting_for_room(&self, place: &mut Option<WaitKey<()>>) {
        // A wake-up that came after the last attempt went unused, so it goes to the next in line.
        if place.take().is_some_and(|place| self.room.remove(place).is_none()) {
            self.callbacks.wake(self.room.take_first());
        }
    }

    /// Wakes whoever waits for the places that have just been freed.
    #[inline(always)]
    pub(super) fn announce_room(&self, places: usize) {
        if self.room.is_occupied() {
            self.callbacks.wake((0..places).map_while(|_| self.room.take_first()));
        }
        self.announce_if_idle();
    }

    #[inline(always)]
    pub(super) fn announce_if_idle(&self) {
        if self.idle_waiters.is_occupied() && self.is_idle() {
            self.callbacks.wake(self.idle_waiters.take_all());
        }
    }

    /// Returns whether the pool fell idle before the deadline.
    pub(crate) fn wait_idle(&self, deadline: Moment) -> bool {
        if self.is_idle() || self.id.needs_current_thread() {
            return self.is_idle();
        }
        self.hurry();
        spin_until(|| self.is_idle()) || self.idle_waiters.wait((), deadline, |_| self.is_idle())
    }

    /// Waits for something that resolving or cancelling the task brings about. Any number of threads may.
    pub(crate) fn await_task(
        &self,
        task: &TaskRef,
        deadline: Moment,
        mut condition: impl FnMut(&Waker) -> bool,
    ) -> bool {
        self.waiters.wait(Topic::Task(task.id()), deadline, |thread| {
            task.observe();
            condition(thread)
        })
    }

    #[inline(always)]
    pub(super) fn wake(&self, waiters: Waiters) {
        if waiters.waker.is_some() || waiters.observers_of.is_some() {
            self.wake_each(waiters);
        }
    }

    fn wake_each(&self, Waiters { waker, observers_of }: Waiters) {
        self.callbacks.wake(waker);
        if let Some(task) = observers_of {
            self.callbacks.wake(self.waiters.take(Topic::Task(task)));
        }
    }

    /// Asks a claimed task to stop, and returns whether it is running to hear that.
    pub(crate) fn request_cancel(&self, task: &TaskRef) -> bool {
        let is_running = task.request_cancel();
        self.wake_each(Waiters { waker: None, observers_of: Some(task.id()) });
        is_running
    }

    /// Whoever removes a shut-down pool's last thread, task or inline run calls this afterwards.
    pub(super) fn try_terminate(&self) {
        if self.workers.begin_tidying(&self.state) {
            let role = self.id.enter(ThreadRole::Termination);
            self.callbacks.terminated();
            drop(role);
            self.state.advance(Phase::Terminated);
            self.callbacks.wake(self.waiters.take_all());
        }
    }

    pub(crate) fn await_termination(&self, deadline: Moment) -> bool {
        let is_terminated = || self.phase() == Phase::Terminated;
        is_terminated()
            || (!self.id.needs_current_thread()
                && self.waiters.wait(Topic::Phase, deadline, |_| is_terminated()))
    }

    /// Waits for the threads of a terminated pool to be gone, their thread-locals included.
    pub(crate) fn join_threads(&self) {
        self.callbacks.join(self.workers.take_last_exited());
    }
}

impl Host for Engine {
    fn name(&self) -> &str {
        self.name()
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

    fn await_cancel(&self, cx: &Context, deadline: Moment) -> bool {
        match cx.task() {
            Some(task) => self.await_task(task, deadline, |_| cx.is_cancelled()),
            None => self.waiters.wait(Topic::Phase, deadline, |_| cx.is_cancelled()),
        }
    }
}
