//! A batch whose consumer drives it: read ahead, wait, and take a result.

use std::iter::{self, Fuse};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::feeder::{Route, Ticket};
use super::items::{DynItems, Item, Items};
use super::results::{Collector, Order, Outboxes};
use super::signal::News;
use super::source::{Batch, ErasedItems, LentItems};
use super::wait::Wait;
use super::window;
use super::work::Work;
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::{JoinError, OnCancel};

/// An input of unknown length is slow once one call of `next` has spent this long filling the window.
const SLOW_INPUT: Duration = Duration::from_millis(1);
/// A look at the clock costs as much as several items, so a quick input is timed in runs of this many.
const TIMED_RUN: u32 = 64;

/// Each call is given the input iterator. A scope must be able to drop a forgotten map's `Stream`, and the iterator
/// need not live as long as the scope.
pub(super) struct Stream<'w, A, O> {
    items: Arc<DynItems<'w, A, O>>,
    collector: Collector<O>,
    /// How many items may have been read and not yet yielded. `None` for the [default](window::adaptive).
    pub(super) window: Option<usize>,
    /// How the consumer waits for a result, and the batch's deadline.
    pub(super) wait: Wait,
    /// How long an item has lately taken to read.
    making: Duration,
    /// While results are ready, the window is refilled only once this many have been yielded, which leaves it half
    /// full. Working in long stretches keeps the consumer off the cache lines that the runners are on.
    refill_at: u64,
    has_more: bool,
    /// Whether the consumer has been told that the batch was interrupted.
    is_cut_short: bool,
    _parent: Option<OnCancel<'static>>,
}

impl<'w, A: Send + 'w, O: Send + 'w> Stream<'w, A, O> {
    pub(super) fn new(
        pool: &PoolRef,
        work: impl Work<A, O> + 'w,
        order: Order,
        lend: impl FnOnce(ErasedItems<'w>) -> LentItems,
    ) -> Self {
        let batch = Batch::new(pool);
        let outboxes = Outboxes::new(order, batch.shares);
        Self {
            items: Items::open(Arc::clone(&batch), work, Some(outboxes.clone()), lend),
            collector: Collector::new(outboxes),
            window: None,
            wait: Wait::EAGER,
            making: Duration::MAX,
            refill_at: 0,
            has_more: true,
            is_cut_short: false,
            _parent: batch.follow_running_task(),
        }
    }

    /// `None` at the end of the input, or at the deadline. An interrupted batch gives one `Cancelled` and ends.
    #[inline]
    pub(super) fn next(
        &mut self,
        input: &mut Fuse<impl Iterator<Item = A>>,
    ) -> Option<Result<O, JoinError>> {
        self.next_result(input).or_else(|| self.interruption().map(Err))
    }

    #[cold]
    fn interruption(&mut self) -> Option<JoinError> {
        let is_unfinished = self.has_more || self.in_flight() > 0;
        let is_news = is_unfinished && self.batch().is_interrupted() && !self.is_cut_short;
        is_news.then(|| (self.is_cut_short, self.refill_at) = (true, 0))?;
        Some(JoinError::Cancelled)
    }

    #[inline(always)]
    fn next_result(
        &mut self,
        input: &mut Fuse<impl Iterator<Item = A>>,
    ) -> Option<Result<O, JoinError>> {
        if self.collector.popped() >= self.refill_at || !self.collector.has_next() {
            self.advance(input);
        }
        self.collector.pop()
    }

    /// The next outputs, as far as they have been collected and the window needs no refill.
    #[inline]
    pub(super) fn outputs_at_hand(&mut self) -> impl Iterator<Item = O> {
        let Self { collector, refill_at, .. } = self;
        let results = collector.at_hand().iter().zip(collector.popped()..*refill_at);
        let count = results.take_while(|(result, _)| result.is_ok()).count();
        (0..count).map(|_| collector.pop().and_then(Result::ok).expect("it was counted"))
    }

    #[inline(never)]
    fn advance(&mut self, input: &mut Fuse<impl Iterator<Item = A>>) {
        let deadline = self.wait.deadline;
        while !self.batch().is_interrupted() {
            if self.has_more {
                self.fill(input);
            }
            let (size, in_flight) = (self.window(), self.in_flight());
            let Self { items, collector, wait, has_more, .. } = self;
            let batch = &items.batch;
            let low_water = if *has_more { (size / 2).max(2 * batch.max_threads()) } else { 0 };
            self.refill_at = batch.added().saturating_sub(low_water as u64);
            if collector.has_next() || deadline.has_passed() {
                return;
            } else if in_flight == 0 && !*has_more {
                // Once the consumer sees the end, the pool's figures are exact and the function has been dropped.
                batch.await_rest(deadline);
                return batch.close();
            } else if in_flight >= size || !*has_more {
                batch.await_result(collector, *has_more, *wait, || batch.is_interrupted());
            }
        }
    }

    fn window(&self) -> usize {
        let bytes_each = size_of::<Item<A>>().max(size_of::<O>());
        let default =
            || window::adaptive(self.batch(), self.making, self.collector.popped(), bytes_each);
        self.window.unwrap_or_else(default).max(1)
    }

    /// Reads until the window is full. It stops sooner at the deadline, or if the input is slow and there is a result.
    fn fill(&mut self, input: &mut Fuse<impl Iterator<Item = A>>) {
        let start = Moment::now();
        let mut now = start;
        self.batch().is_feeding.store(true, Relaxed);
        while self.has_more && now < self.wait.deadline {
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
        let (needs_meta, type_path) = (Ticket::needs_meta(batch), self.items.work.type_path());
        for _ in 0..count {
            let Some(input) = input.next() else { return false };
            let class = self.items.work.class(&batch.pool, &input);
            let ticket = Ticket::new(batch, &class, type_path, needs_meta, Route::Deque);
            if let Err(item) = self.items.push(input, ticket, runners) {
                self.items.add(item, runners);
            }
            batch.notify(News::Added);
        }
        true
    }

    /// One result for each item. Those unfinished at the deadline, or at an interruption, are cancelled.
    pub(super) fn finish(mut self, input: impl Iterator<Item = A>) -> Vec<Result<O, JoinError>> {
        let (mut results, mut input) = (Vec::with_capacity(input.size_hint().0), input.fuse());
        results.extend(iter::from_fn(|| self.next_result(&mut input)));
        self.batch().close();
        let error = || match self.batch().is_interrupted() {
            true => Err(JoinError::Cancelled),
            false => Err(JoinError::TimedOut),
        };
        results.resize_with(self.batch().added() as usize + input.count(), error);
        self.collector.drain().for_each(|(position, result)| results[position as usize] = result);
        results
    }
}

impl<A, O> Stream<'_, A, O> {
    #[inline]
    pub(super) fn batch(&self) -> &Arc<Batch> {
        &self.items.batch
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
        self.collector.drain().for_each(|(position, result)| self.items.discard(position, result));
    }
}
