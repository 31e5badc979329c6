//! The machine's own primitives.

use std::sync::{Arc, LazyLock};
use std::task::Wake;
use std::time::{Duration, Instant};

pub(crate) use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU8, AtomicU64, AtomicUsize};
pub(crate) use std::sync::{Mutex as RawMutex, MutexGuard, mpsc};
pub(crate) use std::{hint, thread, thread_local};

pub(crate) use crossbeam_deque::Injector;

/// A lock for a few instructions that two threads seldom want at once. Unlocking is a plain store,
/// so it costs half of what a `Mutex` does.
pub(crate) type BriefLock<T> = spin::mutex::SpinMutex<T, spin::relax::Yield>;

/// The time since the clock was first read.
pub(crate) fn uptime() -> Duration {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed()
}

/// Puts the thread that made it to sleep. An earlier wake ends the next sleep at once, and a sleep
/// may end for no reason.
pub(crate) struct Bed(thread::Thread);

impl Bed {
    pub(crate) fn new() -> Self {
        Self(thread::current())
    }

    pub(crate) fn sleep(&self, timeout: Option<Duration>) {
        debug_assert_eq!(self.0.id(), thread::current().id());
        match timeout {
            Some(timeout) => thread::park_timeout(timeout),
            None => thread::park(),
        }
    }
}

impl Wake for Bed {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
