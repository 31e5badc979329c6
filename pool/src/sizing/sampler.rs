//! The one thread that samples every self-sizing pool with a backlog. It exists only while there is such a pool.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::Wake;
use std::time::Duration;

use pooltask_config::{Grow, Settings, Spec};

use super::Sizer;
use super::probe::Probe;
use super::sample::Sample;
use crate::engine::{Engine, Phase, PoolId};
use crate::os::ThreadPlan;
use crate::sync::Moment;
use crate::task::Panic;

/// The time between samples. It is this much longer for every `POOLS_PER_TICK` pools, which bounds the cost.
const TICK: Duration = Duration::from_millis(5);
const POOLS_PER_TICK: usize = 8;
/// How long a pool is sampled after its last backlog, so that a trial which cleared the backlog is still judged.
const LINGER: Duration = Duration::from_millis(100);
/// How long a probe of a sampled pool lasts, and how many workers it takes.
const OWN_PROBE: (Duration, usize) = (Duration::from_millis(18), 8);
/// The same for the probes of any busy pool, and how many pools get one.
const NEIGHBOUR_PROBE: (Duration, usize) = (Duration::from_millis(250), 2);
const NEIGHBOURS: usize = 8;

/// The pools that the thread has yet to pick up, or `None` if there is no thread.
static ARRIVALS: Mutex<Option<Vec<Arc<Sizer>>>> = Mutex::new(None);

fn arrivals() -> MutexGuard<'static, Option<Vec<Arc<Sizer>>>> {
    ARRIVALS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The engine may call this under its locks, so it runs no user code.
impl Wake for Sizer {
    fn wake(self: Arc<Self>) {
        let Some(engine) = self.engine.upgrade() else { return };
        let mut arrivals = arrivals();
        if arrivals.is_some() || spawn(&engine, self.all_pools).is_ok() {
            arrivals.get_or_insert_default().push(self);
        } else {
            // The system would refuse a worker too. The pool's next task asks again.
            self.await_backlog(&engine);
        }
    }
}

/// The thread serves every pool, so it takes default settings in place of this pool's `nice` and `affinity`.
fn spawn(engine: &Engine, all_pools: fn() -> Vec<Arc<Engine>>) -> io::Result<()> {
    static DEFAULTS: LazyLock<Arc<Spec>> = LazyLock::new(|| {
        Arc::new(
            Settings::from_builder("pooltask", []).expect("the defaults are valid").spec().clone(),
        )
    });
    let plan = ThreadPlan::sampler(&DEFAULTS);
    engine.scheduling.spawn(Arc::clone(&DEFAULTS), false, move |placement| {
        let thread = plan.builder().spawn(move || {
            plan.apply();
            let _placement = placement.apply();
            run(all_pools);
        });
        thread.map(drop)
    })
}

fn run(all_pools: fn() -> Vec<Arc<Engine>>) {
    let (mut pools, mut neighbours) = (Vec::new(), Neighbours::default());
    loop {
        let mut arrivals = arrivals();
        let new = arrivals.replace(Vec::new()).unwrap_or_default();
        if pools.is_empty() && new.is_empty() {
            return *arrivals = None;
        }
        drop(arrivals);
        // Letting go of a pool may drop its hooks, and a panic there must not end the sampling of other pools.
        let _ = Panic::catch(|| {
            pools.extend(new.into_iter().filter_map(Sampled::new));
            std::thread::sleep(TICK * (1 + pools.len() / POOLS_PER_TICK) as u32);
            pools.retain_mut(|pool| pool.step(&neighbours.starved));
            neighbours.update(all_pools);
        });
    }
}

/// Which pools, of any `grow`, lack processor time.
#[derive(Default)]
struct Neighbours {
    starved: Vec<PoolId>,
    probes: Vec<(PoolId, Probe)>,
    next_update: Option<Moment>,
}

