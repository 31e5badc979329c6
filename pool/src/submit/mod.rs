//! Finding a task a seat now, for executors, closures, futures and batches. A scheduled task is only
//! wrapped here, and gets its seat from the timers.

mod future;
mod request;
mod submission;

use std::borrow::Cow;
use std::sync::Arc;

use pooltask_config::Reject;

pub(crate) use self::request::Caller;
pub(crate) use self::submission::Submission;
use crate::engine::{Deliver, Envelope, Job, JoinError, Label, Seat, Task, bump, cell};
use crate::rejected::Cause;
use crate::{Handle, PoolRef, Rejected};

/// Who decides what becomes of a task if the pool is saturated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    /// The pool's rejection handler if it has one, and else its setting.
    OfPool,
    /// The pool's `reject` setting, as it stands at each attempt.
    Configured,
    Fixed(Reject),
}

/// A task with what was read from it, and from its submitter, before it had a seat.
pub(crate) struct Parcel<T> {
    pub(crate) task: T,
    pub(crate) priority: i32,
    pub(crate) envelope: Option<Arc<Envelope>>,
}

/// What a submitter gets for an accepted task: a [`Handle`], or nothing.
pub(crate) trait Reply<T: Task>: Sized {
    /// Makes the job and passes it to `deliver`.
    fn pack(
        task: T,
        envelope: Option<Arc<Envelope>>,
        pool: &PoolRef,
        deliver: impl Deliver,
    ) -> Self;

    /// For a task that is dropped on arrival.
    fn failed(fate: JoinError, pool: &PoolRef) -> Self;
}

impl<T: Task<Output = ()>> Reply<T> for () {
    #[inline(always)]
    fn pack(task: T, envelope: Option<Arc<Envelope>>, pool: &PoolRef, deliver: impl Deliver) {
        if envelope.is_none() && !pool.engine().stamps_tasks() {
            deliver.job(Job::bare(task));
        } else {
            deliver.ticket(cell::detached(task, envelope));
        }
    }

    fn failed(_: JoinError, _: &PoolRef) {}
}

impl<T: Task> Reply<T> for Handle<T::Output> {
    #[inline(always)]
    fn pack(
        task: T,
        envelope: Option<Arc<Envelope>>,
        pool: &PoolRef,
        deliver: impl Deliver,
    ) -> Self {
        let handle = Self::new(cell::holding(task, envelope), &pool.shared, None);
        deliver.ticket(handle.ticket());
        handle
    }

    fn failed(fate: JoinError, pool: &PoolRef) -> Self {
        Self::new(cell::failed::<T>(fate), &pool.shared, None)
    }
}

impl PoolRef {
    /// Submits a task, blocking or running it here if the policy says so.
    #[inline]
    pub(crate) fn send<T: Task, R: Reply<T>>(
        &self,
        task: T,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        self.send_or_else(task, |parcel| {
            Submission::new(Cow::Borrowed(self), parcel, policy, Caller::Thread).block()
        })
    }

    /// Submits a task if that takes nothing but a seat in the queue.
    #[inline]
    pub(crate) fn send_at_once<T: Task, R: Reply<T>>(&self, task: T) -> Result<R, Parcel<T>> {
        self.send_or_else(task, Err)
    }

    #[inline(always)]
    fn send_or_else<T: Task, R: Reply<T>, E>(
        &self,
        task: T,
        otherwise: impl FnOnce(Parcel<T>) -> Result<R, E>,
    ) -> Result<R, E> {
        let parcel = self.wrap(task);
        match self.engine().admit_at_once() {
            Some(seat) => {
                Ok(self.seat(seat.with_priority(parcel.priority), parcel.task, parcel.envelope))
            }
            None => otherwise(parcel),
        }
    }

    /// Runs all of a submit's user code, which may not run between taking a seat and filling it.
    #[inline]
    pub(crate) fn wrap<T: Task>(&self, task: T) -> Parcel<T> {
        let priority = self.priority_of(&task);
        Parcel { task, priority, envelope: self.engine().seal_envelope(self.label.as_ref()) }
    }

    #[inline]
    fn priority_of(&self, task: &impl Task) -> i32 {
        if self.engine().is_prioritized() {
            self.priority.unwrap_or_else(|| task.priority())
        } else {
            0
        }
    }

    #[inline(always)]
    fn seat<T: Task, R: Reply<T>>(
        &self,
        seat: Seat<'_>,
        task: T,
        envelope: Option<Arc<Envelope>>,
    ) -> R {
        let reply = R::pack(task, envelope, self, seat);
        self.shared.timers.watch_expiry();
        reply
    }

    /// Counts and reports a task that is handed back.
    pub(crate) fn refuse<T: Task>(&self, parcel: Parcel<T>, cause: Cause) -> Rejected<T> {
        let engine = self.engine();
        bump(&engine.counters.unseated);
        bump(&engine.counters.rejected);
        engine.report_refusal(
            &Label::of(parcel.envelope.as_deref(), T::type_label()),
            cause.reason(),
        );
        Rejected::new(parcel.task, self.name(), cause)
    }
}
