//! The workloads that any [`Pool`] can run.

use std::sync::Barrier;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::capture::Capture;
use crate::case::Unit;
use crate::job::{Action, HOLD, Job, LAST_WAIT};
use crate::method::{Method, Quartiles, micros, repeat_for, time};
use crate::pools::{Pool, Shape};
use crate::{machine, tally};

/// Gives a job to a pool. It is `dyn` so that each workload is compiled once for all contenders.
type Execute<'a> = &'a (dyn Fn(Job) + Sync);

#[derive(Clone, Copy)]
pub(crate) enum Workload {
    /// Producers share `tasks` trivial tasks, and the pool empties before the next burst.
    Burst { producers: u64, tasks: u64 },
    /// A burst from one producer, of tasks that capture something other than a job.
    BurstOf { capture: Capture, tasks: u64 },
    /// One producer never pauses, so the queue must have a bound.
    Stream { work: Duration },
    /// Submits this many trivial tasks, then joins them in order.
    Batch(u64),
    /// Executes this many trivial tasks, then waits for them in a way that the pool cannot see.
    Scatter(u64),
    /// The share of two CPUs that goes to tasks of this length.
    Utilisation { work: Duration },
    /// With one task a millisecond, the median wait until it starts.
    TrickleLatency,
    /// With one task a millisecond, the CPU time of the process for each.
    TrickleCpu,
    /// Producers never pause, so they wait for room. The figure is the length of a call to `execute`.
    WaitForRoom { producers: usize, work: Duration, statistic: Statistic },
    /// Resident bytes for each task queued behind stalled workers.
    Footprint,
}

#[derive(Clone, Copy)]
pub(crate) enum Statistic {
    Median,
    Worst,
}

impl Statistic {
    fn of(self, samples: Vec<f64>) -> f64 {
        match self {
            Self::Median => Quartiles::of(samples).median,
            Self::Worst => samples.into_iter().fold(0.0, f64::max),
        }
    }
}

impl Workload {
    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::Burst { .. }
            | Self::BurstOf { .. }
            | Self::Stream { .. }
            | Self::Batch(_)
            | Self::Scatter(_) => Unit::Nanos,
            Self::Utilisation { .. } => Unit::Percent,
            Self::TrickleLatency | Self::TrickleCpu | Self::WaitForRoom { .. } => Unit::Micros,
            Self::Footprint => Unit::Bytes,
        }
    }

    /// `pool` must have been built to `shape`.
    pub(crate) fn run(self, pool: &impl Pool, shape: Shape, method: Method) -> Result<f64> {
        let execute: Execute = &pool.executor::<Job>();
        Ok(match self {
            Self::Burst { producers, tasks } => burst(execute, producers, tasks, method),
            Self::BurstOf { capture, tasks } => burst(&*capture.executor(pool), 1, tasks, method),
            Self::Stream { work } => stream(execute, work, method),
            Self::Batch(size) => batch(pool, size, method),
            Self::Scatter(size) => scatter(execute, size, method),
            Self::Utilisation { work } => utilisation(execute, work, method),
            Self::TrickleLatency => trickle_latency(execute, method),
            Self::TrickleCpu => trickle_cpu(execute, method),
            Self::WaitForRoom { producers, work, statistic } => {
                let action = method.work(work);
                method.warmed(|length| statistic.of(contend(execute, producers, action, length)))
            }
            Self::Footprint => footprint(execute, shape.max)?,
        })
    }
}

fn produce(execute: Execute, count: u64, action: Action) {
    tally::issue(count).for_each(|id| execute(Job { id, action }));
}

pub(crate) fn burst(execute: Execute, producers: u64, tasks: u64, method: Method) -> f64 {
    let share = || produce(execute, tasks / producers, Action::Nothing);
    method.per_task(&mut || {
        thread::scope(|scope| {
            for _ in 1..producers {
                scope.spawn(share);
            }
            share();
        });
        tally::drain();
    })
}

pub(crate) fn stream(execute: Execute, work: Duration, method: Method) -> f64 {
    let action = if work.is_zero() { Action::Nothing } else { method.work(work) };
    method.per_task(&mut || produce(execute, 500, action))
}

fn batch(pool: &impl Pool, size: u64, method: Method) -> f64 {
    /// Enough that reading the clock after each step costs under a nanosecond a task.
    const LEAST_STEP: u64 = 32;
    let mut handles = Vec::new();
    method.per_task(&mut || {
        for first in tally::issue(LEAST_STEP.next_multiple_of(size)).step_by(size as usize) {
            handles.extend((first..first + size).map(|id| pool.submit(Job::trivial(id))));
            for handle in handles.drain(..) {
                std::hint::black_box(pool.join(handle));
            }
        }
    })
}

fn scatter(execute: Execute, size: u64, method: Method) -> f64 {
    method.per_task(&mut || {
        produce(execute, size, Action::Nothing);
        while tally::outstanding() > 0 {
            thread::yield_now();
        }
    })
}

fn utilisation(execute: Execute, work: Duration, method: Method) -> f64 {
    let action = method.work(work);
    let per_task = method.per_task(&mut || {
        produce(execute, 2_500, action);
        tally::drain();
    });
    100.0 * work.as_nanos() as f64 / (2.0 * per_task)
}

/// Returns each task's wait in microseconds.
fn trickle(execute: Execute, length: Duration) -> Vec<f64> {
    let mut waits = Vec::new();
    repeat_for(length, || {
        produce(execute, 1, Action::Report(Instant::now()));
        thread::sleep(Duration::from_millis(1));
        tally::drain();
        waits.push(micros(Duration::from_nanos(LAST_WAIT.load(Relaxed))));
    });
    waits
}

fn trickle_latency(execute: Execute, method: Method) -> f64 {
    method.warmed(|length| Quartiles::of(trickle(execute, length)).median)
}

fn trickle_cpu(execute: Execute, method: Method) -> f64 {
    method.warmed(|length| {
        let before = machine::cpu_time();
        let tasks = trickle(execute, length).len();
        micros(machine::cpu_time() - before) / tasks as f64
    })
}

/// Returns the length of every producer's every call, in microseconds.
fn contend(execute: Execute, producers: usize, action: Action, length: Duration) -> Vec<f64> {
    let start = Barrier::new(producers);
    let producer = || {
        let mut waits = Vec::new();
        start.wait();
        repeat_for(length, || {
            let job = Job { id: tally::issue(1).start, action };
            waits.push(micros(time(|| execute(job))));
        });
        waits
    };
    let waits = thread::scope(|scope| {
        let threads: Vec<_> = (0..producers).map(|_| scope.spawn(producer)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    tally::drain();
    waits
}

fn footprint(execute: Execute, workers: usize) -> Result<f64> {
    const TASKS: u64 = 100_000;
    // Huge pages would round the growth to 20 bytes a task.
    nix::sys::prctl::set_thp_disable(true)?;
    let hold = HOLD.get_or_init(|| Barrier::new(workers + 1));
    produce(execute, workers as u64, Action::Hold);
    hold.wait();
    // These use up whatever the allocator already had resident.
    produce(execute, TASKS, Action::Nothing);
    let before = machine::resident_bytes();
    produce(execute, TASKS, Action::Nothing);
    let growth = machine::resident_bytes() - before;
    hold.wait();
    tally::drain();
    Ok(growth / TASKS as f64)
}
