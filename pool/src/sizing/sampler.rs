//! The one thread that samples every self-sizing pool with a backlog. It exists only while there is such a pool.

use std::collections::BTreeMap;
use std::io;
use std::mem::replace;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::Wake;
use std::time::Duration;

use pooltask_config::{Grow, Settings};

use super::probe::Probe;
use super::sample::Sample;
use super::{AllPools, Sizer};
use crate::engine::{Engine, Phase, PoolId};
use crate::os::{ThreadPlan, process_seconds};
use crate::sync::Moment;
use crate::task::Panic;

/// The time between samples. Every `POOLS_PER_TICK` pools add another `TICK`, which bounds the sampler's cost.
const TICK: Duration = Duration::from_millis(5);
const POOLS_PER_TICK: usize = 8;
/// How long a pool is sampled after its last backlog, so that a trial which cleared the backlog is still judged.
const LINGER: Duration = Duration::from_millis(100);
/// How long a probe of a sampled pool lasts, and how many workers it takes.
const OWN_PROBE: (Duration, usize) = (Duration::from_millis(18), 8);
/// The length and the workers of the probes in [`Neighbours`], and the most pools that it probes.
const NEIGHBOUR_PROBE: (Duration, usize) = (Duration::from_millis(250), 2);
const NEIGHBOURS: usize = 8;

/// The pools that the thread has yet to pick up, or `None` if there is no thread.
static ARRIVALS: Mutex<Option<Vec<Arc<Sizer>>>> = Mutex::new(None);

fn arrivals() -> MutexGuard<'static, Option<Vec<Arc<Sizer>>>> {
    ARRIVALS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Hands a pool with a backlog to the sampler. The engine may hold its locks, so `wake` must run no user code.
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
fn spawn(engine: &Engine, all_pools: AllPools) -> io::Result<()> {
    static DEFAULTS: LazyLock<Settings> =
        LazyLock::new(|| Settings::from_builder("pooltask", []).expect("the defaults are valid"));
    let plan = ThreadPlan::sampler(DEFAULTS.spec());
    let thread = engine.scheduling.spawn(DEFAULTS.spec().clone().into(), false, move |placement| {
        plan.builder().spawn(move || {
            plan.apply();
            let _placement = placement.apply();
            run(all_pools);
        })
    });
    thread.map(drop)
}

fn run(all_pools: AllPools) {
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
            pools.retain_mut(|pool| pool.step(&neighbours));
            neighbours.update(all_pools);
        });
    }
}

/// Finds the pools, of any `grow`, whose workers wait for a processor. Self-sizing pools make room for those.
#[derive(Default)]
struct Neighbours {
    starved: Vec<PoolId>,
    probes: Vec<(PoolId, Probe)>,
    /// How many processors the whole process used, on average, during the probes that found `starved`.
    cpus: f64,
    /// The process's processor time when `probes` began.
    process_seconds: f64,
}

impl Neighbours {
    fn update(&mut self, all_pools: AllPools) {
        let (length, workers) = NEIGHBOUR_PROBE;
        if self.probes.iter().all(|(_, probe)| (probe.began + length).has_passed()) {
            let starved = self.probes.iter().filter(|(_, probe)| probe.is_starved());
            self.starved = starved.map(|&(pool, _)| pool).collect();
            let used = process_seconds() - replace(&mut self.process_seconds, process_seconds());
            let elapsed = self.probes.first().map_or(length, |it| Moment::now().since(it.1.began));
            self.cpus = used / elapsed.as_secs_f64();
            let busy = all_pools().into_iter().filter(|pool| pool.capacity.load().work > 0);
            let probes = busy.map(|pool| (pool.id(), Probe::begin(&pool, workers)));
            self.probes = probes.take(NEIGHBOURS).collect();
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
    /// When each running task was first seen, by its id. No task is timed.
    runs: BTreeMap<(u64, u64), Moment>,
    probe: Probe,
}

impl Sampled {
    fn new(sizer: Arc<Sizer>) -> Option<Self> {
        let (engine, now, runs) = (sizer.engine.upgrade()?, Moment::now(), BTreeMap::new());
        let (counts, probe) =
            (engine.counters.ended_on_workers(), Probe::begin(&engine, OWN_PROBE.1));
        Some(Self { sizer, sampled_at: now, backlog_at: now, counts, runs, probe })
    }

    /// Samples the pool and resizes it. Returns whether to sample it again.
    fn step(&mut self, neighbours: &Neighbours) -> bool {
        let engine = self.sizer.engine.upgrade();
        let Some(engine) = engine.filter(|it| it.phase() < Phase::Stop) else { return false };
        if engine.spec().get().grow() != Grow::Auto || self.sampled_at > self.backlog_at + LINGER {
            self.sizer.await_backlog(&engine);
            // A backlog may have begun since the last sample.
            engine.workers.wake(&engine.capacity);
            return false;
        }
        let is_contested = neighbours.starved.iter().any(|&pool| pool != engine.id());
        let sample = self.sample(&engine, is_contested.then_some(neighbours.cpus));
        let size = self.sizer.search.lock().next_size(&sample);
        if size != sample.size {
            engine.workers.resize(&engine.capacity, size);
            engine.ensure_workers();
        }
        true
    }

    fn sample(&mut self, engine: &Engine, contested_cpus: Option<f64>) -> Sample {
        let (now, (ended, failed)) = (Moment::now(), engine.counters.ended_on_workers());
        let (threads, limits) = (engine.workers.counts(&engine.capacity), engine.spec().limits());
        let usage = (now >= self.probe.began + OWN_PROBE.0)
            .then(|| replace(&mut self.probe, Probe::begin(engine, OWN_PROBE.1)).usage());
        let (ended_before, failed_before) = replace(&mut self.counts, (ended, failed));
        self.backlog_at = if threads.has_backlog { now } else { self.backlog_at };
        Sample {
            elapsed: now.since(replace(&mut self.sampled_at, now)),
            ended: ended - ended_before,
            succeeded: (ended - ended_before).saturating_sub(failed - failed_before),
            busy: threads.awake,
            age: self.median_age(engine, now),
            has_backlog: threads.has_backlog,
            usage,
            contested_cpus,
            cpus: self.sizer.cpus,
            size: engine.workers.size(),
            least: limits.core().max(1),
            most: limits.max(),
        }
    }

    fn median_age(&mut self, engine: &Engine, now: Moment) -> Duration {
        let ids = engine.workers.all().into_iter().filter_map(|worker| worker.run_id());
        self.runs = ids.map(|id| (id, *self.runs.get(&id).unwrap_or(&now))).collect();
        let mut starts = Vec::from_iter(self.runs.values());
        starts.sort_unstable();
        starts.get(starts.len() / 2).map_or(Duration::ZERO, |&&start| now.since(start))
    }
}

#[cfg(all(test, not(pooltask_loom)))]
mod tests {
    use std::panic::resume_unwind;

    use super::*;
    use crate::ThreadPool;

    #[test]
    fn a_sample_counts_the_tasks_that_ended_since_the_last() {
        let pool = ThreadPool::builder("sampled").build().unwrap();
        let mut sampled = Sampled::new(Sizer::new(pool.engine(), 2, Vec::new)).unwrap();
        for _ in 0..2 {
            (0..3).for_each(|_| pool.execute(|| ()).unwrap());
            pool.submit(|| resume_unwind(Box::new(()))).unwrap().join().unwrap_err();
            pool.wait_idle();
            let sample = sampled.sample(pool.engine(), None);
            assert_eq!((sample.ended, sample.succeeded), (4, 3));
        }
    }
}
