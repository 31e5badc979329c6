//! Submitting from async code, where waiting for room means returning `Pending`.

use std::borrow::Cow;
use std::future::poll_fn;
use std::ops::ControlFlow::{Break, Continue};
use std::task::{Poll, Waker};

use super::{Caller, Policy, Submission};
use crate::engine::{Moment, Task};
use crate::timer::Alarm;
use crate::{Handle, PoolRef, Rejected, RunError};

impl PoolRef {
    /// While it waits, the future holds a place in line and no seat. So dropping it frees nothing
    /// but that place, which passes on any wake-up that it had.
    pub(crate) async fn send_async<T: Task>(
        self,
        task: T,
    ) -> Result<Handle<T::Output>, Rejected<T>> {
        let mut submission = match self.send_at_once(task) {
            Ok(handle) => return Ok(handle),
            Err(parcel) => {
                Box::new(Submission::new(Cow::Owned(self), parcel, Policy::OfPool, Caller::Future))
            }
        };
        let mut alarm = None;
        poll_fn(|cx| submission.poll(cx.waker(), &mut alarm)).await
    }

    pub(crate) async fn run_async<T: Task>(self, task: T) -> Result<T::Output, RunError<T>> {
        let handle = self.send_async(task).await?.cancel_on_drop();
        Ok(handle.await?)
    }
}

impl<T: Task> Submission<'_, T> {
    fn poll(
        &mut self,
        waker: &Waker,
        alarm: &mut Option<Alarm>,
    ) -> Poll<Result<Handle<T::Output>, Rejected<T>>> {
        if self.request.is_in_line() {
            self.request.enlist(self.pool.engine(), waker);
        }
        let deadline = loop {
            match self.advance() {
                Break(result) => return Poll::Ready(result),
                Continue(deadline) if self.request.is_in_line() => break deadline,
                Continue(_) => self.request.enlist(self.pool.engine(), waker),
            }
        };
        // There may be no runtime with a clock, so `block(duration)` uses the pool's.
        let timers = &self.pool.shared.timers;
        match (deadline != Moment::NEVER).then(|| timers.alarm(deadline, waker)).transpose() {
            Ok(new) => *alarm = new,
            Err(refusal) => return Poll::Ready(Err(self.refuse(refusal))),
        }
        Poll::Pending
    }
}
