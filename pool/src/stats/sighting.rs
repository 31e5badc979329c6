//! When a worker's task was first seen running. Whoever lists the running tasks reads the clock, so
//! that the task need not.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::sync::{Moment, lock};
use crate::task::RunId;

/// The latest run that was seen on one worker, with its number and the time.
#[derive(Default)]
pub(crate) struct Sighting(Mutex<(RunId, u64, Moment)>);

impl Sighting {
    /// A number that no other run in the process has, and when `run` was first seen. `None` if a later run has
    /// been seen, so that `run` has ended.
    pub(crate) fn of(&self, run: RunId) -> Option<(u64, Moment)> {
        /// Only makes the numbers distinct, and orders nothing.
        static NUMBERS: AtomicU64 = AtomicU64::new(1);
        let mut latest = lock(&self.0);
        if run > latest.0 {
            *latest = (run, NUMBERS.fetch_add(1, Relaxed), Moment::now());
        }
        (run == latest.0).then_some((latest.1, latest.2))
    }
}
