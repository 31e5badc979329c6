//! Measuring how a few workers use the processors. Reading a worker takes three system calls, so most are left out.

use std::sync::Arc;

use super::sample::Usage;
use crate::engine::{Engine, Worker};
use crate::os::ProcessorTime;
use crate::sync::Moment;

/// Some of a pool's busy workers, and their processor times at one moment.
pub(super) struct Probe {
    pub(super) began: Moment,
    workers: Vec<(Arc<Worker>, ProcessorTime)>,
}

impl Probe {
    /// Takes up to `most` workers, evenly from among those that are awake.
    pub(super) fn begin(engine: &Engine, most: usize) -> Self {
        let mut awake = engine.workers.all();
        awake.retain(|worker| !worker.is_asleep());
        let chosen = awake.iter().step_by(awake.len().div_ceil(most).max(1));
        let workers = chosen.filter_map(|it| Some((Arc::clone(it), it.meter.get()?.read()?)));
        Self { began: Moment::now(), workers: workers.collect() }
    }

    pub(super) fn usage(&self) -> Usage {
        self.readings().fold(Usage::default(), |sum, [running, waiting, elapsed]| Usage {
            running: sum.running + running,
            // The kernel adds a wait to `waiting` only when the wait ends. So a term is too high during a wait, and
            // too low, even negative, in the next probe. Clamping each term would keep the errors from cancelling.
            blocked: sum.blocked + elapsed - running - waiting,
        })
    }

    /// Whether a worker has spent over half of the time waiting for a processor.
    pub(super) fn is_starved(&self) -> bool {
        self.readings().any(|[_, waiting, elapsed]| waiting > elapsed / 2.0)
    }

    /// Each worker's seconds since the probe began: on a processor, waiting for one, and in all. Two kinds of worker
    /// are left out, as they would seem to be blocked in a task: one that has gone to sleep, and one that has waited
    /// for a processor throughout.
    fn readings(&self) -> impl Iterator<Item = [f64; 3]> {
        self.workers.iter().filter(|(it, _)| !it.is_asleep()).filter_map(|(worker, before)| {
            let meter = worker.meter.get()?;
            let (now, elapsed) = (meter.read()?, Moment::now().since(self.began).as_secs_f64());
            let (running, waiting) = (now.running - before.running, now.waiting - before.waiting);
            (running > 0.0 || !meter.is_runnable()).then_some([running, waiting, elapsed])
        })
    }
}

#[cfg(all(test, target_os = "linux", not(pooltask_loom)))]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;
    use crate::ThreadPool;

    #[test]
    fn a_worker_that_waits_in_a_task_is_blocked_and_not_starved() {
        let pool = ThreadPool::builder("probed").build().unwrap();
        let (_release, released) = mpsc::channel::<()>();
        pool.execute(move || _ = released.recv()).unwrap();
        // The first probes may begin before the worker has blocked.
        let sees_it_blocked = |_| {
            let probe = Probe::begin(pool.engine(), 1);
            std::thread::sleep(Duration::from_millis(10));
            let Usage { running, blocked } = probe.usage();
            running == 0.0 && blocked >= 0.01 && !probe.is_starved()
        };
        assert!((0..3_000).any(sees_it_blocked));
    }
}
