//! Containment: no panic in user code unwinds through the engine.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Waker;
use std::{fmt, io, mem};

use pooltask_config::Escaped;

type Payload = Box<dyn Any + Send>;

/// A panic that a task raised and its pool caught.
pub struct Panic(Box<Caught>);

struct Caught {
    message: String,
    /// Never locked: the mutex only makes a `Send` payload `Sync`.
    payload: Mutex<Payload>,
}

impl Panic {
    /// The panic's message, or a placeholder if the payload is not a string.
    #[must_use]
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The value that the task panicked with.
    #[must_use]
    pub fn into_payload(mut self) -> Box<dyn Any + Send> {
        self.take_payload()
    }

    /// Continues the panic on this thread.
    pub fn resume(self) -> ! {
        panic::resume_unwind(self.into_payload())
    }

    #[inline]
    pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Self> {
        panic::catch_unwind(AssertUnwindSafe(code)).map_err(Self::new)
    }

    #[cold]
    fn new(payload: Payload) -> Self {
        let message = (payload.downcast_ref::<&str>().copied())
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("(not a string)")
            .to_owned();
        Self(Box::new(Caught { message, payload: Mutex::new(payload) }))
    }

    fn take_payload(&mut self) -> Payload {
        let payload = self.0.payload.get_mut().unwrap_or_else(PoisonError::into_inner);
        mem::replace(payload, Box::new(()))
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        let payload = self.take_payload();
        // A payload's destructor may panic with another such payload, without end. Leaking the
        // second one ends it.
        if let Err(second) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            mem::forget(second);
        }
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

/// Catches, counts and logs one pool's panics that belong to no task.
#[derive(Debug)]
pub(crate) struct Faults {
    pool: Arc<str>,
    count: AtomicU64,
}

impl Faults {
    pub(super) fn new(pool: Arc<str>) -> Self {
        Self { pool, count: AtomicU64::new(0) }
    }

    /// Runs user code, of the kind that `what` names. `None` if it panicked.
    #[inline]
    pub(crate) fn contain<R>(&self, what: &str, code: impl FnOnce() -> R) -> Option<R> {
        Panic::catch(code).map_err(|panic| self.report(what, &panic)).ok()
    }

    #[inline]
    pub(crate) fn dispose<T>(&self, value: T) {
        self.contain("a destructor", || drop(value));
    }

    pub(crate) fn wake(&self, waker: Waker) {
        self.contain("a waker", || waker.wake());
    }

    pub(crate) fn warn_of_refused_thread(&self, error: &io::Error) {
        self.log(log::Level::Warn, format_args!("cannot start a thread: {error}"));
    }

    pub(crate) fn log(&self, level: log::Level, message: fmt::Arguments<'_>) {
        // The logger is user code too.
        if Panic::catch(|| log::log!(level, "pool `{}`: {message}", self.pool)).is_err() {
            self.count.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    #[cold]
    fn report(&self, what: &str, panic: &Panic) {
        self.count.fetch_add(1, Relaxed);
        self.log(
            log::Level::Error,
            format_args!("{what} panicked: \"{}\"", Escaped(panic.message())),
        );
    }
}
