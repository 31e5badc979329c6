//! The service's work, and the pools that it runs on.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pooltask::{Context, NoPools, Pool, task};

/// Computes. More threads than processors would only slow each request down.
#[derive(Pool)]
#[pool(core = "cpus", queue = "bounded(4 * cpus)", timing = true)]
pub struct Cpu;

/// Waits for disks, so it has many threads when it needs them.
#[derive(Pool)]
#[pool(core = 2, max = 32, grow = "eager", queue = "bounded(64)", timing = true)]
pub struct Io;

/// Counts the primes below a number, or gives `None` if it is cancelled.
#[task(on = Cpu)]
pub fn count_primes(cx: &Context, below: u64) -> Option<u64> {
    let is_prime = |n: u64| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (2..below).map(|n| (!cx.is_cancelled()).then(|| u64::from(is_prime(n)))).sum()
}

/// Counts a file's newlines.
#[task(on = Io)]
pub fn count_lines(cx: &Context, path: PathBuf) -> io::Result<usize> {
    let mut file = BufReader::new(File::open(path)?);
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

/// Logs the totals, if they have changed since its last run.
#[task(core = 1, queue = "bounded(1)", derive(Clone))]
pub fn summary(last_total: Arc<AtomicU64>) -> Result<(), NoPools> {
    let (cpu, io) = (Cpu::pool()?.stats(), Io::pool()?.stats());
    let (completed, rejected) = (cpu.completed + io.completed, cpu.rejected + io.rejected);
    if last_total.swap(completed + rejected, Relaxed) != completed + rejected {
        crate::log(format_args!("so far: {completed} completed, {rejected} rejected"));
    }
    Ok(())
}
