//! A task that needs more than a free place, on its way to whatever its pool decides.

use std::borrow::Cow;
use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::task::{Poll, Waker};

use pooltask_config::Reject;

use super::closures::Plain;
use super::overflow::{Overflow, RejectionHandler, Remedy};
use super::rejected::{Cause, Rejected};
use super::reply::{JobTaker, Reply};
use super::request::{Attempt, Caller, Policy, Request};
use super::{PoolRef, ViewOptions};
use crate::engine::{Entry, Lack, Origin, Refusal, RoomWait};
use crate::raw::cell::{Home, Kind, Purpose};
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Claimed, Job, RejectReason, Removal, ResultRef, Span, Task, TaskMeta, Terms};

pub(super) struct Submission<'a, T: Task> {
    pool: Cow<'a, PoolRef>,
    request: Request,
    /// `None` while the task is in the line, and once it has gone for good.
    task: Option<T>,
    meta: TaskMeta,
    in_line: Option<(ResultRef<T::Output>, RoomWait)>,
}

impl<'a, T: Task> Submission<'a, T> {
    pub(super) fn new(
        pool: Cow<'a, PoolRef>,
        task: T,
        meta: TaskMeta,
        policy: Policy,
        caller: Caller,
    ) -> Self {
        let request = Request {
            type_path: T::__type_path,
            policy,
            caller,
            waiting_since: None,
            lack: Lack::Place,
        };
        Self { pool, request, task: Some(task), meta, in_line: None }
    }

    pub(super) fn block<R: Reply<T>>(&mut self) -> Result<R, Rejected<T>> {
        loop {
            if let Some((cell, wait)) = &mut self.in_line {
                let engine = self.pool.engine();
                wait.block(engine, cell, || self.request.deadline(&self.pool.shared, &self.meta));
            }
            if let Some(result) = self.advance() {
                return result;
            }
        }
    }

    pub(super) fn poll<R: Reply<T>>(&mut self, waker: &Waker) -> Poll<Result<R, Rejected<T>>> {
        loop {
            if let Some((cell, wait)) = &mut self.in_line {
                let deadline = || self.request.deadline(&self.pool.shared, &self.meta);
                std::task::ready!(wait.poll(self.pool.engine(), cell, deadline, waker));
            }
            if let Some(result) = self.advance() {
                return Poll::Ready(result);
            }
        }
    }

    /// Takes one step. `None` asks for another, after a wait if the job is now in the line.
    fn advance<R: Reply<T>>(&mut self) -> Option<Result<R, Rejected<T>>> {
        if let Some(cell) = self.leave_line() {
            if cell.home() != Home::Outside {
                return Some(Ok(R::of(cell, &self.pool)));
            }
            self.task = cell.claim(Purpose::Remove).expect("nobody else knows of the cell").take();
        }
        match self.attempt() {
            Break(result) => return Some(result),
            Continue(Some(handler)) => self.ask(handler),
            Continue(None) => self.enter_line(),
        }
        None
    }

    /// `Continue` has the handler to ask, or else the task must wait.
    fn attempt<R: Reply<T>>(
        &mut self,
    ) -> ControlFlow<Result<R, Rejected<T>>, Option<RejectionHandler>> {
        let (Self { pool, request, task, meta, .. }, mut eviction) = (self, None);
        let attempt = match task {
            Some(_) => request.attempt(&pool.shared, meta, &mut eviction),
            // The rejection handler has taken the task.
            None => Attempt::Removed(Removal::Discarded),
        };
        meta.submitted = meta
            .submitted
            .or(request.waiting_since.filter(|_| pool.engine().spec().needs_submit_time()));
        let (priority, submitted) = (meta.priority, meta.submitted);
        Break(match attempt {
            Attempt::Admitted(permit) => Ok(pack(task, meta, pool, (permit, priority, submitted))),
            Attempt::RunHere(run) => {
                // The task takes no place, and so holds no weight.
                meta.terms = Terms::NONE;
                Ok(pack(task, meta, pool, run))
            }
            Attempt::Removed(why) => Ok(pool.drop_on_arrival(task, meta, why)),
            Attempt::Refused(refusal) => Err(pool.hand_back(task, meta, refusal)),
            Attempt::Ask(handler) => return Continue(Some(handler)),
            Attempt::Wait => return Continue(None),
        })
    }

    fn enter_line(&mut self) {
        let (Self { request, meta, .. }, engine) = (&*self, self.pool.engine());
        let origin =
            if let Caller::Future(origin) = request.caller { origin } else { Origin::Submitter };
        let give_way_at = request.give_way_time(&self.pool.shared, meta);
        let (priority, phase) = (meta.priority, engine.last_phase());
        let since = request.waiting_since.unwrap_or_else(Moment::now);
        let meta = Some(TaskMeta { submitted: Some(since), ..meta.clone() });
        let task = self.task.take().expect("it is not in line");
        let (task, cell) = Job::with_result(task, meta, (Kind::Task, Home::Outside));
        // A pool that has just been shut down leaves the job outside, and refuses the next attempt.
        let _ = engine.edit_line(|line| line.enter(Entry { task, priority, origin, since, phase }));
        let wait = RoomWait::new(engine, &cell, give_way_at);
        self.in_line = Some((cell, wait));
    }

