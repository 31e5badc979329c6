//! Alerts about pools in trouble.

mod alert;
mod detector;

use std::borrow::Borrow;
use std::io;
use std::time::{Duration, Instant};

pub use self::alert::{Alert, Trouble};
use self::detector::Detector;
use super::background::{Background, catch_panic};
use crate::PoolRef;

const SAMPLES_IN_SHORTEST_LIMIT: u32 = 10;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

/// Says when a pool stays saturated, makes no progress, or runs one task for too long.
///
/// One thread samples the pools, so submits and tasks pay nothing for it. Each episode gives one
/// [`Alert`]. A limit of `Duration::MAX` turns its alert off.
///
/// ```
/// use std::time::Duration;
/// use pooltask::{Monitor, Pools, ThreadPool};
///
/// let pools = Pools::builder().build()?;
/// let _monitor = Monitor::new().start(&pools, |alert| eprintln!("{alert}"))?;
///
/// let backups = ThreadPool::builder("backups").build()?;
/// let _lenient = Monitor::new()
///     .slow_task_after(Duration::from_secs(3600))
///     .start([backups.view()], |alert| eprintln!("{alert}"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Monitor {
    saturated_after: Duration,
    stalled_after: Duration,
    slow_task_after: Duration,
}

impl Monitor {
    /// A monitor with every limit at its default.
    pub fn new() -> Self {
        Self {
            saturated_after: Duration::from_secs(10),
            stalled_after: Duration::from_secs(30),
            slow_task_after: Duration::from_secs(60),
        }
    }

    /// How long a pool may stay full, or keep turning tasks away. The default is 10 seconds.
    pub fn saturated_after(self, limit: Duration) -> Self {
        Self { saturated_after: limit, ..self }
    }

    /// How long tasks may be queued while no worker finishes one. The default is 30 seconds.
    pub fn stalled_after(self, limit: Duration) -> Self {
        Self { stalled_after: limit, ..self }
    }

    /// How long a worker may run one task. The default is a minute.
    pub fn slow_task_after(self, limit: Duration) -> Self {
        Self { slow_task_after: limit, ..self }
    }

    /// Starts the thread, which calls `report`. It samples ten times within the shortest limit, and
    /// at least once a second.
    ///
    /// # Errors
    ///
    /// If the system refuses a thread.
    pub fn start(
        self,
        pools: impl IntoIterator<Item = impl Borrow<PoolRef>>,
        mut report: impl FnMut(Alert) + Send + 'static,
    ) -> io::Result<Background> {
        let pools = Vec::from_iter(pools.into_iter().map(|pool| pool.borrow().clone()));
        let mut detectors = Vec::from_iter(pools.iter().map(|pool| Detector::new(self, pool)));
        let shortest = self.saturated_after.min(self.stalled_after).min(self.slow_task_after);
        let interval = (shortest / SAMPLES_IN_SHORTEST_LIMIT).min(LONGEST_INTERVAL);
        Background::start("pooltask-alert", pools, interval, move |pools| {
            for (detector, pool) in detectors.iter_mut().zip(pools) {
                for alert in detector.sample(pool, Instant::now()) {
                    catch_panic(|| report(alert));
                }
            }
        })
    }
}

impl Default for Monitor {
    fn default() -> Self {
        Self::new()
    }
}
