//! Reading a batch's input into chunks. Each item can be claimed before the next is read, since the input
//! may be waiting for what that item does.

use std::iter::Fuse;
use std::sync::Arc;
use std::time::Duration;

use super::crew::Crew;
use super::results::InFlight;
use super::window::{Limit, Measures, Window};
use super::work::{Slots, Work};
use crate::engine::{Chunk, ChunkPlan, estimate};
use crate::sync::Moment;
use crate::task::{JoinError, RejectReason, Removal, Span};

/// An input of unknown length is slow once one call of `next` has spent this long filling the window.
const SLOW_INPUT: Duration = Duration::from_millis(1);
/// A look at the clock costs as much as an item, so a quick input is timed in runs of this many.
const TIMED_RUN: u32 = 32;
/// The items of a chunk have one submit time, which is this exact.
const STAMP_ERROR: Duration = Duration::from_micros(50);

pub(super) struct Feed<I: Iterator, O> {
    input: Fuse<I>,
    has_ended: bool,
    work: Arc<dyn Work<I::Item, O>>,
    pub(super) limit: Limit,
    /// How long an item has lately taken to read.
    making: Duration,
}

impl<I: Iterator<Item: Send + 'static>, O: Send + 'static> Feed<I, O> {
    pub(super) fn new(input: I, work: Arc<dyn Work<I::Item, O>>, limit: Limit) -> Self {
        Self { input: input.fuse(), has_ended: false, work, limit, making: Duration::MAX }
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn window(&self, crew: &Crew, items: &InFlight<I::Item, O>) -> Window {
        let (making, running, yielded) = (self.making, crew.batch().item_time(), items.popped());
        let bytes_each = Slots::<I::Item, O>::BYTES_EACH;
        Window::new(self.limit, crew.engine(), Measures { making, running, yielded, bytes_each })
    }

    /// Reads until the window is full. It stops sooner at the deadline, if the batch can get no runner, or
    /// if the input is slow and there is a result.
    pub(super) fn fill(
        &mut self,
        crew: &mut Crew,
        items: &mut InFlight<I::Item, O>,
        deadline: Moment,
    ) {
        let (mut window, start) = (self.window(crew, items), Moment::now());
        let (mut now, mut untimed) = (start, 0);
        let is_timed = crew.engine().needs_submit_time();
        let has_span = items.last().is_some_and(|(plan, _)| plan.meta.span.is_some());
        let mut may_append = !has_span && Span::current().is_none();
        crew.batch().set_feeding(true);
        crew.top_up(window.threads);
        while items.len() < window.size && now < deadline && !crew.is_stranded() {
            // An input that promises another item, as a collection does, is not expected to wait for it.
            let is_promised = self.input.size_hint().0 > 0;
            if !is_promised && now > start + SLOW_INPUT && items.gather() {
                break;
            }
            let Some(item) = self.input.next() else {
                self.has_ended = true;
                break;
            };
            untimed += 1;
            let is_quick = self.making < SLOW_INPUT / (8 * TIMED_RUN);
            if untimed == TIMED_RUN || !is_promised || !is_quick || is_timed {
                let earlier = std::mem::replace(&mut now, Moment::now());
                self.making = estimate(self.making, now.since(earlier) / untimed);
                if untimed == TIMED_RUN || !is_quick || items.added() % u64::from(TIMED_RUN) == 0 {
                    window = self.window(crew, items);
                }
                untimed = 0;
            }
            let stamp = items.last().and_then(|(plan, _)| plan.meta.submitted);
            may_append &= !is_timed || stamp.is_some_and(|stamp| now < stamp + STAMP_ERROR);
            self.add(item, std::mem::replace(&mut may_append, true), &window, crew, items);
            crew.top_up(window.threads);
        }
        crew.batch().set_feeding(false);
    }

    #[inline]
    fn add(
        &self,
        item: I::Item,
        may_append: bool,
        window: &Window,
        crew: &Crew,
        items: &mut InFlight<I::Item, O>,
    ) {
        let (engine, batch) = (crew.engine(), crew.batch());
        let priority = crew.pool().priority_or(|| self.work.priority(&item));
        let is_accepted = engine.accepts_tasks();
        let may_share = is_accepted && !engine.callbacks().captures_context();
        let fits =
            |(plan, len): (&ChunkPlan, _)| len < plan.capacity && plan.meta.priority == priority;
        if !(may_append && may_share && items.last().is_some_and(fits)) {
            self.begin_chunk(priority, window, crew, items);
        }
        batch.count_item();
        if let Some(chunk) = items.add(item) {
            if !(is_accepted && batch.list(chunk.clone())) {
                let why = Removal::Refused(RejectReason::ShutDown);
                engine.remove_items(batch, &**chunk, why, || JoinError::ShutDown);
            } else if engine.is_prioritized() {
                engine.promote_runner(batch, priority);
            }
        }
    }

    #[inline(never)]
    fn begin_chunk(
        &self,
        priority: i32,
        window: &Window,
        crew: &Crew,
        items: &mut InFlight<I::Item, O>,
    ) {
        // Where something keeps cutting the chunks short, they are made no longer than they get.
        let expected = match items.last() {
            Some((_, len)) => 4 * len,
            None => usize::MAX,
        };
        let left = self.input.size_hint().1.map_or(usize::MAX, |most| most.saturating_add(1));
        let (capacity, meta) =
            (window.chunk.min(expected).min(left), crew.pool().meta_at(priority));
        let (first, sharing, label) = (items.added(), window.sharing, self.work.label());
        let plan = ChunkPlan { first, capacity, sharing, meta, label };
        items.begin_chunk(Arc::new(Chunk::new(plan, Slots::new(Arc::clone(&self.work), capacity))));
    }

    /// Drops the items that were never read, and returns how many they were.
    pub(super) fn drop_rest(&mut self) -> usize {
        self.input.by_ref().count()
    }

    /// Bounds on how many results are to come.
    pub(super) fn size_hint(&self, in_flight: usize) -> (usize, Option<usize>) {
        let (least, most) = self.input.size_hint();
        (least.saturating_add(in_flight), most.and_then(|most| most.checked_add(in_flight)))
    }
}