impl Neighbours {
    fn update(&mut self, all_pools: fn() -> Vec<Arc<Engine>>) {
        if self.next_update.is_none_or(Moment::has_passed) {
            self.next_update = Some(Moment::after(NEIGHBOUR_PROBE.0));
            self.starved = self
                .probes
                .drain(..)
                .filter(|(_, probe)| probe.is_starved())
                .map(|(id, _)| id)
                .collect();
            let busy = all_pools()
                .into_iter()
                .filter(|pool| pool.capacity.load().work > 0)
                .take(NEIGHBOURS);
            self.probes
                .extend(busy.map(|pool| (pool.id(), Probe::begin(&pool, NEIGHBOUR_PROBE.1))));
        }
    }
}

/// A pool, and how it stood at its last sample.
struct Sampled {
    sizer: Arc<Sizer>,
    sampled_at: Moment,
    backlog_at: Moment,
    /// The tasks that have ever ended, and those of them that failed.
    counts: (u64, u64),
    /// Each running task's id, and when it was first seen. Sorted.
    runs: Vec<((u64, u64), Moment)>,
    probe: Probe,
}

impl Sampled {
    fn new(sizer: Arc<Sizer>) -> Option<Self> {
        let (engine, now) = (sizer.engine.upgrade()?, Moment::now());
        let (counts, probe) =
            (engine.counters.ended_on_workers(), Probe::begin(&engine, OWN_PROBE.1));
        Some(Self { sizer, sampled_at: now, backlog_at: now, counts, runs: Vec::new(), probe })
    }

    /// Samples the pool and resizes it. Returns whether to sample it again.
    fn step(&mut self, starved: &[PoolId]) -> bool {
        let Some(engine) =
            self.sizer.engine.upgrade().filter(|engine| engine.phase() < Phase::Stop)
        else {
            return false;
        };
        let is_auto = engine.spec().get().grow() == Grow::Auto;
        if !is_auto || self.sampled_at > self.backlog_at + LINGER {
            self.sizer.await_backlog(&engine);
            engine.workers.wake(&engine.capacity);
            return false;
        }
        let sample = self.sample(&engine, starved.iter().any(|&pool| pool != engine.id()));
        let size = self.sizer.search.lock().next_size(&sample);
        if size != sample.size {
            engine.workers.resize(&engine.capacity, size);
            engine.ensure_workers();
        }
        true
    }

    fn sample(&mut self, engine: &Engine, is_contested: bool) -> Sample {
        let (now, counts) = (Moment::now(), engine.counters.ended_on_workers());
        let (threads, limits) = (engine.workers.counts(&engine.capacity), engine.spec().limits());
        let (size, busy) = (engine.workers.size(), threads.awake());
        let has_backlog = threads.load.work > size.max(busy) as u64;
        let (elapsed, ended, failed) =
            (now.since(self.sampled_at), counts.0 - self.counts.0, counts.1 - self.counts.1);
        (self.sampled_at, self.counts) = (now, counts);
        if has_backlog {
            self.backlog_at = now;
        }
        let usage = (now >= self.probe.began + OWN_PROBE.0).then(|| self.probe.usage());
        if usage.is_some() {
            self.probe = Probe::begin(engine, OWN_PROBE.1);
        }
        Sample {
            elapsed,
            ended,
            succeeded: ended.saturating_sub(failed),
            busy,
            age: self.median_age(engine, now),
            has_backlog,
            usage,
            is_contested,
            cpus: self.sizer.cpus.load(Relaxed),
            size,
            least: limits.core().max(1),
            most: limits.max(),
        }
    }

    /// No task is timed: a task's age counts from the first sample that saw it.
    fn median_age(&mut self, engine: &Engine, now: Moment) -> Duration {
        let first_seen =
            |id| self.runs.binary_search_by_key(&id, |run| run.0).map_or(now, |at| self.runs[at].1);
        let workers = engine.workers.all();
        self.runs = workers
            .iter()
            .filter_map(|worker| worker.run_id())
            .map(|id| (id, first_seen(id)))
            .collect();
        self.runs.sort_unstable();
        let mut starts = Vec::from_iter(self.runs.iter().map(|run| run.1));
        starts.sort_unstable();
        starts.get(starts.len() / 2).map_or(Duration::ZERO, |&start| now.since(start))
    }
}
