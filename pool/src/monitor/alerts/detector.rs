//! Turning samples of one pool into alerts, one for each episode.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::time::{Duration, Instant};

use super::{Alert, Monitor, Trouble};
use crate::monitor::snapshot::PoolSnapshot;
use crate::{PoolRef, RunState, Stats};

pub(super) struct Detector {
    limits: Monitor,
    saturation: Option<Episode>,
    stall: Option<Episode>,
    /// The tasks that were running at the last sample, by the id of the run.
    runs: HashMap<(u64, u64), Episode>,
    was_overloaded: bool,
    /// These two are the counts at the last sample.
    refused: u64,
    finished_by_workers: u64,
}

/// An unbroken stretch of one kind of trouble.
#[derive(Clone, Copy)]
struct Episode {
    since: Instant,
    is_reported: bool,
}

impl Episode {
    fn new(since: Instant) -> Self {
        Self { since, is_reported: false }
    }

    /// How long it has lasted, the first time that this reaches the limit.
    fn due(&mut self, now: Instant, limit: Duration) -> Option<Duration> {
        let lasted = now - self.since;
        (lasted >= limit && !mem::replace(&mut self.is_reported, true)).then_some(lasted)
    }
}

impl Detector {
    pub(super) fn new(limits: Monitor, pool: &PoolRef) -> Self {
        let stats = pool.stats();
        Self {
            limits,
            saturation: None,
            stall: None,
            runs: HashMap::new(),
            was_overloaded: false,
            refused: refused(&stats),
            finished_by_workers: finished_by_workers(&stats),
        }
    }

    pub(super) fn sample(&mut self, pool: &PoolRef, now: Instant) -> Vec<Alert> {
        let (snapshot, running) = (PoolSnapshot::of(pool), pool.engine().running());
        let alert = |trouble, lasted, tasks| Alert {
            pool: snapshot.name.to_owned(),
            trouble,
            lasted,
            tasks,
            stats: snapshot.stats.clone(),
        };
        let labels =
            || Vec::from_iter(BTreeSet::from_iter(running.iter().map(|run| run.label.to_string())));

        let mut alerts = Vec::new();
        alerts.extend(
            self.saturation(&snapshot, now).map(|time| alert(Trouble::Saturated, time, labels())),
        );
        alerts.extend(
            self.stall(&snapshot.stats, now).map(|time| alert(Trouble::Stalled, time, labels())),
        );
        let earlier_runs = mem::take(&mut self.runs);
        for run in &running {
            let mut episode = earlier_runs.get(&run.id).copied().unwrap_or(Episode::new(now));
            if let Some(time) = episode.due(now, self.limits.slow_task_after) {
                alerts.push(alert(Trouble::SlowTask, time, vec![run.label.to_string()]));
            }
            self.runs.insert(run.id, episode);
        }
        alerts
    }

    fn saturation(&mut self, snapshot: &PoolSnapshot<'_>, now: Instant) -> Option<Duration> {
        let before = mem::replace(&mut self.refused, refused(&snapshot.stats));
        let is_overloaded =
            snapshot.saturated || snapshot.state == RunState::Running && self.refused > before;
        let was_overloaded = mem::replace(&mut self.was_overloaded, is_overloaded);
        if is_overloaded {
            let episode = self.saturation.get_or_insert(Episode::new(now));
            return episode.due(now, self.limits.saturated_after);
        }
        // A full pool has room for an instant after each task, so it takes two samples in a row
        // with room to end an episode.
        if !was_overloaded {
            self.saturation = None;
        }
        None
    }

    fn stall(&mut self, stats: &Stats, now: Instant) -> Option<Duration> {
        let finished = finished_by_workers(stats);
        if finished > self.finished_by_workers || stats.queued == 0 {
            self.finished_by_workers = self.finished_by_workers.max(finished);
            self.stall = None;
            return None;
        }
        self.stall.get_or_insert(Episode::new(now)).due(now, self.limits.stalled_after)
    }
}

/// Tasks that the rejection policy kept from the workers.
fn refused(stats: &Stats) -> u64 {
    stats.rejected + stats.discarded + stats.caller_ran
}

/// Leaves out tasks that their callers ran, which do not move the queue. Those count in
/// `caller_ran` before they finish, so this can be too low for a while, and is never too high.
fn finished_by_workers(stats: &Stats) -> u64 {
    (stats.completed + stats.panicked).saturating_sub(stats.caller_ran)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::{Handle, ThreadPool};

    const SECOND: Duration = Duration::from_secs(1);

    /// A detector of a pool with one thread and one place in its queue, on a clock that the test moves.
    struct Fixture {
        detector: Detector,
        now: Instant,
        pool: ThreadPool,
    }

    impl Fixture {
        fn new() -> Self {
            let builder = ThreadPool::builder("one").core(1).set("queue", "bounded(1)");
            let pool = builder.set("reject", "caller_runs").build().unwrap();
            Self { detector: Detector::new(Monitor::new(), &pool), now: Instant::now(), pool }
        }

        /// Occupies the worker until the sender is dropped.
        fn occupy(&self) -> (mpsc::Sender<()>, Handle<()>) {
            let ((release, released), (start, started)) = (mpsc::channel(), mpsc::channel());
            let task = move || _ = (start.send(()), released.recv());
            let handle = self.pool.submit(task).unwrap();
            started.recv_timeout(60 * SECOND).unwrap();
            (release, handle)
        }

        /// Samples once a second, each time after `act`, and returns each alert with its age.
        fn pass(&mut self, seconds: u32, act: impl Fn(&PoolRef)) -> Vec<(Trouble, u64)> {
            let alerts = (0..seconds).flat_map(|_| {
                act(&self.pool);
                self.now += SECOND;
                self.detector.sample(&self.pool, self.now)
            });
            alerts.map(|alert| (alert.trouble, alert.lasted.as_secs())).collect()
        }
    }

    #[test]
    fn each_trouble_is_reported_at_its_limit_once_an_episode_whatever_callers_run() {
        let mut fixture = Fixture::new();
        for _ in 0..2 {
            let (release, _) = fixture.occupy();
            let queued = fixture.pool.submit(|| ()).unwrap();
            assert_eq!(
                fixture.pass(200, |pool| pool.execute(|| ()).unwrap()),
                [(Trouble::Saturated, 10), (Trouble::Stalled, 30), (Trouble::SlowTask, 60)]
            );
            drop(release);
            queued.join().unwrap();
            assert_eq!(fixture.pass(5, |_| ()), []);
        }
    }

    #[test]
    fn a_pool_that_is_always_busy_and_keeps_finishing_tasks_is_healthy() {
        let mut fixture = Fixture::new();
        fixture.pool.reconfigure([("queue", "bounded(2)")]).unwrap();
        for _ in 0..10 {
            let (release, _) = fixture.occupy();
            let queued = fixture.pool.submit(|| ()).unwrap();
            assert_eq!(fixture.pass(20, |_| ()), []);
            drop(release);
            queued.join().unwrap();
        }
    }

    #[test]
    fn an_instant_of_room_does_not_end_a_saturation() {
        let mut fixture = Fixture::new();
        let _running = fixture.occupy();
        let mut alerts = Vec::new();
        for _ in 0..10 {
            let queued = fixture.pool.submit(|| ()).unwrap();
            alerts.extend(fixture.pass(4, |_| ()));
            queued.cancel();
            alerts.extend(fixture.pass(1, |_| ()));
        }
        assert_eq!(alerts, [(Trouble::Saturated, 10)]);
    }
}
