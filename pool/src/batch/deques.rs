//! A batch's unstarted items.
//!
//! ```text
//! push --> latest --seal--> backlog of runs --steal--> a runner's share --> pop
//! ```
//!
//! Items travel in *runs*, so that a small item costs no copy and touches no cache line that another thread is using.
//! The feeder fills a run and pushes it to a work-stealing deque, from which runners steal whole runs with no lock.
//! A runner that finds no run takes items from the unfinished one, or from another runner's share. So an item can start
//! as soon as it has been pushed, and an item that blocks holds up no other.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, mem};

use crossbeam_utils::CachePadded;

use super::window::{empty_run, first_run_length};
use crate::raw::prefetch;
use crate::sync::{AtomicUsize, Mutex, SpinLock, SpinLockGuard, Stealer, Worker};

type Run<T> = VecDeque<T>;

/// Locks are taken in the order of the fields.
pub(super) struct Deques<T> {
    /// Held while items move from share to share, where a count or a shutdown could miss them. It has the index
    /// of the share that was last stolen from.
    stealing: Mutex<usize>,
    input: CachePadded<SpinLock<Input<T>>>,
    backlog: OnceLock<Stealer<Run<T>>>,
    /// How many items the backlog has. It rises under the lock of `input`, and falls under the lock of a share.
    in_backlog: CachePadded<AtomicUsize>,
    shares: Box<[CachePadded<SpinLock<Run<T>>>]>,
}

pub(super) struct Input<T> {
    /// The run that is being filled.
    latest: Run<T>,
    /// The length at which `latest` goes to the backlog.
    run_length: usize,
    /// Made for the first run, since making a deque costs more than a small batch does.
    backlog: Option<Worker<Run<T>>>,
}

/// Where a runner looks first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Victim {
    Input,
    OtherShares,
}

impl<T> Deques<T> {
    pub(super) fn new(shares: usize) -> Self {
        let input =
            Input { latest: Run::new(), run_length: first_run_length::<T>(), backlog: None };
        let (stealing, backlog, in_backlog) = Default::default();
        let shares = iter::repeat_with(CachePadded::default).take(shares).collect();
        Self { stealing, input: SpinLock::new(input).into(), backlog, in_backlog, shares }
    }

    #[inline(always)]
    pub(super) fn lock_input(&self) -> SpinLockGuard<'_, Input<T>> {
        self.input.lock_ahead()
    }

    /// If this completes a run, `run_length` is asked how long the next should be.
    #[inline(always)]
    pub(super) fn push(
        &self,
        input: &mut Input<T>,
        item: T,
        run_length: impl FnOnce() -> Option<usize>,
    ) {
        input.latest.push_back(item);
        if input.latest.len() >= input.run_length {
            self.seal(input, run_length().unwrap_or_else(first_run_length::<T>));
        }
    }

    #[inline(never)]
    fn seal(&self, input: &mut Input<T>, next_length: usize) {
        let backlog = input.backlog.get_or_insert_with(Worker::new_fifo);
        self.backlog.get_or_init(|| backlog.stealer());
        self.in_backlog.fetch_add(input.latest.len(), Relaxed);
        backlog.push(mem::replace(&mut input.latest, empty_run(next_length).into()));
        input.run_length = next_length;
    }

    #[inline(always)]
    pub(super) fn pop(&self, share: usize) -> Option<T> {
        self.shares[share].lock_ahead().pop_front()
    }

    /// Steals a run, or else up to `limit` items. Returns the oldest, and puts the others in `share`.
    pub(super) fn steal(&self, share: usize, limit: usize, first: Victim) -> Option<T> {
        let own = &self.shares[share];
        let from_backlog = || {
            let mut own = own.lock_ahead();
            let run = self.steal_run()?;
            if own.is_empty() {
                *own = run
            } else {
                own.extend(run)
            }
            own.pop_front()
        };
        let from = |victim: &mut Run<T>| {
            let (count, oldest) = (victim.len().div_ceil(2).min(limit), victim.pop_front()?);
            own.lock_ahead().extend(victim.drain(..count - 1));
            Some(oldest)
        };
        let from_input = || {
            let mut input = self.lock_input();
            from_backlog().or_else(|| from(&mut input.latest))
        };
        // The shares take turns as the first victim, or those of busy runners could hide a blocked runner's for ever.
        let from_shares = |last: &mut usize| {
            let mut others =
                (*last + 1..self.shares.len()).chain(0..=*last).filter(|&at| at != share);
            others.find_map(|at| from(&mut self.shares[at].lock_ahead()).inspect(|_| *last = at))
        };
        match first {
            Victim::Input => from_backlog().or_else(|| {
                let mut last_victim = self.stealing.lock();
                from_input().or_else(|| from_shares(&mut last_victim))
            }),
            Victim::OtherShares => {
                let mut last_victim = self.stealing.lock();
                from_shares(&mut last_victim).or_else(from_input)
            }
        }
    }

    fn steal_run(&self) -> Option<Run<T>> {
        let backlog = self.backlog.get()?;
        let run = iter::repeat_with(|| backlog.steal()).find(|it| !it.is_retry())?.success()?;
        self.in_backlog.fetch_sub(run.len(), Relaxed);
        let (items, _) = run.as_slices();
        prefetch(items.as_ptr(), size_of_val(items));
        Some(run)
    }

    /// A run that is on the move may count twice. No item is missed, as `latest`, the backlog and the shares are read in
    /// the order that items pass through them.
    pub(super) fn len(&self) -> usize {
        let _stealing = self.stealing.lock();
        let latest = self.lock_input().latest.len();
        let backlog = self.in_backlog.load(Relaxed);
        latest + backlog + self.shares.iter().map(|share| share.lock_ahead().len()).sum::<usize>()
    }

    /// Takes out the items that `is_wanted`. The rest of the backlog goes back into `latest`, in order.
    pub(super) fn extract(&self, mut is_wanted: impl FnMut(&T) -> bool) -> Vec<T> {
        let (_stealing, mut input, mut wanted) =
            (self.stealing.lock(), self.lock_input(), Vec::new());
        let mut sift = |items: Run<T>| {
            let (taken, others): (Run<T>, _) = items.into_iter().partition(&mut is_wanted);
            wanted.extend(taken);
            others
        };
        let backlog = iter::from_fn(|| self.steal_run()).flatten();
        input.latest = sift(backlog.chain(mem::take(&mut input.latest)).collect());
        for mut share in self.shares.iter().map(|share| share.lock_ahead()) {
            *share = sift(mem::take(&mut share));
        }
        wanted
    }
}

