//! A pool's figures, and the counters behind them.

mod counters;
mod histogram;
mod sighting;

pub(crate) use self::counters::{Counters, Event, Recorder};
pub use self::histogram::Histogram;
pub(crate) use self::sighting::Sighting;

/// A pool's gauges and counters.
///
/// While tasks are moving, the figures are read at slightly different times. At rest,
/// `submitted` = `completed` + `panicked` + `cancelled` + `discarded` + `expired` + `rejected` +
/// `returned` + `queued` + `running` + `scheduled`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Stats {
    /// Worker threads, busy or idle.
    pub threads: usize,
    /// How many tasks may run at once: `max`, unless `grow = "auto"` has [chosen](crate::PoolRef::sizing) fewer.
    pub size: usize,
    /// Threads that have retired, and are still in their stop hooks or dropping their thread-locals. They
    /// count against `max`.
    pub exiting: usize,
    /// The most worker threads that the pool has had at once.
    pub largest: usize,
    /// Tasks that have a thread, the caller's included.
    pub running: usize,
    /// Tasks that wait for a thread, or are held: by their key, a pause, a rate, their type's `max` or a retry's delay.
    pub queued: usize,
    /// Tasks that wait for room: those of blocked threads and of futures, which are not yet `submitted`,
    /// and due timers, which are still `scheduled`.
    pub waiting: usize,
    /// Tasks that wait for their time. A periodic task counts once.
    pub scheduled: usize,
    /// The sum of the [weights](crate::Task::weight) of the queued and running tasks.
    pub weight: u64,
    /// Tasks offered to the pool, whatever became of them. Each tick of a periodic task is one.
    pub submitted: u64,
    /// Tasks that ran and returned.
    pub completed: u64,
    /// Those of `completed` whose output was a [failure](crate::Task::is_failure).
    pub failed: u64,
    /// Tasks that have run for `run_timeout`, and so were asked to stop. They also count as running,
    /// completed or panicked.
    pub overran: u64,
    /// Tasks that ran and panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started.
    pub cancelled: u64,
    /// Tasks that `discard`, `discard_oldest` or a rejection handler dropped.
    pub discarded: u64,
    /// Tasks that waited longer than `queue_timeout`.
    pub expired: u64,
    /// Tasks that the pool refused.
    pub rejected: u64,
    /// Queued and scheduled tasks that a shutdown took out, the next tick of a periodic task included.
    pub returned: u64,
    /// Tasks that `caller_runs` ran. They also count as running, completed or panicked.
    pub caller_ran: u64,
    /// Ticks of periodic tasks that were missed, refused or dropped.
    pub skipped: u64,
    /// Panics outside any task: in hooks, handlers, wakers and destructors.
    pub other_panics: u64,
    /// Wait and run times, while the pool's `timing` is on.
    pub timing: Option<Timing>,
}

/// How long a pool's tasks took.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "config", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Timing {
    /// From the submit to the start, the wait for room included. A timer's counts from when it was due.
    pub wait: Histogram,
    /// From start to end, without hooks.
    pub run: Histogram,
}
