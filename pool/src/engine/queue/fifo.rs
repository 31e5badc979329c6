//! Jobs in the order of their admission.
//!
//! They run from three places, in this order. `front` has the oldest, under a lock, where they can
//! also be inspected and removed. `spilled` has whole segments that did not fit in the ring. The ring
//! has the newest, and in a steady state all of them. Whoever moves jobs out of the ring first diverts
//! its consumers to `front`, and they return only once both other places are empty.

use std::collections::VecDeque;
use std::{iter, mem};

use crossbeam_utils::CachePadded;

use crate::raw::ring::{Drain, Head, Missed, Opening, Vacancy};
use crate::sync::backoff::Backoff;
use crate::sync::{Injector, SpinLock};
use crate::task::Job;

pub(super) struct Fifo {
    ring: Head<Job>,
    /// Pushed to only during a drain of the ring, which keeps the segments in order.
    spilled: Injector<VecDeque<Job>>,
    front: CachePadded<SpinLock<VecDeque<Job>>>,
}

impl Fifo {
    pub(super) fn new(ring: Head<Job>) -> Self {
        Self { ring, spilled: Injector::new(), front: CachePadded::default() }
    }

    /// Waits for the last lap's job to leave the slot.
    #[inline(always)]
    pub(super) fn await_turn<'a>(&self, slot: Vacancy<'a, Job>) -> Opening<'a, Job> {
        let mut backoff = Backoff::new();
        slot.open(|| self.make_room(&mut backoff))
    }

    #[cold]
    fn make_room(&self, backoff: &mut Backoff) {
        let spilled = self.ring.drain().is_some_and(|mut drain| {
            let mut segment = Vec::new();
            drain.move_to(&mut segment);
            self.spill(segment, drain)
        });
        if !spilled {
            backoff.snooze();
        }
    }

    /// Puts a job that has no slot behind every job that was admitted before now.
    pub(super) fn push(&self, job: Job) {
        self.spill_all(Some(job));
    }

    fn spill_all(&self, last: Option<Job>) {
        let mut backoff = Backoff::new();
        let mut drain = loop {
            match self.ring.drain() {
                Some(drain) => break drain,
                None => backoff.snooze(),
            }
        };
        let mut segment = Vec::with_capacity(drain.remaining() + usize::from(last.is_some()));
        drain.move_to(&mut segment);
        while drain.remaining() > 0 {
            backoff.snooze();
            drain.move_to(&mut segment);
        }
        segment.extend(last);
        self.spill(segment, drain);
    }

    /// Returns whether there was anything to spill.
    fn spill(&self, segment: Vec<Job>, _until_pushed: Drain<'_, Job>) -> bool {
        let has_jobs = !segment.is_empty();
        if has_jobs {
            self.spilled.push(segment.into());
        }
        has_jobs
    }

    fn next_segment(&self) -> Option<VecDeque<Job>> {
        iter::repeat_with(|| self.spilled.steal()).find(|steal| !steal.is_retry())?.success()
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
            || self.ring.drain().filter(|_| self.spilled.is_empty()).map(Drain::resume).is_some()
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
