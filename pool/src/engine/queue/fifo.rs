//! Jobs in the order of their admission.
//!
//! Jobs run from three places, in this order. `front` has the oldest, under a lock, where they can also be
//! inspected and removed. `spilled` has whole segments that did not fit in the ring. The ring has the newest
//! jobs, and in a steady state all of them. Whoever moves jobs out of the ring first diverts the workers to
//! `front`, and the workers return to the ring only once `front` and `spilled` are empty.

use std::collections::VecDeque;
use std::{iter, mem};

use crossbeam_utils::CachePadded;

use crate::raw::ring::{Drain, Head, Missed, Opening, Vacancy};
use crate::stock::capacity_for;
use crate::sync::SpinLock;
use crate::sync::backoff::Backoff;
use crate::task::Job;

/// Jobs that are spilled a few at a time share a segment of up to this many.
const SMALL_SEGMENT: usize = 256;

pub(super) struct Fifo {
    ring: Head<Job>,
    /// Pushed to only during a drain of the ring, which keeps the segments in order. The lock is not
    /// `front`'s, because a submitter spills while it holds a slot, and `front`'s holder may wait for that slot.
    spilled: CachePadded<SpinLock<VecDeque<VecDeque<Job>>>>,
    front: CachePadded<SpinLock<VecDeque<Job>>>,
}

impl Fifo {
    pub(super) fn new(ring: Head<Job>) -> Self {
        Self { ring, spilled: CachePadded::default(), front: CachePadded::default() }
    }

    /// Waits for the last lap's job to leave the slot.
    #[inline(always)]
    pub(super) fn await_turn<'a>(&self, slot: Vacancy<'a, Job>) -> Opening<'a, Job> {
        let mut backoff = Backoff::new();
        slot.open(|| self.make_room(&mut backoff))
    }

    #[cold]
    fn make_room(&self, backoff: &mut Backoff) {
        let has_moved = self.ring.drain().is_some_and(|mut drain| {
            let (claims, mut jobs) = (drain.remaining(), Vec::new());
            drain.move_to(&mut jobs);
            self.spill(jobs, &drain);
            drain.remaining() < claims
        });
        if !has_moved {
            backoff.snooze();
        }
    }

    /// Moves every job that was admitted before now out of the ring, and puts `last` behind them. That is how a job
    /// with no slot is queued.
    pub(super) fn spill_all(&self, last: Option<Job>) {
        let mut backoff = Backoff::new();
        let mut drain = loop {
            match self.ring.drain() {
                Some(drain) => break drain,
                None => backoff.snooze(),
            }
        };
        let mut jobs = Vec::with_capacity(drain.remaining() + usize::from(last.is_some()));
        drain.move_to(&mut jobs);
        while drain.remaining() > 0 {
            backoff.snooze();
            drain.move_to(&mut jobs);
        }
        jobs.extend(last);
        self.spill(jobs, &drain);
    }

    fn spill(&self, mut jobs: Vec<Job>, _until_spilled: &Drain<'_, Job>) {
        if jobs.is_empty() {
            return;
        }
        let mut spilled = self.spilled.lock();
        match spilled.back_mut() {
            Some(last) if last.len() + jobs.len() <= SMALL_SEGMENT => last.extend(jobs),
            _ => {
                // Most of the slots may have been skipped.
                jobs.shrink_to(2 * jobs.len());
                spilled.push_back(jobs.into());
            }
        }
    }

    fn next_segment(&self) -> Option<VecDeque<Job>> {
        let mut spilled = self.spilled.lock();
        let (segment, capacity) =
            (spilled.pop_front(), capacity_for(spilled.len(), spilled.capacity()));
        spilled.shrink_to(capacity);
        segment
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Option<Job> {
        let mut backoff = Backoff::new();
        loop {
            match self.ring.pop() {
                Ok(job) => return Some(job),
                Err(Missed::Empty) => return None,
                Err(Missed::Contended) => backoff.after_contention(),
                Err(Missed::Diverted) => {
                    if let Some(job) = self.front.lock().pop_front() {
                        return Some(job);
                    }
                    if !self.refill_or_resume() {
                        backoff.snooze();
                    }
                }
            }
        }
    }

    /// Returns `false` if that has to wait for another thread's drain.
    #[cold]
    fn refill_or_resume(&self) -> bool {
        let mut front = self.front.lock();
        if front.is_empty() {
            *front = self.next_segment().unwrap_or_default();
        }
        !front.is_empty()
            || self
                .ring
                .drain()
                .filter(|_| self.spilled.lock().is_empty())
                .map(Drain::resume)
                .is_some()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ring.is_empty()
    }

    /// Edits every job, oldest first.
    pub(super) fn edit<R>(&self, edit: impl FnOnce(&mut VecDeque<Job>) -> R) -> R {
        let mut front = self.front.lock();
        self.spill_all(None);
        while let Some(mut segment) = self.next_segment() {
            front.append(&mut segment);
        }
        edit(&mut front)
    }

    /// Takes every job out, without copying a deep queue.
    pub(super) fn take_all(&self) -> Vec<VecDeque<Job>> {
        let mut front = self.front.lock();
        self.spill_all(None);
        iter::once(mem::take(&mut *front)).chain(iter::from_fn(|| self.next_segment())).collect()
    }
}
