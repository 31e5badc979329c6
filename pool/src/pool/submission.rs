//! A task that needs more than a free slot, on its way to whatever its pool decides.

use std::borrow::Cow;
use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::task::{Poll, Waker};

use pooltask_config::Reject;

use super::closures::Plain;
use super::handle::Handle;
use super::overflow::{Overflow, RejectionHandler, Remedy};
use super::rejected::{Cause, Rejected};
use super::request::{Attempt, Caller, Policy, Request};
use super::{PoolRef, ViewOptions};
use crate::engine::{Alarm, Held, Permit, Refusal};
use crate::raw::cell::{Home, Kind};
use crate::stats::Event;
use crate::sync::backoff::spin_until;
use crate::sync::{Moment, block_on};
use crate::task::{Claimed, Job, RejectReason, Removal, ResultRef, Span, Task, TaskMeta, Terms};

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
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pack(task: T, meta: Option<TaskMeta>) -> (impl FnOnce() -> Job, impl FnOnce(&PoolRef)) {
        (
            #[cfg_attr(not(debug_assertions), inline(always))]
            || Job::detached(task, meta),
            |_: &PoolRef| (),
        )
    }

    fn removed(_: Removal, _: &PoolRef) {}
}

impl<T: Task> Reply<T> for ResultRef<T::Output> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pack(
        task: T,
        meta: Option<TaskMeta>,
    ) -> (impl FnOnce() -> Job, impl FnOnce(&PoolRef) -> Self) {
        let (task, result) = Job::with_result(task, meta, (Kind::Task, Home::Queue));
        (|| Job::Cell(task), |_: &PoolRef| result)
    }

    fn removed(why: Removal, _: &PoolRef) -> Self {
        Self::removed(why.to_byte())
    }
}

