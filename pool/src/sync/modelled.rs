//! The same primitives as loom models them.

use std::collections::VecDeque;
use std::mem;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Acquire, Release, SeqCst};
use std::time::{Duration, Instant};

use crossbeam_deque::Steal;
use loom::sync::Condvar;

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::{Mutex, MutexGuard, mpsc};
pub(crate) use loom::thread;

/// A model blocks where the machine spins, which keeps the schedules finite.
pub(crate) type SpinLock<T> = Mutex<T>;
pub(crate) type SpinLockGuard<'a, T> = MutexGuard<'a, T>;

pub(super) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    Some(lock(mutex))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

/// loom does not model `SeqCst` fully: a load may return a value that the total order has already
/// replaced, and some races between a load and a write are missed. Read-modify-writes have neither
/// fault, so these wrappers turn each `SeqCst` access into one. A weaker load may still be stale.
macro_rules! sequentially_consistent {
    ($($atomic:ident: $value:ty),*) => {$(
        #[derive(Default)]
        pub(crate) struct $atomic(loom::sync::atomic::$atomic);

        impl $atomic {
            #[allow(dead_code)]
            pub(crate) fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$atomic::new(value))
            }

            pub(crate) fn load(&self, order: Ordering) -> $value {
                if order != SeqCst {
                    return self.0.load(order);
                }
                let any = <$value>::default();
                self.0.compare_exchange(any, any, Acquire, Acquire).unwrap_or_else(|value| value)
            }

            pub(crate) fn store(&self, value: $value, order: Ordering) {
                if order == SeqCst {
                    self.0.swap(value, Release);
                } else {
                    self.0.store(value, order);
                }
            }
        }

        impl Deref for $atomic {
            type Target = loom::sync::atomic::$atomic;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

sequentially_consistent!(AtomicBool: bool, AtomicU64: u64, AtomicUsize: usize);

/// `thread_local!`, with the `const` initializers that loom's lacks.
macro_rules! modelled_thread_local {
    ($($(#[$meta:meta])* static $name:ident: $type:ty = const $value:block;)+) => {
        $(loom::thread_local!($(#[$meta])* static $name: $type = $value);)+
    };
    ($($other:tt)+) => { loom::thread_local!($($other)+); };
}

pub(crate) use modelled_thread_local as thread_local;

/// Either end of a work-stealing deque, in which every operation is one step.
pub(crate) struct Worker<T>(Arc<Mutex<VecDeque<T>>>);
pub(crate) type Stealer<T> = Worker<T>;

impl<T> Worker<T> {
    pub(crate) fn new_fifo() -> Self {
        Self(Arc::new(Mutex::new(VecDeque::new())))
    }

    pub(crate) fn stealer(&self) -> Stealer<T> {
        Self(Arc::clone(&self.0))
    }

    pub(crate) fn push(&self, item: T) {
        lock(&self.0).push_back(item);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        lock(&self.0).pop_front()
    }

    pub(crate) fn len(&self) -> usize {
        lock(&self.0).len()
    }

    /// Takes half of the items, and so leaves them in neither deque for a moment, as crossbeam's does.
    pub(crate) fn steal_batch_with_limit_and_pop(&self, into: &Self, limit: usize) -> Steal<T> {
        let mut items = lock(&self.0);
        let count = items.len().div_ceil(2).min(limit);
        let mut stolen = Vec::from_iter(items.drain(..count)).into_iter();
        drop(items);
        let first = stolen.next();
        stolen.for_each(|item| into.push(item));
        first.map_or(Steal::Empty, Steal::Success)
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.pop().map_or(Steal::Empty, Steal::Success)
    }
}

/// Stands still unless a model moves it, so a timeout is an event that the model fires.
#[derive(Default)]
struct Clock {
    now: Duration,
    alarms: Vec<(Duration, Arc<Signal>)>,
}

loom::lazy_static! {
    // Not loom's mutex, or every reading would order the threads that took it.
    static ref CLOCK: std::sync::Mutex<Clock> = std::sync::Mutex::default();
}

fn clock() -> std::sync::MutexGuard<'static, Clock> {
    CLOCK.lock().expect("nothing panics under this lock")
}

pub(super) fn epoch() -> Instant {
    Instant::now()
}

pub(super) fn uptime() -> Duration {
    clock().now
}

/// Moves the clock on, and ends the sleeps whose time is then up.
pub fn advance_clock(by: Duration) {
    let mut clock = clock();
    clock.now += by;
    let now = clock.now;
    let due = Vec::from_iter(clock.alarms.extract_if(.., |(at, _)| *at <= now));
    drop(clock);
    due.into_iter().for_each(|(_, signal)| signal.set());
}

#[derive(Default)]
struct Signal {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    fn set(&self) {
        *lock(&self.is_set) = true;
        self.changed.notify_one();
    }

    fn wait(&self) {
        let mut is_set = lock(&self.is_set);
        while !mem::take(&mut *is_set) {
            is_set = self.changed.wait(is_set).expect("nothing panics under this lock");
        }
    }
}

/// Unlike a real thread's `park`, this never returns spuriously, which would hide a lost wake-up.
pub(super) struct ThreadParker(Arc<Signal>);

impl ThreadParker {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    pub(super) fn park(&self, timeout: Option<Duration>) {
        match timeout {
            None => self.0.wait(),
            Some(Duration::ZERO) => thread::yield_now(),
            Some(timeout) => {
                let alarm = (uptime() + timeout, Arc::clone(&self.0));
                clock().alarms.push(alarm);
                self.0.wait();
                clock().alarms.retain(|(_, signal)| !Arc::ptr_eq(signal, &self.0));
            }
        }
    }

    pub(super) fn unpark(&self) {
        self.0.set();
    }
}
