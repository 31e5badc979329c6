//! A batch whose consumer drives it: read ahead, wait, and take a result.

use std::iter::{self, Fuse};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::feeder::{Feeder, Ticket};
use super::items::Item;
use super::results::{Collector, Order, Outboxes};
use super::source::{Batch, ErasedItems, LentItems};
use super::wait::{Helping, Wait};
use super::window::{self, Limit};
use super::work::Work;
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::{JoinError, OnCancel};

/// An input of unknown length is slow once one call of `next` has spent this long filling the window.
const SLOW_INPUT: Duration = Duration::from_millis(1);
/// A look at the clock costs as much as several items, so a quick input is timed in runs of this many.
const TIMED_RUN: u32 = 64;

/// How a stream differs from the others.
#[derive(Clone, Copy)]
pub(super) struct Manner {
    pub(super) order: Order,
    pub(super) limit: Limit,
    pub(super) helping: Helping,
    pub(super) deadline: Moment,
}

impl Manner {
    pub(super) fn streaming(order: Order) -> Self {
        Self { order, limit: Limit::Adaptive, helping: Helping::Eager, deadline: Moment::NEVER }
    }
}

/// It is given its input with each call, since a scope can own all but that.
pub(super) struct Stream<'w, A, O> {
    feeder: Feeder<'w, A, O>,
    collector: Collector<O>,
    manner: Manner,
    /// How long an item has lately taken to read.
    making: Duration,
    /// While results are ready, the window is refilled only once this few items are in flight. Working in runs keeps
    /// the consumer off the cache lines that the runners are on.
    low_water: usize,
    has_more: bool,
    /// Whether the consumer has been told that the batch was interrupted.
    is_cut_short: bool,
    _parent: Option<OnCancel<'static>>,
}