impl<T: Task> Reply<T> for Handle<T::Output> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pack(
        task: T,
        meta: Option<TaskMeta>,
    ) -> (impl FnOnce() -> Job, impl FnOnce(&PoolRef) -> Self) {
        let (job, result) = ResultRef::pack(task, meta);
        (job, |pool: &PoolRef| Self::new(result(pool), pool))
    }

    fn removed(why: Removal, pool: &PoolRef) -> Self {
        Self::new(Reply::<T>::removed(why, pool), pool)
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
        Self {
            pool,
            request: Request::new(policy, meta.terms),
            task: Some(task),
            meta,
            alarm: None,
        }
    }

    pub(super) fn block<R: Reply<T>>(mut self) -> Result<R, Rejected<T>> {
        loop {
            let until = match self.advance(Caller::Spinning) {
                Break(result) => return result,
                Continue(until) => until,
            };
            let (engine, weight) = (self.pool.engine(), self.meta.terms.weight);
            engine.hurry();
            if engine.is_holding_room() || !spin_until(until, || !engine.is_saturated(weight)) {
                return block_on(|thread| self.advance(Caller::Thread(thread)));
            }
        }
    }

    pub(super) fn poll<R: Reply<T>>(&mut self, waker: &Waker) -> Poll<Result<R, Rejected<T>>> {
        let deadline = match self.advance(Caller::Future(waker)) {
            Break(result) => return Poll::Ready(result),
            Continue(deadline) => deadline,
        };
        // If the system refuses the clock a thread, the deadline is seen when room next comes.
        self.alarm = self.pool.engine().alarm(deadline, waker);
        Poll::Pending
    }

    fn refuse(&mut self, refusal: Refusal) -> Rejected<T> {
        let engine = self.pool.engine();
        self.request.leave_line(engine);
        let task = self.task.take().expect("a submission ends once");
        self.pool.refuse(task, &self.meta, Cause::of(refusal, engine, self.meta.terms.weight))
    }

    fn remove<R: Reply<T>>(&mut self, why: Removal) -> R {
        let engine = self.pool.engine();
        self.request.leave_line(engine);
        self.pool.turn_away::<T>(&self.meta, why);
        match self.task.take() {
            Some(task) if engine.callbacks().takes_dropped_tasks() => {
                engine
                    .callbacks()
                    .task_dropped(Claimed::of(task, mem::take(&mut self.meta)), &why.error());
            }
            task => engine.callbacks().dispose(task),
        }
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
            // In another pool it would not wait for its key's turn.
            (Remedy::Divert(other), Some(task)) if self.meta.terms.key.is_none() => {
                self.pool.turn_away::<T>(&self.meta, Removal::Refused(RejectReason::Saturated));
                let ViewOptions { label, priority, weight, .. } = &self.pool.options;
                self.pool = Cow::Owned(other.with(|options| {
                    options.label = options.label.take().or_else(|| label.clone());
                    (options.priority, options.weight) =
                        (options.priority.or(*priority), options.weight.or(*weight));
                }));
                self.request.terms = self.pool.terms_of(task);
                let meta = self.pool.meta_of(task, self.request.terms);
                self.meta = TaskMeta { submitted: self.meta.submitted.or(meta.submitted), ..meta };
                Policy::Configured
            }
            _ => Policy::Configured,
        };
    }

    /// Goes as far as it can without waiting. `Continue` says how long to wait for room at most.
    fn advance<R: Reply<T>>(
        &mut self,
        caller: Caller<'_>,
    ) -> ControlFlow<Result<R, Rejected<T>>, Moment> {
        loop {
            let Self { pool, request, task, meta, .. } = self;
            let (engine, priority) = (pool.engine(), meta.priority);
            let attempt = match task {
                Some(_) => request.attempt(&pool.shared, priority, caller),
                None => Attempt::Discard,
            };
            let since = request.waiting_since();
            if matches!(attempt, Attempt::RunHere(_)) {
                // It takes no place, and so holds no weight.
                meta.terms = Terms::NONE;
            }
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
                Attempt::Replacing(victim, held, permit) => {
                    // A place that is kept takes no admission, which would count the task.
                    if held == Held::Terms {
                        engine.record(Event::Offered);
                    }
                    let reply = fill(permit);
                    engine.remove(victim, held, Removal::Discarded);
                    Ok(reply)
                }
                Attempt::RunHere(run) => {
                    request.leave_line(engine);
                    let (job, reply) = pack();
                    engine.callbacks().in_runtime(|| run.run(job()));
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
    /// With [`terms_of`](Self::terms_of), this runs all of a submit's user code.
    #[inline(always)]
    pub(super) fn meta_of(&self, task: &impl Task, terms: Terms) -> TaskMeta {
        self.meta_at(self.priority_or(|| task.priority()), terms)
    }

    #[inline(always)]
    pub(crate) fn meta_at(&self, priority: i32, terms: Terms) -> TaskMeta {
        if terms.key.is_some() {
            self.engine().spec().note_order_key();
        }
        TaskMeta {
            priority,
            submitted: self.engine().needs_submit_time().then(Moment::now),
            terms,
            label: self.options.label.clone(),
            span: Span::current(),
            captured: self.engine().callbacks().capture(),
        }
    }

    #[inline]
    pub(crate) fn priority_or(&self, own: impl FnOnce() -> i32) -> i32 {
        match self.engine().is_prioritized() {
            true => self.options.priority.unwrap_or_else(own),
            false => 0,
        }
    }

    #[inline(always)]
    pub(crate) fn terms_of(&self, task: &impl Task) -> Terms {
        let ViewOptions { order_key, weight, .. } = self.options;
        Terms {
            key: order_key.or_else(|| task.order_key()),
            weight: weight.unwrap_or_else(|| task.weight()),
        }
    }

    /// For what is no task type, and so has no terms of its own.
    #[inline]
    pub(crate) fn terms_of_view(&self) -> Terms {
        self.terms_of(&Plain(|| ()))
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
