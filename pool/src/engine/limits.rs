//! The admission rule, and the settings that it needs, packed so that a submit reads them at once.

use pooltask_config::{Grow, Spec};

/// `core`, `max`, the growth order and the queue's bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits(u64);

/// Where the next task goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Destination {
    NewThread,
    Queue,
    Nowhere,
}

/// The bound of an unbounded queue: more tasks than a machine has memory for.
const NO_BOUND: u64 = u32::MAX as u64;
const CORE_SHIFT: u32 = 32;
/// `max` is stored less one, so that 32,768 fits in 15 bits.
const MAX_SHIFT: u32 = 48;
const EAGER: u64 = 1 << 63;

impl Limits {
    pub(super) fn of(spec: &Spec) -> Self {
        Self::new(spec.core(), spec.max(), spec.queue().bound(), spec.grow())
    }

    fn new(core: usize, max: usize, bound: Option<usize>, grow: Grow) -> Self {
        let sizes = (core as u64) << CORE_SHIFT | (max as u64 - 1) << MAX_SHIFT;
        let eager = if grow == Grow::Eager { EAGER } else { 0 };
        Self(bound.map_or(NO_BOUND, |bound| bound as u64) | sizes | eager)
    }

    /// The limits for a task that must be queued to keep the pool from deadlock.
    pub(super) fn without_bound(self) -> Self {
        Self(self.0 | NO_BOUND)
    }

    pub(crate) fn with_extra(self, places: u64) -> Self {
        Self(self.0 & !NO_BOUND | NO_BOUND.min(self.bound() + places))
    }

    /// How many more tasks would have a [destination](Self::destination).
    pub(super) fn room(self, threads: usize, unfinished: u64) -> u64 {
        let new_threads = self.max().saturating_sub(threads) as u64;
        self.room_without_growth(threads, unfinished) + new_threads
    }

    pub(super) fn room_without_growth(self, threads: usize, unfinished: u64) -> u64 {
        (threads as u64 + self.bound()).saturating_sub(unfinished)
    }

    #[inline]
    pub(crate) fn bound(self) -> u64 {
        self.0 & NO_BOUND
    }

    #[inline]
    pub(super) fn destination(self, threads: usize, unfinished: u64) -> Destination {
        let may_grow = threads < self.max();
        let all_busy = unfinished >= threads as u64;
        if threads < self.core().max(1) || (self.0 & EAGER != 0 && all_busy && may_grow) {
            Destination::NewThread
        } else if self.has_room(threads, unfinished) {
            Destination::Queue
        } else if may_grow {
            Destination::NewThread
        } else {
            Destination::Nowhere
        }
    }

    /// Whether an idle thread or the queue can take one more task.
    #[inline]
    pub(super) fn has_room(self, threads: usize, unfinished: u64) -> bool {
        unfinished < threads as u64 + self.bound()
    }

    #[inline]
    pub(super) fn core(self) -> usize {
        usize::from((self.0 >> CORE_SHIFT) as u16)
    }

    #[inline]
    pub(crate) fn max(self) -> usize {
        ((self.0 & !EAGER) >> MAX_SHIFT) as usize + 1
    }

    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(super) fn to_bits(self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::Destination::*;
    use super::*;
    use Grow::*;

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
        for row @ ((core, max, bound, grow), threads, unfinished, expected) in table {
            let limits = Limits::new(core, max, bound, grow);
            assert_eq!(limits.destination(threads, unfinished), expected, "{row:?}");
            assert_eq!(limits.room(threads, unfinished) == 0, expected == Nowhere, "{row:?}");
            assert_ne!(limits.without_bound().destination(threads, unfinished), Nowhere);
        }
    }
}
