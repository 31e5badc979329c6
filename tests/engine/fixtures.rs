//! Tasks, probes and pools that the engine's tests share.

use std::hint;
use std::pin::Pin;
use std::sync::{Arc, Barrier};
use std::task::{self, Wake, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pooltask::{Context, Handle, PoolRef, Stats, Task, ThreadPool, ThreadPoolBuilder};
pub use test_support::Log;
use test_support::{Gate, PATIENCE, balanced_stats, eventually_eq, sized, stall};

pub const POLICIES: [&str; 6] =
    ["abort", "caller_runs", "discard", "discard_oldest", "block", "block(1h)"];

/// Returns its number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbered(pub usize);

impl Task for Numbered {
    type Output = usize;

    fn run(self, _: &Context) -> usize {
        self.0
    }
}

/// Calls a closure when it is dropped.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub fn new(action: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(action)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

/// A task that does nothing but own a value.
pub fn holding<T: Send>(value: T) -> impl FnOnce() + Send {
    || drop(value)
}

/// Polls a future that is not ready, with a waker that calls `wake`.
#[track_caller]
pub fn watch(future: &mut (impl Future + Unpin), wake: impl Fn() + Send + Sync + 'static) {
    struct Calls<F>(F);

    impl<F: Fn()> Wake for Calls<F> {
        fn wake(self: Arc<Self>) {
            self.0();
        }
    }

    let waker = Waker::from(Arc::new(Calls(wake)));
    assert!(Pin::new(future).poll(&mut task::Context::from_waker(&waker)).is_pending());
}

/// A 1/1/bounded(1) pool with a stalled worker and a full queue.
pub struct Saturated {
    pub pool: ThreadPool,
    pub gate: Gate,
    /// Of `Numbered(1)`.
    pub queued: Handle<usize>,
}

impl Saturated {
    pub fn under(policy: &str) -> Self {
        Self::with(|builder| builder.set("reject", policy))
    }

    pub fn with(configure: impl FnOnce(ThreadPoolBuilder) -> ThreadPoolBuilder) -> Self {
        let pool = configure(sized(1, 1, "bounded(1)")).build().unwrap();
        let (gate, _) = stall(&pool);
        let queued = pool.executor().submit(Numbered(1)).unwrap();
        Self { pool, gate, queued }
    }
}

/// Gives other threads time to fall asleep, or to do what they must not. Nothing announces either,
/// so a test must still pass if they were slower.
pub fn pause() {
    thread::sleep(Duration::from_millis(25));
}

/// Starts a call on its own thread, and checks that it waits.
#[track_caller]
pub fn blocked<R: Send + 'static>(call: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    let started = Gate::new();
    started.open();
    let announce = started.task();
    let thread = thread::spawn(move || {
        announce();
        call()
    });
    started.await_arrivals(1);
    pause();
    assert!(!thread.is_finished(), "the call did not wait");
    thread
}

/// Runs `race` on `count` threads that start together.
pub fn on_threads(count: usize, race: impl Fn() + Sync) {
    let start = Barrier::new(count);
    thread::scope(|scope| {
        for _ in 0..count {
            scope.spawn(|| {
                start.wait();
                race();
            });
        }
    });
}

/// Spins for a time that varies with the round, to move one side of a race across the other.
pub fn stagger(round: usize) {
    (0..round % 64 * 16).for_each(|_| hint::spin_loop());
}

/// Runs `count` tasks that wait for each other, which takes as many threads.
#[track_caller]
pub fn run_together(pool: &PoolRef, count: usize) {
    let gate = Gate::new();
    let handles = Vec::from_iter((0..count).map(|_| pool.submit(gate.task()).unwrap()));
    gate.await_arrivals(count);
    gate.open();
    handles.into_iter().for_each(|handle| handle.join().unwrap());
}

/// Like `join`, but fails instead of hanging.
#[track_caller]
pub fn output<O>(handle: Handle<O>) -> O {
    assert!(handle.wait_timeout(PATIENCE), "the task is stranded");
    handle.join().unwrap()
}

#[track_caller]
pub fn await_threads(pool: &PoolRef, count: usize) {
    let threads = |stats: pooltask::Stats| (stats.threads, stats.exiting);
    eventually_eq("the number of threads", (count, 0), || threads(pool.stats()));
}

/// Shuts the pool down, and returns its last stats.
#[track_caller]
pub fn terminate(pool: &PoolRef) -> Stats {
    pool.shutdown();
    assert!(pool.await_termination(PATIENCE), "{:?}", pool.stats());
    let stats = balanced_stats(pool);
    assert_eq!((stats.threads, stats.running, stats.queued), (0, 0, 0));
    stats
}
