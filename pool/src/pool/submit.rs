//! The one path by which a task is submitted now, for executors, closures and futures.

use std::borrow::Cow;
use std::future::poll_fn;
use std::ops::ControlFlow::{self, Break, Continue};

use super::PoolRef;
use super::handle::Handle;
use super::rejected::{Rejected, RunError};
use super::reply::Reply;
use super::request::{Caller, Policy};
use super::submission::Submission;
use crate::engine::{Origin, Permit};
use crate::task::{Span, Task, TaskMeta, Terms};

impl PoolRef {
    /// Submits a task, blocking or running it here if the policy says so.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn send<T: Task, R: Reply<T>>(
        &self,
        task: T,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        let terms = self.terms_of(&task);
        match self.admit_bare(terms) {
            Some(permit) => Ok(R::pack(task, None, self, (permit, 0, None))),
            None => self.send_with_meta(task, terms, policy),
        }
    }

    #[inline(never)]
    fn send_with_meta<T: Task, R: Reply<T>>(
        &self,
        task: T,
        terms: Terms,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        let meta @ TaskMeta { priority, submitted, .. } = self.meta_of(&task, terms);
        match self.engine().admit_at_once(terms, Some(T::__type_path)) {
            Some(permit) => Ok(R::pack(task, Some(meta), self, (permit, priority, submitted))),
            None => {
                Submission::new(Cow::Borrowed(self), task, meta, policy, Caller::Thread).block()
            }
        }
    }

    /// Admits a task that needs no meta, if that takes nothing but a free place.
    #[inline(always)]
    fn admit_bare(&self, terms: Terms) -> Option<Permit<'_>> {
        let engine = self.engine();
        let needs_meta = self.options.label.is_some()
            || !terms.is_none()
            || engine.throttle.is_active()
            || engine.spec().is_prioritized()
            || engine.spec().needs_submit_time()
            || engine.callbacks().captures_context()
            || Span::current().is_some();
        if needs_meta { None } else { engine.admit_at_once(Terms::NONE, None) }
    }

    /// While it waits, the future holds a place in line and none in the pool. A rejection holds
    /// what `unwrap` makes of the task, since a second future around this one would copy it again.
    #[inline]
    pub(crate) fn send_async<T: Task, U, F: FnOnce(T) -> U>(
        &self,
        task: T,
        unwrap: F,
    ) -> impl Future<Output = Result<Handle<T::Output>, Rejected<U>>> + use<T, U, F> {
        let pool = self.clone();
        async {
            match pool.begin_async(task, Origin::PolledSubmitter) {
                Break(handle) => Ok(handle),
                Continue(mut submission) => {
                    poll_fn(|cx| submission.poll(cx.waker())).await.map_err(|it| it.map(unwrap))
                }
            }
        }
    }

    /// Admits the task if there is room at once. This is no part of either future, so that its
    /// local variables do not add to their size.
    #[inline]
    fn begin_async<T: Task>(
        self,
        task: T,
        origin: Origin,
    ) -> ControlFlow<Handle<T::Output>, Box<Submission<'static, T>>> {
        let terms = self.terms_of(&task);
        let result = if let Some(permit) = self.admit_bare(terms) {
            Reply::pack(task, None, &self, (permit, 0, None))
        } else {
            let meta @ TaskMeta { priority, submitted, .. } = self.meta_of(&task, terms);
            let Some(permit) = self.engine().admit_at_once(terms, Some(T::__type_path)) else {
                let (pool, caller) = (Cow::Owned(self.clone()), Caller::Future(origin));
                return Continue(Box::new(Submission::new(
                    pool,
                    task,
                    meta,
                    Policy::OfPool,
                    caller,
                )));
            };
            Reply::pack(task, Some(meta), &self, (permit, priority, submitted))
        };
        Break(Handle::in_place_of(self, result))
    }

    /// Like [`send_async`](Self::send_async), and then awaits the result.
    #[inline]
    pub(crate) fn run_async<T: Task, U, F: FnOnce(T) -> U>(
        &self,
        task: T,
        unwrap: F,
    ) -> impl Future<Output = Result<T::Output, RunError<U>>> + use<T, U, F> {
        /// Saves the atomic operation of [`Handle::cancel_on_drop`].
        struct CancelOnDrop<O>(Handle<O>);

        impl<O> Drop for CancelOnDrop<O> {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }

        let pool = self.clone();
        async {
            let mut handle = CancelOnDrop(match pool.begin_async(task, Origin::Submitter) {
                Break(handle) => handle,
                Continue(mut submission) => {
                    poll_fn(|cx| submission.poll(cx.waker())).await.map_err(|it| it.map(unwrap))?
                }
            });
            Ok((&mut handle.0).await?)
        }
    }
}