#[cfg(all(test, not(pooltask_loom)))]
mod tests {
    use super::*;

    const RUN: usize = 64;

    fn filled(shares: usize, items: usize) -> Deques<usize> {
        let deques = Deques::new(shares);
        (0..items).for_each(|item| deques.push(&mut deques.lock_input(), item, || None));
        deques
    }

    #[test]
    fn one_runner_can_take_every_item_wherever_it_is() {
        for first in [Victim::Input, Victim::OtherShares] {
            let (deques, items) = (filled(2, 3 * RUN + 5), 3 * RUN + 5);
            assert_eq!((deques.steal(1, 8, Victim::Input), deques.len()), (Some(0), items - 1));
            let next = || deques.pop(0).or_else(|| deques.steal(0, 8, first));
            let mut taken = Vec::from_iter(iter::from_fn(next));
            taken.sort_unstable();
            assert_eq!((taken, deques.len()), (Vec::from_iter(1..items), 0));
        }
    }

    #[test]
    fn a_busy_share_hides_no_other_from_thieves() {
        let deques = filled(3, 2 * RUN);
        assert_eq!([1, 2].map(|at| deques.steal(at, 1, Victim::Input)), [Some(0), Some(RUN)]);
        let stolen = [(); 2].map(|()| deques.steal(0, 1, Victim::OtherShares));
        assert_eq!(stolen, [Some(1), Some(RUN + 1)]);
    }

    #[test]
    fn an_extraction_reaches_every_item_and_keeps_the_rest_in_order() {
        let deques = filled(1, 3 * RUN + 5);
        deques.steal(0, 1, Victim::Input);
        assert_eq!(deques.extract(|item| item % 2 == 0).len(), (3 * RUN + 4) / 2);
        let rest = iter::from_fn(|| deques.pop(0).or_else(|| deques.steal(0, 1, Victim::Input)));
        assert!(rest.eq((1..3 * RUN + 5).step_by(2)));
    }

    #[test]
    fn no_room_is_set_aside_for_many_huge_items() {
        let deques = Deques::new(1);
        (0..RUN).for_each(|_| deques.push(&mut deques.lock_input(), [0_u8; 20_000], || None));
        assert_eq!(deques.lock_input().latest.capacity(), 1);
    }
}
