//! The current thread's niceness and affinity. Linux keeps both for each thread, though POSIX gives
//! niceness to the process.

use std::io;

use rustix::process::{getpriority_process, setpriority_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

pub(super) type Mask = CpuSet;

pub(super) fn mask(cpus: &[usize]) -> Mask {
    let mut mask = CpuSet::new();
    cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| mask.set(cpu));
    mask
}

pub(super) fn nice() -> Option<i32> {
    getpriority_process(None).ok()
}

pub(super) fn affinity() -> Option<Mask> {
    sched_getaffinity(None).ok()
}

pub(super) fn set_nice(nice: &i32) -> io::Result<()> {
    Ok(setpriority_process(None, *nice)?)
}

pub(super) fn set_affinity(mask: &Mask) -> io::Result<()> {
    Ok(sched_setaffinity(None, mask)?)
}
