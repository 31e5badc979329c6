//! A task that needs more than a free slot, on its way to whatever its pool decides.

use std::borrow::Cow;
use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::task::{Poll, Waker};

use pooltask_config::Reject;

use super::PoolRef;
use super::handle::Handle;
use super::overflow::{Overflow, RejectionHandler, Remedy};
use super::rejected::{Cause, Rejected};
use super::request::{Attempt, Caller, Policy, Request};
use crate::engine::{Engine, Held, Permit, Refusal};
use crate::raw::cell::Home;
use crate::stats::Event;
use crate::sync::backoff::spin_until;
use crate::sync::{Moment, block_on};
use crate::task::{Job, RejectReason, Removal, ResultRef, Span, Task, TaskMeta};
use crate::timer::Alarm;

/// What a submitter gets for an accepted task: a [`Handle`], or nothing.
pub(crate) trait Reply<T: Task>: Sized {
    /// Returns what makes the job, and what makes the reply once the pool has that. A job that is made
    /// just as its slot is ready goes there from registers.
    fn pack(
        task: T,
        meta: Option<TaskMeta>,
    ) -> (impl FnOnce() -> Job, impl FnOnce(&PoolRef) -> Self);

    /// For a task that is dropped on arrival.
    fn removed(why: Removal, pool: &PoolRef) -> Self;
}

impl<T: Task<Output = ()>> Reply<T> for () {
    #[inline(always)]
    fn pack(task: T, meta: Option<TaskMeta>) -> (impl FnOnce() -> Job, impl FnOnce(&PoolRef)) {
        (
            #[inline(always)]
            || Job::detached(task, meta),
            |_: &PoolRef| (),
        )
    }

    fn removed(_: Removal, _: &PoolRef) {}
}

impl<T: Task> Reply<T> for Handle<T::Output> {
    #[inline(always)]
    fn pack(
        task: T,
        meta: Option<TaskMeta>,
    ) -> (impl FnOnce() -> Job, impl FnOnce(&PoolRef) -> Self) {
        let (task, result) = Job::with_result(task, meta, Home::Pool);
        (|| Job::Cell(task), |pool: &PoolRef| Self::new(result, pool))
    }

    fn removed(why: Removal, pool: &PoolRef) -> Self {
        Self::new(ResultRef::removed(why.to_byte()), pool)
    }
}

/// Someone who looks for room, and ends with an `R`.
pub(super) trait Seeker<R> {
    fn parts(&mut self) -> (&Arc<Engine>, &mut Request);

    /// Goes as far as it can without waiting. `Continue` says how long to wait for room at most.
    fn advance(&mut self, caller: Caller<'_>) -> ControlFlow<R, Moment>;

    /// Gives up waiting for room at the deadline or once `has_news`. If given a
    /// waker, `has_news` arranges for it to be woken.
    fn block_unless(
        &mut self,
        deadline: Moment,
        has_news: &mut dyn FnMut(Option<&Waker>) -> bool,
    ) -> Option<R> {
        loop {
            let until = match self.advance(Caller::Spinning) {
                Break(result) => return Some(result),
                Continue(until) => until.min(deadline),
            };
            let (engine, _) = self.parts();
            engine.hurry();
            if has_news(None) || deadline.has_passed() {
                return None;
            } else if engine.is_holding_room()
                || !spin_until(until, || !engine.is_saturated() || has_news(None))
            {
                break;
            }
        }
        let result = block_on(|thread| match self.advance(Caller::Thread(thread)) {
            Break(result) => Break(Some(result)),
            Continue(_) if has_news(Some(thread.waker())) || deadline.has_passed() => Break(None),
            Continue(until) => Continue(until.min(deadline)),
        });
        let (engine, request) = self.parts();
        request.leave_line(engine);
        result
    }
}

pub(super) struct Submission<'a, T> {
    pool: Cow<'a, PoolRef>,
    request: Request,
    /// `None` once it has gone to the pool, to the rejection handler or back to its submitter.
    task: Option<T>,
    meta: TaskMeta,
    /// A future's deadline. There may be no runtime with a clock, so it uses the pool's.
    alarm: Option<Alarm>,
}

impl<'a, T: Task> Submission<'a, T> {
    pub(super) fn new(pool: Cow<'a, PoolRef>, task: T, meta: TaskMeta, policy: Policy) -> Self {
        Self { pool, request: Request::new(policy), task: Some(task), meta, alarm: None }
    }

    pub(super) fn block<R: Reply<T>>(mut self) -> Result<R, Rejected<T>> {
        self.block_unless(Moment::NEVER, &mut |_| false).expect("nothing interrupts this wait")
    }

    pub(super) fn poll<R: Reply<T>>(&mut self, waker: &Waker) -> Poll<Result<R, Rejected<T>>> {
        let deadline = match self.advance(Caller::Future(waker)) {
            Break(result) => return Poll::Ready(result),
            Continue(deadline) => deadline,
        };
        let timers = &self.pool.shared.timers;
        // If the system refuses the clock a thread, the deadline is seen when room next comes.
        self.alarm =
            (deadline != Moment::NEVER).then(|| timers.alarm(deadline, waker).ok()).flatten();
        Poll::Pending
    }

    fn refuse(&mut self, refusal: Refusal) -> Rejected<T> {
        let engine = self.pool.engine();
        self.request.leave_line(engine);
        let task = self.task.take().expect("a submission ends once");
        self.pool.refuse(task, &self.meta, Cause::of(refusal, engine))
    }

