//! What becomes of the timers when their pool drains or shuts down.

use std::mem;
use std::sync::Arc;

use super::entry::Entry;
use super::wheel::Timer;
use super::{Intake, Timers};
use crate::engine::{Held, Phase};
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
    /// Moves the pool to `phase`, and takes out the timers that will not run in that. If queued tasks still
    /// will, the due one-shots that fit join them first. A drain keeps the follow-ups that are due by `until`.
    pub(crate) fn close(self: &Arc<Self>, phase: Phase, until: Moment) -> Unfired {
        let (mut state, now) = (self.state.lock(), Moment::now());
        let is_drain = phase == Phase::Draining && state.intake != Intake::Closed;
        state.intake = if is_drain { Intake::FollowUps { until } } else { Intake::Closed };
        state.queue.advance(now, |_| Moment::NEVER);
        let mut entries = state.queue.take_due_ticks();
        drop(state);
        if phase < Phase::Stop {
            self.admit_what_fits();
        }

        let (mut state, now) = (self.state.lock(), Moment::now());
        entries.extend(state.queue.take_all());
        let stays = |it: &mut Entry| is_drain && it.is_follow_up && it.due() <= until.max(now);
        entries.extract_if(.., stays).for_each(|entry| state.queue.put_back(entry, now));
        let (ticks, one_shots) = entries.into_iter().partition(|entry| entry.tick.is_some());
        let claim = |entries: Vec<_>| entries.into_iter().filter_map(|it| self.claim(it)).collect();
        let (one_shots, ticks, too_late) =
            (claim(one_shots), claim(ticks), mem::take(&mut state.too_late));
        Self::unlock_for(Moment::START, state);

        self.engine.advance(phase);
        let mut one_shots = self.engine.hand_back(one_shots, Held::Nothing);
        one_shots.extend(too_late);
        let ticks = self.engine.hand_back(ticks, Held::Nothing).into_iter();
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
