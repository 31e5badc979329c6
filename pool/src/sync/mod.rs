//! Atomics, locks, the clock and the ways to wait.
//!
//! Under `cfg(pooltask_loom)` a model takes the place of the machine's primitives, and all other
//! code stays the same.

pub(crate) mod backoff;
mod clock;
#[cfg_attr(pooltask_loom, path = "modelled.rs")]
#[cfg_attr(not(pooltask_loom), path = "real.rs")]
mod machine;
mod mutex;
mod parker;
mod wait_list;

pub(crate) use self::clock::{Moment, nanos};
#[cfg(pooltask_loom)]
pub use self::machine::advance_clock;
pub(crate) use self::machine::{
    AtomicBool, AtomicU64, AtomicUsize, MutexGuard, SpinLockGuard, Stealer, UnsafeCell, Worker,
    mpsc, thread, thread_local,
};
pub(crate) use self::mutex::{Mutex, SpinLock, lock};
pub(crate) use self::parker::{Parked, block_on, block_until, thread_waker};
pub(crate) use self::wait_list::{Registration, Subscription, WaitList};
