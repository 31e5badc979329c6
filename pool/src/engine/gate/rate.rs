//! A pause and a rate, which together say how many tasks may start now.
//!
//! Starts are spaced evenly, and may run ahead of that schedule by a small *burst*, so that a late wake-up loses
//! nothing. The spacing is a little wider than the rate says, so that no period has more than its count plus one, even
//! with a burst. This is the generic cell rate algorithm.

use std::time::Duration;

use pooltask_config::Rate;

use crate::sync::{Moment, nanos};

/// A burst is a hundredth of the period, and at most this.
const LONGEST_BURST: Duration = Duration::from_millis(4);

#[derive(Default)]
pub(super) struct Valve {
    pub(super) is_paused: bool,
    pub(super) rate: Option<Rate>,
    /// In nanoseconds. `interval` is not zero while there is a rate.
    interval: u64,
    burst: u64,
    /// When the last start was due, on the even schedule.
    last: Option<u64>,
}

impl Valve {
    pub(super) fn set(&mut self, is_paused: bool, rate: Option<Rate>) {
        (self.is_paused, self.rate) = (is_paused, rate);
        let Some(rate) = rate else { return };
        self.burst = nanos(LONGEST_BURST.min(rate.period() / 100));
        self.interval =
            nanos(rate.period()).saturating_add(2 * self.burst).div_ceil(rate.count().into());
    }

    pub(super) fn is_open(&self) -> bool {
        !self.is_paused && self.rate.is_none()
    }

    /// When the next start is due, on the even schedule.
    fn next(&self) -> u64 {
        self.last.map_or(0, |last| last.saturating_add(self.interval))
    }

    /// How many tasks may start now.
    pub(super) fn allowance(&self, now: Moment) -> u64 {
        if self.is_paused || self.rate.is_none() {
            return if self.is_paused { 0 } else { u64::MAX };
        }
        let now = now.to_bits();
        (now + self.burst)
            .checked_sub(self.next().max(now))
            .map_or(0, |ahead| ahead / self.interval + 1)
    }

    pub(super) fn count_start(&mut self, now: Moment) {
        if self.rate.is_some() {
            self.last = Some(self.next().max(now.to_bits()));
        }
    }

    /// When to look again, if the rate allows no start now. Half of a burst has built up by then.
    pub(super) fn reopens_at(&self, now: Moment) -> Option<Moment> {
        let is_spent = !self.is_paused && self.allowance(now) == 0;
        is_spent.then(|| Moment::from_bits(self.next() - self.burst / 2))
    }
}
