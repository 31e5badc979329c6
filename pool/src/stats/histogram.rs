//! Durations, counted in fixed buckets.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::sync::nanos;

/// The buckets' upper bounds in microseconds: two a decade, from 1 µs to 5 minutes.
#[rustfmt::skip]
const BOUNDS: [u64; 18] = [
    1, 3, 10, 30, 100, 300,
    1_000, 3_000, 10_000, 30_000, 100_000, 300_000,
    1_000_000, 3_000_000, 10_000_000, 30_000_000, 100_000_000, 300_000_000,
];

/// The last bucket has no bound.
const BUCKETS: usize = BOUNDS.len() + 1;

fn bounds() -> impl Iterator<Item = Duration> {
    BOUNDS.into_iter().map(Duration::from_micros)
}

/// How long a pool's tasks waited or ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    sum: Duration,
    max: Duration,
}

impl Histogram {
    /// How many durations were recorded.
    #[must_use]
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Their total.
    #[must_use]
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// The longest, or zero if there are none.
    #[must_use]
    pub fn max(&self) -> Duration {
        self.max
    }

    /// Their mean, if there are any.
    #[must_use]
    pub fn mean(&self) -> Option<Duration> {
        (self.count() > 0).then(|| self.sum.div_f64(self.count() as f64))
    }

    /// Rising bounds, from 1 µs to 5 minutes, each with how many durations were no longer than it.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        bounds().zip(self.counts).scan(0, |total, (bound, count)| {
            *total += count;
            Some((bound, *total))
        })
    }
}

#[cfg(feature = "config")]
impl serde::Serialize for Histogram {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;

        let buckets = self.buckets().map(|(bound, count)| (bound.as_secs_f64(), count));
        let mut fields = serializer.serialize_struct("Histogram", 4)?;
        fields.serialize_field("count", &self.count())?;
        fields.serialize_field("sum_seconds", &self.sum.as_secs_f64())?;
        fields.serialize_field("max_seconds", &self.max.as_secs_f64())?;
        fields.serialize_field("buckets", &Vec::from_iter(buckets))?;
        fields.end()
    }
}

/// A [`Histogram`] that one thread at a time writes, and any may read. Its atomics order nothing.
#[derive(Default)]
pub(super) struct AtomicHistogram {
    counts: [AtomicU64; BUCKETS],
    /// The bits of an `f64`. An integer would overflow within weeks, as the waits of a long queue
    /// add up.
    sum_nanos: AtomicU64,
    max_nanos: AtomicU64,
}

impl AtomicHistogram {
    #[inline]
    pub(super) fn record(&self, duration: Duration) {
        let nanos = nanos(duration);
        let count = &self.counts[BOUNDS.iter().take_while(|&&bound| bound * 1_000 < nanos).count()];
        count.store(count.load(Relaxed) + 1, Relaxed);
        let sum = f64::from_bits(self.sum_nanos.load(Relaxed)) + nanos as f64;
        self.sum_nanos.store(sum.to_bits(), Relaxed);
        self.max_nanos.store(self.max_nanos.load(Relaxed).max(nanos), Relaxed);
    }

    pub(super) fn add_to(&self, total: &mut Histogram) {
        for (total, count) in total.counts.iter_mut().zip(&self.counts) {
            *total += count.load(Relaxed);
        }
        total.sum += Duration::from_secs_f64(f64::from_bits(self.sum_nanos.load(Relaxed)) / 1e9);
        total.max = total.max.max(Duration::from_nanos(self.max_nanos.load(Relaxed)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_bucket_and_parts_add_up() {
        let (mut histogram, parts) = (Histogram::default(), <[AtomicHistogram; 2]>::default());
        assert_eq!(histogram.mean(), None);
        parts[0].record(Duration::from_secs(1));
        parts[1].record(Duration::from_secs(2));
        parts[1].record(Duration::from_secs(597));
        parts.iter().for_each(|part| part.add_to(&mut histogram));

        let up_to = |bound| histogram.buckets().find(|bucket| bucket.0 == bound).unwrap().1;
        let bounds = [300, 1_000, 3_000, 300_000].map(Duration::from_millis);
        assert_eq!(bounds.map(up_to), [0, 1, 2, 2]);
        assert_eq!((histogram.count(), histogram.sum().as_secs()), (3, 600));
        assert_eq!(histogram.max(), Duration::from_secs(597));
        assert_eq!(histogram.mean(), Some(Duration::from_secs(200)));
    }
}
