//! Putting a batch's items into chunks. Each item can be claimed before the next is made, since its maker may
//! be waiting for what that item does.

use std::sync::Arc;
use std::time::Duration;

use super::crew::Crew;
use super::outlet::Part;
use super::slots::Slots;
use super::window::Window;
use super::work::Work;
use crate::engine::{Chunk, ChunkPlan};
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::{Span, TaskMeta, Terms};

/// The items of a chunk have one submit time, which is this exact.
const STAMP_ERROR: Duration = Duration::from_micros(50);

pub(super) struct Inlet<'w, A, O> {
    work: Arc<dyn Work<'w, A, O> + 'w>,
    open: Option<Open<'w, A, O>>,
    added: u64,
}

/// The newest chunk, which is the only one that can be added to.
struct Open<'w, A, O> {
    chunk: Arc<Chunk>,
    slots: Arc<Slots<'w, A, O>>,
    len: usize,
}

/// What must be known of an item before it is added. Finding it out runs user code.
pub(super) struct Ticket {
    priority: i32,
    terms: Terms,
    /// Its own, if it carries a context that the open chunk's items may lack.
    meta: Option<Box<TaskMeta>>,
    /// Whether it was made in the same span as the item before it.
    shares_span: bool,
    is_accepted: bool,
}

impl Ticket {
    #[inline(always)]
    pub(super) fn new(pool: &PoolRef, (priority, terms): (i32, Terms), shares_span: bool) -> Self {
        let has_context = pool.engine().callbacks().captures_context()
            || !shares_span && Span::current().is_some();
        let meta = has_context.then(|| Self::own_meta(pool, priority, terms));
        Self { priority, terms, meta, shares_span, is_accepted: pool.engine().accepts_tasks() }
    }

    #[inline(never)]
    fn own_meta(pool: &PoolRef, priority: i32, terms: Terms) -> Box<TaskMeta> {
        Box::new(pool.meta_at(priority, terms))
    }

    /// Gives the item a chunk of its own.
    pub(super) fn alone(self, pool: &PoolRef) -> Self {
        Self {
            meta: self.meta.or_else(|| Some(Self::own_meta(pool, self.priority, self.terms))),
            ..self
        }
    }

    #[inline]
    fn fits(&self, plan: &ChunkPlan, len: usize, pool: &PoolRef) -> bool {
        let TaskMeta { priority, submitted, span, .. } = &plan.meta;
        let is_timely = || submitted.is_some_and(|stamp| Moment::now() < stamp + STAMP_ERROR);
        len < plan.capacity
            && self.meta.is_none()
            && self.terms.is_none()
            && self.is_accepted
            && self.priority == *priority
            && (span.is_none() || self.shares_span)
            && (!pool.engine().needs_submit_time() || is_timely())
    }
}

/// What is left to do for an item that has been added, outside any lock.
#[must_use]
pub(super) struct Added<'w, A, O> {
    /// Its chunk, if no other item there could be claimed, and whether the pool let that be listed.
    revived: Option<(Arc<Chunk>, bool)>,
    /// The chunk before, whose meta has destructors.
    _closed: Option<Open<'w, A, O>>,
}

impl<A, O> Added<'_, A, O> {
    /// Tells those who wait for an item, and hires a runner if need be.
    #[inline]
    pub(super) fn publish(self, crew: &Crew) {
        let is_solo =
            self.revived.as_ref().is_some_and(|(chunk, _)| !chunk.plan().meta.terms.is_none());
        if let Some((chunk, is_listed)) = &self.revived {
            crew.engine().announce_chunk(crew.batch(), chunk, *is_listed);
        }
        if is_solo { crew.hire() } else { crew.top_up() }
    }
}

impl<'w, A: Send + 'w, O: Send + 'w> Inlet<'w, A, O> {
    pub(super) fn new(work: Arc<dyn Work<'w, A, O> + 'w>) -> Self {
        Self { work, open: None, added: 0 }
    }

    /// Adds an item. If that takes a new chunk, `window` says how many more may come, and `begun` gets it.
    #[inline]
    pub(super) fn add(
        &mut self,
        item: A,
        ticket: Ticket,
        crew: &Crew,
        window: impl FnOnce() -> (Window, usize),
        begun: impl FnOnce(Part<'w, O>),
    ) -> Added<'w, A, O> {
        let (is_accepted, mut _closed) = (ticket.is_accepted, None);
        if !self.open.as_ref().is_some_and(|it| ticket.fits(it.chunk.plan(), it.len, crew.pool())) {
            let open = self.begin_chunk(ticket, crew.pool(), window());
            begun(Part { chunk: Arc::clone(&open.chunk), results: open.slots.clone() });
            _closed = self.open.replace(open);
        }
        let Open { chunk, slots, len } = self.open.as_mut().expect("a chunk has been begun");
        crew.batch().count_item();
        slots.put(*len, item);
        (*len, self.added) = (*len + 1, self.added + 1);
        let list = || (Arc::clone(chunk), is_accepted && crew.batch().list(chunk));
        Added { revived: chunk.add().then(list), _closed }
    }

    #[inline(never)]
    fn begin_chunk(
        &self,
        ticket: Ticket,
        pool: &PoolRef,
        (window, left): (Window, usize),
    ) -> Open<'w, A, O> {
        let Ticket { priority, terms, meta, .. } = ticket;
        // Where something keeps cutting the chunks short, they are made no longer than they get.
        let expected = self.open.as_ref().map_or(usize::MAX, |last| 4 * last.len);
        let capacity = if terms.is_none() { window.chunk.min(expected).min(left) } else { 1 };
        let meta = meta.map_or_else(|| pool.meta_at(priority, terms), |meta| *meta);
        let (first, sharing, label) = (self.added, window.sharing, self.work.label());
        let slots = Arc::new(Slots::new(Arc::clone(&self.work), first, capacity));
        let plan = ChunkPlan { first, capacity, sharing, meta, label };
        Open { chunk: Arc::new(Chunk::new(plan, self.work.share(slots.clone()))), slots, len: 0 }
    }
}

impl<'w, A, O> Inlet<'w, A, O> {
    #[inline]
    pub(super) fn work(&self) -> &Arc<dyn Work<'w, A, O> + 'w> {
        &self.work
    }

    /// How many items there have been.
    #[inline]
    pub(super) fn added(&self) -> u64 {
        self.added
    }

    /// The newest item's.
    pub(super) fn chunk(&self) -> Option<&Arc<Chunk>> {
        self.open.as_ref().map(|open| &open.chunk)
    }
}
