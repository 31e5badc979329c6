//! Turning a histogram's buckets back into values, which is all that a `metrics` histogram takes.

use crate::Histogram;

/// One bucket. Its values are above `low` seconds, and at most `high`.
struct Bucket {
    low: f64,
    high: f64,
    count: u64,
}

/// Made-up samples for the durations that `later` has and `earlier` lacks: a value in seconds for
/// each bucket, and how often to record it. Every value lies the same fraction of the way through
/// its bucket, and that fraction is chosen so that the sum is the true one.
pub(super) fn samples_between(earlier: &Histogram, later: &Histogram) -> Vec<(f64, u64)> {
    let added = buckets(later).zip(buckets(earlier)).map(|(later, earlier)| Bucket {
        count: later.count.saturating_sub(earlier.count),
        ..later
    });
    let added = Vec::from_iter(added.filter(|bucket| bucket.count > 0));
    let least: f64 = added.iter().map(|bucket| bucket.low * bucket.count as f64).sum();
    let most: f64 = added.iter().map(|bucket| bucket.high * bucket.count as f64).sum();
    let sum = later.sum().saturating_sub(earlier.sum()).as_secs_f64();
    let fraction = (sum - least) / (most - least);
    let sample = |Bucket { low, high, count }| {
        (f64::min(low + fraction * (high - low), high).max(low.next_up()), count)
    };
    added.into_iter().map(sample).collect()
}

/// The last bucket has no bound, and so ends at the longest time.
fn buckets(histogram: &Histogram) -> impl Iterator<Item = Bucket> {
    let cumulative = histogram.buckets().chain([(histogram.max(), histogram.count())]);
    cumulative.scan((0.0, 0), |(low, below), (bound, up_to_bound)| {
        let bucket = Bucket { low: *low, high: bound.as_secs_f64(), count: up_to_bound - *below };
        (*low, *below) = (bucket.high, up_to_bound);
        Some(bucket)
    })
}
