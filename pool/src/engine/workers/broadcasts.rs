//! Tasks that are for one worker alone: its copies of broadcasts.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use crate::sync::{AtomicBool, Mutex};
use crate::task::TaskRef;

#[derive(Default)]
pub(crate) struct BroadcastQueue {
    /// Written under the lock, with `Release` for the load in `is_pending`. So a worker sees a copy
    /// by the time that it has been woken, or has a task that was submitted after the copy.
    is_pending: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    copies: VecDeque<TaskRef>,
    /// `None` until the worker's thread has begun.
    worker: Option<Waker>,
    is_closed: bool,
}

impl BroadcastQueue {
    #[inline(always)]
    pub(crate) fn is_pending(&self) -> bool {
        self.is_pending.load(Acquire)
    }

    pub(crate) fn open(&self, worker: Waker) {
        self.state.lock().worker = Some(worker);
    }

    /// Takes no more copies, for a worker that has retired. The worker then runs those that it has.
    pub(crate) fn close(&self) {
        self.state.lock().is_closed = true;
    }

    /// Adds what `copy` makes, and wakes the worker. Does nothing once the queue is closed.
    pub(super) fn post(&self, copy: impl FnOnce() -> Option<TaskRef>) {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.copies.extend(copy());
            self.is_pending.store(true, Release);
            state.worker.as_ref().inspect(|worker| worker.wake_by_ref());
        }
    }

    pub(crate) fn pop(&self) -> Option<TaskRef> {
        let mut state = self.state.lock();
        self.is_pending.store(!state.copies.is_empty(), Release);
        state.copies.pop_front()
    }
}
