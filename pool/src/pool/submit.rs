//! The one path by which a task is submitted now, for executors, closures and futures.

use std::borrow::Cow;
use std::future::poll_fn;

use super::PoolRef;
use super::handle::Handle;
use super::rejected::{Rejected, RunError};
use super::request::Policy;
use super::submission::{Reply, Submission};
use crate::task::{Span, Task};

impl PoolRef {
    /// Submits a task, blocking or running it here if the policy says so.
    #[inline(always)]
    pub(crate) fn send<T: Task, R: Reply<T>>(
        &self,
        task: T,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        self.send_at_once(task).or_else(|task| self.send_blocking(task, policy))
    }

    #[inline(never)]
    fn send_blocking<T: Task, R: Reply<T>>(
        &self,
        task: T,
        policy: Policy,
    ) -> Result<R, Rejected<T>> {
        let meta = self.meta_of(&task);
        let Some(permit) = self.engine().admit_at_once() else {
            return Submission::new(Cow::Borrowed(self), task, meta, policy).block();
        };
        let priority = meta.priority;
        let (job, reply) = R::pack(task, Some(meta));
        permit.fill(job, priority);
        self.shared.timers.watch_expiry(None);
        Ok(reply(self))
    }

    /// While it waits, the future holds a place in line and none in the pool.
    pub(crate) async fn send_async<T: Task>(
        self,
        task: T,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        let mut submission = match self.send_at_once(task) {
            Ok(handle) => return Ok(handle),
            Err(task) => {
                let meta = self.meta_of(&task);
                Box::new(Submission::new(Cow::Owned(self), task, meta, Policy::OfPool))
            }
        };
        poll_fn(|cx| submission.poll(cx.waker())).await
    }

    pub(crate) async fn run_async<T: Task>(self, task: T) -> Result<T::Output, RunError<T>> {
        /// Saves the atomic operation of [`Handle::cancel_on_drop`].
        struct CancelOnDrop<O>(Handle<O>);

        impl<O> Drop for CancelOnDrop<O> {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }

        let mut handle = CancelOnDrop(self.send_async(task).await?);
        Ok((&mut handle.0).await?)
    }

    /// Submits a task that needs no meta, if that takes nothing but a slot in the queue.
    #[inline(always)]
    pub(crate) fn send_at_once<T: Task, R: Reply<T>>(&self, task: T) -> Result<R, T> {
        let engine = self.engine();
        let needs_meta = self.label.is_some()
            || engine.is_prioritized()
            || engine.needs_submit_time()
            || engine.callbacks().captures_context()
            || Span::current().is_some();
        let Some(permit) = (if needs_meta { None } else { engine.admit_at_once() }) else {
            return Err(task);
        };
        let (job, reply) = R::pack(task, None);
        permit.fill(job, 0);
        Ok(reply(self))
    }
}
