//! How many tasks a pool takes, and when it starts a thread.

use pooltask_config::{Grow, Spec};

/// `core`, `max`, the growth order and the queue's bound, in one word, so that a submit reads them
/// at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits(pub(in crate::engine) u64);

/// The bound of an unbounded queue: more tasks than a machine has memory for.
const NO_BOUND: u64 = u32::MAX as u64;
const CORE_SHIFT: u32 = 32;
/// `max` is stored less one, so that 32,768 fits in 15 bits.
const MAX_SHIFT: u32 = 48;
const EAGER: u64 = 1 << 63;

impl Limits {
    pub(crate) fn of(spec: &Spec) -> Self {
        Self::new(spec.core(), spec.max(), spec.queue().bound(), spec.grow())
    }

    fn new(core: usize, max: usize, bound: Option<usize>, grow: Grow) -> Self {
        let sizes = (core as u64) << CORE_SHIFT | (max as u64 - 1) << MAX_SHIFT;
        let eager = if grow == Grow::QueueFirst { 0 } else { EAGER };
        Self(bound.map_or(NO_BOUND, |bound| bound as u64) | sizes | eager)
    }

    /// The same limits, for work that must not wait for the queue to fill before it gets a thread.
    pub(crate) fn eager(self) -> Self {
        Self(self.0 | EAGER)
    }

    /// The same limits with `max` lowered to `size`. Use the result to decide on a new thread, and
    /// never for the number of places, which depends on the real `max`.
    #[inline(always)]
    pub(crate) fn up_to(self, size: usize) -> Self {
        Self(self.0 - ((self.max().saturating_sub(size) as u64) << MAX_SHIFT))
    }

    /// How many tasks may be unfinished. Threads above a lowered `max` keep their places until they
    /// retire.
    #[inline]
    pub(crate) fn places(self, threads: usize) -> u64 {
        threads.max(self.max()) as u64 + self.bound()
    }

    /// Whether a pool that has `threads`, with `places` taken and `work` to do, needs another
    /// thread. These are the rules of Java's `ThreadPoolExecutor`, with [`Grow::Eager`] added.
    #[inline]
    pub(crate) fn needs_thread(self, threads: usize, places: u64, work: u64) -> bool {
        let is_queue_full = places > threads as u64 + self.bound();
        work > threads as u64
            && threads < self.max()
            && (self.is_below_core(threads) || self.0 & EAGER != 0 || is_queue_full)
    }

    /// How many places may be taken before a runnable task could call for a new thread. `engaged`
    /// threads are busy with something that takes no place.
    #[inline(always)]
    pub(crate) fn places_without_growth(self, threads: usize, engaged: impl Fn() -> u64) -> u64 {
        if self.is_below_core(threads) {
            0
        } else if self.0 & EAGER != 0 && threads < self.max() {
            (threads as u64).saturating_sub(engaged())
        } else {
            threads as u64 + self.bound()
        }
    }

    /// Below `core`, each new task starts a thread, even if the other threads are idle.
    #[inline]
    pub(crate) fn is_below_core(self, threads: usize) -> bool {
        threads < self.core().max(1)
    }

    #[inline]
    pub(crate) fn bound(self) -> u64 {
        self.0 & NO_BOUND
    }

    #[inline]
    pub(crate) fn core(self) -> usize {
        usize::from((self.0 >> CORE_SHIFT) as u16)
    }

    #[inline]
    pub(crate) fn max(self) -> usize {
        ((self.0 & !EAGER) >> MAX_SHIFT) as usize + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Destination::*;
    use Grow::*;

    #[derive(Debug, PartialEq)]
    enum Destination {
        NewThread,
        Queue,
        Nowhere,
    }

    #[test]
    fn a_task_goes_where_java_would_send_it() {
        let table = [
            // (core, max, bound, grow), threads, unfinished
            ((2, 4, Some(3), QueueFirst), 1, 0, NewThread),
            ((2, 4, Some(3), QueueFirst), 2, 4, Queue),
            ((2, 4, Some(3), QueueFirst), 2, 5, NewThread),
            ((2, 4, Some(3), QueueFirst), 4, 6, Queue),
            ((2, 4, Some(3), QueueFirst), 4, 7, Nowhere),
            ((2, 4, Some(3), QueueFirst), 6, 8, Queue),
            ((0, 4, None, QueueFirst), 0, 0, NewThread),
            ((0, 4, None, QueueFirst), 1, 1 << 31, Queue),
            ((1, 1, None, QueueFirst), 1, 1, Queue),
            ((0, 1, Some(0), QueueFirst), 1, 0, Queue),
            ((0, 1, Some(0), QueueFirst), 1, 1, Nowhere),
            ((2, 4, Some(3), Eager), 2, 1, Queue),
            ((2, 4, Some(3), Eager), 2, 2, NewThread),
            ((2, 4, Some(3), Eager), 4, 4, Queue),
            ((2, 4, Some(3), Eager), 4, 7, Nowhere),
            ((32_768, 32_768, Some(0), Eager), 32_767, 0, NewThread),
            ((32_768, 32_768, Some(0), Eager), 32_768, 32_768, Nowhere),
        ];
        for row @ ((core, max, bound, grow), threads, unfinished, _) in &table {
            let (limits, threads, tasks) =
                (Limits::new(*core, *max, *bound, *grow), *threads, unfinished + 1);
            let destination = if tasks > limits.places(threads) {
                Nowhere
            } else if limits.is_below_core(threads) || limits.needs_thread(threads, tasks, tasks) {
                NewThread
            } else {
                Queue
            };
            assert_eq!(destination, row.3, "{row:?}");
            let is_steady = tasks <= limits.places_without_growth(threads, || 0);
            assert_eq!(is_steady, destination == Queue, "{row:?}");
        }
    }
}