    /// Returns the cell that was in the line. Its home is `Home::Outside` unless its job has been
    /// admitted.
    fn leave_line(&mut self) -> Option<ResultRef<T::Output>> {
        let (cell, _) = self.in_line.take()?;
        // The line is locked even if another thread has withdrawn the job. That thread keeps a
        // reference to the cell until it unlocks. If ours went first, the task would be dropped
        // under the lock.
        if matches!(cell.home(), Home::Line | Home::Outside) {
            self.pool.engine().edit_line(|line| line.withdraw(cell.id()));
        }
        Some(cell)
    }

    fn ask(&mut self, handler: RejectionHandler) {
        let engine = self.pool.engine();
        let label = self.meta.label_or(T::type_label);
        let mut overflow = Overflow { pool: &self.pool, label: &label, task: &mut self.task };
        let remedy =
            engine.callbacks().contain("the rejection handler", move || handler(&mut overflow));
        self.request.policy = match (remedy.unwrap_or(Remedy::Apply(Reject::Abort)), &self.task) {
            (Remedy::Apply(policy), _) => Policy::Fixed(policy),
            // A task that has a key is never diverted: in another pool it would not wait for its
            // turn.
            (Remedy::Divert(other), Some(task)) if self.meta.terms.key.is_none() => {
                self.pool.turn_away::<T>(&self.meta, Removal::Refused(RejectReason::Saturated));
                let ViewOptions { label, priority, weight, .. } = &self.pool.options;
                self.pool = Cow::Owned(other.with(|options| {
                    options.label = options.label.take().or_else(|| label.clone());
                    (options.priority, options.weight) =
                        (options.priority.or(*priority), options.weight.or(*weight));
                }));
                let meta = self.pool.meta_of(task, self.pool.terms_of(task));
                self.meta = TaskMeta { submitted: self.meta.submitted.or(meta.submitted), ..meta };
                Policy::Configured
            }
            _ => Policy::Configured,
        };
    }
}

fn pack<T: Task, R: Reply<T>>(
    task: &mut Option<T>,
    meta: &mut TaskMeta,
    pool: &PoolRef,
    taker: impl JobTaker,
) -> R {
    R::pack(task.take().expect("a submission ends once"), Some(mem::take(meta)), pool, taker)
}

/// A future has been dropped while it waited for room.
impl<T: Task> Drop for Submission<'_, T> {
    fn drop(&mut self) {
        if let Some(cell) = self.leave_line().filter(|cell| cell.home() != Home::Outside) {
            self.pool.cancel(&cell);
        }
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
        TaskMeta {
            priority,
            submitted: self.engine().spec().needs_submit_time().then(Moment::now),
            terms,
            label: self.options.label.clone(),
            span: Span::current(),
            captured: self.engine().callbacks().capture(),
        }
    }

    #[inline]
    pub(crate) fn priority_or(&self, own: impl FnOnce() -> i32) -> i32 {
        match self.engine().spec().is_prioritized() {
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

    fn hand_back<T: Task>(
        &self,
        task: &mut Option<T>,
        meta: &TaskMeta,
        refusal: Refusal,
    ) -> Rejected<T> {
        let cause = Cause::of(refusal, self.engine(), meta.terms.weight);
        self.refuse(task.take().expect("a submission ends once"), meta, cause)
    }

    fn drop_on_arrival<T: Task, R: Reply<T>>(
        &self,
        task: &mut Option<T>,
        meta: &mut TaskMeta,
        why: Removal,
    ) -> R {
        let callbacks = self.engine().callbacks();
        self.turn_away::<T>(meta, why);
        if let Some(task) = task.take_if(|_| callbacks.takes_dropped_tasks()) {
            callbacks.task_dropped(Claimed::of(task, mem::take(meta)), &why.error());
        }
        callbacks.contain("a destructor", || *task = None);
        R::of(ResultRef::removed(why.to_byte()), self)
    }

    /// Counts and reports a task that is handed back.
    pub(super) fn refuse<T: Task>(&self, task: T, meta: &TaskMeta, cause: Cause) -> Rejected<T> {
        self.turn_away::<T>(meta, Removal::Refused(cause.reason()));
        Rejected::new(task, self.name(), cause)
    }

    /// Counts and reports a task that never entered the pool.
    fn turn_away<T: Task>(&self, meta: &TaskMeta, why: Removal) {
        let engine = self.engine();
        engine.record(Event::Offered(1));
        engine.record(Event::Removed(why, 1));
        engine.counters.remove_of_type(engine.throttle.counted_class(T::__type_path), why);
        if let Some(reason) = why.reject_reason() {
            engine.callbacks().task_refused(&meta.label_or(T::type_label), reason);
        }
    }
}
