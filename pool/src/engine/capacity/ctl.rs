//! The control word. A submitter checks the phase, the threads and the room, and takes a place, in
//! one compare-and-swap, because all three live here.
//!
//! ```text
//!  63            20 19        4 3       0
//! [    admitted    |  threads  |  phase  ]
//! ```
//!
//! `admitted` is on top so that it wraps without touching the rest. It is also the tail of the
//! queue's ring, which is why `raw::ring` keeps the word and does the adding.

use crate::raw::ring::{COUNT_SHIFT, FIRST};

const PHASE_MASK: u64 = 0b111;
const THREADS_SHIFT: u32 = 4;

/// A pool's lifecycle, which only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// The owner is going away. Only its running tasks may still submit.
    Draining,
    /// Nobody may submit, and queued tasks still run.
    Shutdown,
    /// Queued tasks are handed back, and running ones are asked to stop.
    Stop,
    /// No thread or task is left, and the `on_terminated` hooks are running.
    Tidying,
    Terminated,
}

/// One value of the control word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ctl(pub(super) u64);

impl Ctl {
    #[inline]
    pub(crate) fn phase(self) -> Phase {
        match self.0 & PHASE_MASK {
            0 => Phase::Running,
            1 => Phase::Draining,
            2 => Phase::Shutdown,
            3 => Phase::Stop,
            4 => Phase::Tidying,
            _ => Phase::Terminated,
        }
    }

    /// The workers that have been spawned and have not retired.
    #[inline]
    pub(crate) fn threads(self) -> usize {
        usize::from((self.0 >> THREADS_SHIFT) as u16)
    }

    /// The admitted tasks that have not finished, given how many have.
    ///
    /// A `finished` read after this word may count tasks that this word does not. The difference is
    /// then negative, and must not be taken for a huge number.
    #[inline]
    pub(crate) fn unfinished(self, finished: u64) -> u64 {
        let difference = self.0.wrapping_sub(FIRST).wrapping_sub(finished << COUNT_SHIFT);
        (difference.cast_signed() >> COUNT_SHIFT).max(0).cast_unsigned()
    }

    #[inline]
    pub(super) fn plus_task(self) -> Self {
        Self(self.0.wrapping_add(1 << COUNT_SHIFT))
    }

    pub(super) fn plus_thread(self) -> Self {
        Self(self.0 + (1 << THREADS_SHIFT))
    }

    pub(super) fn minus_thread(self) -> Self {
        Self(self.0 - (1 << THREADS_SHIFT))
    }

    /// Leaves a later phase as it is.
    pub(super) fn advanced_to(self, phase: Phase) -> Self {
        Self(self.0 & !PHASE_MASK | self.phase().max(phase) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: Ctl = Ctl(FIRST);

    #[test]
    fn the_admitted_count_wraps_without_touching_the_rest() {
        let last = (1 << (64 - COUNT_SHIFT)) - 1;
        let ctl = Ctl(FIRST.wrapping_add(last << COUNT_SHIFT)).plus_thread();
        let ctl = ctl.plus_task().plus_task();
        assert_eq!((ctl.threads(), ctl.phase()), (1, Phase::Running));
        assert_eq!([last - 1, last, last + 2].map(|finished| ctl.unfinished(finished)), [3, 2, 0]);
    }

    #[test]
    fn a_later_finished_count_is_not_a_full_pool() {
        assert_eq!(NEW.plus_task().unfinished(5), 0);
    }

    #[test]
    fn the_most_threads_fit() {
        let full = (0..pooltask_config::MAX_THREADS).fold(NEW, |ctl, _| ctl.plus_thread());
        assert_eq!((full.threads(), full.unfinished(0)), (32_768, 0));
    }

    #[test]
    fn the_phase_only_moves_forward() {
        use Phase::*;
        let phases = [Running, Draining, Shutdown, Stop, Tidying, Terminated];
        for from in phases {
            for to in phases {
                let ctl = NEW.advanced_to(from).advanced_to(to);
                assert_eq!(ctl.phase(), from.max(to));
            }
        }
    }
}
