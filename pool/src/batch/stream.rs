//! A batch as its consumer drives it: read ahead, wait, and take a result.

use std::iter::repeat_with;
use std::sync::Arc;
use std::time::Duration;

use super::crew::{Crew, Helping};
use super::feed::Feed;
use super::results::InFlight;
use super::window::Limit;
use super::work::Work;
use crate::engine::Order;
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::JoinError;

/// A consumer that sleeps until many results have come is this late, at worst, for the first. A shorter
/// sleep would end before the kernel's next tick, which costs setting the machine's timer twice.
const LONGEST_DOZE: Duration = Duration::from_millis(5);
/// Fewer results than this are not worth that.
const LEAST_DOZE: usize = 8;

/// How a batch differs from the others.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) order: Order,
    pub(super) limit: Limit,
    pub(super) helping: Helping,
    pub(super) deadline: Moment,
}

impl Terms {
    pub(super) fn streaming(order: Order) -> Self {
        Self { order, limit: Limit::Adaptive, helping: Helping::Eager, deadline: Moment::NEVER }
    }
}

pub(super) struct Stream<I: Iterator, O> {
    feed: Feed<I, O>,
    items: InFlight<I::Item, O>,
    crew: Crew,
    deadline: Moment,
    /// The window's, as of the last fill.
    low_water: usize,
    is_closed: bool,
}

impl<I: Iterator<Item: Send + 'static>, O: Send + 'static> Stream<I, O> {
    pub(super) fn new(
        pool: &PoolRef,
        input: I,
        work: impl Work<I::Item, O> + 'static,
        terms: Terms,
    ) -> Self {
        Self {
            feed: Feed::new(input, Arc::new(work), terms.limit),
            items: InFlight::new(terms.order),
            crew: Crew::new(pool, terms.order, terms.helping),
            deadline: terms.deadline,
            low_water: usize::MAX,
            is_closed: false,
        }
    }

    pub(super) fn set_window(&mut self, items: usize) {
        self.feed.limit = Limit::Exactly(items);
    }

    /// `None` at the end of the input, or at the deadline.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Result<O, JoinError>> {
        let is_stocked = self.items.len() > self.low_water && self.items.gather();
        if !is_stocked {
            self.advance();
        }
        self.items.pop()
    }

    #[inline(never)]
    fn advance(&mut self) {
        let mut may_doze = true;
        while !self.is_closed {
            if !self.feed.has_ended() {
                self.feed.fill(&mut self.crew, &mut self.items, self.deadline);
            }
            let window = self.feed.window(&self.crew, &self.items);
            self.low_water = if self.feed.has_ended() { 0 } else { window.low_water };
            if self.items.gather() || self.deadline.has_passed() {
                return;
            } else if self.items.len() == 0 && self.feed.has_ended() {
                return self.close();
            }

            let Self { items, crew, deadline, .. } = self;
            // What keeps the runners busy while this thread wakes.
            let reserve = (items.len() / 8).max(2 * window.threads).min(items.len() / 2);
            let spare = items.len() - if self.feed.has_ended() { 0 } else { reserve };
            let is_own = crew.engine().id().owns_current_thread();
            let count = Some(spare.min(window.doze)).filter(|&count| count >= LEAST_DOZE);
            let count = count.filter(|_| std::mem::take(&mut may_doze) && !is_own);
            let (watch, until) = match count.and_then(|count| items.milestone(count)) {
                Some(milestone) => (milestone, Moment::after(LONGEST_DOZE).min(*deadline)),
                None => (items.next_result(), *deadline),
            };
            crew.wait(watch, (until, *deadline), || items.has_come(watch));
        }
    }

    /// One result for each item. Those unfinished at the deadline are cancelled.
    pub(super) fn finish(mut self) -> Vec<Result<O, JoinError>> {
        let mut results = Vec::with_capacity(self.size_hint().0);
        results.extend(std::iter::from_fn(|| self.next()));
        self.close();
        results.extend(
            self.items.drain().into_iter().map(|late| late.unwrap_or(Err(JoinError::TimedOut))),
        );
        results.extend(repeat_with(|| Err(JoinError::TimedOut)).take(self.feed.drop_rest()));
        results
    }

    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        self.feed.size_hint(self.items.len())
    }
}

impl<I: Iterator, O> Stream<I, O> {
    pub(super) fn in_flight(&self) -> usize {
        self.items.len()
    }

    fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.crew.dismiss();
            if self.items.len() == 0 {
                self.crew.await_departure(self.deadline);
            }
        }
    }
}

impl<I: Iterator, O> Drop for Stream<I, O> {
    fn drop(&mut self) {
        self.close();
        // A runner may outlive this, and with it a chunk.
        drop(self.items.drain());
    }
}
