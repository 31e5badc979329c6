//! Measuring how a few workers use the processors. Reading one takes three system calls, so most are left out.

use std::sync::Arc;
use std::time::Duration;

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
        let stride = awake.len().div_ceil(most).max(1);
        let read = |worker: Arc<Worker>| worker.meter.get()?.read().map(|time| (worker, time));
        Self {
            began: Moment::now(),
            workers: awake.into_iter().step_by(stride).filter_map(read).collect(),
        }
    }

    pub(super) fn usage(&self) -> Usage {
        let elapsed = self.elapsed().as_secs_f64();
        self.times_since().fold(Usage::default(), |sum, ProcessorTime { running, waiting }| Usage {
            running: sum.running + running.as_secs_f64(),
            // Negative for a wait that began before the probe. That makes up for waits that have not ended yet.
            blocked: sum.blocked + elapsed - (running + waiting).as_secs_f64(),
        })
    }

    /// Whether a worker has spent over half of the time waiting for a processor.
    pub(super) fn is_starved(&self) -> bool {
        self.times_since().any(|time| time.waiting > self.elapsed() / 2)
    }

    fn elapsed(&self) -> Duration {
        Moment::now().since(self.began)
    }

    /// Leaves out the workers that have gone to sleep, which would seem to be blocked in a task.
    fn times_since(&self) -> impl Iterator<Item = ProcessorTime> {
        self.workers.iter().filter(|(worker, _)| !worker.is_asleep()).filter_map(
            |(worker, before)| {
                let now = worker.meter.get()?.read()?;
                Some(ProcessorTime {
                    running: now.running.checked_sub(before.running)?,
                    waiting: now.waiting.checked_sub(before.waiting)?,
                })
            },
        )
    }
}
