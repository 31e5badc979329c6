//! The machine's own primitives.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(crate) use std::sync::{Mutex, MutexGuard, mpsc};
pub(crate) use std::{thread, thread_local};

pub(crate) use crossbeam_deque::{Stealer, Worker};
pub(crate) use spin::mutex::{SpinMutex as SpinLock, SpinMutexGuard as SpinLockGuard};

#[inline]
pub(super) fn try_lock<T>(lock: &SpinLock<T>) -> Option<SpinLockGuard<'_, T>> {
    lock.try_lock()
}

/// Has the interface of loom's, which checks each access.
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// When the clock was first read.
#[inline]
pub(super) fn epoch() -> Instant {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    *EPOCH
}

#[inline]
pub(super) fn uptime() -> Duration {
    epoch().elapsed()
}

/// Parks the thread that made it. An earlier `unpark` ends the next `park` at once, and a `park` may
/// end for no reason.
pub(super) struct ThreadParker(thread::Thread);

impl ThreadParker {
    pub(super) fn new() -> Self {
        Self(thread::current())
    }

    pub(super) fn park(&self, timeout: Option<Duration>) {
        match timeout {
            Some(timeout) => thread::park_timeout(timeout),
            None => thread::park(),
        }
    }

    pub(super) fn unpark(&self) {
        self.0.unpark();
    }
}
