//! Ways to see what tasks and futures did.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use pooltask::{Context, Handle, JoinError};
pub use test_support::Log;
use test_support::{Counter, Gate, HOUR, PATIENCE, eventually};

/// A delay that a test waits out.
pub const BRIEF: Duration = Duration::from_millis(20);
/// The period of a task that is to run many times.
pub const TICK: Duration = Duration::from_millis(1);

/// Joins a task without ever running it, and fails if it has no fate in time.
#[track_caller]
pub fn fate<R>(handle: Handle<R>) -> Result<R, JoinError> {
    assert!(handle.wait_timeout(PATIENCE), "the handle never resolved");
    handle.join()
}

/// `assert!(matches!(..))` that shows the value.
macro_rules! assert_matches {
    ($value:expr, $pattern:pat $(if $guard:expr)?) => {
        match $value {
            $pattern $(if $guard)? => {}
            other => panic!("{other:?} is not {}", stringify!($pattern $(if $guard)?)),
        }
    };
}
pub(crate) use assert_matches;

/// A task that comes to `started`, sleeps until it is cancelled, and returns whether it was.
pub fn sleeper(started: &Gate) -> impl FnOnce(&Context) -> bool + Send + use<> {
    let started = started.clone();
    started.open();
    move |cx| {
        started.pass();
        !cx.sleep(HOUR) && cx.is_cancelled()
    }
}

pub fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

/// A task that must never run, and that counts its own drop.
pub fn doomed(drops: &Counter) -> impl Fn() + Send + Sync + use<> {
    struct Witness(Counter);

    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.bump();
        }
    }

    let witness = Witness(drops.clone());
    move || {
        let _owned = &witness;
        panic!("a task that should have been dropped ran");
    }
}

/// A future that is polled by hand, and only after its waker has been woken.
pub struct Stepped<F> {
    future: F,
    wakes: Counter,
}

struct CountingWaker(Counter);

impl Wake for CountingWaker {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

impl<F: Future<Output: Debug> + Unpin> Stepped<F> {
    /// Polls `future` once, which must leave it pending.
    #[track_caller]
    pub fn pending(future: F) -> Self {
        let mut stepped = Self { future, wakes: Counter::new() };
        assert_matches!(stepped.poll(), Poll::Pending);
        stepped
    }

    /// Unlike the `block_on` of `futures`, this may be called inside itself.
    pub fn block_on(future: F) -> F::Output {
        let mut stepped = Self { future, wakes: Counter::new() };
        match stepped.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => stepped.finish(),
        }
    }

    /// Each poll has a new waker, and only the latest counts.
    pub fn poll(&mut self) -> Poll<F::Output> {
        self.wakes = Counter::new();
        let waker = Waker::from(Arc::new(CountingWaker(self.wakes.clone())));
        Pin::new(&mut self.future).poll(&mut task::Context::from_waker(&waker))
    }

    pub fn is_woken(&self) -> bool {
        self.wakes.get() > 0
    }

    #[track_caller]
    pub fn await_wake(&self) {
        eventually("the future is woken", || self.is_woken());
    }

    #[track_caller]
    pub fn finish(mut self) -> F::Output {
        loop {
            self.await_wake();
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}
