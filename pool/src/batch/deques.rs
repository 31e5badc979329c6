//! A batch's unstarted items, in work-stealing deques.
//!
//! Items are pushed to the *input* deque. A runner steals several at a time into its own *share*, and pops them from
//! there with no lock. Other runners can steal from that share, so an item that blocks holds up no other.

use std::iter;

use crossbeam_deque::Steal;

use crate::sync::{Mutex, Stealer, Worker};

/// The most items that one steal takes. A `Worker` holds this many without growing.
pub(super) const LARGEST_STEAL: usize = 64;
/// Up to this many items are stolen one by one.
const FEW_ITEMS: usize = if cfg!(pooltask_loom) { 0 } else { 16 };

pub(super) struct Deques<T> {
    input: Stealer<T>,
    /// Held during each steal. Items on their way between two deques are in neither, and a count or a shutdown would
    /// miss them.
    shares: Mutex<Shares<T>>,
}

struct Shares<T> {
    stealers: Vec<Stealer<T>>,
    /// The shares that no runner has now. A runner that gave way to other tasks may have left items in one.
    idle: Vec<Share<T>>,
    made: usize,
}

pub(super) struct Share<T> {
    /// Counts the batch's shares from zero.
    pub(super) index: usize,
    /// Made for the first steal of several items. Making one costs more than a small batch does.
    deque: Option<Worker<T>>,
}

impl<T> Share<T> {
    #[inline]
    pub(super) fn pop(&self) -> Option<T> {
        self.deque.as_ref()?.pop()
    }
}

/// Where a runner looks first.
#[derive(Clone, Copy)]
pub(super) enum Victim {
    Input,
    OtherShares,
}

impl<T> Deques<T> {
    /// Also returns the end that items are pushed to.
    pub(super) fn new() -> (Self, Worker<T>) {
        let input = Worker::new_fifo();
        let shares = Mutex::new(Shares { stealers: Vec::new(), idle: Vec::new(), made: 0 });
        (Self { input: input.stealer(), shares }, input)
    }

    pub(super) fn take_share(&self) -> Share<T> {
        self.shares.lock().take_idle()
    }

    pub(super) fn return_share(&self, share: Share<T>) {
        self.shares.lock().idle.push(share);
    }

    /// Steals up to `limit` items. Returns the oldest, and puts the others in `share`.
    pub(super) fn steal(&self, share: &mut Share<T>, limit: usize, first: Victim) -> Option<T> {
        let mut shares = self.shares.lock();
        if share.deque.is_none() && limit > 1 && self.input.len() > FEW_ITEMS {
            shares.deque_of(share);
        }
        let steal = |from: &Stealer<T>| match &share.deque {
            Some(deque) => retry(|| from.steal_batch_with_limit_and_pop(deque, limit)),
            None => retry(|| from.steal()),
        };
        let from_shares = || shares.stealers.iter().find_map(steal);
        match first {
            Victim::Input => steal(&self.input).or_else(from_shares),
            Victim::OtherShares => from_shares().or_else(|| steal(&self.input)),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.shares.lock().stealers.iter().chain([&self.input]).map(Stealer::len).sum()
    }

    /// Takes out the items that `is_wanted`. The others end up in an idle share.
    pub(super) fn extract(&self, is_wanted: impl FnMut(&T) -> bool) -> Vec<T> {
        let mut shares = self.shares.lock();
        // Bounded by a count, or a thread that goes on pushing would keep this here.
        let drain = |from| iter::from_fn(move || retry(|| Stealer::steal(from))).take(from.len());
        let all = shares.stealers.iter().chain([&self.input]).flat_map(drain);
        let (wanted, others): (Vec<_>, Vec<_>) = all.partition(is_wanted);
        if !others.is_empty() {
            let mut share = shares.take_idle();
            let deque = shares.deque_of(&mut share);
            others.into_iter().for_each(|item| deque.push(item));
            shares.idle.push(share);
        }
        wanted
    }
}

impl<T> Shares<T> {
    fn take_idle(&mut self) -> Share<T> {
        self.idle.pop().unwrap_or_else(|| {
            self.made += 1;
            Share { index: self.made - 1, deque: None }
        })
    }

    fn deque_of<'s>(&mut self, share: &'s mut Share<T>) -> &'s Worker<T> {
        share.deque.get_or_insert_with(|| {
            let deque = Worker::new_fifo();
            self.stealers.push(deque.stealer());
            deque
        })
    }
}

/// A steal must be tried again if it loses a race with the owner's pop.
fn retry<T>(steal: impl FnMut() -> Steal<T>) -> Option<T> {
    iter::repeat_with(steal).find(|attempt| !attempt.is_retry())?.success()
}
