//! The machine: what it is, what a sample may use of it, and what a sample has used.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{env, hint, thread};

use anyhow::{Context, Result};
use crossbeam_utils::CachePadded;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;
use sysinfo::System;

use crate::method::{Quartiles, time};

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy)]
pub(crate) enum Condition {
    TwoCpus,
    OneCpu,
    /// Two CPUs, shared with a process that never sleeps.
    BusyNeighbour,
}

impl Condition {
    /// Applies to this thread and to the threads and processes that it starts from now on.
    pub(crate) fn impose(self) -> Result<Option<Neighbour>> {
        match self {
            Self::OneCpu => confine_to(&cpus::<1>()?)?,
            Self::TwoCpus | Self::BusyNeighbour => confine_to(&cpus::<2>()?)?,
        }
        matches!(self, Self::BusyNeighbour).then(Neighbour::start).transpose()
    }
}

/// The first `N` that this thread may use.
fn cpus<const N: usize>() -> Result<[usize; N]> {
    let allowed = sched_getaffinity(THIS_THREAD)?;
    let cpus: Vec<_> =
        (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect();
    cpus.first_chunk().copied().with_context(|| format!("{N} CPUs are needed, not {}", cpus.len()))
}

fn confine_to(cpus: &[usize]) -> Result<()> {
    let mut chosen = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| chosen.set(cpu))?;
    Ok(sched_setaffinity(THIS_THREAD, &chosen)?)
}

/// Nanoseconds for a cache line to pass between the two CPUs. It bounds most workloads, and in a
/// virtual machine it changes whenever the host moves a CPU.
pub(crate) fn crossing_time() -> Result<f64> {
    const LAPS: u32 = 9;
    const TRIPS: u32 = 100;
    let turn = CachePadded::new(AtomicU32::new(0));
    let play = |player: u32, cpu| {
        confine_to(&[cpu]).expect("this CPU is allowed");
        let mut hops = (player..).step_by(2).map(|hop| {
            while turn.load(Relaxed) != hop {}
            turn.store(hop + 1, Relaxed);
        });
        let laps = (0..LAPS).map(|_| time(|| hops.by_ref().take(TRIPS as usize).for_each(drop)));
        // The median leaves out the start, and any preemption.
        Quartiles::of(laps.map(|lap| lap.as_nanos() as f64 / f64::from(2 * TRIPS)).collect()).median
    };
    let [first, second] = cpus()?;
    Ok(thread::scope(|scope| {
        scope.spawn(|| play(1, second));
        scope.spawn(|| play(0, first)).join().unwrap()
    }))
}

/// A busy process. It ends when its input closes, so it cannot outlive this one.
pub(crate) struct Neighbour(Child);

impl Neighbour {
    fn start() -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        let mut child =
            command.arg("neighbour").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut output = child.stdout.take().expect("it is piped");
        output.read_exact(&mut [0]).context("the busy process did not start")?;
        Ok(Self(child))
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // `wait` closes the child's input first.
        let _ = self.0.wait();
    }
}

pub(crate) fn spin_until_input_closes() -> io::Result<()> {
    thread::spawn(|| -> io::Result<()> {
        writeln!(io::stdout())?;
        loop {
            hint::black_box(());
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// Of all this process's threads.
pub(crate) fn cpu_time() -> Duration {
    clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).expect("Linux has this clock").into()
}

pub(crate) fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).expect("Linux has this clock").into()
}

pub(crate) fn resident_bytes() -> f64 {
    memory_stats::memory_stats().expect("/proc is readable").physical_mem as f64
}

pub(crate) fn description() -> Result<String> {
    let mut system = System::new()?;
    system.refresh_cpu_all();
    system.refresh_memory();
    Ok(format!(
        "{}, {} CPUs, {} GiB; {}; {} allocator{}{}.",
        system.cpus().first().map_or("Unknown processor", |cpu| cpu.brand()),
        system.cpus().len(),
        system.total_memory() >> 30,
        System::kernel_long_version()?,
        if cfg!(feature = "mimalloc") { "mimalloc" } else { "system" },
        if cfg!(feature = "tracing") { "; `tracing` feature on" } else { "" },
        if cfg!(debug_assertions) { "; UNOPTIMISED BUILD" } else { "" },
    ))
}
