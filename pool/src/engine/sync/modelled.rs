//! The same primitives as loom models them.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::task::Wake;
use std::time::Duration;

use crossbeam_deque::Steal;
use loom::sync::Condvar;

pub(crate) use loom::sync::atomic::{AtomicIsize, AtomicU8};
pub(crate) use loom::sync::{Mutex as RawMutex, MutexGuard, mpsc};
pub(crate) use loom::{hint, thread};

use super::Mutex;

pub(crate) type BriefLock<T> = Mutex<T>;

/// loom treats `SeqCst` accesses as weaker than they are, and models fences correctly. So a
/// `SeqCst` load gets the fence that stands for its place in the one total order.
macro_rules! sequentially_consistent {
    ($($atomic:ident: $value:ty),*) => {$(
        pub(crate) struct $atomic(loom::sync::atomic::$atomic);

        impl $atomic {
            pub(crate) fn new(value: $value) -> Self {
                Self(loom::sync::atomic::$atomic::new(value))
            }

            pub(crate) fn load(&self, order: Ordering) -> $value {
                if order == SeqCst {
                    loom::sync::atomic::fence(SeqCst);
                }
                self.0.load(order)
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

/// A queue whose every operation is one step. It cannot show a steal that waits for a push.
pub(crate) struct Injector<T>(Mutex<VecDeque<T>>);

impl<T> Injector<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub(crate) fn push(&self, item: T) {
        self.0.lock().push_back(item);
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.0.lock().pop_front().map_or(Steal::Empty, Steal::Success)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

loom::lazy_static! {
    /// Nanoseconds. Only a sleep that times out moves it.
    static ref CLOCK: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
}

pub(crate) fn uptime() -> Duration {
    Duration::from_nanos(CLOCK.load(Relaxed))
}

/// A shorter sleep times out, at whichever step the model chooses. A longer one never does.
const MODELLED_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Bed {
    is_woken: Mutex<bool>,
    alarm: Condvar,
}

impl Bed {
    pub(crate) fn new() -> Self {
        Self { is_woken: Mutex::new(false), alarm: Condvar::new() }
    }

    pub(crate) fn sleep(&self, timeout: Option<Duration>) {
        let mut is_woken = self.is_woken.lock();
        while !*is_woken {
            if let Some(timeout) = timeout.filter(|&timeout| timeout < MODELLED_TIME) {
                CLOCK.fetch_add(timeout.as_nanos() as u64, Relaxed);
                break;
            }
            is_woken = self.alarm.wait(is_woken).expect("nothing panics under this lock");
        }
        *is_woken = false;
    }
}

impl Wake for Bed {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock() = true;
        self.alarm.notify_one();
    }
}
