//! The items in flight, as the batch's consumer sees them: its chunks, and the results taken from them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::work::Slots;
use crate::engine::{Chunk, ChunkPlan, Order, Watch};
use crate::task::JoinError;

pub(super) type TypedChunk<A, O> = Arc<Chunk<Slots<A, O>>>;

pub(super) struct InFlight<A, O> {
    order: Order,
    /// Oldest first. Only the last can be added to.
    chunks: VecDeque<Tracked<A, O>>,
    ready: VecDeque<Result<O, JoinError>>,
    /// How many items have been added, and how many results have been popped.
    added: u64,
    popped: u64,
}

struct Tracked<A, O> {
    chunk: TypedChunk<A, O>,
    len: usize,
    /// The results before this have been taken, apart from those of the `stragglers`.
    next: usize,
    stragglers: Vec<usize>,
}

impl<A, O> Tracked<A, O> {
    fn is_drained(&self) -> bool {
        self.next == self.len && self.stragglers.is_empty()
    }

    /// The items that have been claimed, and whose results have not been taken.
    fn started(&self) -> impl Iterator<Item = usize> {
        self.stragglers.iter().copied().chain(self.next..self.chunk.unclaimed().start)
    }
}

impl<A, O> InFlight<A, O> {
    pub(super) fn new(order: Order) -> Self {
        Self { order, chunks: VecDeque::new(), ready: VecDeque::new(), added: 0, popped: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        (self.added - self.popped) as usize
    }

    #[inline]
    pub(super) fn added(&self) -> u64 {
        self.added
    }

    pub(super) fn popped(&self) -> u64 {
        self.popped
    }

    /// The newest chunk, and how many items it has.
    #[inline]
    pub(super) fn last(&self) -> Option<(&ChunkPlan, usize)> {
        self.chunks.back().map(|last| (last.chunk.plan(), last.len))
    }

    pub(super) fn begin_chunk(&mut self, chunk: TypedChunk<A, O>) {
        self.chunks.push_back(Tracked { chunk, len: 0, next: 0, stragglers: Vec::new() });
    }

    /// Adds an item to the newest chunk, which has room. Returns that if it needs listing.
    #[inline]
    pub(super) fn add(&mut self, item: A) -> Option<&TypedChunk<A, O>> {
        let last = self.chunks.back_mut().expect("a chunk has been begun");
        last.chunk.items().put(last.len, item);
        (last.len, self.added) = (last.len + 1, self.added + 1);
        last.chunk.add().then_some(&last.chunk)
    }

    /// Whether [`pop`](Self::pop) has a result. It first takes all that have come, if it has none.
    #[inline]
    pub(super) fn gather(&mut self) -> bool {
        if self.ready.is_empty() {
            match self.order {
                Order::OfInput => self.gather_in_order(),
                Order::OfCompletion => self.gather_by_rank(),
            }
        }
        !self.ready.is_empty()
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Result<O, JoinError>> {
        self.ready.pop_front().inspect(|_| self.popped += 1)
    }

    fn gather_in_order(&mut self) {
        while let Some(Tracked { chunk, len, next, .. }) = self.chunks.front_mut() {
            while next < len && chunk.rank(*next).is_some() {
                self.ready.push_back(chunk.items().take_result(*next));
                *next += 1;
            }
            if next < len || self.chunks.len() == 1 {
                return;
            }
            self.chunks.pop_front();
        }
    }

    fn gather_by_rank(&mut self) {
        let mut ended = Vec::new();
        for Tracked { chunk, next, stragglers, .. } in &mut self.chunks {
            let mut is_running = |&index: &usize| {
                let result = chunk.rank(index).map(|rank| (rank, chunk.items().take_result(index)));
                result.map(|result| ended.push(result)).is_none()
            };
            stragglers.retain(&mut is_running);
            let claimed = std::mem::replace(next, chunk.unclaimed().start);
            stragglers.extend((claimed..*next).filter(is_running));
        }
        ended.sort_by_key(|&(rank, _)| rank);
        self.ready.extend(ended.into_iter().map(|(_, result)| result));
        let last = self.chunks.pop_back();
        self.chunks.retain(|tracked| !tracked.is_drained());
        self.chunks.extend(last);
    }

    /// What to wait for when no result is ready.
    pub(super) fn next_result(&self) -> Watch {
        match self.order {
            Order::OfInput => Watch::Item(self.popped),
            Order::OfCompletion => Watch::AnyItem,
        }
    }

    /// An item that has not ended, and that will do so when about `count` results are ready.
    pub(super) fn milestone(&self, count: usize) -> Option<Watch> {
        let first = self.chunks.front().filter(|_| self.order == Order::OfInput);
        let end_of_first = first.map(|first| first.chunk.plan().first + first.len as u64 - 1);
        let position = self.popped + count as u64 - 1;
        let candidates = [Some(position), end_of_first.filter(|&end| end < position)];
        candidates.into_iter().flatten().map(Watch::Item).find(|&watch| !self.has_come(watch))
    }

    pub(super) fn has_come(&self, watch: Watch) -> bool {
        let Watch::Item(position) = watch else {
            let has_ended = |it: &Tracked<A, O>| it.started().any(|n| it.chunk.rank(n).is_some());
            return self.chunks.iter().any(has_ended);
        };
        let after = self.chunks.partition_point(|tracked| tracked.chunk.plan().first <= position);
        after.checked_sub(1).map(|at| &self.chunks[at]).is_none_or(
            |Tracked { chunk, len, .. }| {
                let index = (position - chunk.plan().first) as usize;
                index >= *len || index < chunk.unclaimed().start && chunk.rank(index).is_some()
            },
        )
    }

    /// Takes every result, in the order of the input. An item that has not ended gives `None`.
    pub(super) fn drain(&mut self) -> Vec<Option<Result<O, JoinError>>> {
        let mut results = Vec::from_iter(self.ready.drain(..).map(Some));
        for Tracked { chunk, len, next, stragglers } in self.chunks.drain(..) {
            let result = |index| chunk.rank(index).map(|_| chunk.items().take_result(index));
            results.extend(stragglers.into_iter().chain(next..len).map(result));
        }
        self.popped = self.added;
        results
    }
}
