//! The way into a batch.
//!
//! Whoever adds an item makes its [`Ticket`], and tries [`Items::push`], which is enough for most items. The others go
//! on to [`Items::add`] or [`Items::try_add`]. Only `push` runs no user code, and so may be called under a lock.
//! Afterwards the caller notifies the batch of `News::Added`.

use super::items::{Item, Items, SPAWN_FAILED};
use super::source::Batch;
use super::window::run_length;
use super::work::Work;
use crate::task::{Removal, Span, TaskMeta, Terms, TypePath};

/// What must be known of an item before it is added.
pub(super) struct Ticket {
    route: Route,
    meta: Option<Box<TaskMeta>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Deque,
    /// For an item that has a handle: through the deques too, unless a join takes the item out of turn.
    Joinable,
    /// Through the pool's line, as a single.
    Line,
}

/// An item that is not in the batch. It has no position and has not been counted, so a pipe can still hand it back.
type Unadded<A> = (A, Ticket);

impl Ticket {
    /// Whether an item that this thread adds now has a submit time, a span or a captured context to keep.
    #[inline]
    pub(super) fn needs_meta(batch: &Batch) -> bool {
        let engine = batch.engine();
        engine.spec().needs_submit_time()
            || engine.callbacks().captures_context()
            || Span::current().is_some()
    }

    /// The item takes `route`, unless it has to be a single.
    #[inline(always)]
    pub(super) fn new(
        batch: &Batch,
        (priority, terms): &(i32, Terms),
        type_path: TypePath,
        needs_meta: bool,
        route: Route,
    ) -> Self {
        let is_single = terms.key.is_some()
            || terms.weight > 0
            || *priority != batch.priority
            || batch.engine().throttle.limits_starts_of(type_path);
        let meta = (is_single || needs_meta).then(|| Self::meta(batch, *priority, terms));
        Self { route: if is_single { Route::Line } else { route }, meta }
    }

    #[inline(never)]
    fn meta(batch: &Batch, priority: i32, terms: &Terms) -> Box<TaskMeta> {
        Box::new(batch.pool.meta_at(priority, *terms))
    }
}

impl<A, O, W: Work<A, O> + ?Sized> Items<A, O, W> {
    /// Puts an item in the deques and returns its position, if the batch has `runners` and nothing else needs doing.
    #[inline(always)]
    pub(super) fn push(&self, input: A, ticket: Ticket, runners: usize) -> Result<u64, Unadded<A>> {
        let Self { batch, deques, .. } = self;
        // A runner that leaves, a cancel and a shutdown each change what is read below, and then take this lock to look
        // for items. So either this thread sees their change, or they see this item.
        let mut latest = deques.lock_input();
        if ticket.route != Route::Deque || batch.runners() < runners || !batch.accepts_items() {
            return Err((input, ticket));
        }
        let position = batch.next_position(&mut latest);
        let item = Item { position, meta: ticket.meta, input: Some(input) };
        deques.push(&mut latest, item, || run_length::<Item<A>>(batch));
        Ok(position)
    }

    /// Like [`try_add`](Self::try_add), but an item that comes too late gets an error as its result.
    #[inline(never)]
    pub(super) fn add(&self, item: Unadded<A>, runners: usize) -> u64 {
        self.try_add(item, runners).unwrap_or_else(|late| self.fail(late, self.batch.refusal()))
    }

    /// Adds an item by any route and returns its position. The batch gets another runner too, unless it has `runners`.
    /// The item comes back if the batch has been cancelled or the pool is shut down.
    #[inline(never)]
    pub(super) fn try_add(&self, item: Unadded<A>, runners: usize) -> Result<u64, Unadded<A>> {
        let (Self { batch, deques, .. }, route) = (self, item.1.route);
        if batch.engine().ensure_first_worker().is_err() {
            return Ok(self.fail(item, SPAWN_FAILED));
        }
        let mut state = batch.lock();
        let needs_runner = route != Route::Line && batch.runners() < runners;
        if !batch.accepts_items() || needs_runner && !batch.add_runner(&mut state) {
            drop(state);
            batch.engine().announce_runner();
            return Err(item);
        }
        let mut latest = deques.lock_input();
        let position = batch.next_position(&mut latest);
        let item = Item { position, meta: item.1.meta, input: Some(item.0) };
        if route == Route::Line {
            // The line counts a single as submitted.
            state.counted += 1;
            drop((latest, state));
            self.submit_single(item);
            return Ok(position);
        }
        let entry = if route == Route::Joinable { self.set_aside(item) } else { item };
        deques.push(&mut latest, entry, || run_length::<Item<A>>(batch));
        drop((latest, state));
        if needs_runner {
            batch.engine().announce_runner();
        }
        Ok(position)
    }

    /// Gives an item a position, and an error as its result.
    fn fail(&self, (input, Ticket { meta, .. }): Unadded<A>, why: Removal) -> u64 {
        let position = self.batch.next_position(&mut self.deques.lock_input());
        self.batch.count(&mut self.batch.lock());
        self.remove_item(Item { position, meta, input: Some(input) }, why);
        position
    }
}
