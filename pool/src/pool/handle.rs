//! Waiting for a task, and cancelling it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::Duration;

use super::{PoolRef, Shared};
use crate::engine::{Need, Waited};
use crate::raw::cell::Home;
use crate::sync::Moment;
use crate::task::{JoinError, Removal, ResultRef, TaskRef, result_of};

/// A submitted task's result, to [`join`](Self::join) or to `.await` on any runtime.
///
/// Every handle resolves: with the output, or with the reason that there is none. Dropping one lets
/// the task run on, unless [`cancel_on_drop`](Self::cancel_on_drop) was called.
pub struct Handle<O> {
    /// `None` once the result has been taken.
    cell: Option<ResultRef<O>>,
    pool: Arc<Shared>,
}

/// What [`Handle::cancel`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cancel {
    /// The task had not started, and never will. It has been dropped, and its room is free.
    Removed,
    /// The task is running, and its [`Context`](crate::Context) now says that it is cancelled.
    /// What it returns still reaches the handle.
    Requested,
    /// The task had already ended.
    TooLate,
}

impl<O> Handle<O> {
    #[inline]
    pub(super) fn new(cell: ResultRef<O>, pool: &PoolRef) -> Self {
        Self { cell: Some(cell), pool: Arc::clone(&pool.shared) }
    }

    /// Takes over the view's reference to the pool, which saves two atomic operations.
    #[inline]
    pub(super) fn in_place_of(pool: PoolRef, cell: ResultRef<O>) -> Self {
        Self { cell: Some(cell), pool: pool.shared }
    }

    /// Blocks until the task has ended.
    ///
    /// A worker that joins a task still queued on its own pool runs that task itself, after any
    /// earlier tasks of the same [order key](crate::Task::order_key). So tasks can wait for their
    /// children however small the pool is. A worker that awaits the handle does the same, but only
    /// if every other worker is waiting too, and the pool cannot grow.
    ///
    /// # Errors
    ///
    /// If the task panicked or never ran, or if waiting for it [would deadlock](JoinError::WouldDeadlock).
    ///
    /// # Panics
    ///
    /// If the handle has been polled to completion as a future.
    #[inline]
    pub fn join(mut self) -> Result<O, JoinError> {
        if !self.is_finished() && !self.run_or_wait() {
            return Err(JoinError::WouldDeadlock);
        }
        self.take_result()
    }

    /// Blocks until the task has ended or the time is up, and returns whether the task has ended.
    #[must_use = "the task may not have finished"]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(Moment::after(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    #[inline]
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.unresolved().is_none()
    }

    /// Removes the task if it has not started, and else asks it to stop.
    pub fn cancel(&self) -> Cancel {
        self.unresolved().map_or(Cancel::TooLate, |task| self.pool.cancel(task))
    }

    /// Makes dropping this handle cancel the task, as suits an async caller that may go away.
    #[must_use = "dropping the handle cancels the task"]
    pub fn cancel_on_drop(self) -> Self {
        self.cell.as_ref().inspect(|cell| cell.set_cancels_on_drop());
        self
    }

    #[inline(always)]
    fn unresolved(&self) -> Option<&TaskRef> {
        self.cell.as_deref().filter(|task| !task.is_resolved())
    }

    /// Never runs the task, which could take the wait past its deadline.
    fn wait_until(&self, deadline: Moment) -> bool {
        self.unresolved().is_none_or(|task| {
            self.pool.engine.await_task(task, Need::Result, deadline) == Waited::Ready
        })
    }

    /// Returns `false` if the task can never end while this thread waits.
    #[inline(never)]
    fn run_or_wait(&mut self) -> bool {
        let Self { cell: Some(cell), pool } = self else { return true };
        let (engine, is_own) = (&pool.engine, pool.engine.id().owns_current_thread());
        if cell.home() == Home::Timer {
            // A wait with a deadline is part of no deadlock.
            engine.await_task(cell, Need::Result, cell.submitted().unwrap_or(Moment::START));
            if is_own {
                pool.timers.fire();
            }
        }
        let is_resolved = |waker: Option<&Waker>, cell: &mut ResultRef<O>| match waker {
            Some(waker) => cell.register(waker),
            None => cell.is_resolved(),
        };
        let need = if is_own { Need::Result } else { engine.need_to_join(cell) };
        (!is_own || engine.see_started(cell))
            && engine.wait(need, Moment::NEVER, |waker| is_resolved(waker, cell)) == Waited::Ready
    }

    #[inline(always)]
    fn take_result(&mut self) -> Result<O, JoinError> {
        result_of(self.cell.take().expect("the handle has already yielded its result"))
    }
}

impl Shared {
    pub(super) fn cancel(&self, task: &TaskRef) -> Cancel {
        let Some(claimed) = self.engine.claim(task) else {
            return if self.engine.request_cancel(task) {
                Cancel::Requested
            } else {
                Cancel::TooLate
            };
        };
        if task.home() == Home::Timer {
            self.timers.mark_stale();
        }
        self.engine.remove([claimed], Removal::Cancelled);
        Cancel::Removed
    }
}

impl PoolRef {
    /// What [`Handle::cancel`] does, for a task of this pool.
    pub(crate) fn cancel(&self, task: &TaskRef) -> Cancel {
        self.shared.cancel(task)
    }
}

impl<O> Future for Handle<O> {
    type Output = Result<O, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let Self { cell, pool } = &mut *self;
        let is_resolved = match cell {
            Some(cell) if !cell.is_resolved() && pool.engine.id().owns_current_thread() => {
                match pool.engine.see_awaited(cell, cx.waker()) {
                    Some(waker) => cell.register(&waker),
                    None => return Poll::Ready(Err(JoinError::WouldDeadlock)),
                }
            }
            Some(cell) => cell.register(cx.waker()),
            None => true,
        };
        if is_resolved { Poll::Ready(self.take_result()) } else { Poll::Pending }
    }
}

impl<O> Drop for Handle<O> {
    #[inline]
    fn drop(&mut self) {
        if self.cell.as_ref().is_some_and(ResultRef::cancels_on_drop) {
            self.cancel();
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
