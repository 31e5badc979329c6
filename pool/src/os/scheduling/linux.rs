//! A thread's policy, niceness and affinity. Linux keeps each for one thread, though POSIX gives
//! niceness to the process.

use std::io;

use rustix::process::{Pid, getpid, getpriority_process, setpriority_process};
use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity};

pub(super) use crate::raw::policy::Policy;

pub(super) type Mask = CpuSet;
pub(super) type ThreadId = Pid;

pub(super) fn current_thread() -> ThreadId {
    gettid()
}

pub(super) fn main_thread() -> ThreadId {
    getpid()
}

/// Those of `cpus` that are in at least one of the `allowed` masks. Linux itself would let a thread
/// move outside the mask that `taskset` gave the process.
pub(super) fn mask(cpus: &[usize], allowed: [Option<Mask>; 2]) -> Mask {
    let is_allowed = |cpu| allowed.iter().flatten().any(|mask| mask.is_set(cpu));
    let mut mask = CpuSet::new();
    let cpus = cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU && is_allowed(cpu));
    cpus.for_each(|&cpu| mask.set(cpu));
    mask
}

pub(super) fn values(thread: ThreadId) -> (Option<Policy>, Option<i32>, Option<Mask>) {
    let policy = Policy::of(thread.as_raw_pid()).ok();
    (policy, getpriority_process(Some(thread)).ok(), sched_getaffinity(Some(thread)).ok())
}

pub(super) fn set_policy(policy: &Policy) -> io::Result<()> {
    policy.set()
}

pub(super) fn set_nice(nice: &i32) -> io::Result<()> {
    Ok(setpriority_process(None, *nice)?)
}

pub(super) fn set_affinity(mask: &Mask) -> io::Result<()> {
    if mask.count() == 0 {
        return Err(io::Error::other("the process may use none of those processors"));
    }
    Ok(sched_setaffinity(None, mask)?)
}
