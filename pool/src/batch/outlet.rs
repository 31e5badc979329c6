//! The items in flight, as the batch's consumer sees them: its chunks, and the results taken from them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::slots::Results;
use super::window::Window;
use crate::engine::{Chunk, Order, Watch};
use crate::sync::Moment;
use crate::task::JoinError;

/// A consumer that sleeps until many results have come is this late, at worst, for the first. A shorter
/// sleep would end before the kernel's next tick, which costs setting the machine's timer twice.
const LONGEST_DOZE: Duration = Duration::from_millis(5);
/// Fewer results than this are not worth that.
const LEAST_DOZE: usize = 8;

/// A chunk, with its results.
pub(super) struct Part<'w, O> {
    pub(super) chunk: Arc<Chunk>,
    pub(super) results: Arc<dyn Results<O> + 'w>,
}

pub(super) struct Outlet<'w, O> {
    order: Order,
    /// Oldest first. Only the last can still grow.
    chunks: VecDeque<Tracked<'w, O>>,
    ready: VecDeque<Result<O, JoinError>>,
    popped: u64,
}

struct Tracked<'w, O> {
    part: Part<'w, O>,
    /// The results before this have been taken, apart from those of the `stragglers`.
    next: usize,
    stragglers: Vec<usize>,
}

impl<O> Tracked<'_, O> {
    fn len(&self) -> usize {
        self.part.chunk.unclaimed().end
    }

    fn is_drained(&self) -> bool {
        self.next == self.len() && self.stragglers.is_empty()
    }

    /// Whether an item has ended whose result has not been taken.
    fn has_result(&self) -> bool {
        let chunk = &self.part.chunk;
        let mut started = self.stragglers.iter().copied().chain(self.next..chunk.unclaimed().start);
        started.any(|index| chunk.rank(index).is_some())
    }
}

impl<'w, O> Outlet<'w, O> {
    pub(super) fn new(order: Order) -> Self {
        Self { order, chunks: VecDeque::new(), ready: VecDeque::new(), popped: 0 }
    }

    /// How many results have been popped.
    #[inline]
    pub(super) fn popped(&self) -> u64 {
        self.popped
    }

    pub(super) fn track(&mut self, part: Part<'w, O>) {
        self.chunks.push_back(Tracked { part, next: 0, stragglers: Vec::new() });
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
        while let Some(Tracked { part: Part { chunk, results }, next, .. }) =
            self.chunks.front_mut()
        {
            let first = *next;
            *next +=
                (first..chunk.plan().capacity).take_while(|&at| chunk.rank(at).is_some()).count();
            results.take_run(first..*next, &mut self.ready);
            let end = chunk.plan().first + *next as u64;
            if self.chunks.get(1).is_none_or(|later| later.part.chunk.plan().first > end) {
                return;
            }
            self.chunks.pop_front();
        }
    }

    fn gather_by_rank(&mut self) {
        let mut ended = Vec::new();
        for Tracked { part: Part { chunk, results }, next, stragglers } in &mut self.chunks {
            let mut is_running = |&index: &usize| {
                chunk.rank(index).map(|rank| ended.push((rank, results.take(index)))).is_none()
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

    /// What to wait for instead, and until when at most, so as to wake once for many of the items in flight. If
    /// more are to come, it leaves enough to keep the runners busy meanwhile.
    pub(super) fn doze(
        &self,
        in_flight: usize,
        has_ended: bool,
        window: &Window,
    ) -> Option<(Watch, Moment)> {
        let reserve = (in_flight / 8).max(2 * window.threads).min(in_flight / 2);
        let spare = in_flight - if has_ended { 0 } else { reserve };
        let count = Some(spare.min(window.doze)).filter(|&count| count >= LEAST_DOZE)?;
        let position = self.popped + count as u64 - 1;
        // Chunks may run side by side, so a later item can end before the first chunk has.
        let second = self.chunks.get(1).filter(|_| self.order == Order::OfInput);
        let end_of_first = second.map(|second| second.part.chunk.plan().first - 1);
        let candidates = [Some(position), end_of_first.filter(|&end| end < position)];
        let milestone =
            candidates.into_iter().flatten().map(Watch::Item).find(|&it| !self.has_come(it));
        Some((milestone?, Moment::after(LONGEST_DOZE)))
    }

    pub(super) fn has_come(&self, watch: Watch) -> bool {
        let Watch::Item(position) = watch else {
            return self.chunks.iter().any(Tracked::has_result);
        };
        let after = self.chunks.partition_point(|it| it.part.chunk.plan().first <= position);
        let Some(at) = after.checked_sub(1) else { return !self.chunks.is_empty() };
        let chunk = &self.chunks[at].part.chunk;
        let index = (position - chunk.plan().first) as usize;
        // Past the end of any but the last, it is in a chunk that has been drained.
        chunk.has_ended(index) || index >= chunk.unclaimed().end && after < self.chunks.len()
    }

    /// Takes every result, in the order of the input. An item that has not ended gives `None`.
    pub(super) fn drain(&mut self) -> Vec<Option<Result<O, JoinError>>> {
        let mut all = Vec::from_iter(self.ready.drain(..).map(Some));
        for tracked in self.chunks.drain(..) {
            let (len, Tracked { part, next, stragglers }) = (tracked.len(), tracked);
            let result = |index| part.chunk.rank(index).map(|_| part.results.take(index));
            all.extend(stragglers.into_iter().chain(next..len).map(result));
        }
        self.popped += all.len() as u64;
        all
    }
}
