//! What the search is told about a pool, and the sums that the search keeps of those samples.

use std::time::Duration;

use super::reason::Finding;

/// What a pool has done since the last sample, and how it stands now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) elapsed: Duration,
    /// The tasks that ran to an end, and those of them that neither failed nor panicked.
    pub(super) ended: u64,
    pub(super) succeeded: u64,
    /// The workers that are awake.
    pub(super) busy: usize,
    /// How long the median running task has run.
    pub(super) age: Duration,
    /// Whether a task that could run has no thread. A held task could not run.
    pub(super) has_backlog: bool,
    /// `None` in most samples, since processor times cost more to read than the other fields.
    pub(super) usage: Option<Usage>,
    /// While another pool's workers wait for a processor: how many processors the process is getting.
    pub(super) contested_cpus: Option<f64>,
    pub(super) cpus: usize,
    /// The size in force, which a join may have raised.
    pub(super) size: usize,
    /// The bounds of the size: `1 <= least <= most`.
    pub(super) least: usize,
    pub(super) most: usize,
}

/// The seconds that some busy workers spent on a processor, and blocked. A wait for a processor is neither.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub(super) running: f64,
    pub(super) blocked: f64,
}

impl Usage {
    /// Multiplies the sums by `keep`, so that old samples fade, and adds `next`.
    pub(super) fn add(&mut self, keep: f64, next: Self) {
        self.running = keep * self.running + next.running;
        self.blocked = keep * self.blocked + next.blocked;
    }

    /// The largest size that is worth a trial, and why, if that is below `max`.
    ///
    /// With `cpus` threads running, about `cpus * blocked / running` more are blocked. The ceiling allows twice as
    /// many blocked threads, because tasks do not take turns evenly. While another pool waits for a processor, the
    /// ceiling allows only enough to fill 60% of the processors that the process is getting.
    pub(super) fn ceiling(self, sample: &Sample) -> (usize, Option<Finding>) {
        let (cpus_to_fill, limit) = match sample.contested_cpus {
            Some(cpus) => (0.6 * cpus, Finding::ProcessorsShared),
            None => (2.0 * sample.cpus as f64, Finding::ProcessorsFull),
        };
        let threads = sample.cpus as f64 + cpus_to_fill * self.blocked.max(0.0) / self.running;
        match self.running > 0.0 && threads < sample.most as f64 {
            true => (sample.least.max(threads.round() as usize), Some(limit)),
            false => (sample.most, None),
        }
    }
}

/// A sum of samples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) seconds: f64,
    pub(super) ended: f64,
    pub(super) succeeded: f64,
    pub(super) backlog_seconds: f64,
    busy_seconds: f64,
}

impl Tally {
    pub(super) fn of(sample: &Sample) -> Self {
        let seconds = sample.elapsed.as_secs_f64();
        Self {
            seconds,
            ended: sample.ended as f64,
            succeeded: sample.succeeded as f64,
            backlog_seconds: if sample.has_backlog { seconds } else { 0.0 },
            busy_seconds: seconds * sample.busy as f64,
        }
    }

    /// Multiplies the sums by `keep`, so that old samples fade, and adds `next`.
    pub(super) fn add(&mut self, keep: f64, next: Self) {
        self.seconds = keep * self.seconds + next.seconds;
        self.ended = keep * self.ended + next.ended;
        self.succeeded = keep * self.succeeded + next.succeeded;
        self.backlog_seconds = keep * self.backlog_seconds + next.backlog_seconds;
        self.busy_seconds = keep * self.busy_seconds + next.busy_seconds;
    }

    /// The mean number of busy workers. Never zero.
    pub(super) fn busy(self) -> f64 {
        self.busy_seconds.max(1e-6) / self.seconds.max(1e-6)
    }

    /// The mean seconds that a task takes, by Little's law. Zero if none has ended.
    pub(super) fn task_time(self) -> f64 {
        if self.ended > 0.0 { self.busy_seconds / self.ended } else { 0.0 }
    }

    /// The logarithm of the ratio of thread time per success, now to `before`. Also the variance that the logarithm
    /// would have if successes were a Poisson process.
    pub(super) fn slowdown_from(self, before: Self) -> (f64, f64) {
        // Where every task fails, all sizes get the same tiny throughput, so that the smallest wins.
        let cost = |it: Self| it.busy() / (it.succeeded / it.seconds.max(1e-6)).max(1e-3);
        let variance = |it: Self| 1.0 / it.succeeded.max(0.5);
        ((cost(self) / cost(before)).ln(), variance(self) + variance(before))
    }
}
