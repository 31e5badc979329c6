//! A blocked thread as a [`Waker`], so that threads and futures wait in the same lists.

use std::sync::Arc;
use std::task::Waker;

use super::clock::Moment;
use super::sync::{Bed, thread_local};

thread_local! {
    static CURRENT: Parker = Parker::new();
}

/// Blocks the current thread until its waker is woken.
#[derive(Clone)]
pub(crate) struct Parker {
    bed: Arc<Bed>,
    waker: Waker,
}

impl Parker {
    fn new() -> Self {
        let bed = Arc::new(Bed::new());
        Self { waker: Waker::from(Arc::clone(&bed)), bed }
    }

    pub(crate) fn current() -> Self {
        // A thread-local's destructor may wait for a task after ours has been destroyed.
        CURRENT.try_with(Self::clone).unwrap_or_else(|_| Self::new())
    }

    pub(crate) fn waker(&self) -> &Waker {
        &self.waker
    }

    /// May return early, so the caller checks what it waits for again.
    pub(crate) fn park_until(&self, deadline: Moment) {
        self.bed.sleep((deadline != Moment::NEVER).then(|| deadline.since(Moment::now())));
    }

    /// Parks until `ready`, which arranges for the waker to be woken, or until the deadline.
    /// Returns whether `ready` held.
    pub(crate) fn wait(&self, deadline: Moment, mut ready: impl FnMut(&Waker) -> bool) -> bool {
        while !ready(&self.waker) {
            if deadline.has_passed() {
                return false;
            }
            self.park_until(deadline);
        }
        true
    }
}

impl PartialEq for Parker {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bed, &other.bed)
    }
}
