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
use std::{iter, mem, ptr};

use crossbeam_utils::CachePadded;

use super::window::empty_run;
use crate::raw::prefetch;
use crate::sync::{AtomicUsize, Mutex, SpinLock, SpinLockGuard, Stealer, Worker};

/// How long a run is until the items have been timed.
const FIRST_RUN: usize = if cfg!(pooltask_loom) { 2 } else { 64 };

type Run<T> = VecDeque<T>;

/// Locks are taken in the order of the fields.
pub(super) struct Deques<T> {
    /// Held while items move from share to share, where a count or a shutdown could miss them.
    stealing: Mutex<()>,
    input: CachePadded<SpinLock<Input<T>>>,
    backlog: OnceLock<Stealer<Run<T>>>,
    /// How many items the backlog has. It rises under the lock of `input`, and falls under the lock of a share.
    in_backlog: CachePadded<AtomicUsize>,
    shares: Box<[CachePadded<SpinLock<Run<T>>>]>,
}

pub(super) struct Input<T> {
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
        let input = Input { latest: Run::new(), run_length: FIRST_RUN, backlog: None };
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
            self.seal(input, run_length().unwrap_or(FIRST_RUN));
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
        let others = || self.shares.iter().filter(|&other| !ptr::eq(other, own));
        let from_shares = || others().find_map(|other| from(&mut other.lock_ahead()));
        match first {
            Victim::Input => from_backlog().or_else(|| {
                let _stealing = self.stealing.lock();
                from_input().or_else(from_shares)
            }),
            Victim::OtherShares => {
                let _stealing = self.stealing.lock();
                from_shares().or_else(from_input)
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

    /// A run that is being stolen may count twice. No item is missed, as this looks in the order that items move.
    pub(super) fn len(&self) -> usize {
        let _stealing = self.stealing.lock();
        let latest = self.lock_input().latest.len();
        let backlog = self.in_backlog.load(Relaxed);
        latest + backlog + self.shares.iter().map(|share| share.lock_ahead().len()).sum::<usize>()
    }

    /// Takes out the items that `is_wanted`.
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
