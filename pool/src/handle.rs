//! Waiting for a task, and cancelling it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use crate::engine::cell::{Receipt, Ticket};
use crate::engine::patience::linger;
use crate::engine::{Claimed, JoinError, Moment, Parker, bump};
use crate::shared::Shared;
use crate::wait_graph::Wait;

/// A submitted task's result, to [`join`](Self::join) or to `.await` on any runtime.
///
/// Every handle resolves: with the output, or with the reason that there is none. Dropping one lets
/// the task run on, unless [`cancel_on_drop`](Self::cancel_on_drop) was called.
pub struct Handle<O> {
    cell: Receipt<O>,
    pool: Arc<Shared>,
    /// When a scheduled task is due.
    due: Option<Moment>,
    on_drop: OnDrop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnDrop {
    Detach,
    Cancel,
    /// The result has been taken.
    Nothing,
}

/// What [`Handle::cancel`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cancel {
    /// The task had not started, and never will. It has been dropped, and its room is free.
    Removed,
    /// The task is running, and its [`Context`](crate::Context) now says that it is cancelled.
    /// What it returns still reaches the handle.
    Requested,
    /// The task already had its fate.
    TooLate,
}

impl<O> Handle<O> {
    #[inline]
    pub(crate) fn new(cell: Receipt<O>, pool: &Arc<Shared>, due: Option<Moment>) -> Self {
        Self { cell, pool: Arc::clone(pool), due, on_drop: OnDrop::Detach }
    }

    /// Blocks until the task has its fate.
    ///
    /// A worker that joins a task still queued on its own pool runs that task itself, so tasks can
    /// wait for their children however small the pool is. Awaiting a handle never runs its task.
    ///
    /// # Errors
    ///
    /// If the task panicked, or never ran.
    ///
    /// # Panics
    ///
    /// If the handle has been polled to completion as a future.
    #[inline]
    pub fn join(mut self) -> Result<O, JoinError> {
        self.wait_until(Moment::NEVER);
        self.take_result()
    }

    /// Blocks until the task has its fate or the time is up, and returns whether it has.
    #[must_use = "the task may not have finished"]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(Moment::after(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    #[inline]
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.cell.status.is_resolved()
    }

    /// Removes the task if it has not started, and else asks it to stop.
    pub fn cancel(&self) -> Cancel {
        let engine = &self.pool.engine;
        if self.is_finished() {
            Cancel::TooLate
        } else if let Some(job) = self.withdraw_timer(Claimed::to_remove) {
            bump(&engine.counters.cancelled);
            engine.abandon(job, JoinError::Cancelled);
            Cancel::Removed
        } else if engine.cancel_queued(self.ticket()) {
            Cancel::Removed
        } else if self.cell.status.request_cancel(&engine.faults) {
            Cancel::Requested
        } else {
            Cancel::TooLate
        }
    }

    /// Has the task cancelled when this handle is dropped, as when an async caller goes away.
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(mut self) -> Self {
        if self.on_drop == OnDrop::Detach {
            self.on_drop = OnDrop::Cancel;
        }
        self
    }

    /// A wait with a deadline never runs the task, which could take it past the deadline.
    #[inline]
    pub(crate) fn wait_until(&self, deadline: Moment) -> bool {
        self.is_finished() || self.block_until(deadline)
    }

    fn block_until(&self, deadline: Moment) -> bool {
        if deadline == Moment::NEVER && self.pool.engine.owns_current_thread() {
            if let Some(due) = self.due {
                self.park_until(due);
            }
            self.run_if_unstarted();
        }
        self.pool.engine.hurry.signal();
        !deadline.has_passed() && linger(|| self.is_finished()) || self.park_until(deadline)
    }

    fn park_until(&self, deadline: Moment) -> bool {
        let _wait = Wait::for_result(&self.pool.engine);
        Parker::current().wait(deadline, |thread| self.watch(thread))
    }

    /// For the pool's own worker. Returns whether it ran the task.
    pub(crate) fn run_if_unstarted(&self) -> bool {
        let engine = &self.pool.engine;
        let Some(job) = self.withdraw_timer(Claimed::to_run) else {
            return engine.run_if_queued(self.ticket());
        };
        engine.begin_inline().run_unqueued(job);
        true
    }

    /// Claims a task that a timer still holds. After `None`, it is in the pool or claimed already.
    fn withdraw_timer(&self, claim: fn(Ticket) -> Option<Claimed>) -> Option<Claimed> {
        self.due.and_then(|_| self.pool.timers.withdraw(self.ticket(), claim))
    }

    /// Has a thread woken when the task has its fate, and returns whether it has already.
    pub(crate) fn watch(&self, thread: &Waker) -> bool {
        self.cell.status.add_bystander(thread)
    }

    /// Like [`watch`](Self::watch), for the one waker that a future may keep.
    pub(crate) fn watch_as_owner(&mut self, waker: &Waker) -> bool {
        self.is_finished() || self.cell.status.set_owner(waker)
    }

    #[inline]
    pub(crate) fn ticket(&self) -> Ticket {
        Arc::clone(&self.cell) as Ticket
    }

    #[inline]
    fn take_result(&mut self) -> Result<O, JoinError> {
        self.on_drop = OnDrop::Nothing;
        self.cell.take_result().expect("the handle has already yielded its result")
    }
}

impl<O> Future for Handle<O> {
    type Output = Result<O, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        if self.watch_as_owner(cx.waker()) {
            Poll::Ready(self.take_result())
        } else {
            Poll::Pending
        }
    }
}

impl<O> Drop for Handle<O> {
    #[inline]
    fn drop(&mut self) {
        if self.on_drop == OnDrop::Cancel {
            self.cancel();
        }
        if self.on_drop != OnDrop::Nothing {
            self.cell.detach();
        }
    }
}

impl<O> fmt::Debug for Handle<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("pool", &self.pool.engine.name())
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
