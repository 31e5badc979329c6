//! One pool's figures at one time, and the last 15 minutes of those.

use std::collections::VecDeque;

use serde::Serialize;

use crate::Stats;

/// Times are in milliseconds of the history's clock.
pub(super) type Millis = u64;

const KEPT_FOR: Millis = 15 * 60_000;
/// Samples older than `DETAILED_FOR` are thinned to one in each `COARSE_STEP`, which leaves about 200 in all.
const DETAILED_FOR: Millis = 2 * 60_000;
const COARSE_STEP: Millis = 10_000;

/// Counters are totals, so any two samples give the rates between them, whatever has been dropped in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(super) struct Sample {
    pub(super) time: Millis,
    pub(super) threads: usize,
    pub(super) size: usize,
    pub(super) running: usize,
    pub(super) queued: usize,
    pub(super) waiting: usize,
    pub(super) succeeded: u64,
    /// Tasks that panicked are among these.
    pub(super) failed: u64,
    pub(super) rejected: u64,
    pub(super) discarded: u64,
    pub(super) expired: u64,
    pub(super) caller_ran: u64,
    /// How many tasks were timed, and their sums. They stand still while `timing` is off.
    pub(super) timed: u64,
    pub(super) wait_seconds: f64,
    pub(super) run_seconds: f64,
}

impl Sample {
    pub(super) fn new(time: Millis, stats: Stats) -> Self {
        let Stats { threads, size, running, queued, waiting, rejected, discarded, expired, .. } =
            stats;
        let timing = stats.timing.unwrap_or_default();
        Self {
            time,
            threads,
            size,
            running,
            queued,
            waiting,
            succeeded: stats.completed.saturating_sub(stats.failed),
            failed: stats.failed + stats.panicked,
            rejected,
            discarded,
            expired,
            caller_ran: stats.caller_ran,
            timed: timing.run.count(),
            wait_seconds: timing.wait.sum().as_secs_f64(),
            run_seconds: timing.run.sum().as_secs_f64(),
        }
    }

    pub(super) fn ended(&self) -> u64 {
        self.succeeded + self.failed
    }

    pub(super) fn lost(&self) -> u64 {
        self.rejected + self.discarded + self.expired
    }
}

/// Oldest first.
#[derive(Default, Serialize)]
pub(super) struct Samples(VecDeque<Sample>);

impl Samples {
    pub(super) fn push(&mut self, new: Sample) {
        let samples = &mut self.0;
        // Totals fall only when another instance has taken the name.
        if samples.back().is_some_and(|it| new.ended() < it.ended() || new.lost() < it.lost()) {
            samples.clear();
        }
        // The two ends of a stretch without change stand for all of it, so an idle instance keeps two samples.
        let is_same = |old: &&Sample| Sample { time: new.time, ..**old } == new;
        if samples.iter().rev().take(2).filter(is_same).count() == 2 {
            samples.pop_back();
        }
        samples.push_back(new);

        // Thinning makes no gap longer than `COARSE_STEP`, so both ends of a long stretch without change stay.
        let mut index = 1;
        while samples.get(index).is_some_and(|it| new.time - it.time >= DETAILED_FOR) {
            if samples[index + 1].time - samples[index - 1].time <= COARSE_STEP {
                samples.remove(index);
            } else {
                index += 1;
            }
        }
        while samples.get(1).is_some_and(|second| new.time - second.time >= KEPT_FOR) {
            samples.pop_front();
        }
    }

    pub(super) fn reaches_back_to(&self, time: Millis) -> bool {
        self.0.front().is_some_and(|first| first.time <= time)
    }

    /// The figures as they stood at `time`, or else the earliest that are known.
    pub(super) fn at(&self, time: Millis) -> Sample {
        let later = self.0.partition_point(|it| it.time <= time);
        let sample = self.0.get(later.saturating_sub(1)).copied().unwrap_or_default();
        // A sample that is much older than `time` began a stretch without change.
        if sample.time + 2_000 < time { Sample { time, ..sample } } else { sample }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_an_hour(figures: impl Fn(u64) -> Sample) -> Vec<Sample> {
        let mut samples = Samples::default();
        (0..=3_600)
            .for_each(|second| samples.push(Sample { time: second * 1_000, ..figures(second) }));
        samples.0.into()
    }

    #[test]
    fn a_busy_pool_keeps_fifteen_minutes_in_about_two_hundred_samples() {
        let samples = after_an_hour(|second| Sample { succeeded: second, ..Sample::default() });
        assert_eq!((samples[0].time, samples.len()), (45 * 60_000, 199));
    }

    #[test]
    fn an_idle_pool_keeps_two_samples() {
        assert_eq!(after_an_hour(|_| Sample::default()).len(), 2);
    }

    /// A chart joins the samples, so without those ends it would draw a slope through the quiet time.
    #[test]
    fn thinning_keeps_both_ends_of_a_quiet_stretch() {
        let queued = |second| if (3_003..=3_305).contains(&second) { 0 } else { second as usize };
        let samples =
            after_an_hour(|second| Sample { queued: queued(second), ..Sample::default() });
        let quiet = samples.iter().filter(|it| it.queued == 0).map(|it| it.time / 1_000);
        assert_eq!(Vec::from_iter(quiet), [3_003, 3_305]);
    }

    #[test]
    fn a_new_instance_of_an_old_name_starts_afresh() {
        let samples =
            after_an_hour(|second| Sample { succeeded: second % 3_590, ..Sample::default() });
        assert_eq!(samples.len(), 11);
    }
}
