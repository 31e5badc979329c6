//! A task that found no seat at once, on its way to whatever its pool decides.

use std::borrow::Cow;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;

use pooltask_config::Reject;

use super::request::{Attempt, Caller, Request};
use super::{Parcel, Policy, Reply};
use crate::engine::{Envelope, JoinError, Label, Moment, Refusal, RejectReason, Task, bump};
use crate::overflow::{Overflow, RejectionHandler, Remedy};
use crate::rejected::Cause;
use crate::{PoolRef, Rejected};

pub(crate) struct Submission<'a, T> {
    pub(super) pool: Cow<'a, PoolRef>,
    pub(super) request: Request,
    /// `None` once it has gone to the pool, to the rejection handler or back to its submitter.
    task: Option<T>,
    priority: i32,
    envelope: Option<Arc<Envelope>>,
}

impl<'a, T: Task> Submission<'a, T> {
    pub(crate) fn new(
        pool: Cow<'a, PoolRef>,
        parcel: Parcel<T>,
        policy: Policy,
        caller: Caller,
    ) -> Self {
        let Parcel { task, priority, envelope } = parcel;
        let request = Request::new(policy, caller);
        Self { pool, request, task: Some(task), priority, envelope }
    }

    #[inline(never)]
    pub(super) fn block<R: Reply<T>>(mut self) -> Result<R, Rejected<T>> {
        self.block_unless(Moment::NEVER, &mut |_| false).expect("nothing interrupts this wait")
    }

    /// Gives up waiting for room, and keeps the task, at the deadline or once `has_news`. If given a
    /// waker, `has_news` arranges for it to be woken.
    pub(crate) fn block_unless<R: Reply<T>>(
        &mut self,
        deadline: Moment,
        has_news: &mut dyn FnMut(Option<&Waker>) -> bool,
    ) -> Option<Result<R, Rejected<T>>> {
        loop {
            let until = match self.advance() {
                Break(result) => return Some(result),
                Continue(until) => until,
            };
            if has_news(None) || deadline.has_passed() {
                self.request.stop_waiting();
                return None;
            }
            self.request.pause(self.pool.engine(), until.min(deadline), has_news);
        }
    }

    /// Goes as far as it can without waiting. `Continue` says how long to wait for room at most.
    pub(super) fn advance<R: Reply<T>>(&mut self) -> ControlFlow<Result<R, Rejected<T>>, Moment> {
        loop {
            let Self { pool, request, task, priority, envelope } = self;
            let engine = pool.engine();
            let attempt = match task {
                Some(_) => request.attempt(&pool.shared, *priority),
                None => Attempt::Discard,
            };
            let mut task = || task.take().expect("a submission ends once");
            // A seat is filled before leaving the line, which may call the next waiter's waker.
            let result = match attempt {
                Attempt::WaitUntil(deadline) => return Continue(deadline),
                Attempt::Seat(seat) => {
                    Ok(pool.seat(seat.with_priority(*priority), task(), envelope.take()))
                }
                Attempt::SeatOf(seat, victim) => {
                    bump(&engine.counters.unseated);
                    bump(&engine.counters.discarded);
                    let reply = pool.seat(seat.with_priority(*priority), task(), envelope.take());
                    engine.abandon_refused(victim, RejectReason::Saturated);
                    Ok(reply)
                }
                Attempt::RunHere(run) => {
                    request.stop_waiting();
                    Ok(R::pack(task(), envelope.take(), pool, run))
                }
                Attempt::Discard => Ok(self.discard()),
                Attempt::Refused(refusal) => Err(self.refuse(refusal)),
                Attempt::Ask(handler) => {
                    self.ask(handler);
                    continue;
                }
            };
            self.request.stop_waiting();
            return Break(result);
        }
    }

    pub(super) fn refuse(&mut self, refusal: Refusal) -> Rejected<T> {
        self.request.stop_waiting();
        let task = self.task.take().expect("a submission ends once");
        let parcel = Parcel { task, priority: self.priority, envelope: self.envelope.take() };
        self.pool.refuse(parcel, Cause::of(refusal, self.pool.engine()))
    }

    fn discard<R: Reply<T>>(&mut self) -> R {
        self.request.stop_waiting();
        let engine = self.pool.engine();
        self.count_unseated(&engine.counters.discarded);
        engine.faults.dispose(self.task.take());
        R::failed(JoinError::Discarded, &self.pool)
    }

    fn ask(&mut self, handler: RejectionHandler) {
        self.request.stop_waiting();
        let label = self.label();
        let mut overflow = Overflow { pool: &self.pool, label: &label, task: &mut self.task };
        let faults = &self.pool.engine().faults;
        let remedy = faults.contain("the rejection handler", move || handler(&mut overflow));
        self.request.policy = match (remedy.unwrap_or(Remedy::Apply(Reject::Abort)), &self.task) {
            (Remedy::Apply(policy), _) => Policy::Fixed(policy),
            (Remedy::Divert(other), Some(task)) => {
                self.count_unseated(&self.pool.engine().counters.rejected);
                let priority = other.priority.or(self.pool.priority);
                self.pool = Cow::Owned(PoolRef { priority, ..other });
                self.priority = self.pool.priority_of(task);
                Policy::Configured
            }
            _ => Policy::Configured,
        };
    }

    /// Counts and reports a task that saturation has kept out of this pool.
    fn count_unseated(&self, fate: &AtomicU64) {
        let engine = self.pool.engine();
        bump(&engine.counters.unseated);
        bump(fate);
        engine.report_refusal(&self.label(), RejectReason::Saturated);
    }

    fn label(&self) -> Label {
        Label::of(self.envelope.as_deref(), T::type_label())
    }
}
