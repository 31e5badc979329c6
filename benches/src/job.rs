//! The work that every pool is given.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Barrier, OnceLock};
use std::time::Instant;

use crate::tally;

/// Where each [`Action::Hold`] meets the producer: once to say that it runs, once to be let go.
pub(crate) static HOLD: OnceLock<Barrier> = OnceLock::new();

/// Nanoseconds that the latest [`Action::Report`] waited. The tally publishes it.
pub(crate) static LAST_WAIT: AtomicU64 = AtomicU64::new(0);

/// A task of 24 bytes, like one that holds a `PathBuf`.
pub(crate) struct Job {
    pub(crate) id: u64,
    pub(crate) action: Action,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Nothing,
    /// This many steps of [`compute`].
    Compute(u64),
    /// Records how long ago this was.
    Report(Instant),
    /// Occupies its worker.
    Hold,
}

impl Job {
    pub(crate) fn trivial(id: u64) -> Self {
        Self { id, action: Action::Nothing }
    }
}

/// A job as a task of some size carries it.
pub(crate) trait Payload: From<Job> + Send + 'static {
    fn run(self) -> u64;
}

impl Payload for Job {
    /// Returns the job's id.
    fn run(self) -> u64 {
        match self.action {
            Action::Nothing => {}
            Action::Compute(steps) => compute(steps),
            Action::Report(sent) => LAST_WAIT.store(sent.elapsed().as_nanos() as u64, Relaxed),
            Action::Hold => {
                HOLD.wait().wait();
                HOLD.wait().wait();
            }
        }
        tally::record(Some(self.id));
        self.id
    }
}

/// Captures nothing, so it can be counted but not identified.
pub(crate) struct Empty;

impl From<Job> for Empty {
    fn from(_: Job) -> Self {
        Self
    }
}

impl Payload for Empty {
    fn run(self) -> u64 {
        tally::record(None);
        0
    }
}

/// As large as a [`Job`], but with no spare bit pattern in which an enum could keep its tag.
pub(crate) struct Integers(u64, u64, u64);

impl From<Job> for Integers {
    fn from(Job { id, .. }: Job) -> Self {
        Self(id, id, id)
    }
}

impl Payload for Integers {
    fn run(self) -> u64 {
        black_box((self.1, self.2));
        Job::trivial(self.0).run()
    }
}

/// A job and `EXTRA` more bytes. `KIND` makes distinct types of one size.
pub(crate) struct Padded<const EXTRA: usize, const KIND: u8 = 0>(Job, [u8; EXTRA]);

/// The padding that makes a [`Padded`] this large.
pub(crate) const fn up_to(bytes: usize) -> usize {
    bytes - size_of::<Job>()
}

impl<const EXTRA: usize, const KIND: u8> From<Job> for Padded<EXTRA, KIND> {
    fn from(job: Job) -> Self {
        let padding = [job.id as u8; EXTRA];
        Self(job, padding)
    }
}

impl<const EXTRA: usize, const KIND: u8> Payload for Padded<EXTRA, KIND> {
    fn run(self) -> u64 {
        black_box(&self.1);
        self.0.run()
    }
}

const _: () = assert!(size_of::<Job>() == 24);

/// A chain of dependent arithmetic. Unlike a loop on the clock, it makes no progress while its
/// thread is preempted.
#[inline(never)]
pub(crate) fn compute(steps: u64) {
    black_box((0..steps).fold(black_box(steps), |state, _| scramble(state)));
}

/// A cheap hash that is not linear, so that sums of it tell sets of ids apart.
pub(crate) fn scramble(value: u64) -> u64 {
    let product = value.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ (product >> 29)
}
