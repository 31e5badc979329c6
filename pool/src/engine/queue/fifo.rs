//! Jobs in the order of their admission.
//!
//! In a steady state they are all in the ring. Jobs that do not fit there, or that someone wants to
//! inspect or remove, are *spilled* into segments under a lock. Whoever spills first diverts the
//! workers to the segments, and the workers return to the ring only once the segments are empty.

use std::collections::VecDeque;
use std::mem;

use crossbeam_utils::CachePadded;

use crate::raw::ring::{Drain, Head, Missed, Opening, Vacancy};
use crate::sync::SpinLock;
use crate::sync::backoff::Backoff;
use crate::task::Job;

/// Jobs that are spilled a few at a time share a segment of up to this many.
const SMALL_SEGMENT: usize = 256;
const SPARE_SEGMENTS: usize = 8;

pub(super) struct Fifo {
    ring: Head<Job>,
    spilled: CachePadded<SpinLock<Spilled>>,
}

#[derive(Default)]
struct Spilled {
    /// The oldest segment. It is apart from the others so that a pop writes only the lock's own
    /// cache line.
    front: VecDeque<Job>,
    /// Oldest first. Added to only during a drain of the ring, which keeps the segments in order.
    rest: VecDeque<VecDeque<Job>>,
}

impl Fifo {
    pub(super) fn new(ring: Head<Job>) -> Self {
        Self { ring, spilled: CachePadded::default() }
    }

    /// Waits until the slot is empty. If the ring is full, this spills the ring's jobs to empty it.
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

    /// Moves every job that was admitted before now out of the ring, and puts `last` behind them.
    /// That is how a job with no slot is queued.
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
        let rest = &mut self.spilled.lock().rest;
        match rest.back_mut() {
            Some(last) if last.len() + jobs.len() <= SMALL_SEGMENT => last.extend(jobs),
            _ => {
                // Most of the slots may have been skipped.
                jobs.shrink_to(2 * jobs.len());
                rest.push_back(jobs.into());
            }
        }
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Option<Job> {
        let mut backoff = Backoff::new();
        loop {
            match self.ring.pop() {
                Ok(job) => return Some(job),
                Err(Missed::Empty) => return None,
                Err(Missed::Contended) => backoff.after_contention(),
                Err(Missed::Diverted) => match self.pop_spilled() {
                    None => self.resume(&mut backoff),
                    Some(job) => return Some(job),
                },
            }
        }
    }

    #[inline]
    fn pop_spilled(&self) -> Option<Job> {
        let Spilled { front, rest } = &mut *self.spilled.lock();
        if front.is_empty() {
            *front = rest.pop_front().unwrap_or_default();
        }
        front.pop_front()
    }

    /// Sends the workers back to the ring, unless another thread is spilling or has just done so.
    #[cold]
    fn resume(&self, backoff: &mut Backoff) {
        let Some(drain) = self.ring.drain() else { return backoff.snooze() };
        let Spilled { front, rest } = &mut *self.spilled.lock();
        if front.is_empty() && rest.is_empty() {
            rest.shrink_to(SPARE_SEGMENTS);
            drain.resume();
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ring.is_empty()
    }

    /// Edits every job, oldest first.
    pub(super) fn edit<R>(&self, edit: impl FnOnce(&mut VecDeque<Job>) -> R) -> R {
        self.spill_all(None);
        let Spilled { front, rest } = &mut *self.spilled.lock();
        rest.drain(..).for_each(|mut segment| front.append(&mut segment));
        edit(front)
    }

    /// Takes every job out, without copying a deep queue.
    pub(super) fn take_all(&self) -> VecDeque<VecDeque<Job>> {
        self.spill_all(None);
        let Spilled { front, mut rest } = mem::take(&mut *self.spilled.lock());
        rest.push_front(front);
        rest
    }
}
