//! A rate, which says how many tasks may start now.
//!
//! Starts are spaced evenly, and may run ahead of that schedule by a small *burst*, so that a late
//! wake-up loses nothing. The spacing is a little wider than the rate says, so that no period has
//! more than its count plus one, even with a burst. This is the generic cell rate algorithm.

use std::time::Duration;

use pooltask_config::Rate;

use crate::sync::{Moment, nanos};

/// A burst is a hundredth of the period, and at most this.
const LONGEST_BURST: Duration = Duration::from_millis(4);

/// All its times are in nanoseconds.
#[derive(Default)]
pub(super) struct RateLimiter {
    /// The time between two starts, or zero if there is no rate.
    interval: u64,
    burst: u64,
    /// When the last start was due, on the even schedule. A change of the rate keeps this.
    last: Option<u64>,
}

impl RateLimiter {
    pub(super) fn set(&mut self, rate: Option<Rate>) {
        self.interval = rate.map_or(0, |rate| {
            self.burst = nanos(LONGEST_BURST.min(rate.period() / 100));
            nanos(rate.period()).saturating_add(2 * self.burst).div_ceil(rate.count().into())
        });
    }

    pub(super) fn is_on(&self) -> bool {
        self.interval > 0
    }

    /// When the next start is due, on the even schedule.
    fn next(&self) -> u64 {
        self.last.map_or(0, |last| last.saturating_add(self.interval))
    }

    /// Whether one more task may start now, beside `granted` tasks that are about to.
    pub(super) fn allows(&self, granted: u64, now: Moment) -> bool {
        let due = self.next().max(now.to_bits());
        !self.is_on()
            || due.saturating_add(granted.saturating_mul(self.interval))
                <= now.to_bits() + self.burst
    }

    pub(super) fn count_start(&mut self, now: Moment) {
        if self.is_on() {
            self.last = Some(self.next().max(now.to_bits()));
        }
    }

    /// When to look again, if the rate allows no start now. Half of a burst has built up by then.
    pub(super) fn reopens_at(&self, now: Moment) -> Option<Moment> {
        (!self.allows(0, now)).then(|| Moment::from_bits(self.next() - self.burst / 2))
    }
}

#[cfg(all(test, not(pooltask_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_caller_that_wakes_when_told_gets_nearly_the_rate_and_never_more() {
        for (rate, count, period) in [("5000/s", 5_000, 1_000), ("1000/100ms", 1_000, 100)] {
            let (mut limiter, mut now) = (RateLimiter::default(), Moment::START);
            limiter.set(Some(rate.parse().unwrap()));
            let (end, mut starts, mut wakes) = (now + Duration::from_millis(period), 0, 0);
            while now <= end {
                assert!(limiter.allows(0, now));
                while limiter.allows(0, now) {
                    limiter.count_start(now);
                    starts += 1;
                }
                (now, wakes) = (limiter.reopens_at(now).unwrap(), wakes + 1);
            }
            assert!((count * 98 / 100..=count + 1).contains(&starts), "{starts} at {rate}");
            assert!(wakes < count / 4, "{wakes} wakes at {rate}");
        }
    }
}
