//! What the integration tests share: gates to wait on, a watchdog, and the counting identity.

use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, mem, panic, process, thread};

use pooltask::{Handle, Hooks, PoolRef, Stats, ThreadPool, ThreadPoolBuilder};

/// Longer than anything takes on a loaded machine, unless it is stuck.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// A time that no test waits out.
pub const HOUR: Duration = Duration::from_secs(3600);

/// Ends the process with the test's name, unless it is dropped in time.
#[derive(Debug)]
#[must_use]
pub struct Watchdog {
    _alive: mpsc::Sender<()>,
}

/// Watches the current test. Declare it first, so that it also covers the drops.
pub fn watchdog() -> Watchdog {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let (alive, dropped) = mpsc::channel();
    thread::spawn(move || {
        if dropped.recv_timeout(4 * PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            // Not `eprintln!`, whose output the harness would hold back and lose.
            let _ = writeln!(io::stderr(), "{test} hangs");
            process::exit(1);
        }
    });
    Watchdog { _alive: alive }
}

/// Polls for a state that nothing announces.
///
/// # Panics
///
/// If it never comes.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep(Duration::from_micros(200));
    }
}

/// Polls until a value is the expected one.
///
/// # Panics
///
/// With the last value, if it never is.
#[track_caller]
pub fn eventually_eq<T: PartialEq + Debug>(what: &str, expected: T, mut read: impl FnMut() -> T) {
    let (start, mut last) = (Instant::now(), read());
    while last != expected && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_micros(200));
        last = read();
    }
    assert_eq!(last, expected, "timed out waiting for {what}");
}

/// Runs a call that has no timeout of its own on another thread, so that a hang fails only the current test.
///
/// # Panics
///
/// If the call does, or if it outlasts [`PATIENCE`].
#[track_caller]
pub fn without_hanging<R: Send + 'static>(call: impl FnOnce() -> R + Send + 'static) -> R {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        call()
    });
    assert!(ended.recv_timeout(PATIENCE) != Err(mpsc::RecvTimeoutError::Timeout), "the call hangs");
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// How many times the current thread falls asleep during `call`.
#[cfg(target_os = "linux")]
pub fn sleeps_in(call: impl FnOnce()) -> u64 {
    let sleeps = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse::<u64>().unwrap()
    };
    let before = sleeps();
    call();
    sleeps() - before
}

/// Holds threads until it is opened, and counts those that have come to it.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Debug, Default)]
struct GateState {
    is_open: bool,
    arrivals: usize,
    has_timed_out: bool,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Blocks until the gate is open.
    pub fn pass(&self) {
        self.change(|state| state.arrivals += 1);
        self.wait("the gate opens", |state| state.is_open);
    }

    /// A task that passes the gate.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    /// Lets every thread through, now and later.
    ///
    /// # Panics
    ///
    /// If a thread gave up waiting, since what the test saw meanwhile may be due to that.
    #[track_caller]
    pub fn open(&self) {
        self.change(|state| state.is_open = true);
        let has_timed_out = self.0.0.lock().unwrap().has_timed_out;
        assert!(!has_timed_out || thread::panicking(), "the gate opened too late");
    }

    /// Blocks until this many threads have come to the gate.
    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        self.wait("the tasks reach the gate", |state| state.arrivals >= count);
    }

    /// How many threads have come to the gate.
    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().arrivals
    }

    fn change(&self, change: impl FnOnce(&mut GateState)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    #[track_caller]
    fn wait(&self, what: &str, holds: impl Fn(&GateState) -> bool) {
        let state = self.0.0.lock().unwrap();
        let waited = self.0.1.wait_timeout_while(state, PATIENCE, |state| !holds(state));
        let timed_out = waited.unwrap().1.timed_out();
        if timed_out {
            self.change(|state| state.has_timed_out = true);
        }
        assert!(!timed_out, "timed out waiting until {what}");
    }
}

/// A count that clones share.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one, and returns the new count.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    /// The count.
    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A task that adds one.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let counter = self.clone();
        move || _ = counter.bump()
    }
}

/// What happened on any thread, in order. Clones share it.
#[derive(Debug)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Log<T> {
    /// An empty log.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry.
    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A task that adds `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce() + use<T> {
        let log = self.clone();
        move || log.push(entry)
    }

    /// Empties the log, and returns what it held.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T: Clone> Log<T> {
    /// The entries so far.
    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    /// Blocks until there are at least `len` entries, and returns them.
    #[track_caller]
    pub fn await_len(&self, len: usize) -> Vec<T> {
        eventually("the log fills", || self.0.lock().unwrap().len() >= len);
        self.entries()
    }
}

/// A builder for a pool of `core`/`max`/`queue`.
pub fn sized(core: usize, max: usize, queue: &str) -> ThreadPoolBuilder {
    ThreadPool::builder("test").core(core).max(max).set("queue", queue)
}

/// A spawner that refuses the attempts that `refuses` picks, counting from 1, and the count of attempts.
pub fn refusing(refuses: impl Fn(usize) -> bool + Send + Sync + 'static) -> (Hooks, Counter) {
    let attempts = Counter::new();
    let count = attempts.clone();
    let hooks = Hooks::new().spawner(move |builder, worker| {
        if refuses(count.bump()) {
            return Err(io::Error::other("no thread today"));
        }
        builder.spawn(|| worker.run())
    });
    (hooks, attempts)
}

/// Occupies one worker until the returned gate is opened.
#[track_caller]
pub fn stall(pool: &PoolRef) -> (Gate, Handle<()>) {
    let gate = Gate::new();
    let handle = pool.submit(gate.task()).unwrap();
    gate.await_arrivals(1);
    (gate, handle)
}

/// Blocks until this many tasks wait for room, and have waited long enough for room to be held for them.
#[track_caller]
pub fn await_line(pool: &PoolRef, length: usize) {
    eventually_eq("the line's length", length, || pool.stats().waiting);
}

/// The stats of a pool at rest, which must account for every task submitted.
#[track_caller]
pub fn balanced_stats(pool: &PoolRef) -> Stats {
    let s = pool.stats();
    let ended =
        [s.completed, s.panicked, s.cancelled, s.discarded, s.expired, s.rejected, s.returned];
    let pending = (s.queued + s.running + s.scheduled) as u64;
    assert_eq!(s.submitted, ended.iter().sum::<u64>() + pending, "{s:?}");
    s
}
