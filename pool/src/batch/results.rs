//! The way from a batch's runners to its consumer.
//!
//! A runner puts each result in an *outbox* at once, as its next item may block. There, the results of consecutive
//! items form a *run*. The consumer empties a whole outbox in one step, and puts the runs in order on its own thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, mem, vec};

use crossbeam_utils::CachePadded;

use super::signal::{Interest, News};
use super::window::empty_run;
use crate::sync::{AtomicU64, SpinLock};
use crate::task::JoinError;

/// A run has room for many results, and may end after one. Once this many runs are waiting, each further one gives its
/// spare room back, so that memory follows the results however wide the window is.
const MOST_ROOMY_RUNS: usize = 64;

/// The order in which a batch's consumer takes results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    OfInput,
    OfCompletion,
}

struct Run<O> {
    /// The run's place in the batch's [`Order`]. Under `Order::OfInput` that is the position of its first item.
    rank: u64,
    /// The position of the item whose result would come next.
    end: u64,
    results: Vec<Result<O, JoinError>>,
}

type Outbox<O> = SpinLock<Vec<Run<O>>>;

pub(super) struct Outboxes<O> {
    order: Order,
    /// How many runs have begun, under `Order::OfCompletion`. It orders no other memory.
    begun: CachePadded<AtomicU64>,
    /// One for each share of the items.
    outboxes: Box<[CachePadded<Outbox<O>>]>,
}

impl<O> Outboxes<O> {
    pub(super) fn new(order: Order, shares: usize) -> Arc<Self> {
        let outboxes = iter::repeat_with(CachePadded::default).take(shares).collect();
        Arc::new(Self { order, begun: CachePadded::default(), outboxes })
    }

    /// If this begins a run, `run_length` is asked how long that may become. Slow items have runs of one, and so their
    /// exact order of completion.
    #[inline(always)]
    pub(super) fn push(
        &self,
        (share, position): (usize, u64),
        result: Result<O, JoinError>,
        run_length: impl FnOnce() -> usize,
    ) {
        let mut runs = self.outboxes[share].lock_ahead();
        let run = match runs.last_mut() {
            Some(run) if run.end == position && run.results.len() < run.results.capacity() => run,
            _ => self.begin_run(&mut runs, position, run_length()),
        };
        run.results.push(result);
        run.end += 1;
    }

    #[inline(never)]
    fn begin_run<'r>(
        &self,
        runs: &'r mut Vec<Run<O>>,
        first: u64,
        length: usize,
    ) -> &'r mut Run<O> {
        if let Some([.., last]) = runs.get_mut(MOST_ROOMY_RUNS..) {
            last.results.shrink_to_fit();
        }
        let rank =
            if self.order == Order::OfInput { first } else { self.begun.fetch_add(1, Relaxed) };
        runs.push(Run { rank, end: first, results: empty_run(length) });
        runs.last_mut().expect("it was just pushed")
    }
}

/// The consumer's end.
pub(super) struct Collector<O> {
    outboxes: Arc<Outboxes<O>>,
    /// The next results, and the later runs by their ranks.
    current: vec::IntoIter<Result<O, JoinError>>,
    later: BTreeMap<u64, Vec<Result<O, JoinError>>>,
    /// What `popped` will be after the last result that has been gathered.
    reach: u64,
    popped: u64,
    /// What `popped` was when the consumer last began to wait.
    awaited: Option<u64>,
}

impl<O> Collector<O> {
    pub(super) fn new(outboxes: Arc<Outboxes<O>>) -> Self {
        let (current, later) = Default::default();
        Self { outboxes, current, later, reach: 0, popped: 0, awaited: None }
    }

    /// How many results have been popped.
    #[inline]
    pub(super) fn popped(&self) -> u64 {
        self.popped
    }

    /// Whether [`pop`](Self::pop) has a result. If it has none, this first empties the outboxes.
    #[inline]
    pub(super) fn has_next(&mut self) -> bool {
        self.current.len() > 0 || self.open_next_run() || self.has_reached(1)
    }

