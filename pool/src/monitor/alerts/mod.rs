//! Alerts about pools in trouble.

mod alert;
mod detector;

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

pub use self::alert::{Alert, Trouble};
use self::detector::{DEFAULT_LIMITS, Detector, Limits};
use super::background::{Background, catch_panic};
use super::followed::{views, with_instances};
use crate::PoolRef;

const SAMPLES_IN_SHORTEST_LIMIT: u32 = 10;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

/// Says when a pool stays saturated, makes no progress, or runs one task for too long.
///
/// One thread samples the pools, so submits and tasks pay nothing for it. Each episode gives one
/// [`Alert`], and one [recovery](Self::on_recovery). A limit of `Duration::MAX` turns its alert off.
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
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Monitor<R = fn(Alert)> {
    limits: Limits,
    on_recovery: Option<R>,
}

impl Monitor {
    /// A monitor with every limit at its default.
    pub fn new() -> Self {
        Self { limits: DEFAULT_LIMITS, on_recovery: None }
    }
}

impl<R> Monitor<R> {
    /// How long a pool may stay full, or keep turning tasks away. The default is 10 seconds.
    pub fn saturated_after(mut self, limit: Duration) -> Self {
        self.limits[Trouble::Saturated as usize] = limit;
        self
    }

    /// How long tasks may be queued while no worker finishes one. The default is 30 seconds.
    pub fn stalled_after(mut self, limit: Duration) -> Self {
        self.limits[Trouble::Stalled as usize] = limit;
        self
    }

    /// How long a worker may run one task. The default is a minute.
    pub fn slow_task_after(mut self, limit: Duration) -> Self {
        self.limits[Trouble::SlowTask as usize] = limit;
        self
    }

    /// Calls `report` once when a trouble that was reported has ended, even if that is because its
    /// pool has ended. `report` gets the alert again, with [`has_ended`](Alert::has_ended) set, the
    /// whole time that the trouble lasted, and the figures now. This replaces any earlier callback.
    pub fn on_recovery<F: FnMut(Alert) + Send + 'static>(self, report: F) -> Monitor<F> {
        Monitor { limits: self.limits, on_recovery: Some(report) }
    }
}

impl<R: FnMut(Alert) + Send + 'static> Monitor<R> {
    /// Starts the thread, which calls `report`. It samples ten times within the shortest limit, and
    /// at least once a second. A declared pool brings its instances, later ones included.
    ///
    /// # Errors
    ///
    /// If the system refuses a thread.
    pub fn start(
        self,
        pools: impl IntoIterator<Item = impl Borrow<PoolRef>>,
        mut report: impl FnMut(Alert) + Send + 'static,
    ) -> io::Result<Background> {
        let (Self { limits, mut on_recovery }, pools) = (self, views(pools));
        let detector = move |pool: &PoolRef| (pool.engine().id(), Detector::new(limits, pool));
        let mut detectors = BTreeMap::from_iter(with_instances(&pools).iter().map(detector));
        let mut deliver = move |alert: Alert| match (alert.has_ended, &mut on_recovery) {
            (false, _) => catch_panic(|| report(alert)),
            (true, Some(on_recovery)) => catch_panic(|| on_recovery(alert)),
            (true, None) => {}
        };
        let shortest = limits.into_iter().fold(Duration::MAX, Duration::min);
        let interval = (shortest / SAMPLES_IN_SHORTEST_LIMIT).min(LONGEST_INTERVAL);
        Background::start("pooltask-alert", pools, interval, move |pools| {
            let known = |pool: &PoolRef| detectors.remove_entry(&pool.engine().id());
            let live = pools.iter().map(known).zip(pools);
            let live = live.map(|(known, pool)| known.unwrap_or_else(|| detector(pool))).collect();
            // Pools that have gone report their recoveries first, since a new instance may have the
            // same name.
            for mut gone in mem::replace(&mut detectors, live).into_values() {
                gone.end_episodes(Instant::now(), |_| false).into_iter().for_each(&mut deliver);
            }
            for detector in detectors.values_mut() {
                detector.sample(Instant::now()).into_iter().for_each(&mut deliver);
            }
        })
    }
}

impl Default for Monitor {
    fn default() -> Self {
        Self::new()
    }
}

impl<R> fmt::Debug for Monitor<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("limits", &self.limits).finish_non_exhaustive()
    }
}
