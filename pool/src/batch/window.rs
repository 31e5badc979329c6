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
/// A window grows to at most this many times the results so far, so that a consumer who wants only a few does not
/// wait for thousands of items to be read.
const GROWTH: u64 = 16;
/// A run of items has about this much work, within the next two limits. So slow items travel one by one.
const WORK_PER_RUN: Duration = Duration::from_micros(100);
const LONGEST_RUN: usize = 256;
const RUN_BYTES: usize = 16 << 10;
/// How long a run of items is until one has been timed.
const FIRST_RUN: usize = if cfg!(pooltask_loom) { 2 } else { 64 };
/// A consumer may sleep through this much of each runner's work.
const WORK_PER_WAKE: Duration = Duration::from_millis(2);
/// Fewer results than this are not worth a sleep with a timeout.
const LEAST_PER_WAKE: usize = 8;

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

/// How many items of type `T` travel together while [`run_length`] is unknown.
pub(super) fn first_run_length<T>() -> usize {
    (RUN_BYTES / size_of::<T>()).clamp(1, FIRST_RUN)
}

/// Room for a run, in this processor's cache. The allocator's memory was probably last read by another processor. A
/// run is filled with an unlock after each value, so each cache line would be waited for in turn. Writing all of the
/// memory first fetches the lines together.
pub(super) fn empty_run<T>(length: usize) -> Vec<T> {
    let mut run = Vec::with_capacity(length);
    run.spare_capacity_mut().fill_with(MaybeUninit::zeroed);
    black_box(run)
}

fn items_in(time: Duration, each: Duration) -> usize {
    (nanos(time) / nanos(each).max(1)) as usize
}

/// The next estimate of an item's time. It falls to `sample` at once but rises at most about eightfold, since one long
/// sample may only mean that the thread was preempted.
pub(super) fn estimate(earlier: Duration, sample: Duration) -> Duration {
    sample.min(earlier.saturating_mul(8).saturating_add(Duration::from_nanos(500)))
}
