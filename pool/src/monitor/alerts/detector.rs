//! Turning samples of one pool into alerts: one for each episode, and one for its end.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::{Duration, Instant};

use super::alert::{Alert, Trouble};
use crate::{PoolRef, RunState, Stats};

/// How long each kind of trouble may last unreported, indexed by [`Trouble`].
pub(super) type Limits = [Duration; 3];

pub(super) const DEFAULT_LIMITS: Limits =
    [Duration::from_secs(10), Duration::from_secs(30), Duration::from_secs(60)];

/// What an episode is about: a kind of trouble, and for a slow task the id of its run.
type Subject = (Trouble, Option<u64>);

const SATURATION: Subject = (Trouble::Saturated, None);
const STALL: Subject = (Trouble::Stalled, None);

/// An unbroken stretch of one kind of trouble.
struct Episode {
    since: Instant,
    /// `None` until the episode has lasted long enough to be reported.
    alert: Option<Alert>,
}

pub(super) struct Detector {
    pool: PoolRef,
    limits: Limits,
    episodes: BTreeMap<Subject, Episode>,
    was_overloaded: bool,
    /// This and `finished_by_workers` are the counts at the last sample.
    refused: u64,
    finished_by_workers: u64,
}

impl Detector {
    pub(super) fn new(limits: Limits, pool: &PoolRef) -> Self {
        let stats = pool.stats();
        Self {
            pool: pool.clone(),
            limits,
            episodes: BTreeMap::new(),
            was_overloaded: false,
            refused: refused(&stats),
            finished_by_workers: finished_by_workers(&stats),
        }
    }

    /// The recoveries since the last sample, and then the new alerts.
    pub(super) fn sample(&mut self, now: Instant) -> Vec<Alert> {
        let (stats, running) = (self.pool.stats(), self.pool.active());
        let is_overloaded = self.is_overloaded(&stats);
        let was_overloaded = mem::replace(&mut self.was_overloaded, is_overloaded);

        // Each trouble that is there now, with the tasks that it concerns.
        let mut seen = BTreeMap::new();
        seen.extend(is_overloaded.then_some((SATURATION, &running[..])));
        seen.extend(self.is_stalled(&stats).then_some((STALL, &running[..])));
        seen.extend(running.chunks(1).map(|run| ((Trouble::SlowTask, Some(run[0].id())), run)));

        // A full pool has room for an instant after each task, so it takes two samples in a row
        // with room to end an episode.
        let mut alerts = self.end_episodes(now, |subject| {
            seen.contains_key(&subject) || subject == SATURATION && was_overloaded
        });
        for (subject @ (trouble, _), runs) in seen {
            let new = Episode { since: now, alert: None };
            let episode = self.episodes.entry(subject).or_insert(new);
            let lasted = now - episode.since;
            if episode.alert.is_none() && lasted >= self.limits[trouble as usize] {
                let labels = BTreeSet::from_iter(runs.iter().map(|run| run.label().to_owned()));
                let (pool, tasks) = (self.pool.name().to_owned(), Vec::from_iter(labels));
                let stats = stats.clone();
                let alert = Alert { pool, trouble, has_ended: false, lasted, tasks, stats };
                alerts.push(episode.alert.insert(alert).clone());
            }
        }
        alerts
    }

    /// Ends each episode unless it `goes_on`, and returns a recovery for each that had an alert.
    pub(super) fn end_episodes(
        &mut self,
        now: Instant,
        goes_on: impl Fn(Subject) -> bool,
    ) -> Vec<Alert> {
        let ended: BTreeMap<_, _>;
        (self.episodes, ended) =
            mem::take(&mut self.episodes).into_iter().partition(|&(subject, _)| goes_on(subject));
        let recovery = |Episode { since, alert }| {
            let (alert, stats) = (alert?, self.pool.stats());
            Some(Alert { has_ended: true, lasted: now - since, stats, ..alert })
        };
        ended.into_values().filter_map(recovery).collect()
    }

    /// Whether the pool is full now, or has turned a task away since the last sample.
    fn is_overloaded(&mut self, stats: &Stats) -> bool {
        let before = mem::replace(&mut self.refused, refused(stats));
        self.pool.is_saturated() || self.pool.state() == RunState::Running && self.refused > before
    }

    /// Whether tasks are queued and none has ended since the last sample. Waiting for a pause, a rate
    /// or a retry's delay is no stall.
    fn is_stalled(&mut self, stats: &Stats) -> bool {
        let before = self.finished_by_workers;
        self.finished_by_workers = before.max(finished_by_workers(stats));
        self.finished_by_workers == before
            && stats.queued > 0
            && !self.pool.engine().waits_for_time()
    }
}

/// Tasks that the rejection policy or `queue_timeout` kept from the workers.
fn refused(stats: &Stats) -> u64 {
    stats.rejected + stats.discarded + stats.expired + stats.caller_ran
}

/// Leaves out tasks that their callers ran, which do not move the queue. Such a task counts in
/// `caller_ran` before it counts as finished, so the result can be too low for a while, but is
/// never too high.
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
        /// Each with how long its episode lasted.
        recoveries: Vec<(Trouble, u64)>,
        pool: ThreadPool,
    }

    impl Fixture {
        fn new() -> Self {
            let builder = ThreadPool::builder("one").core(1).set("queue", "bounded(1)");
            let pool = builder.set("reject", "caller_runs").build().unwrap();
            Self {
                detector: Detector::new(DEFAULT_LIMITS, &pool),
                now: Instant::now(),
                recoveries: Vec::new(),
                pool,
            }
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
                self.detector.sample(self.now)
            });
            let (ended, begun): (Vec<_>, _) = alerts.partition(|alert| alert.has_ended);
            let brief = |alert: Alert| (alert.trouble, alert.lasted.as_secs());
            self.recoveries.extend(ended.into_iter().map(brief));
            begun.into_iter().map(brief).collect()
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
            assert_eq!(fixture.recoveries, []);
            drop(release);
            queued.join().unwrap();
            assert_eq!(fixture.pass(5, |_| ()), []);
            assert_eq!(
                mem::take(&mut fixture.recoveries),
                [(Trouble::Stalled, 200), (Trouble::SlowTask, 200), (Trouble::Saturated, 201)]
            );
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
        assert_eq!(fixture.recoveries, []);
    }

    #[test]
    fn a_pool_that_turns_tasks_away_between_samples_is_saturated_though_no_sample_finds_it_full() {
        for policy in ["abort", "discard", "caller_runs"] {
            let mut fixture = Fixture::new();
            fixture.pool.reconfigure([("reject", policy)]).unwrap();
            let _running = fixture.occupy();
            let overflow = |pool: &PoolRef| {
                let queued = pool.submit(|| ()).unwrap();
                _ = pool.execute(|| ());
                queued.cancel();
            };
            assert_eq!(fixture.pass(20, overflow), [(Trouble::Saturated, 10)], "{policy}");
        }
    }

    #[test]
    fn a_pool_that_keeps_expiring_tasks_is_saturated_though_it_is_never_full() {
        let mut fixture = Fixture::new();
        let _running = fixture.occupy();
        fixture.pool.reconfigure([("queue", "unbounded"), ("queue_timeout", "1ms")]).unwrap();
        let expire = |pool: &PoolRef| _ = pool.submit(|| ()).unwrap().join().unwrap_err();
        assert_eq!(fixture.pass(20, expire), [(Trouble::Saturated, 10)]);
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
        assert_eq!((alerts, &fixture.recoveries), (vec![(Trouble::Saturated, 10)], &vec![]));
    }
}
