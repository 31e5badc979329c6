//! What becomes of the timers when their pool drains or shuts down.

use std::mem;

use super::entry::Entry;
use super::{Intake, Timers};
use crate::engine::Phase;
use crate::raw::cell::Kind;
use crate::sync::Moment;
use crate::task::Claimed;

/// The timers that a closing pool has given up.
#[must_use]
pub(crate) struct Unfired {
    /// Their handles have resolved.
    pub(crate) one_shots: Vec<Claimed>,
    /// How many series have ended.
    pub(crate) series: usize,
}

impl Timers {
    /// Moves the pool to `phase`, and takes out the timers that will not run in that phase. If queued tasks still
    /// will, so do the one-shots that are due. A drain also keeps the follow-ups that are due by `until`.
    pub(crate) fn close(&self, phase: Phase, until: Moment) -> Unfired {
        let (mut state, now) = (self.state.lock(), Moment::now());
        let is_drain = phase == Phase::Draining && state.intake != Intake::Closed;
        state.intake = if is_drain { Intake::FollowUps { until } } else { Intake::Closed };
        let runs_due = phase < Phase::Stop && self.engine.phase() < Phase::Shutdown;
        let is_tick = |entry: &Entry| entry.task.kind() == Kind::Tick;
        let stays = |entry: &mut Entry| {
            runs_due && entry.due <= now && !is_tick(entry)
                || is_drain && entry.is_follow_up && entry.due <= until
        };
        let mut entries = Vec::from_iter(mem::take(&mut state.wheel).into_timers());
        entries.sort_unstable();
        entries.extract_if(.., stays).for_each(|entry| state.wheel.insert(entry, now));
        let (ticks, one_shots) = entries.into_iter().partition(is_tick);
        let claim = |entries: Vec<_>| entries.into_iter().filter_map(|it| self.claim(it)).collect();
        let (one_shots, ticks, too_late) =
            (claim(one_shots), claim(ticks), mem::take(&mut state.too_late));
        drop(state);

        self.fire();
        self.converge();
        self.engine.advance(phase);
        let mut one_shots = self.engine.hand_back(one_shots);
        one_shots.extend(too_late);
        let ticks = self.engine.hand_back(ticks).into_iter();
        Unfired {
            one_shots,
            series: ticks.map(|tick| self.engine.callbacks().dispose(tick)).count(),
        }
    }

    /// Returns whether no task was scheduled at some moment before the deadline.
    pub(crate) fn wait_empty(&self, deadline: Moment) -> bool {
        self.len() == 0 || self.drains.wait((), deadline, || self.len() == 0)
    }
}
