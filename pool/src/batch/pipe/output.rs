//! The end of a pipe that results come out of.

use std::fmt;
use std::future::poll_fn;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::sync::mpsc::{RecvError, RecvTimeoutError, TryRecvError};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::window::Window;
use crate::batch::results::Collector;
use crate::batch::signal::Armed;
use crate::batch::wait::{Helping, Wait};
use crate::engine::Need;
use crate::sync::Moment;
use crate::task::JoinError;

/// Gives the results of a [pipe](crate::PoolRef::pipe), until every input has been dropped and every result taken.
///
/// As an iterator it blocks, and the pool's own worker runs items meanwhile. Dropping it cancels the items in
/// flight, and makes every send fail.
#[must_use = "dropping the output closes the pipe"]
pub struct PipeOutput<R> {
    window: Arc<Window>,
    collector: Collector<R>,
    /// A future's wait for the next result.
    polling: Option<Armed>,
}

impl<R> PipeOutput<R> {
    pub(super) fn new(window: Arc<Window>, collector: Collector<R>) -> Self {
        Self { window, collector, polling: None }
    }

    /// How many items may have been sent and not yet received, at least 1. The default is twice the pool's `max`,
    /// and at least 64.
    pub fn window(self, items: usize) -> Self {
        self.window.set_size(items);
        self
    }

    /// Takes the next result, if it is there.
    ///
    /// # Errors
    ///
    /// If it is not, or none will ever come.
    #[inline]
    pub fn try_recv(&mut self) -> Result<Result<R, JoinError>, TryRecvError> {
        if self.collector.has_next() {
            let result = self.collector.pop().expect("there is a result");
            self.window.set_received(self.collector.popped());
            Ok(result)
        } else if self.window.has_ended() {
            // This drops the function, which may own the input of another pipe.
            self.window.batch.close();
            Err(TryRecvError::Disconnected)
        } else {
            Err(TryRecvError::Empty)
        }
    }

    /// Blocks for the next result.
    ///
    /// # Errors
    ///
    /// If none will ever come.
    #[inline]
    pub fn recv(&mut self) -> Result<Result<R, JoinError>, RecvError> {
        self.recv_until(Moment::NEVER, Helping::Eager).map_err(|_| RecvError)
    }

    /// Blocks for the next result, for a time. It never runs an item, which could outlast that.
    ///
    /// # Errors
    ///
    /// If the time runs out, or no result will ever come.
    pub fn recv_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<Result<R, JoinError>, RecvTimeoutError> {
        self.recv_until(Moment::after(timeout), Helping::Never)
    }

    /// [`recv`](Self::recv) for async code. Dropping the future loses no result.
    ///
    /// # Errors
    ///
    /// If no result will ever come.
    pub async fn recv_async(&mut self) -> Result<Result<R, JoinError>, RecvError> {
        poll_fn(|cx| self.poll_recv(cx.waker())).await.ok_or(RecvError)
    }

    /// The results as a `Stream`.
    #[cfg(feature = "stream")]
    pub fn into_stream(self) -> PipeStream<R> {
        PipeStream(self)
    }

    #[inline]
    fn recv_until(
        &mut self,
        deadline: Moment,
        helping: Helping,
    ) -> Result<Result<R, JoinError>, RecvTimeoutError> {
        loop {
            match self.try_recv() {
                Ok(result) => return Ok(result),
                Err(TryRecvError::Disconnected) => return Err(RecvTimeoutError::Disconnected),
                Err(TryRecvError::Empty) if deadline.has_passed() => {
                    return Err(RecvTimeoutError::Timeout);
                }
                Err(TryRecvError::Empty) => self.wait(deadline, helping),
            }
        }
    }

    #[inline(never)]
    fn wait(&mut self, deadline: Moment, helping: Helping) {
        let Self { window, collector, .. } = self;
        // With nothing in flight, it waits for a sender and not for the pool.
        let need = if window.in_flight() == 0 { Need::Nothing } else { Need::Result };
        let wait = Wait { need, until: deadline, helping, ..Wait::EAGER };
        window.batch.await_result(collector, window.has_input(), wait, || window.has_ended());
    }

    fn poll_recv(&mut self, waker: &Waker) -> Poll<Option<Result<R, JoinError>>> {
        loop {
            match self.try_recv() {
                Err(TryRecvError::Empty) => {}
                received => {
                    self.polling = None;
                    return Poll::Ready(received.ok());
                }
            }
            let signal = &self.window.batch.signal;
            let armed = self.polling.insert(signal.arm(self.collector.interest(1)));
            let has_come = self.collector.has_next() || self.window.has_ended();
            if !has_come && !signal.has_fired(armed, Some(waker)) {
                return Poll::Pending;
            }
        }
    }
}

impl<R> Iterator for PipeOutput<R> {
    type Item = Result<R, JoinError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.recv().ok()
    }
}

impl<R> FusedIterator for PipeOutput<R> {}

impl<R> Drop for PipeOutput<R> {
    fn drop(&mut self) {
        let batch = &self.window.batch;
        batch.close();
        self.window.wake_all_senders();
        self.collector.drain().for_each(|result| batch.engine().callbacks().dispose(result));
    }
}

impl<R> fmt::Debug for PipeOutput<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipeOutput")
            .field("in_flight", &self.window.in_flight())
            .finish_non_exhaustive()
    }
}

/// A [`PipeOutput`] as a `Stream`.
#[cfg(feature = "stream")]
#[must_use = "dropping the stream closes the pipe"]
pub struct PipeStream<R>(PipeOutput<R>);

#[cfg(feature = "stream")]
mod stream {
    use std::fmt;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use super::{JoinError, PipeStream};

    impl<R> Unpin for PipeStream<R> {}

    impl<R> futures_core::Stream for PipeStream<R> {
        type Item = Result<R, JoinError>;

        fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
            self.0.poll_recv(cx.waker())
        }
    }

    impl<R> fmt::Debug for PipeStream<R> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.debug_tuple("PipeStream").field(&self.0).finish()
        }
    }
}
