//! Points in time that cannot overflow.

use std::ops::Add;
use std::time::Duration;

use super::sync;

/// Nanoseconds on the monotonic clock. Sums saturate at [`Moment::NEVER`], five centuries away, so
/// any duration is a valid timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) const START: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn now() -> Self {
        Self(nanos(sync::uptime()))
    }

    pub(crate) fn after(delay: Duration) -> Self {
        Self::now() + delay
    }

    pub(crate) fn has_passed(self) -> bool {
        self != Self::NEVER && self <= Self::now()
    }

    /// Zero if `earlier` is later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(super) fn to_bits(self) -> u64 {
        self.0
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

pub(super) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
