//! The end of a pipe that results come out of.

use std::fmt;
use std::future::poll_fn;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvError, RecvTimeoutError, TryRecvError};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::{Arrivals, Channel};
use crate::batch::crew::{Helping, Wait};
use crate::batch::outlet::Outlet;
use crate::engine::{Alarm, BatchTopic, Need, Order, Watch, Watcher};
use crate::sync::Moment;
use crate::task::JoinError;

/// Gives the results of a [pipe](crate::PoolRef::pipe), until every input has been dropped and every result taken.
///
/// As an iterator it blocks, and the pool's own worker runs items meanwhile. Dropping it cancels the items in
/// flight, and makes every send fail.
#[must_use = "dropping the output closes the pipe"]
pub struct PipeOutput<R> {
    channel: Arc<Channel>,
    arrivals: Arc<Arrivals<R>>,
    outlet: Outlet<'static, R>,
    /// For a future: its registration, and its wake-up for when an item may expire.
    polling: Option<(Watcher, Option<Alarm>)>,
}

impl<R> PipeOutput<R> {
    pub(super) fn new(channel: Arc<Channel>, arrivals: Arc<Arrivals<R>>, order: Order) -> Self {
        Self { channel, arrivals, outlet: Outlet::new(order), polling: None }
    }

    /// How many items may have been sent and not yet received, at least 1. The default is twice the pool's `max`,
    /// and at least 64.
    pub fn window(self, items: usize) -> Self {
        self.channel.window.store(items.max(1), SeqCst);
        self.wake_senders();
        self
    }

    /// Takes the next result, if it is there.
    ///
    /// # Errors
    ///
    /// If it is not, or none will ever come.
    #[inline]
    pub fn try_recv(&mut self) -> Result<Result<R, JoinError>, TryRecvError> {
        if !self.outlet.gather() && !self.gather_arrivals() {
            self.channel.crew.expire_items();
            if !self.has_ended() {
                return Err(TryRecvError::Empty);
            }
            // The last chunk holds the function, which may own the input of another pipe.
            self.discard_results();
            return Err(TryRecvError::Disconnected);
        }
        let result = self.outlet.pop().expect("there is a result");
        self.channel.received.store(self.outlet.popped(), SeqCst);
        self.wake_senders();
        Ok(result)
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
        mut helping: Helping,
    ) -> Result<Result<R, JoinError>, RecvTimeoutError> {
        let mut may_doze = true;
        loop {
            match self.try_recv() {
                Ok(result) => return Ok(result),
                Err(TryRecvError::Disconnected) => return Err(RecvTimeoutError::Disconnected),
                Err(TryRecvError::Empty) if deadline.has_passed() => {
                    return Err(RecvTimeoutError::Timeout);
                }
                Err(TryRecvError::Empty) => {
                    self.wait(deadline, &mut helping, std::mem::take(&mut may_doze))
                }
            }
        }
    }

    #[inline(never)]
    fn wait(&mut self, deadline: Moment, helping: &mut Helping, may_doze: bool) {
        let channel = Arc::clone(&self.channel);
        let (crew, in_flight) = (&channel.crew, channel.in_flight());
        let doze =
            || self.outlet.doze(in_flight, !channel.has_input.load(SeqCst), &channel.window());
        let doze = (may_doze && !crew.is_on_worker()).then(doze).flatten();
        let (watch, until) = doze.unwrap_or((self.outlet.next_result(), deadline));
        // With nothing in flight, it waits for a sender and not for the pool.
        let need = if in_flight == 0 { Need::Nothing } else { Need::Result };
        let wait = Wait { until: until.min(deadline), need, ..Wait::for_results(watch, helping) };
        crew.wait(wait, |_, _| self.has_come(watch));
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
            let (crew, watch) = (&self.channel.crew, self.outlet.next_result());
            let watcher = || (crew.batch().watcher(BatchTopic::Items), None);
            let (watcher, alarm) = self.polling.get_or_insert_with(watcher);
            crew.batch().watch(watcher, watch, waker);
            crew.top_up();
            *alarm = crew.engine().alarm(crew.expire_items(), waker);
            if !self.has_come(watch) {
                return Poll::Pending;
            }
        }
    }

    fn has_come(&mut self, watch: Watch) -> bool {
        self.track_arrivals();
        self.outlet.has_come(watch) || self.has_ended()
    }

    fn gather_arrivals(&mut self) -> bool {
        self.track_arrivals();
        self.outlet.gather()
    }

    fn track_arrivals(&mut self) {
        self.arrivals.take().into_iter().for_each(|part| self.outlet.track(part));
    }

    fn discard_results(&mut self) {
        self.track_arrivals();
        let callbacks = self.channel.crew.engine().callbacks();
        self.outlet.drain().into_iter().for_each(|result| callbacks.dispose(result));
    }

    /// The count of items is final once the input has gone.
    fn has_ended(&self) -> bool {
        !self.channel.has_input.load(SeqCst) && self.channel.in_flight() == 0
    }

    #[inline]
    fn wake_senders(&self) {
        self.channel.crew.engine().wake_senders(self.channel.crew.batch());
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
        self.channel.has_output.store(false, SeqCst);
        self.wake_senders();
        self.channel.crew.dismiss();
        self.discard_results();
    }
}

impl<R> fmt::Debug for PipeOutput<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipeOutput")
            .field("in_flight", &self.channel.in_flight())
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
