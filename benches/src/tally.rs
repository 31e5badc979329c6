//! Evidence that each job ran once, gathered without a cache line that workers share.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_utils::CachePadded;

use crate::job::scramble;

/// Bounds on the sleep between looks at the tallies.
const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

static ISSUED: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(0));
static TALLIES: Mutex<Vec<&Tally>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: &'static Tally = {
        let tally: &CachePadded<Tally> = Box::leak(Box::default());
        TALLIES.lock().unwrap().push(tally);
        tally
    };
}

/// Written by one thread only.
#[derive(Default)]
struct Tally {
    runs: AtomicU64,
    checksum: AtomicU64,
}

/// Fresh ids, each of which must now run.
pub(crate) fn issue(count: u64) -> Range<u64> {
    let first = ISSUED.fetch_add(count, Relaxed);
    first..first + count
}

pub(crate) fn issued() -> u64 {
    ISSUED.load(Relaxed)
}

pub(crate) fn record(id: Option<u64>) {
    OWN.with(|Tally { runs, checksum }| {
        checksum.store(checksum.load(Relaxed).wrapping_add(id.map_or(0, scramble)), Relaxed);
        // Pairs with the load in `total`: whoever counts a run sees what it did.
        runs.store(runs.load(Relaxed) + 1, Release);
    });
}

pub(crate) fn outstanding() -> u64 {
    issued().saturating_sub(total(|tally| &tally.runs))
}

/// Sleeps until there have been as many runs as ids. Each look takes a CPU from a worker, so it
/// sleeps for half of the time that the remaining runs seem to need.
pub(crate) fn drain() {
    let (start, at_first) = (Instant::now(), outstanding());
    while let left @ 1.. = outstanding() {
        let done = at_first - left;
        let needed =
            start.elapsed().mul_f64(if done == 0 { 1.0 } else { left as f64 / done as f64 });
        thread::sleep((needed / 2).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
    }
}

pub(crate) fn verify() -> Result<()> {
    audit(issued(), total(|tally| &tally.runs), total(|tally| &tally.checksum))
}

fn total(field: fn(&Tally) -> &AtomicU64) -> u64 {
    let tallies = TALLIES.lock().unwrap();
    tallies.iter().map(|tally| field(tally).load(Acquire)).fold(0, u64::wrapping_add)
}

/// The same for the same ids, in any order.
pub(crate) fn checksum(ids: impl IntoIterator<Item = u64>) -> u64 {
    ids.into_iter().map(scramble).fold(0, u64::wrapping_add)
}

fn audit(issued: u64, runs: u64, sum: u64) -> Result<()> {
    ensure!(runs == issued, "{issued} tasks made {runs} runs");
    // Tasks that capture nothing have no id to add.
    ensure!(sum == 0 || sum == checksum(0..issued), "a task ran twice, and another never");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_run_of_each_task_passes() {
        let passes = |ids: &[u64]| audit(4, ids.len() as u64, checksum(ids.to_vec())).is_ok();
        assert!(passes(&[2, 0, 3, 1]));
        assert!(!passes(&[0, 1, 2]));
        assert!(!passes(&[0, 1, 2, 3, 3]));
        assert!(!passes(&[0, 0, 3, 3]), "the same count and the same plain sum");
    }
}
