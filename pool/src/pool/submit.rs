//! The one path by which a task is submitted now, for executors, closures and futures.
//!
//! What moves a task on this path is inlined only in optimised builds. In the others each inlined copy would
//! have its own place in the frame, and a large task would overflow the stack.

use std::borrow::Cow;
use std::future::poll_fn;
use std::ops::ControlFlow::{self, Break, Continue};

use super::PoolRef;
use super::handle::Handle;
use super::rejected::{Rejected, RunError};
use super::request::Policy;
use super::submission::{Reply, Submission};
use crate::raw::cell::Purpose;
use crate::task::{Job, Span, Task, TaskMeta, Terms};

impl PoolRef {
    /// Submits a task, blocking or running it here if the policy says so.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn send<T: Task, R: Reply<T>>(
        &self,
        task: T,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        let terms = self.terms_of(&task);
        self.send_at_once(task, terms).or_else(|task| self.send_blocking(task, terms, policy))
    }

    #[inline(never)]
    fn send_blocking<T: Task, R: Reply<T>>(
        &self,
        task: T,
        terms: Terms,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        let meta = self.meta_of(&task, terms);
        match self.send_with_meta(task, meta) {
            Break(reply) => Ok(reply),
            Continue((task, meta)) => {
                Submission::new(Cow::Borrowed(self), task, meta, policy).block()
            }
        }
    }

    /// Submits a task, if that takes nothing but a free place.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn send_with_meta<T: Task, R: Reply<T>>(
        &self,
        task: T,
        meta: TaskMeta,
    ) -> ControlFlow<R, (T, TaskMeta)> {
        let (engine, priority) = (self.engine(), meta.priority);
        let reply = if let Some(key) = meta.terms.key {
            // The cell is made first, so that its lane is locked for less time.
            let (job, reply) = R::pack(task, Some(meta.clone()));
            let Job::Cell(cell) = job() else { unreachable!("terms are in a cell") };
            if let Err(cell) = engine.admit_with_key(key, cell, priority) {
                let task = Job::Cell(cell).claim(Purpose::Remove).and_then(|mut it| it.take());
                return Continue((task.expect("nobody else has the cell"), meta));
            }
            reply
        } else {
            let Some(permit) = engine.admit_at_once(meta.terms) else {
                return Continue((task, meta));
            };
            let (job, reply) = R::pack(task, Some(meta));
            permit.fill(job, priority);
            reply
        };
        self.shared.timers.watch_expiry(None);
        Break(reply(self))
    }

    /// While it waits, the future holds a place in line and none in the pool. A rejection holds what
    /// `unwrap` makes of the task, since a second future around this one would copy it again.
    #[inline]
    pub(crate) fn send_async<T: Task, U, F: FnOnce(T) -> U>(
        &self,
        task: T,
        unwrap: F,
    ) -> impl Future<Output = Result<Handle<T::Output>, Rejected<U>>> + use<T, U, F> {
        let pool = self.clone();
        async {
            match pool.begin_async(task) {
                Break(handle) => Ok(handle),
                Continue(mut submission) => {
                    poll_fn(|cx| submission.poll(cx.waker())).await.map_err(|it| it.map(unwrap))
                }
            }
        }
    }

    /// Apart from the futures, so that nothing here adds to their size.
    #[inline]
    fn begin_async<T: Task>(
        self,
        task: T,
    ) -> ControlFlow<Handle<T::Output>, Box<Submission<'static, T>>> {
        let terms = self.terms_of(&task);
        let task = match self.send_at_once(task, terms) {
            Ok(result) => return Break(Handle::in_place_of(self, result)),
            Err(task) => task,
        };
        let meta = self.meta_of(&task, terms);
        let (task, meta) = self.send_with_meta(task, meta)?;
        Continue(Box::new(Submission::new(Cow::Owned(self), task, meta, Policy::OfPool)))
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
            let mut handle = CancelOnDrop(match pool.begin_async(task) {
                Break(handle) => handle,
                Continue(mut submission) => {
                    poll_fn(|cx| submission.poll(cx.waker())).await.map_err(|it| it.map(unwrap))?
                }
            });
            Ok((&mut handle.0).await?)
        }
    }

    /// Submits a task that needs no meta, if that takes nothing but a slot in the queue.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn send_at_once<T: Task, R: Reply<T>>(&self, task: T, terms: Terms) -> Result<R, T> {
        let engine = self.engine();
        let needs_meta = self.options.label.is_some()
            || !terms.is_none()
            || engine.is_prioritized()
            || engine.needs_submit_time()
            || engine.callbacks().captures_context()
            || Span::current().is_some();
        let Some(permit) = (if needs_meta { None } else { engine.admit_at_once(Terms::NONE) })
        else {
            return Err(task);
        };
        let (job, reply) = R::pack(task, None);
        permit.fill(job, 0);
        Ok(reply(self))
    }
}
