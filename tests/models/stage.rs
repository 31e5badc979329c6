//! What the models are set up and run with.

use std::backtrace::Backtrace;
use std::io::{self, Write};
use std::sync::{Arc, Once};
use std::task::{self, Poll, Wake, Waker};
use std::{mem, panic, pin, process};

use loom::sync::{Condvar, Mutex};
use loom::thread;
use pooltask::{Handle, PoolRef, Stats, ThreadPool};
use test_support::{Counter, balanced_stats};

/// A search is cut off after this many schedules. `LOOM_MAX_PERMUTATIONS` replaces the bound.
const MOST_SCHEDULES: usize = 15_000;

/// Runs `scene` once for each schedule of the part that it [explores](explore), in which a running
/// thread is interrupted at most twice. `LOOM_MAX_PREEMPTIONS` replaces that bound.
pub fn model(scene: impl Fn() + Send + Sync + 'static) {
    // With one interruption first, so that a search which is cut off has tried all of those.
    let scene = Arc::new(scene);
    for preemptions in [1, 2] {
        let scene = Arc::clone(&scene);
        check(preemptions, move || scene());
    }
}

/// Like [`model`] with one interruption, for a scene with so many steps that two take too long.
pub fn wide_model(scene: impl Fn() + Send + Sync + 'static) {
    check(1, scene);
}

fn check(preemptions: usize, scene: impl Fn() + Send + Sync + 'static) {
    exit_on_panic();
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_permutations.get_or_insert(MOST_SCHEDULES);
    // loom compares the count of schedules with its bound only this often.
    builder.checkpoint_interval = 1_000;
    builder.max_branches = 20_000;
    builder.expect_explicit_explore = true;
    let schedules = Counter::new();
    let count = schedules.task();
    builder.check(move || {
        count();
        scene();
    });
    assert!(schedules.get() > 1, "nothing raced");
    println!("{} schedules", schedules.get());
}

/// Unwinding would drop a pool in a schedule that loom has given up, and abort with no message.
fn exit_on_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            let test = std::thread::current();
            let (test, trace) = (test.name().unwrap_or("a model"), Backtrace::capture());
            let _ = writeln!(io::stderr(), "{test} {panic}\n{trace}");
            process::exit(1);
        }));
    });
}

/// Lets the other threads run until they all block.
pub fn settle() {
    thread::yield_now();
    // If none was ready, loom would give way to the next that is, outside the explored part.
    // The first unpark withdraws that offer, and the park uses up whatever the two leave.
    thread::current().unpark();
    thread::current().unpark();
    thread::park();
}

/// Tries the schedules of `part`, in which any thread that is ready may go first.
pub fn explore<R: 'static>(pool: &PoolRef, part: impl FnOnce(&PoolRef) -> R + 'static) -> R {
    let part = start(pool, part);
    exploring(|| part.join().unwrap())
}

/// Tries the schedules of two threads.
pub fn race<A: 'static, B: 'static>(
    pool: &PoolRef,
    one: impl FnOnce(&PoolRef) -> A + 'static,
    other: impl FnOnce(&PoolRef) -> B + 'static,
) -> (A, B) {
    let (one, other) = (start(pool, one), start(pool, other));
    exploring(|| (one.join().unwrap(), other.join().unwrap()))
}

pub fn start<R: 'static>(
    pool: &PoolRef,
    part: impl FnOnce(&PoolRef) -> R + 'static,
) -> thread::JoinHandle<R> {
    let pool = pool.clone();
    thread::spawn(move || part(&pool))
}

/// Tries the schedules of every thread while this one does `wait`.
pub fn exploring<R>(wait: impl FnOnce() -> R) -> R {
    loom::explore();
    let result = wait();
    loom::stop_exploring();
    result
}

/// Starts the core threads, and lets them fall asleep.
pub fn asleep(pool: ThreadPool) -> ThreadPool {
    pool.prestart();
    settle();
    pool
}

/// Occupies one worker until the returned gate is opened.
pub fn stall(pool: &PoolRef) -> (Gate, Handle<()>) {
    let gate = Gate::default();
    let handle = pool.submit(gate.task()).unwrap();
    settle();
    (gate, handle)
}

/// Drops the pool, and returns its last stats, which must account for every task.
pub fn finish(pool: ThreadPool) -> Stats {
    let view = pool.view();
    drop(pool);
    let stats = balanced_stats(&view);
    assert_eq!((stats.threads, stats.running, stats.queued, stats.scheduled), (0, 0, 0, 0));
    stats
}

/// Holds threads until it is opened. As a waker, it opens.
#[derive(Clone, Default)]
pub struct Gate(Arc<Latch>);

#[derive(Default)]
struct Latch {
    is_open: Mutex<bool>,
    opened: Condvar,
}

impl Wake for Latch {
    fn wake(self: Arc<Self>) {
        *self.is_open.lock().unwrap() = true;
        self.opened.notify_all();
    }
}

impl Gate {
    pub fn open(&self) {
        Arc::clone(&self.0).wake();
    }

    pub fn pass(&self) {
        let mut is_open = self.0.is_open.lock().unwrap();
        while !*is_open {
            is_open = self.0.opened.wait(is_open).unwrap();
        }
    }

    pub fn task(&self) -> impl Fn() + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    /// Polls a future, which opens this gate when it is worth polling again.
    pub fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        let waker = Waker::from(Arc::clone(&self.0));
        pin::Pin::new(future).poll(&mut task::Context::from_waker(&waker))
    }
}

/// Polls a future only when it has asked for that, with a new waker each time.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin::pin!(future);
    loop {
        let woken = Gate::default();
        match woken.poll(&mut future) {
            Poll::Ready(output) => return output,
            Poll::Pending => woken.pass(),
        }
    }
}

/// A count with no lock of its own, so that loom fails two accesses which the pool has not ordered.
pub struct Unguarded(loom::cell::Cell<u32>);

// SAFETY: loom runs one thread at a time, and checks each access to its cell.
#[allow(unsafe_code)]
unsafe impl Sync for Unguarded {}

impl Unguarded {
    pub fn new() -> Self {
        Self(loom::cell::Cell::new(0))
    }

    /// Returns the new count.
    pub fn bump(&self) -> u32 {
        self.0.set(self.0.get() + 1);
        self.0.get()
    }
}

/// The tasks that ran, in order. loom does not see it, so it orders nothing.
#[derive(Clone, Default)]
pub struct Runs(Arc<std::sync::Mutex<Vec<u32>>>);

impl Runs {
    pub fn task(&self, number: u32) -> impl Fn() + Send + Sync + use<> {
        let runs = self.clone();
        move || runs.0.lock().unwrap().push(number)
    }

    pub fn take(&self) -> Vec<u32> {
        mem::take(&mut self.0.lock().unwrap())
    }
}
