//! Tasks that are for one worker alone: its copies of broadcasts.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use crate::sync::{AtomicBool, Mutex};
use crate::task::TaskRef;

#[derive(Default)]
pub(in crate::engine) struct Mailbox {
    /// Written under the lock. A worker sees it by the time that it has a task which was submitted
    /// afterwards, or has been woken.
    has_mail: AtomicBool,
    inbox: Mutex<Inbox>,
}

#[derive(Default)]
struct Inbox {
    copies: VecDeque<TaskRef>,
    /// `None` until the worker's thread has begun.
    owner: Option<Waker>,
    is_closed: bool,
}

impl Mailbox {
    #[inline(always)]
    pub(in crate::engine) fn has_mail(&self) -> bool {
        self.has_mail.load(Acquire)
    }

    pub(in crate::engine) fn open(&self, owner: Waker) {
        let mut inbox = self.inbox.lock();
        (inbox.owner, inbox.is_closed) = (Some(owner), false);
    }

    /// The owner reads what is left afterwards.
    pub(in crate::engine) fn close(&self) {
        self.inbox.lock().is_closed = true;
    }

    /// Adds what `copy` makes, and has the owner look. Does nothing once that has retired.
    pub(in crate::engine) fn post(&self, copy: impl FnOnce() -> Option<TaskRef>) {
        let mut inbox = self.inbox.lock();
        if !inbox.is_closed {
            inbox.copies.extend(copy());
            self.has_mail.store(true, Release);
            inbox.owner.as_ref().inspect(|owner| owner.wake_by_ref());
        }
    }

    pub(in crate::engine) fn pop(&self) -> Option<TaskRef> {
        let mut inbox = self.inbox.lock();
        self.has_mail.store(!inbox.copies.is_empty(), Release);
        inbox.copies.pop_front()
    }

    /// The copies that wait, which stay here.
    pub(in crate::engine) fn copies(&self) -> Vec<TaskRef> {
        self.inbox.lock().copies.iter().cloned().collect()
    }
}
