//! Locks that ignore poisoning. No user code runs under one, so no panic interrupts an update.

use std::sync::PoisonError;

use super::backoff::{Backoff, retry_briefly};
use super::machine::{self, MutexGuard, SpinLockGuard};

/// Locks one of the standard library's mutexes. Unlike a [`Mutex`], such a lock can be a `static`,
/// and loom does not model it.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(machine::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(machine::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A lock that every task passes through. Unlocking is a plain store and never a system call, so it
/// costs half of what a [`Mutex`] does.
#[derive(Default)]
pub(crate) struct SpinLock<T>(machine::SpinLock<T>);

impl<T> SpinLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(machine::SpinLock::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> SpinLockGuard<'_, T> {
        let mut backoff = Backoff::new();
        loop {
            match machine::try_lock(&self.0) {
                Some(guard) => return guard,
                None => backoff.after_contention(),
            }
        }
    }

    /// For the side that should win a race. It tries again at once, while the other side pauses.
    #[inline]
    pub(crate) fn lock_ahead(&self) -> SpinLockGuard<'_, T> {
        let attempt = || machine::try_lock(&self.0);
        attempt().or_else(|| retry_briefly(attempt)).unwrap_or_else(|| self.lock())
    }
}
