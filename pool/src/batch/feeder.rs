//! The way into a batch.
//!
//! Adding an item has three steps, since only the second may be taken under a lock: [`Ticket::new`] and
//! [`Added::publish`] run user code, and [`Feeder::add`] runs none.

use std::sync::Arc;

use super::deques::Deques;
use super::items::{DynItems, Item, Items};
use super::results::Outboxes;
use super::signal::News;
use super::source::{Batch, ErasedItems, LentItems};
use super::work::Work;
use crate::stats::Event;
use crate::sync::Worker;
use crate::task::{RejectReason, Removal, Span, TaskMeta, Terms};

/// One thread at a time adds items through this.
pub(super) struct Feeder<'w, A, O> {
    items: Arc<DynItems<'w, A, O>>,
    input: Worker<Item<A>>,
}

/// What must be known of an item before it is added.
pub(super) struct Ticket {
    route: Route,
    meta: Option<Box<TaskMeta>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Deque,
    /// Through the deque too, unless a join takes it out of turn.
    Joinable,
    /// As a single.
    Line,
}

impl Ticket {
    /// Whether an item that this thread adds now has a submit time, a span or a captured context to keep.
    #[inline]
    pub(super) fn needs_meta(batch: &Batch) -> bool {
        let engine = batch.engine();
        engine.needs_submit_time()
            || engine.callbacks().captures_context()
            || Span::current().is_some()
    }

    #[inline(always)]
    pub(super) fn new(batch: &Batch, (priority, terms): (i32, Terms), needs_meta: bool) -> Self {
        let is_single = !terms.is_none() || priority != batch.priority();
        let meta = (is_single || needs_meta).then(|| Self::meta(batch, priority, terms));
        Self { route: if is_single { Route::Line } else { Route::Deque }, meta }
    }

    #[inline(never)]
    fn meta(batch: &Batch, priority: i32, terms: Terms) -> Box<TaskMeta> {
        Box::new(batch.pool().meta_at(priority, terms))
    }

    /// For an item that has a handle.
    pub(super) fn joinable(self) -> Self {
        Self { route: if self.route == Route::Line { Route::Line } else { Route::Joinable }, ..self }
    }
}

/// What is left to do for an item once every lock has been released.
#[must_use]
pub(super) enum Added<'w, A, O> {
    Queued { position: u64, has_new_runner: bool },
    Single(Arc<DynItems<'w, A, O>>, Item<A>),
    /// It has no position yet, so a pipe can still hand it back.
    Refused(Arc<DynItems<'w, A, O>>, A, Ticket),
}

impl<A: Send, O: Send> Added<'_, A, O> {
    /// Returns the item's position.
    #[inline]
    pub(super) fn publish(self, batch: &Batch) -> u64 {
        let position = match self {
            Self::Queued { position, has_new_runner: false } => position,
            other => other.finish(batch),
        };
        batch.notify(News::Added);
        position
    }

    #[inline(never)]
    fn finish(self, batch: &Batch) -> u64 {
        match self {
            Self::Queued { position, .. } => (batch.find_thread(), position).1,
            Self::Single(items, item) => (item.position, items.submit_single(item)).0,
            Self::Refused(items, input, Ticket { meta, .. }) => {
                let position = batch.next_position(&mut batch.intake());
                batch.engine().record(Event::Offered(1));
                items.remove_item(Item { position, meta, input: Some(input) }, refusal(batch));
                position
            }
        }
    }
}

/// Why a batch that [accepts no items](Batch::accepts_items) does not.
pub(super) fn refusal(batch: &Batch) -> Removal {
    if batch.is_cancelled() { Removal::Cancelled } else { Removal::Refused(RejectReason::ShutDown) }
}

impl<'w, A: Send + 'w, O: Send + 'w> Feeder<'w, A, O> {
    /// Opens a batch. Without `outboxes`, every result goes to [`Work::discard`].
    pub(super) fn open(
        batch: Arc<Batch>,
        work: impl Work<A, O> + 'w,
        outboxes: Option<Arc<Outboxes<O>>>,
        lend: impl FnOnce(ErasedItems<'w>) -> LentItems,
    ) -> (Self, ErasedItems<'w>) {
        let (deques, input) = Deques::new();
        let items = Arc::new(Items::new(batch, deques, outboxes, work));
        items.batch.open(lend(items.clone()));
        (Self { items: items.clone(), input }, items)
    }

    /// Gives the batch another runner too, unless it has `runners`.
    #[inline]
    pub(super) fn add(&self, input: A, ticket: Ticket, runners: usize) -> Added<'w, A, O> {
        let (batch, route) = (self.batch(), ticket.route);
        let mut intake = batch.intake();
        let has_new_runner = match route {
            _ if !batch.accepts_items() => None,
            Route::Line => Some(false),
            Route::Deque | Route::Joinable => batch.add_runner(&mut intake, runners).ok(),
        };
        let Some(has_new_runner) = has_new_runner else {
            return Added::Refused(Arc::clone(&self.items), input, ticket);
        };
        let position = batch.next_position(&mut intake);
        let item = Item { position, meta: ticket.meta, input: Some(input) };
        match route {
            Route::Deque => self.input.push(item),
            Route::Joinable => self.input.push(self.items.set_aside(item)),
            Route::Line => return Added::Single(Arc::clone(&self.items), item),
        }
        intake.uncounted += 1;
        Added::Queued { position, has_new_runner }
    }
}

impl<'w, A, O> Feeder<'w, A, O> {
    #[inline]
    pub(super) fn batch(&self) -> &Arc<Batch> {
        &self.items.batch
    }

    #[inline]
    pub(super) fn items(&self) -> &Arc<DynItems<'w, A, O>> {
        &self.items
    }
}
