//! Results in the order of the input.

use std::collections::VecDeque;
use std::fmt;
use std::iter::{FusedIterator, repeat_with};

use super::feed::{Feed, Output};
use crate::pool::{Handle, PoolRef};
use crate::sync::Moment;
use crate::task::{JoinError, Task};

/// The results of [`Executor::map`](crate::Executor::map), in the order of the input.
///
/// Each call of `next` submits what fits in the window, so an endless input takes constant memory.
/// Dropping it cancels the tasks in flight.
#[must_use = "nothing is submitted until it is iterated"]
pub struct Map<I: Iterator<Item: Task>> {
    feed: Feed<I>,
    in_flight: VecDeque<Handle<Output<I>>>,
}

impl<I: Iterator<Item: Task>> Map<I> {
    pub(crate) fn new(pool: &PoolRef, tasks: I, deadline: Moment) -> Self {
        Self { feed: Feed::new(pool, tasks, deadline), in_flight: VecDeque::new() }
    }

    /// How many tasks may be submitted and not yet yielded, at least 1. The default is twice the
    /// pool's `max`, and at least 64 unless the pool has a `queue_timeout`.
    ///
    /// The input is read on this thread, ahead of the results. If its next item may depend on a
    /// result, as a channel's may, use a window of 1.
    pub fn window(mut self, tasks: usize) -> Self {
        self.feed.set_window(tasks);
        self
    }

    /// While results are ready, the window is refilled by halves. Submitting and collecting in runs
    /// keeps this thread off the cache lines that the workers are on.
    fn room_to_fill(&self) -> usize {
        let room = self.feed.window().saturating_sub(self.in_flight.len());
        let is_well_stocked = self.in_flight.len() > room.max(2 * self.feed.threads());
        if is_well_stocked && self.in_flight.front().is_some_and(Handle::is_finished) {
            0
        } else {
            room
        }
    }

    /// One result for each task. Those unfinished at the deadline are cancelled.
    pub(super) fn finish(mut self) -> Vec<Result<Output<I>, JoinError>> {
        let mut results = Vec::from_iter(&mut self);
        // Newest first, as in `drop`.
        let late = self.in_flight.drain(..).rev().map(|handle| {
            if handle.is_finished() { handle.join() } else { Err(JoinError::TimedOut) }
        });
        results.extend(Vec::from_iter(late).into_iter().rev());
        results.extend(repeat_with(|| Err(JoinError::TimedOut)).take(self.feed.drop_rest()));
        results
    }
}

impl<I: Iterator<Item: Task>> Iterator for Map<I> {
    type Item = Result<Output<I>, JoinError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.feed.begin_run();
        for _ in 0..self.room_to_fill() {
            let submitted =
                self.feed.submit_next(|waker| match (self.in_flight.front_mut(), waker) {
                    (Some(oldest), Some(waker)) => oldest.watch(waker),
                    (oldest, _) => oldest.is_some_and(|oldest| oldest.is_finished()),
                });
            let Some(handle) = submitted else { break };
            self.in_flight.push_back(handle);
        }
        let (oldest, deadline) = (self.in_flight.front()?, self.feed.deadline);
        let is_ready = deadline == Moment::NEVER || oldest.wait_until(deadline);
        is_ready.then(|| self.in_flight.pop_front())?.map(Handle::join)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.feed.size_hint(self.in_flight.len())
    }
}

impl<I: Iterator<Item: Task>> FusedIterator for Map<I> {}

impl<I: Iterator<Item: Task>> Drop for Map<I> {
    fn drop(&mut self) {
        // Newest first, or a worker that a cancel frees would start a task that is next to go.
        self.in_flight.drain(..).rev().for_each(drop);
    }
}

impl<I: Iterator<Item: Task>> fmt::Debug for Map<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("in_flight", &self.in_flight.len()).finish_non_exhaustive()
    }
}
