//! Points in time that cannot overflow.

use std::num::NonZeroU64;
use std::ops::Add;
use std::time::{Duration, Instant};

use super::machine;

/// Nanoseconds on the monotonic clock. Sums saturate at [`Moment::NEVER`], five centuries away, so
/// any duration is a valid timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(NonZeroU64);

impl Moment {
    pub(crate) const START: Self = Self(NonZeroU64::MIN);
    pub(crate) const NEVER: Self = Self(NonZeroU64::MAX);

    #[inline]
    pub(crate) fn now() -> Self {
        Self::START + machine::uptime()
    }

    #[inline]
    pub(crate) fn after(delay: Duration) -> Self {
        Self::now() + delay
    }

    #[inline]
    pub(crate) fn has_passed(self) -> bool {
        self != Self::NEVER && self <= Self::now()
    }

    /// Zero if `earlier` is later.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.to_bits().saturating_sub(earlier.to_bits()))
    }

    /// `None` for one that never comes.
    pub(crate) fn to_instant(self) -> Option<Instant> {
        machine::epoch().checked_add(self.since(Self::START)).filter(|_| self != Self::NEVER)
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Self {
        NonZeroU64::new(bits).map_or(Self::START, Self)
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u64 {
        self.0.get()
    }
}

impl Default for Moment {
    fn default() -> Self {
        Self::START
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

/// Saturates.
#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}
