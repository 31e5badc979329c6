//! The end of a pipe that items are sent to.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::mpsc::{SendError, TrySendError};
use std::task::Poll;

use super::window::{Sender, Window};
use crate::batch::feeder::{Route, Ticket};
use crate::batch::items::DynItems;
use crate::batch::signal::News;
use crate::batch::wait::Wait;
use crate::engine::Need;
use crate::sync::Moment;

/// Takes the items of a [pipe](crate::PoolRef::pipe). The output ends after its last clone has been dropped.
pub struct PipeInput<A>(Arc<dyn AnyInput<A>>);

/// An [`Input`], whatever the type of its results.
trait AnyInput<A>: Send + Sync {
    fn window(&self) -> &Arc<Window>;

    fn try_send(&self, item: A) -> Result<(), TrySendError<A>>;
}

struct Input<A, O> {
    window: Arc<Window>,
    items: Arc<DynItems<'static, A, O>>,
}

impl<A: Send + 'static, O: Send + 'static> AnyInput<A> for Input<A, O> {
    fn window(&self) -> &Arc<Window> {
        &self.window
    }

    fn try_send(&self, item: A) -> Result<(), TrySendError<A>> {
        let Self { window, items } = self;
        let (batch, runners) = (&window.batch, window.batch.max_threads());
        let (class, type_path) = (items.work.class(&batch.pool, &item), items.work.type_path());
        let ticket = Ticket::new(batch, &class, type_path, Ticket::needs_meta(batch), Route::Deque);
        if !window.take_place() {
            let is_open = batch.accepts_items();
            return Err(if is_open {
                TrySendError::Full(item)
            } else {
                TrySendError::Disconnected(item)
            });
        }
        let added = items.push(item, ticket, runners).or_else(|item| items.try_add(item, runners));
        added.map(|_| batch.notify(News::Added)).map_err(|(item, _)| {
            window.return_place();
            TrySendError::Disconnected(item)
        })
    }
}

impl<A, O> Drop for Input<A, O> {
    fn drop(&mut self) {
        self.window.close_input();
    }
}

impl<A: Send + 'static> PipeInput<A> {
    pub(super) fn new<O: Send + 'static>(
        window: Arc<Window>,
        items: Arc<DynItems<'static, A, O>>,
    ) -> Self {
        Self(Arc::new(Input { window, items }))
    }

    /// Sends an item, and blocks while the window is full. The pool's own worker runs items meanwhile.
    ///
    /// # Errors
    ///
    /// With the item, if the output has been dropped or the pool is shut down.
    pub fn send(&self, mut item: A) -> Result<(), SendError<A>> {
        let window = self.0.window();
        let (batch, mut sender) = (&window.batch, Sender::thread(window));
        loop {
            item = match self.try_send(item) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Disconnected(item)) => return Err(SendError(item)),
                Err(TrySendError::Full(item)) => item,
            };
            if batch.is_on_worker() {
                let wait = Wait { need: Need::Nothing, ..Wait::EAGER };
                batch.wait(wait, || false, |waker| sender.is_ready(waker));
            } else {
                batch.engine().wait(Need::Nothing, Moment::NEVER, |waker| sender.is_ready(waker));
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
        let mut sender = None;
        loop {
            item = match self.try_send(item) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Disconnected(item)) => return Err(SendError(item)),
                Err(TrySendError::Full(item)) => item,
            };
            let sender = sender.get_or_insert_with(|| Sender::future(self.0.window()));
            poll_fn(|cx| match sender.is_ready(Some(cx.waker())) {
                true => Poll::Ready(()),
                false => Poll::Pending,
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
            .field("in_flight", &self.0.window().in_flight())
            .finish_non_exhaustive()
    }
}