    /// The results that [`pop`](Self::pop) has.
    #[inline]
    pub(super) fn at_hand(&self) -> &[Result<O, JoinError>] {
        self.current.as_slice()
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Result<O, JoinError>> {
        self.current.next().inspect(|_| self.popped += 1)
    }

    /// Returns whether this is the consumer's first wait for the next result.
    pub(super) fn begin_wait(&mut self) -> bool {
        self.awaited.replace(self.popped) != Some(self.popped)
    }

    /// Empties the outboxes. With a `count` of 1, returns whether the next result has come. With more, returns whether
    /// the result that is `count` ahead has, or a later one: in the order of the input, earlier ones may be missing.
    pub(super) fn has_reached(&mut self, count: usize) -> bool {
        let Self { outboxes, later, reach, .. } = self;
        for outbox in &outboxes.outboxes {
            for Run { rank, mut results, .. } in outbox.lock_ahead().drain(..) {
                let start = if outboxes.order == Order::OfInput { rank } else { *reach };
                *reach = (start + results.len() as u64).max(*reach);
                if later.len() >= MOST_ROOMY_RUNS {
                    results.shrink_to_fit();
                }
                later.insert(rank, results);
            }
        }
        let has_next = self.current.len() > 0 || self.open_next_run();
        if count == 1 { has_next } else { self.reach >= self.popped + count as u64 }
    }

    /// The items whose end may bring the results as far as [`count` ahead](Self::has_reached).
    pub(super) fn interest(&self, count: usize) -> Interest {
        match (self.outboxes.order, count) {
            (Order::OfInput, 1) => Interest::Item(self.popped),
            (Order::OfCompletion, 1) => Interest::AtLeast(News::Ended(0)),
            _ => Interest::AtLeast(News::Ended(self.popped + count as u64 - 1)),
        }
    }

    /// Takes every result that has come. In the order of the input, each is paired with its item's position.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (u64, Result<O, JoinError>)> + use<O> {
        self.has_reached(1);
        let later =
            mem::take(&mut self.later).into_iter().flat_map(|(rank, run)| (rank..).zip(run));
        (self.popped..).zip(mem::take(&mut self.current)).chain(later)
    }

    /// For when `current` is empty.
    #[inline(never)]
    fn open_next_run(&mut self) -> bool {
        let is_next = |rank| self.outboxes.order == Order::OfCompletion || rank == self.popped;
        let run = self.later.first_entry().filter(|run| is_next(*run.key()));
        run.map(|run| self.current = run.remove().into_iter()).is_some()
    }
}

#[cfg(all(test, not(pooltask_loom)))]
mod tests {
    use super::*;

    fn push(collector: &Collector<u64>, position: u64) {
        collector.outboxes.push((0, position), Ok(position), || 256);
    }

    #[test]
    fn a_drain_gives_each_result_its_position_across_gaps() {
        let mut collector = Collector::new(Outboxes::new(Order::OfInput, 1));
        [7, 0, 1, 4, 5].into_iter().for_each(|position| push(&collector, position));
        assert!(collector.has_next() && collector.pop().is_some());
        let drained = collector.drain().map(|(position, result)| (position, result.unwrap()));
        assert!(drained.eq([(1, 1), (4, 4), (5, 5), (7, 7)]));
        push(&collector, 2);
        assert!(collector.drain().map(|(position, _)| position).eq([2]));
    }

    #[test]
    fn scattered_results_do_not_each_keep_the_room_of_a_whole_run() {
        for is_watched in [false, true] {
            let mut collector = Collector::new(Outboxes::new(Order::OfInput, 1));
            for position in (1..2_000).step_by(2) {
                push(&collector, position);
                assert!(!(is_watched && collector.has_next()));
            }
            let outbox = collector.outboxes.outboxes[0].lock();
            let runs = outbox.iter().map(|run| &run.results).chain(collector.later.values());
            assert!(runs.map(Vec::capacity).sum::<usize>() < 100 * 256);
        }
    }
}
