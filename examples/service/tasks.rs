//! The service's work, and the pools that it runs on.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pooltask::{Context, Pool, PoolTask, Registry, Task};

/// Computes. More threads than processors would only slow each request down.
#[derive(Pool)]
#[pool(core = "cpus", queue = "bounded(4 * cpus)", timing = true)]
pub struct Cpu;

/// Waits for disks, so it has many threads when it needs them.
#[derive(Pool)]
#[pool(core = 2, max = 32, grow = "eager", queue = "bounded(64)", timing = true)]
pub struct Io;

/// Counts the primes below a number, or gives `None` if it is cancelled.
#[derive(PoolTask)]
#[pool(on = Cpu)]
pub struct CountPrimes(pub u64);

impl Task for CountPrimes {
    type Output = Option<u64>;

    fn run(self, cx: &Context) -> Option<u64> {
        let is_prime = |n: u64| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
        (2..self.0).map(|n| (!cx.is_cancelled()).then(|| u64::from(is_prime(n)))).sum()
    }
}

/// Counts a file's newlines.
#[derive(PoolTask)]
#[pool(on = Io)]
pub struct CountLines(pub PathBuf);

impl Task for CountLines {
    type Output = io::Result<usize>;

    fn run(self, cx: &Context) -> io::Result<usize> {
        let mut file = BufReader::new(File::open(self.0)?);
        let mut lines = 0;
        while !cx.is_cancelled() {
            let chunk = file.fill_buf()?;
            let length = chunk.len();
            if length == 0 {
                return Ok(lines);
            }
            lines += chunk.iter().filter(|&&byte| byte == b'\n').count();
            file.consume(length);
        }
        Err(io::ErrorKind::Interrupted.into())
    }
}

/// Logs the totals every second in which they have changed.
#[derive(Clone, PoolTask)]
#[pool(core = 1, queue = "bounded(1)")]
pub struct Summary {
    pools: Registry,
    last_total: Arc<AtomicU64>,
}

impl Summary {
    pub fn of(pools: Registry) -> Self {
        Self { pools, last_total: Arc::default() }
    }
}

impl Task for Summary {
    type Output = ();

    fn run(self, _: &Context) {
        let (cpu, io) = (self.pools.pool::<Cpu>().stats(), self.pools.pool::<Io>().stats());
        let (completed, rejected) = (cpu.completed + io.completed, cpu.rejected + io.rejected);
        if self.last_total.swap(completed + rejected, Relaxed) != completed + rejected {
            crate::log(format_args!("so far: {completed} completed, {rejected} rejected"));
        }
    }
}
