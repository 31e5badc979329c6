//! The one way to block. A blocked thread is a [`Waker`], so threads and futures wait in the same lists.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Wake, Waker};

use super::clock::Moment;
use super::machine::{ThreadParker, thread_local};

thread_local! {
    static CURRENT: Arc<Parker> = Parker::new();
}

struct Parker {
    thread: ThreadParker,
    /// How often the waker has been woken. The thread's own park token is not enough, since user
    /// code that parks during a poll can use it up. The `Release` in `wake` pairs with the
    /// `Acquire` in `Parked::is_woken`.
    wakes: AtomicU64,
}

impl Parker {
    fn new() -> Arc<Self> {
        Arc::new(Self { thread: ThreadParker::new(), wakes: AtomicU64::new(0) })
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, Release);
        self.thread.unpark();
    }
}

/// The current thread during one poll of [`block_on`], and the sleep that follows it.
#[derive(Clone)]
pub(crate) struct Parked {
    parker: Arc<Parker>,
    waker: Waker,
    wakes: u64,
}

impl Parked {
    pub(crate) fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Whether it has been woken since the poll began, and so will poll again.
    pub(crate) fn is_woken(&self) -> bool {
        self.parker.wakes.load(Acquire) != self.wakes
    }
}

/// Polls until `Break`. After `Continue(deadline)` the thread sleeps until then, or until it is woken.
/// It may also poll for no reason.
pub(crate) fn block_on<R>(mut poll: impl FnMut(&Parked) -> ControlFlow<R, Moment>) -> R {
    // A thread-local's destructor may wait for a task after ours has been destroyed.
    let parker = CURRENT.try_with(Arc::clone).unwrap_or_else(|_| Parker::new());
    let mut parked = Parked { waker: Waker::from(Arc::clone(&parker)), parker, wakes: 0 };
    loop {
        parked.wakes = parked.parker.wakes.load(Acquire);
        match poll(&parked) {
            Break(result) => return result,
            Continue(_) if parked.is_woken() => {}
            Continue(Moment::NEVER) => parked.parker.thread.park(None),
            Continue(deadline) => parked.parker.thread.park(Some(deadline.since(Moment::now()))),
        }
    }
}

/// Blocks until `is_ready`, which arranges for the waker to be woken, or until the deadline. Returns
/// whether it was ready.
pub(crate) fn block_until(deadline: Moment, mut is_ready: impl FnMut(&Waker) -> bool) -> bool {
    block_on(|thread| match is_ready(thread.waker()) {
        false if !deadline.has_passed() => Continue(deadline),
        is_ready => Break(is_ready),
    })
}

/// A waker for the current thread. Waking it makes whichever [`block_on`] the thread is then in
/// poll again.
pub(crate) fn thread_waker() -> Waker {
    CURRENT.with(Arc::clone).into()
}
