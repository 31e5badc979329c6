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
    /// Counted, since user code that parks during a poll can use up the thread's own token. The
    /// `Release` in `wake` pairs with the `Acquire`s in `block_on`.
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

/// Polls until `Break`. After `Continue(deadline)` the thread sleeps until then, or until the waker
/// is woken. It may also poll for no reason.
pub(crate) fn block_on<R>(mut poll: impl FnMut(&Waker) -> ControlFlow<R, Moment>) -> R {
    // A thread-local's destructor may wait for a task after ours has been destroyed.
    let parker = CURRENT.try_with(Arc::clone).unwrap_or_else(|_| Parker::new());
    let waker = Waker::from(Arc::clone(&parker));
    loop {
        let wakes = parker.wakes.load(Acquire);
        match poll(&waker) {
            Break(result) => return result,
            Continue(_) if parker.wakes.load(Acquire) != wakes => {}
            Continue(Moment::NEVER) => parker.thread.park(None),
            Continue(deadline) => parker.thread.park(Some(deadline.since(Moment::now()))),
        }
    }
}

/// Blocks until `is_ready`, which arranges for the waker to be woken, or until the deadline. Returns
/// whether it was ready.
pub(crate) fn block_until(deadline: Moment, mut is_ready: impl FnMut(&Waker) -> bool) -> bool {
    block_on(|waker| match is_ready(waker) {
        false if !deadline.has_passed() => Continue(deadline),
        is_ready => Break(is_ready),
    })
}
