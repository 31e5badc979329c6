//! How long a sample lasts, and how it is timed.

use std::time::{Duration, Instant};
use std::{process, thread};

use clap::Args;

use crate::job::{self, Action};
use crate::tally;

#[derive(Args, Clone, Copy)]
pub(crate) struct Method {
    /// The least length of a sample, after a warm-up of a fifth of that.
    #[arg(long, global = true, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) millis: u32,
    /// Measured once and passed to each sample, so that all contenders do equal work.
    #[arg(long, global = true, hide = true)]
    steps_per_micro: Option<f64>,
}

impl Method {
    pub(crate) fn steps_per_micro(self) -> f64 {
        const STEPS: u64 = 100_000;
        self.steps_per_micro.unwrap_or_else(|| {
            let fastest = (0..100).map(|_| time(|| job::compute(STEPS))).min().unwrap();
            STEPS as f64 / micros(fastest)
        })
    }

    /// What a job does to take this long on an idle CPU.
    pub(crate) fn work(self, length: Duration) -> Action {
        Action::Compute((micros(length) * self.steps_per_micro()).round() as u64)
    }

    /// Calls `stretch` to warm up, and again for the figure. It is told how long to go on.
    pub(crate) fn warmed(self, mut stretch: impl FnMut(Duration) -> f64) -> f64 {
        stretch(self.window() / 5);
        stretch(self.window())
    }

    /// Nanoseconds a task, repeating `step` and then waiting for every task that it issued.
    pub(crate) fn per_task(self, step: &mut dyn FnMut()) -> f64 {
        self.warmed(|length| {
            let before = tally::issued();
            let elapsed = time(|| {
                repeat_for(length, &mut *step);
                tally::drain();
            });
            elapsed.as_nanos() as f64 / (tally::issued() - before) as f64
        })
    }

    /// A lost task would otherwise hang the whole run.
    pub(crate) fn start_watchdog(self) {
        let limit = self.window() * 2 + Duration::from_secs(60);
        thread::spawn(move || {
            thread::sleep(limit);
            eprintln!("the sample has not ended after {limit:?}");
            process::exit(1);
        });
    }

    fn window(self) -> Duration {
        Duration::from_millis(self.millis.into())
    }
}

/// Calls `step` at least once.
pub(crate) fn repeat_for(length: Duration, mut step: impl FnMut()) {
    let start = Instant::now();
    step();
    while start.elapsed() < length {
        step();
    }
}

pub(crate) fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

pub(crate) fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

/// The median of some samples, and the range of their middle half.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quartiles {
    pub(crate) low: f64,
    pub(crate) median: f64,
    pub(crate) high: f64,
}

impl Quartiles {
    pub(crate) fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let at = |fraction: f64| {
            let rank = fraction * (samples.len() - 1) as f64;
            let (below, above) = (samples[rank.floor() as usize], samples[rank.ceil() as usize]);
            below + (above - below) * rank.fract()
        };
        Self { low: at(0.25), median: at(0.5), high: at(0.75) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_interpolate_between_samples() {
        let quartiles = Quartiles::of(vec![50.0, 10.0, 30.0, 20.0]);
        assert_eq!(quartiles, Quartiles { low: 17.5, median: 25.0, high: 35.0 });
    }
}
