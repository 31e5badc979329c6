//! A caught panic.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::{fmt, mem};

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

    #[inline(always)]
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
