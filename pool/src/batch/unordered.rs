//! Results in the order that they come.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;
use std::iter::{self, FusedIterator, repeat_with};
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::feed::{Feed, Output};
use crate::engine::Need;
use crate::pool::{Handle, PoolRef};
use crate::sync::{Injector, Moment, WaitList};
use crate::task::{JoinError, Task};

/// The results of [`Executor::map_unordered`](crate::Executor::map_unordered), as they come.
///
/// Each call of `next` submits what fits in the window, so an endless input takes constant memory.
/// Dropping it cancels the tasks in flight.
#[must_use = "nothing is submitted until it is iterated"]
pub struct MapUnordered<I: Iterator<Item: Task>> {
    feed: Feed<I>,
    slots: Vec<Slot<Output<I>>>,
    free_slots: Vec<usize>,
    submitted: u64,
    /// The slots whose tasks may not have started, oldest first. One may have been reused since.
    order: VecDeque<usize>,
    inbox: Arc<Inbox>,
}

struct Slot<O> {
    handle: Option<Handle<O>>,
    /// The task's position in the input.
    serial: u64,
    /// Posts this slot's index.
    waker: Waker,
}

/// The indexes of slots whose tasks may have finished. An index can come twice.
struct Inbox {
    posted: Injector<usize>,
    reader: WaitList<()>,
}

struct Poster(Arc<Inbox>, usize);

impl Wake for Poster {
    fn wake(self: Arc<Self>) {
        self.0.posted.push(self.1);
        self.0.reader.take_all().into_iter().for_each(Waker::wake);
    }
}

impl Inbox {
    fn has_post(&self) -> bool {
        !self.posted.is_empty()
    }

    fn take(&self) -> Option<usize> {
        repeat_with(|| self.posted.steal()).find(|steal| !steal.is_retry())?.success()
    }
}

impl<I: Iterator<Item: Task>> MapUnordered<I> {
    pub(crate) fn new(pool: &PoolRef, tasks: I, deadline: Moment) -> Self {
        let inbox = Inbox { posted: Injector::new(), reader: WaitList::default() };
        let feed = Feed::new(pool, tasks, deadline);
        Self {
            feed,
            slots: Vec::new(),
            free_slots: Vec::new(),
            submitted: 0,
            order: VecDeque::new(),
            inbox: inbox.into(),
        }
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

    pub(super) fn has_run_out_of_time(&self) -> bool {
        self.feed.deadline.has_passed()
    }

    fn in_flight(&self) -> usize {
        self.slots.len() - self.free_slots.len()
    }

    fn fill_window(&mut self) {
        self.feed.begin_run();
        for _ in self.in_flight()..self.feed.window() {
            let mut registration = self.inbox.reader.registration(());
            let submitted = self.feed.submit_next(|waker| {
                if let Some(waker) = waker {
                    registration.renew(waker);
                }
                self.inbox.has_post()
            });
            drop(registration);
            let Some(handle) = submitted else { break };
            self.track(handle);
        }
    }

    fn track(&mut self, mut handle: Handle<Output<I>>) {
        let index = self.free_slots.pop().unwrap_or_else(|| {
            let waker = Arc::new(Poster(Arc::clone(&self.inbox), self.slots.len())).into();
            self.slots.push(Slot { handle: None, serial: 0, waker });
            self.slots.len() - 1
        });
        let slot = &mut self.slots[index];
        if handle.watch(&slot.waker) {
            self.inbox.posted.push(index);
        }
        self.submitted += 1;
        (slot.handle, slot.serial) = (Some(handle), self.submitted);
        self.order.push_back(index);
        // Dropping the entries of tasks that were yielded keeps an endless input in constant memory.
        if self.order.len() > 2 * self.slots.len() {
            self.order = VecDeque::from_iter(0..self.slots.len());
            self.order.make_contiguous().sort_by_key(|&index| self.slots[index].serial);
        }
    }

    /// On the pool's own worker, runs the oldest task that has not started, and returns whether
    /// there was one.
    fn run_one_here(&mut self) -> bool {
        if self.feed.deadline != Moment::NEVER
            || !self.feed.pool.engine().id().owns_current_thread()
        {
            return false;
        }
        let mut oldest_first = iter::from_fn(|| self.order.pop_front());
        oldest_first
            .any(|index| self.slots[index].handle.as_ref().is_some_and(Handle::run_if_unstarted))
    }

    /// Returns whether there may be a result.
    fn await_post(&self) -> bool {
        let mut registration = self.inbox.reader.registration(());
        self.feed.pool.engine().block_until(Need::Result, self.feed.deadline, |waker| {
            waker.map(|waker| registration.renew(waker));
            self.inbox.has_post()
        })
    }
}

impl<I: Iterator<Item: Task>> Iterator for MapUnordered<I> {
    type Item = Result<Output<I>, JoinError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.fill_window();
            if let Some(index) = self.inbox.take() {
                if let Some(handle) =
                    self.slots[index].handle.take_if(|handle| handle.is_finished())
                {
                    self.free_slots.push(index);
                    return Some(handle.join());
                }
            } else if self.in_flight() == 0 || !(self.run_one_here() || self.await_post()) {
                return None;
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.feed.size_hint(self.in_flight())
    }
}

impl<I: Iterator<Item: Task>> FusedIterator for MapUnordered<I> {}

impl<I: Iterator<Item: Task>> Drop for MapUnordered<I> {
    fn drop(&mut self) {
        // Newest first, or a worker that a cancel frees would start a task that is next to go.
        self.slots.sort_by_key(|slot| Reverse(slot.serial));
    }
}

impl<I: Iterator<Item: Task>> fmt::Debug for MapUnordered<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapUnordered").field("in_flight", &self.in_flight()).finish_non_exhaustive()
    }
}
