//! The way from a batch's runners to its consumer.
//!
//! A runner puts each result in an *outbox* at once, as its next item may block. The consumer empties a whole outbox
//! in one step, and puts the results in order on its own thread.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicU64, SpinLock};
use crate::task::JoinError;

/// The consumer looks in every outbox, so on a larger pool several runners use each.
const MOST_OUTBOXES: usize = 32;

/// The order in which a batch's consumer takes results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    OfInput,
    OfCompletion,
}

/// Results, each with its rank in the batch's [`Order`].
type Ranked<O> = Vec<(u64, Result<O, JoinError>)>;

pub(super) struct Outboxes<O> {
    order: Order,
    /// The rank of a result that ends now, under `Order::OfCompletion`. It orders no other memory.
    clock: CachePadded<AtomicU64>,
    outboxes: Box<[CachePadded<SpinLock<Ranked<O>>>]>,
}

impl<O> Outboxes<O> {
    pub(super) fn new(order: Order, threads: usize) -> Arc<Self> {
        let count = threads.next_power_of_two().min(MOST_OUTBOXES);
        let outboxes = (0..count).map(|_| CachePadded::default()).collect();
        Arc::new(Self { order, clock: CachePadded::default(), outboxes })
    }

    /// `share` is the index of the runner's share.
    #[inline(always)]
    pub(super) fn push(&self, share: usize, position: u64, result: Result<O, JoinError>) {
        let rank = if self.order == Order::OfInput { position } else { self.clock.load(Relaxed) };
        self.outboxes[share & (self.outboxes.len() - 1)].lock_ahead().push((rank, result));
    }

    /// Ranks later results after the earlier ones. A runner calls this for each steal, so slow items get their exact
    /// order of completion, and quick ones do not contend for the clock.
    pub(super) fn tick(&self) {
        if self.order == Order::OfCompletion {
            self.clock.fetch_add(1, Relaxed);
        }
    }

    /// Moves every result to `into`.
    pub(super) fn take(&self, into: &mut Ranked<O>) {
        self.outboxes.iter().for_each(|outbox| into.append(&mut outbox.lock_ahead()));
    }
}

/// The consumer's end.
pub(super) struct Collector<O> {
    outboxes: Arc<Outboxes<O>>,
    /// Empty between calls, and kept for its memory.
    scratch: Ranked<O>,
    /// The next results in order, with `None` for an item that has not ended though a later one has.
    ready: VecDeque<Option<Result<O, JoinError>>>,
    popped: u64,
    /// What `popped` was when the consumer last began to wait.
    awaited: Option<u64>,
}

impl<O> Collector<O> {
    pub(super) fn new(outboxes: Arc<Outboxes<O>>) -> Self {
        Self { outboxes, scratch: Vec::new(), ready: VecDeque::new(), popped: 0, awaited: None }
    }

    /// How many results have been popped.
    #[inline]
    pub(super) fn popped(&self) -> u64 {
        self.popped
    }

    /// Whether [`pop`](Self::pop) has a result. If it has none, this first empties the outboxes.
    #[inline]
    pub(super) fn has_next(&mut self) -> bool {
        self.peek().is_some() || self.has_reached(1)
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<&Result<O, JoinError>> {
        self.ready.front()?.as_ref()
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Result<O, JoinError>> {
        self.peek()?;
        self.popped += 1;
        self.ready.pop_front()?
    }

    /// Returns whether this is the consumer's first wait for the next result.
    pub(super) fn begin_wait(&mut self) -> bool {
        self.awaited.replace(self.popped) != Some(self.popped)
    }

    /// Whether the results reach as far as the one that is `count` ahead. In the order of the input, some before that
    /// may be missing, though never the only one that was asked for.
    pub(super) fn has_reached(&mut self, count: usize) -> bool {
        self.gather();
        if count == 1 { self.peek().is_some() } else { self.ready.len() >= count }
    }

    /// The lowest position that an item can have if its result is to be [`count` ahead](Self::has_reached).
    pub(super) fn position_ahead(&self, count: usize) -> u64 {
        match (self.outboxes.order, count) {
            (Order::OfCompletion, 1) => 0,
            _ => self.popped + count as u64 - 1,
        }
    }

    /// Takes every result that has come. In the order of the input, a gap gives `None`.
    pub(super) fn drain(&mut self) -> VecDeque<Option<Result<O, JoinError>>> {
        self.gather();
        self.popped += self.ready.len() as u64;
        mem::take(&mut self.ready)
    }

    fn gather(&mut self) {
        let Self { outboxes, scratch, ready, popped, .. } = self;
        outboxes.take(scratch);
        if outboxes.order == Order::OfCompletion {
            scratch.sort_by_key(|&(rank, _)| rank);
            return ready.extend(scratch.drain(..).map(|(_, result)| Some(result)));
        }
        let end = scratch.iter().map(|&(position, _)| position + 1).max().unwrap_or(*popped);
        ready.resize_with(ready.len().max((end - *popped) as usize), || None);
        for (position, result) in scratch.drain(..) {
            ready[(position - *popped) as usize] = Some(result);
        }
    }
}