impl<'w, A: Send + 'w, O: Send + 'w> Stream<'w, A, O> {
    pub(super) fn new(
        pool: &PoolRef,
        work: impl Work<A, O> + 'w,
        manner: Manner,
        lend: impl FnOnce(ErasedItems<'w>) -> LentItems,
    ) -> Self {
        let batch = Batch::new(pool);
        let outboxes = Outboxes::new(manner.order, batch.max_threads());
        Self {
            feeder: Feeder::open(Arc::clone(&batch), work, Some(outboxes.clone()), lend).0,
            collector: Collector::new(outboxes),
            manner,
            making: Duration::MAX,
            low_water: usize::MAX,
            has_more: true,
            is_cut_short: false,
            _parent: batch.follow_running_task(),
        }
    }

    pub(super) fn set_window(&mut self, items: usize) {
        self.manner.limit = Limit::Exactly(items);
    }

    /// `None` at the end of the input, or at the deadline. An interrupted batch gives one `Cancelled` and ends.
    #[inline]
    pub(super) fn next(
        &mut self,
        input: &mut Fuse<impl Iterator<Item = A>>,
    ) -> Option<Result<O, JoinError>> {
        self.next_result(input).or_else(|| {
            let is_unfinished = self.has_more || self.in_flight() > 0;
            let is_news = is_unfinished && self.batch().is_interrupted() && !self.is_cut_short;
            is_news.then(|| (self.is_cut_short, self.low_water) = (true, usize::MAX))?;
            Some(Err(JoinError::Cancelled))
        })
    }

    #[inline]
    fn next_result(
        &mut self,
        input: &mut Fuse<impl Iterator<Item = A>>,
    ) -> Option<Result<O, JoinError>> {
        if self.in_flight() <= self.low_water || !self.collector.has_next() {
            self.advance(input);
        }
        self.collector.pop()
    }

    /// The next output, if it has been collected and the window needs no refill.
    #[inline]
    pub(super) fn next_at_hand(&mut self) -> Option<O> {
        let is_at_hand = self.in_flight() > self.low_water && self.collector.peek()?.is_ok();
        is_at_hand.then(|| self.collector.pop()?.ok())?
    }

    #[inline(never)]
    fn advance(&mut self, input: &mut Fuse<impl Iterator<Item = A>>) {
        let deadline = self.manner.deadline;
        while !self.batch().is_interrupted() {
            if self.has_more {
                self.fill(input);
            }
            let (size, in_flight) = (self.window(), self.in_flight());
            let Self { feeder, collector, manner, has_more, .. } = self;
            let batch = &feeder.items.batch;
            self.low_water = if *has_more { (size / 2).max(2 * batch.max_threads()) } else { 0 };
            if collector.has_next() || deadline.has_passed() {
                return;
            } else if in_flight == 0 && !*has_more {
                // So the figures are exact, and the function has been dropped, once the last result has been seen.
                batch.await_rest(deadline);
                return batch.close();
            } else if in_flight >= size || !*has_more {
                let wait = Wait { deadline, ..Wait::helping(&mut manner.helping) };
                batch.await_result(collector, *has_more, wait, || batch.is_interrupted());
            }
        }
    }

    fn window(&self) -> usize {
        let (yielded, bytes_each) =
            (self.collector.popped(), size_of::<Item<A>>().max(size_of::<O>()));
        match self.manner.limit {
            Limit::Exactly(size) => size.max(1),
            Limit::Narrow => window::narrow(self.batch()),
            Limit::Adaptive => window::adaptive(self.batch(), self.making, yielded, bytes_each),
        }
    }

    /// Reads until the window is full. It stops sooner at the deadline, or if the input is slow and there is a result.
    fn fill(&mut self, input: &mut Fuse<impl Iterator<Item = A>>) {
        let start = Moment::now();
        let mut now = start;
        self.batch().is_feeding.store(true, Relaxed);
        while self.has_more && now < self.manner.deadline {
            // An input that promises another item, as a collection does, is not expected to wait for it.
            let is_promised = input.size_hint().0 > 0;
            let room = self.window().saturating_sub(self.in_flight());
            if room == 0 || !is_promised && now > start + SLOW_INPUT && self.collector.has_next() {
                break;
            }
            let is_quick = is_promised && self.making < SLOW_INPUT / (4 * TIMED_RUN);
            let count = if is_quick { room.min(TIMED_RUN as usize) } else { 1 };
            self.has_more = self.read(input, count);
            let earlier = mem::replace(&mut now, Moment::now());
            self.making = window::estimate(self.making, now.since(earlier) / count as u32);
        }
        self.batch().is_feeding.store(false, Relaxed);
    }

    /// Adds `count` items, and returns `false` if the input ends first. Each item can start before the next is read,
    /// since the input may be waiting for what that item does.
    #[inline]
    fn read(&self, input: &mut Fuse<impl Iterator<Item = A>>, count: usize) -> bool {
        let batch = self.batch();
        // A consumer that is one of the pool's workers runs items itself, and leaves no thread for the last runner.
        let runners = (batch.max_threads() - usize::from(batch.is_on_worker())).max(1);
        let (needs_meta, type_path) =
            (Ticket::needs_meta(batch), self.feeder.items.work.type_path());
        let add = |input| {
            let class = self.feeder.items.work.class(&batch.pool, &input);
            let ticket = Ticket::new(batch, &class, type_path, needs_meta);
            self.feeder.add(input, ticket, runners).publish(batch);
        };
        input.take(count).map(add).count() == count
    }

    /// One result for each item. Those unfinished at the deadline, or at an interruption, are cancelled.
    pub(super) fn finish(mut self, input: impl Iterator<Item = A>) -> Vec<Result<O, JoinError>> {
        let (mut results, mut input) = (Vec::with_capacity(input.size_hint().0), input.fuse());
        results.extend(iter::from_fn(|| self.next_result(&mut input)));
        self.batch().close();
        let late = self.collector.drain().into_iter().chain(iter::repeat_with(|| None));
        let count = self.batch().added() as usize - results.len() + input.count();
        let error = || match self.batch().is_interrupted() {
            true => Err(JoinError::Cancelled),
            false => Err(JoinError::TimedOut),
        };
        results.extend(late.take(count).map(|it| it.unwrap_or_else(error)));
        results
    }
}

impl<A, O> Stream<'_, A, O> {
    #[inline]
    pub(super) fn batch(&self) -> &Arc<Batch> {
        &self.feeder.items.batch
    }

    #[inline]
    pub(super) fn in_flight(&self) -> usize {
        (self.batch().added() - self.collector.popped()) as usize
    }

    /// Bounds on how many results are to come, with `at_hand` that the caller has taken and not yet yielded.
    pub(super) fn size_hint(
        &self,
        input: &impl Iterator,
        at_hand: usize,
    ) -> (usize, Option<usize>) {
        let ((least, most), in_flight) = (input.size_hint(), self.in_flight() + at_hand);
        (least.saturating_add(in_flight), most.and_then(|most| most.checked_add(in_flight)))
    }
}

impl<A, O> Drop for Stream<'_, A, O> {
    fn drop(&mut self) {
        self.batch().close();
        for (position, result) in (self.collector.popped()..).zip(self.collector.drain()) {
            if let Some(result) = result {
                self.feeder.items.discard(position, result);
            }
        }
    }
}
