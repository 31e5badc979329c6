//! The end of a pipe that items are sent to.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{SendError, TrySendError};
use std::task::Poll;

use super::{Arrivals, Channel};
use crate::batch::crew::{Helping, Wait};
use crate::batch::inlet::{Inlet, Ticket};
use crate::batch::work::Work;
use crate::engine::{BatchTopic, Need, Supplier, Watch};
use crate::sync::{Moment, SpinLock};

/// Takes the items of a [pipe](crate::PoolRef::pipe). The output ends after its last clone has been dropped.
pub struct PipeInput<A>(Arc<dyn Intake<A>>);

trait Intake<A>: Send + Sync {
    fn channel(&self) -> &Channel;

    fn try_send(&self, item: A) -> Result<(), TrySendError<A>>;
}

struct Feeder<A, O> {
    channel: Arc<Channel>,
    arrivals: Arc<Arrivals<O>>,
    work: Arc<dyn Work<'static, A, O>>,
    sending: SpinLock<Sending<A, O>>,
}

struct Sending<A, O> {
    inlet: Inlet<'static, A, O>,
    /// A copy of the channel's that may lag, so that a send need not take its cache line from the output.
    received: u64,
}

impl<A: Send + 'static, O: Send + 'static> Intake<A> for Feeder<A, O> {
    fn channel(&self) -> &Channel {
        &self.channel
    }

    fn try_send(&self, item: A) -> Result<(), TrySendError<A>> {
        let (channel @ Channel { crew, .. }, pool) = (&*self.channel, self.channel.crew.pool());
        let ticket = Ticket::new(pool, self.work.class(pool, &item), false);
        let (size, mut sending) = (channel.size() as u64, self.sending.lock());
        if !crew.engine().accepts_tasks() || !channel.has_output.load(SeqCst) {
            drop(sending);
            return Err(TrySendError::Disconnected(item));
        }
        let Sending { inlet, received } = &mut *sending;
        if inlet.added() - *received >= size {
            *received = channel.received.load(SeqCst);
            if inlet.added() - *received >= size {
                drop(sending);
                return Err(TrySendError::Full(item));
            }
        }
        let added = inlet.add(
            item,
            ticket,
            crew,
            || (channel.window(), usize::MAX),
            |it| self.arrivals.push(it),
        );
        drop(sending);
        added.publish(crew);
        Ok(())
    }
}

impl<A: Send, O: Send> Supplier for Feeder<A, O> {
    /// A send reads the phase and lists its item under this lock.
    fn flush(self: Arc<Self>) {
        drop(self.sending.lock());
    }
}

impl<A, O> Drop for Feeder<A, O> {
    fn drop(&mut self) {
        let Channel { crew, has_input, .. } = &*self.channel;
        has_input.store(false, SeqCst);
        crew.batch().set_feeding(false);
        crew.engine().wake_watchers(crew.batch());
    }
}

impl Channel {
    /// Whether a send would not find the window full.
    fn is_worth_a_send(&self) -> bool {
        let received = self.received.load(SeqCst);
        self.crew.batch().items().saturating_sub(received) < self.size() as u64
            || !self.has_output.load(SeqCst)
            || !self.crew.engine().accepts_tasks()
    }
}

impl<A: Send + 'static> PipeInput<A> {
    pub(super) fn new<O: Send + 'static>(
        channel: &Arc<Channel>,
        arrivals: &Arc<Arrivals<O>>,
        work: Arc<dyn Work<'static, A, O>>,
    ) -> Self {
        let sending = SpinLock::new(Sending { inlet: Inlet::new(Arc::clone(&work)), received: 0 });
        let (channel, arrivals) = (Arc::clone(channel), Arc::clone(arrivals));
        let feeder = Arc::new(Feeder { channel, arrivals, work, sending });
        feeder.channel.crew.batch().set_sender(Arc::<Feeder<A, O>>::downgrade(&feeder));
        Self(feeder)
    }

    /// Sends an item, and blocks while the window is full. The pool's own worker runs items meanwhile.
    ///
    /// # Errors
    ///
    /// With the item, if the output has been dropped or the pool is shut down.
    pub fn send(&self, mut item: A) -> Result<(), SendError<A>> {
        let mut helping = Helping::Eager;
        loop {
            item = match self.try_send(item) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Disconnected(item)) => return Err(SendError(item)),
                Err(TrySendError::Full(item)) => item,
            };
            let channel @ Channel { crew, .. } = self.0.channel();
            let mut sender = crew.batch().watcher(BatchTopic::Window);
            let mut has_room = |waker: Option<&_>| {
                waker.map(|waker| sender.renew(waker));
                channel.is_worth_a_send()
            };
            if crew.is_on_worker() {
                let wait = Wait {
                    need: Need::Nothing,
                    ..Wait::for_results(Watch::Anything, &mut helping)
                };
                crew.wait(wait, |_, waker| has_room(waker));
            } else {
                crew.engine().block_until(Need::Nothing, Moment::NEVER, has_room);
            }
        }
    }

    /// Sends an item if the window has room for it.
    ///
    /// # Errors
    ///
    /// With the item, if it has none, and as [`send`](Self::send).
    #[inline]
    pub fn try_send(&self, item: A) -> Result<(), TrySendError<A>> {
        self.0.try_send(item)
    }

    /// [`send`](Self::send) for async code. Dropping the future before it is ready drops the item.
    ///
    /// # Errors
    ///
    /// As [`send`](Self::send).
    pub async fn send_async(&self, mut item: A) -> Result<(), SendError<A>> {
        loop {
            item = match self.try_send(item) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Disconnected(item)) => return Err(SendError(item)),
                Err(TrySendError::Full(item)) => item,
            };
            let channel = self.0.channel();
            let mut sender = channel.crew.batch().watcher(BatchTopic::Window);
            poll_fn(|cx| {
                sender.renew(cx.waker());
                if channel.is_worth_a_send() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
    }
}

impl<A> Clone for PipeInput<A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<A> fmt::Debug for PipeInput<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipeInput")
            .field("in_flight", &self.0.channel().in_flight())
            .finish_non_exhaustive()
    }
}
