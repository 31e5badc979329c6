//! Handing room to those who wait for it, and the extra room that keeps a pool's own tasks going.

use std::mem;
use std::task::Waker;
use std::time::Duration;

use super::Engine;
use super::limits::Limits;
use super::line::{Room, Ticket, Wakeups, Want};
use super::state::Load;
use super::weights::Budget;
use crate::sync::Moment;

/// A task that waits this long for room in its own pool, while none finishes, may be what the others
/// are waiting for in a way that the pool cannot see.
pub(crate) const STALL: Duration = Duration::from_secs(1);

impl Engine {
    /// How many more tasks these limits would admit, as far as the system gives threads.
    fn room_under(&self, limits: Limits) -> u64 {
        let Load { ctl, unfinished, parked } = self.state.load();
        let room = limits.room(ctl.threads(), unfinished).saturating_sub(parked);
        match self.workers.was_refused() && ctl.is_staffed() {
            true => room.min(limits.room_without_growth(ctl.threads(), unfinished)),
            false => room,
        }
    }

    fn room(&self) -> u64 {
        self.room_under(self.spec.limits())
    }

    fn room_for_line(&self) -> Room {
        Room {
            places: self.room_under(self.with_lent_room(self.spec.limits())),
            budget: self.budget(),
        }
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget { held: self.weights.held(), bound: self.spec.max_weight() }
    }

    /// Whether it is weight that a newcomer of this weight would find none of.
    pub(crate) fn lacks_weight(&self, weight: u64) -> bool {
        weight > 0 && (!self.budget().fits(weight) || self.line.holds_weight())
    }

    /// A runner keeps its place while it gives way, so its batch may lend one to the line instead.
    pub(super) fn with_lent_room(&self, limits: Limits) -> Limits {
        limits.with_extra(self.batches.lent_room())
    }

    /// Whether a newcomer of this weight would find no room just now. Room that is held for the line is not free.
    pub(crate) fn is_saturated(&self, weight: u64) -> bool {
        // In this order, since a waiter takes its room before it leaves the line.
        self.held_from_newcomer() >= self.room() || self.lacks_weight(weight)
    }

    /// Whether any room is held for the line, so that a newcomer has nothing to spin for.
    pub(crate) fn is_holding_room(&self) -> bool {
        self.line.held() > 0
    }

    /// Nobody else may be there to notice that the room is held for a future that is not polled.
    pub(super) fn held_from_newcomer(&self) -> u64 {
        if (1..=self.line.held()).contains(&self.room()) || self.line.holds_weight() {
            self.notify(self.line.offer(Moment::now(), || self.room_for_line()));
        }
        self.line.held()
    }

    /// Returns whether room is on offer. If not, `waker` is woken when an attempt is worth making.
    pub(crate) fn enter_line(&self, ticket: &mut Ticket, want: Want, waker: &Waker) -> bool {
        self.notify(self.line.enter(ticket, want, waker, || self.room_for_line()));
        ticket.has_offer()
    }

    #[inline]
    pub(crate) fn leave_line(&self, ticket: &mut Ticket) {
        if ticket.is_in_line() {
            self.notify(self.line.leave(mem::take(ticket), || self.room_for_line()));
        }
    }

    /// Passes over the futures whose offers have lapsed by `now`, and says when to do so again.
    pub(crate) fn review_line(&self, now: Moment) -> Moment {
        let (wakeups, next) = self.line.review(now, || self.room_for_line());
        self.notify(wakeups);
        next
    }

    /// Whoever frees a place calls this afterwards.
    #[inline(always)]
    pub(super) fn announce_room(&self) {
        if self.line.needs_room() || self.state.extra_room() > 0 {
            self.offer_room();
        }
    }

    #[inline(never)]
    fn offer_room(&self) {
        let extra = self.state.extra_room();
        if extra > 0 && self.room() > 0 {
            self.state.replace_extra_room(extra, 0);
        } else if extra > 0 {
            // A feeder would keep its extra room full for ever, and so keep the line out. So every other
            // place that is freed is taken back. The rest keep the workers of a tree of tasks busy.
            if self.state.progress().is_multiple_of(2) {
                self.state.replace_extra_room(extra, extra - 1);
            }
            if self.room_under(self.own_limits()) > 0 {
                self.wake_own_waiter();
            }
        }
        if self.line.needs_room() {
            self.notify(self.line.offer(Moment::now(), || self.room_for_line()));
        }
        // A worker that waits for what it holds itself may now be the only busy one.
        if self.state.parked() > 0 || self.line.needs_weight() {
            self.wake_own_waiter();
        }
    }

    /// Has one of the pool's own tasks that wait for room try again, out of turn.
    pub(super) fn wake_own_waiter(&self) {
        if self.line.needs_room() {
            self.callbacks.wake(self.line.take_workers(1));
        }
    }

    /// After a change of settings or phase, which may concern every waiter.
    pub(super) fn wake_line(&self) {
        self.announce_room();
        self.callbacks.wake(self.line.take_all());
    }

    /// The limits for the pool's own tasks, which take the extra room ahead of the line.
    fn own_limits(&self) -> Limits {
        self.spec.limits().with_extra(self.state.extra_room())
    }

    /// How far past the queue's bound the pool's own tasks may go.
    pub(crate) fn extra_room(&self) -> u64 {
        self.state.extra_room()
    }

    /// Doubles the room that the pool's own tasks may use, and makes it at least one place more than is
    /// taken. It does nothing unless the extra room is still what the caller `saw`.
    pub(crate) fn widen(&self, saw: u64) {
        let (bound, queued) = (self.spec.limits().bound(), self.queued());
        let room = (2 * (bound + saw)).max(queued + 1);
        if self.state.replace_extra_room(saw, (room - bound).min(u32::MAX.into())) {
            self.callbacks.wake(self.line.take_workers(usize::MAX));
        }
    }

    /// Admitted tasks that have no thread.
    fn queued(&self) -> u64 {
        let load = self.state.load();
        load.queued() as u64 + load.parked
    }

    /// Changes whenever a task ends. One that was turned back with its thread has not.
    pub(crate) fn tasks_ended(&self) -> u64 {
        self.workers.tasks_ended(&self.state)
    }

    fn notify(&self, Wakeups { wake, replaced, needs_review }: Wakeups) {
        self.callbacks.wake(wake);
        self.callbacks.dispose(replaced);
        if let Some(clock) = needs_review.then(|| self.clock()).flatten() {
            clock.review_line();
        }
    }
}
