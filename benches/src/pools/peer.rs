//! What a careful user adds to another pool: a bound, and a join that spins before it sleeps.

use std::mem::ManuallyDrop;
use std::{hint, thread};

use anyhow::Result;
use crossbeam_utils::CachePadded;

use super::semaphore::Semaphore;
use super::spawners::{Receipt, Spawner};
use super::{Pool, Queue, Shape, WhenFull};
use crate::job::{Job, Payload};

/// A static, so that a task need not capture it.
static ROOM: CachePadded<Semaphore> = CachePadded::new(Semaphore::empty());

#[derive(Clone, Copy)]
pub(super) enum Waiting {
    SpinFirst,
    SleepAtOnce,
}

impl Waiting {
    /// Returns `None` when it is time to sleep.
    fn poll<T>(self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let (spins, yields) = match self {
            // Fewer of either made the quickest peers sleep early; more made them no quicker.
            Self::SpinFirst => (64, 200),
            Self::SleepAtOnce => (0, 0),
        };
        (0..spins + yields).find_map(|round| {
            attempt().or_else(|| {
                if round < spins {
                    hint::spin_loop()
                } else {
                    thread::yield_now()
                }
                None
            })
        })
    }
}

pub(super) struct Peer<S> {
    /// Lives until the process ends: the workers of `executors` panic when it is dropped.
    spawner: ManuallyDrop<S>,
    waiting: Waiting,
    /// Set where the shape has a bound and the spawner does not.
    semaphore: Option<WhenFull>,
}

impl<S: Spawner> Peer<S> {
    pub(super) fn start(shape: Shape, waiting: Waiting) -> Result<Self> {
        let semaphore = match shape.queue {
            Queue::Bounded(bound, when_full) if !S::HAS_BOUND => {
                (0..shape.max + bound).for_each(|_| ROOM.release());
                Some(when_full)
            }
            _ => None,
        };
        Ok(Self { spawner: ManuallyDrop::new(S::start(shape)?), waiting, semaphore })
    }

    fn execute(&self, payload: impl Payload) {
        match self.semaphore {
            None => return self.spawner.spawn(move || _ = payload.run()),
            Some(WhenFull::Block) => {
                self.waiting.poll(|| ROOM.try_acquire()).unwrap_or_else(|| ROOM.acquire());
            }
            Some(WhenFull::CallerRuns) => {
                if ROOM.try_acquire().is_none() {
                    payload.run();
                    return;
                }
            }
        }
        self.spawner.spawn(move || {
            payload.run();
            ROOM.release();
        });
    }
}

impl<S: Spawner> Pool for Peer<S> {
    type Handle = S::Receipt;

    fn executor<W: Payload>(&self) -> impl Fn(Job) + Sync {
        |job| self.execute(W::from(job))
    }

    fn submit(&self, job: Job) -> Self::Handle {
        assert!(self.semaphore.is_none(), "no workload joins tasks on a bounded queue");
        self.spawner.call(move || job.run())
    }

    fn join(&self, mut handle: Self::Handle) -> u64 {
        self.waiting.poll(|| handle.try_take()).unwrap_or_else(|| handle.wait())
    }
}
