//! The way into a batch.
//!
//! Adding an item has three steps, since only the second may be taken under a lock: [`Ticket::new`] and
//! [`Added::publish`] run user code, and [`Feeder::add`] runs none.

use std::sync::Arc;

use super::deques::Deques;
use super::items::{DynItems, Item, Items, SPAWN_FAILED};
use super::results::Outboxes;
use super::signal::News;
use super::source::{Batch, ErasedItems, LentItems, NewRunner};
use super::work::Work;
use crate::stats::Event;
use crate::sync::Worker;
use crate::task::{RejectReason, Removal, Span, TaskMeta, Terms, TypePath};

/// One thread at a time adds items through this.
pub(super) struct Feeder<'w, A, O> {
    pub(super) items: Arc<DynItems<'w, A, O>>,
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
    /// The pool has no thread, and the system refuses it one.
    Nowhere,
}

impl Ticket {
    /// Whether an item that this thread adds now has a submit time, a span or a captured context to keep.
    #[inline]
    pub(super) fn needs_meta(batch: &Batch) -> bool {
        let engine = batch.engine();
        engine.spec().needs_submit_time()
            || engine.callbacks().captures_context()
            || Span::current().is_some()
    }

    #[inline(always)]
    pub(super) fn new(
        batch: &Batch,
        (priority, terms): &(i32, Terms),
        type_path: TypePath,
        needs_meta: bool,
    ) -> Self {
        let is_single = terms.key.is_some() || terms.weight > 0
            || *priority != batch.priority
            || batch.engine().throttle.limits_starts_of(type_path);
        let meta = (is_single || needs_meta).then(|| Self::meta(batch, *priority, terms));
        let route = match batch.engine().ensure_first_worker() {
            Err(_) => Route::Nowhere,
            Ok(()) if is_single => Route::Line,
            Ok(()) => Route::Deque,
        };
        Self { route, meta }
    }

    #[inline(never)]
    fn meta(batch: &Batch, priority: i32, terms: &Terms) -> Box<TaskMeta> {
        Box::new(batch.pool.meta_at(priority, *terms))
    }

    /// For an item that has a handle.
    pub(super) fn joinable(self) -> Self {
        Self {
            route: if self.route == Route::Deque { Route::Joinable } else { self.route },
            ..self
        }
    }
}

/// What is left to do for an item once every lock has been released.
#[must_use]
pub(super) enum Added<'w, A, O> {
    Queued(u64, NewRunner),
    Single(Arc<DynItems<'w, A, O>>, Item<A>),
    /// It has no position yet, so a pipe can still hand it back.
    Refused(Arc<DynItems<'w, A, O>>, A, Ticket, Removal),
}

impl<A: Send, O: Send> Added<'_, A, O> {
    /// Like [`publish`](Self::publish), but an item that came too late is handed back, and not counted.
    #[inline]
    pub(super) fn publish_or_return(self, batch: &Batch) -> Result<u64, A> {
        match self {
            Self::Refused(_, input, _, why) if why != SPAWN_FAILED => {
                batch.engine().announce_runner();
                Err(input)
            }
            added => Ok(added.publish(batch)),
        }
    }

    /// Returns the item's position.
    #[inline]
    pub(super) fn publish(self, batch: &Batch) -> u64 {
        let position = match self {
            Self::Queued(position, NewRunner::Needless) => position,
            other => other.finish(batch),
        };
        batch.notify(News::Added);
        position
    }

    #[inline(never)]
    fn finish(self, batch: &Batch) -> u64 {
        match self {
            Self::Queued(position, _) => {
                batch.engine().announce_runner();
                position
            }
            Self::Single(items, item) => items.submit_single(item),
            Self::Refused(items, input, Ticket { meta, .. }, why) => {
                batch.engine().announce_runner();
                let position = batch.next_position(&mut batch.lock());
                batch.engine().record(Event::Offered(1));
                items.remove_item(Item { position, meta, input: Some(input) }, why);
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
        let (batch, route) = (&self.items.batch, ticket.route);
        let mut state = batch.lock();
        let runner = match route {
            _ if !batch.accepts_items() => NewRunner::Refused,
            Route::Nowhere => NewRunner::Refused,
            Route::Line => NewRunner::Needless,
            Route::Deque | Route::Joinable => batch.add_runner(&mut state, runners),
        };
        if runner == NewRunner::Refused {
            let why = if route == Route::Nowhere { SPAWN_FAILED } else { refusal(batch) };
            return Added::Refused(Arc::clone(&self.items), input, ticket, why);
        }
        let position = batch.next_position(&mut state);
        let item = Item { position, meta: ticket.meta, input: Some(input) };
        match route {
            Route::Deque => self.input.push(item),
            Route::Joinable => self.input.push(self.items.set_aside(item)),
            Route::Line | Route::Nowhere => return Added::Single(Arc::clone(&self.items), item),
        }
        state.uncounted += 1;
        Added::Queued(position, runner)
    }
}
