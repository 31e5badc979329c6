//! How many items a batch keeps in flight, and how many it handles at a time.

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::time::Duration;

use super::source::Batch;
use crate::sync::nanos;

/// The least default window. Small tasks need this many in flight to keep the workers fed.
const LEAST_DEFAULT: usize = 64;
/// A map's default window grows to hold this much work for each thread, within the next three limits.
const WORK_AHEAD: Duration = Duration::from_millis(1);
const MOST_ITEMS: usize = 8_192;
const MOST_BYTES: usize = 256 << 10;
/// Times the results so far, so that a consumer who wants only a few does not wait for thousands to be read.
const GROWTH: u64 = 16;
/// A run of items has about this much work, within the next two limits. So slow items travel one by one.
const WORK_PER_RUN: Duration = Duration::from_micros(100);
const LONGEST_RUN: usize = 256;
const RUN_BYTES: usize = 16 << 10;
/// A consumer may sleep through this much of each runner's work.
const WORK_PER_WAKE: Duration = Duration::from_millis(2);
/// Fewer results than this are not worth a sleep with a timeout.
const LEAST_PER_WAKE: usize = 8;

/// How many items may have been read and not yet yielded.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    /// It follows the pool's settings, and grows while the items are quick.
    Adaptive,
    /// It follows the pool's settings.
    Narrow,
    Exactly(usize),
}

/// The window that follows from the pool's settings.
#[inline]
pub(super) fn narrow(batch: &Batch) -> usize {
    LEAST_DEFAULT.max(2 * batch.max_threads())
}

/// A map's default window, given how long an item has lately taken to read.
pub(super) fn adaptive(batch: &Batch, making: Duration, yielded: u64, bytes_each: usize) -> usize {
    let threads = batch.max_threads();
    // One thread makes the items while all run them.
    let each = making.saturating_add(batch.item_time() / threads as u32);
    let wide = items_in(WORK_AHEAD, each).min(MOST_ITEMS).min(MOST_BYTES / bytes_each.max(1));
    // Under a `queue_timeout`, all that a map has read ahead expires together when the pool is stuck.
    let least = batch.engine().spec().queue_timeout().map_or(narrow(batch), |_| 2 * threads);
    least.max((wide as u64).min(GROWTH * yielded) as usize)
}

/// How many results a consumer that has none should sleep for, since waking it for each would cost more than a quick
/// item does. If the input `has_more`, enough items are left over to keep the runners busy while the consumer wakes.
pub(super) fn results_per_wake(batch: &Batch, in_flight: usize, has_more: bool) -> usize {
    let threads = batch.max_threads();
    let reserve = if has_more { (in_flight / 8).max(2 * threads).min(in_flight / 2) } else { 0 };
    let count = (in_flight - reserve).min(items_in(WORK_PER_WAKE, batch.item_time()) * threads);
    if count < LEAST_PER_WAKE || batch.is_on_worker() { 1 } else { count }
}

/// How many values of type `T` travel together. `None` until an item has been timed.
pub(super) fn run_length<T>(batch: &Batch) -> Option<usize> {
    let each = Some(batch.item_time()).filter(|&each| nanos(each) != u64::MAX)?;
    Some(items_in(WORK_PER_RUN, each).min(LONGEST_RUN).min(RUN_BYTES / size_of::<T>()).max(1))
}

/// Room for a run, in this processor's cache. Another processor has probably read the memory, and a lock after each
/// value would wait for the cache lines one by one. Writing it all first fetches them together.
pub(super) fn empty_run<T>(length: usize) -> Vec<T> {
    let mut run = Vec::with_capacity(length);
    run.spare_capacity_mut().fill_with(MaybeUninit::zeroed);
    black_box(run)
}

fn items_in(time: Duration, each: Duration) -> usize {
    (nanos(time) / nanos(each).max(1)) as usize
}

/// The next estimate of a time for each item. It takes two samples to rise far, as a thread that was
/// preempted gives one.
pub(super) fn estimate(earlier: Duration, sample: Duration) -> Duration {
    sample.min(earlier.saturating_mul(8).saturating_add(Duration::from_nanos(500)))
}