    fn remove<R: Reply<T>>(&mut self, why: Removal) -> R {
        let engine = self.pool.engine();
        self.request.leave_line(engine);
        self.pool.turn_away::<T>(&self.meta, why);
        engine.callbacks().dispose(self.task.take());
        R::removed(why, &self.pool)
    }

    fn ask(&mut self, handler: RejectionHandler) {
        let engine = self.pool.engine();
        self.request.leave_line(engine);
        let label = self.meta.label_or(T::type_label);
        let mut overflow = Overflow { pool: &self.pool, label: &label, task: &mut self.task };
        let remedy =
            engine.callbacks().contain("the rejection handler", move || handler(&mut overflow));
        self.request.policy = match (remedy.unwrap_or(Remedy::Apply(Reject::Abort)), &self.task) {
            (Remedy::Apply(policy), _) => Policy::Fixed(policy),
            (Remedy::Divert(other), Some(task)) => {
                self.pool.turn_away::<T>(&self.meta, Removal::Refused(RejectReason::Saturated));
                let priority = other.priority.or(self.pool.priority);
                let label = other.label.or_else(|| self.pool.label.clone());
                self.pool = Cow::Owned(PoolRef { priority, label, ..other });
                let meta = self.pool.meta_of(task);
                self.meta = TaskMeta { submitted: self.meta.submitted.or(meta.submitted), ..meta };
                Policy::Configured
            }
            _ => Policy::Configured,
        };
    }
}

impl<T: Task, R: Reply<T>> Seeker<Result<R, Rejected<T>>> for Submission<'_, T> {
    fn parts(&mut self) -> (&Arc<Engine>, &mut Request) {
        (self.pool.engine(), &mut self.request)
    }

    fn advance(&mut self, caller: Caller<'_>) -> ControlFlow<Result<R, Rejected<T>>, Moment> {
        loop {
            let Self { pool, request, task, meta, .. } = self;
            let (engine, priority) = (pool.engine(), meta.priority);
            let attempt = match task {
                Some(_) => request.attempt(&pool.shared, priority, caller),
                None => Attempt::Discard,
            };
            let since = request.waiting_since();
            let mut pack = || {
                meta.submitted = meta.submitted.or(since.filter(|_| engine.needs_submit_time()));
                let task = task.take().expect("a submission ends once");
                R::pack(task, Some(mem::take(meta)))
            };
            let mut fill = |permit: Permit<'_>| {
                let (job, reply) = pack();
                permit.fill(job, priority);
                pool.shared.timers.watch_expiry(since);
                reply(pool)
            };
            // A permit is filled before leaving the line, which may call the next waiter's waker.
            let result = match attempt {
                Attempt::WaitUntil(deadline) => return Continue(deadline),
                Attempt::Admitted(permit) => Ok(fill(permit)),
                Attempt::Replacing(victim, permit) => {
                    engine.record(Event::Offered);
                    let reply = fill(permit);
                    engine.remove_one(victim, Held::Nothing, Removal::Discarded);
                    Ok(reply)
                }
                Attempt::RunHere(run) => {
                    request.leave_line(engine);
                    let (job, reply) = pack();
                    run.run(job());
                    Ok(reply(pool))
                }
                Attempt::Discard => Ok(self.remove(Removal::Discarded)),
                Attempt::Expired => Ok(self.remove(Removal::Expired)),
                Attempt::Refused(refusal) => Err(self.refuse(refusal)),
                Attempt::Ask(handler) => {
                    self.ask(handler);
                    continue;
                }
            };
            self.request.leave_line(self.pool.engine());
            return Break(result);
        }
    }
}

impl<T> Drop for Submission<'_, T> {
    fn drop(&mut self) {
        self.request.leave_line(self.pool.engine());
    }
}

impl PoolRef {
    /// Runs all of a submit's user code.
    #[inline(always)]
    pub(super) fn meta_of(&self, task: &impl Task) -> TaskMeta {
        self.meta_at(self.priority_or(|| task.priority()))
    }

    #[inline(always)]
    pub(crate) fn meta_at(&self, priority: i32) -> TaskMeta {
        TaskMeta {
            priority,
            submitted: self.engine().needs_submit_time().then(Moment::now),
            label: self.label.clone(),
            span: Span::current(),
            captured: self.engine().callbacks().capture(),
        }
    }

    #[inline]
    pub(crate) fn priority_or(&self, own: impl FnOnce() -> i32) -> i32 {
        match self.engine().is_prioritized() {
            true => self.priority.unwrap_or_else(own),
            false => 0,
        }
    }

    /// Counts and reports a task that is handed back.
    pub(super) fn refuse<T: Task>(&self, task: T, meta: &TaskMeta, cause: Cause) -> Rejected<T> {
        self.turn_away::<T>(meta, Removal::Refused(cause.reason()));
        Rejected::new(task, self.name(), cause)
    }

    /// Counts and reports a task that never entered the pool.
    fn turn_away<T: Task>(&self, meta: &TaskMeta, why: Removal) {
        let engine = self.engine();
        engine.record(Event::Offered);
        engine.record(Event::Removed(why, 1));
        if let Some(reason) = why.reject_reason() {
            engine.callbacks().task_refused(&meta.label_or(T::type_label), reason);
        }
    }
}
