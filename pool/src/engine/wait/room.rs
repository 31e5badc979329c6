//! Waiting for a job in the line to be admitted, as a thread or as a future.

use std::task::{Poll, Waker};
use std::time::Duration;

use super::graph::Wait;
use super::join::obstacle;
use super::{Need, Topic, Waited};
use crate::engine::Engine;
use crate::engine::clock::Alarm;
use crate::engine::gate::Obstacle;
use crate::raw::cell::Home;
use crate::sync::{Moment, Subscription};
use crate::task::TaskRef;

/// If one of a pool's own tasks waits this long for room, and no task finishes, the other tasks may
/// be waiting for it in a way that the pool cannot see. Its job then goes past the bounds.
const STALL: Duration = Duration::from_secs(1);

pub(crate) struct RoomWait {
    /// Woken when the job leaves the line or is offered room, and when the pool's settings change.
    news: Subscription<Topic>,
    /// For one of the pool's own tasks: when its job goes past the bounds at the latest.
    give_way_at: Moment,
    /// For one of the pool's own tasks: how many tasks had finished, and when that was first seen.
    progress: Option<(u64, Moment)>,
    /// A future's edge in the wait graph.
    wait: Wait,
    /// Wakes a future at its deadline, since its runtime may have no clock.
    alarm: Option<Alarm>,
}

impl RoomWait {
    pub(crate) fn new(engine: &Engine, task: &TaskRef, give_way_at: Moment) -> Self {
        let news = engine.waiters.subscription(Topic::Line(task.id()));
        Self { news, give_way_at, progress: None, wait: Wait::default(), alarm: None }
    }

    /// Returns once the job has left the line, or the deadline has passed. A change of settings may
    /// move the deadline.
    pub(crate) fn block(&mut self, engine: &Engine, task: &TaskRef, deadline: impl Fn() -> Moment) {
        let mut waited = Waited::Ready;
        while task.home() == Home::Line {
            // Subscribed before the settings are read, so the next `renew` tells of any change.
            self.news.renew(Waker::noop());
            let Some((need, until)) = self.plan(engine, task, deadline(), waited) else { return };
            waited = engine.wait(need, until, |waker| {
                waker.is_some_and(|waker| self.news.renew(waker)) || task.home() != Home::Line
            });
        }
    }

    /// Like [`block`](Self::block), for a future.
    pub(crate) fn poll(
        &mut self,
        engine: &Engine,
        task: &TaskRef,
        deadline: impl Fn() -> Moment,
        waker: &Waker,
    ) -> Poll<()> {
        if task.home() == Home::Line {
            self.news.renew(waker);
            engine.edit_line(|line| line.poll(task));
        }
        // Only a worker of this very pool is taken to be blocked by a future that finds no room.
        let is_stuck = task.home() == Home::Line
            && engine.id.owns_current_thread()
            && self.wait.enter(engine, Need::Room, waker, None).is_none();
        let waited = if is_stuck { Waited::Deadlock } else { Waited::Ready };
        let Some((need, until)) = self.plan(engine, task, deadline(), waited) else {
            return Poll::Ready(());
        };
        if need == Need::Nothing {
            self.wait = Wait::default();
        }
        // If the system refuses the timer a thread, the deadline is seen at the next poll.
        self.alarm = engine.clock.alarm(until, waker);
        Poll::Pending
    }

    /// Says what to wait for next and until when, or `None` if the wait is over. A job that would
    /// deadlock or has stalled is admitted past the bounds.
    fn plan(
        &mut self,
        engine: &Engine,
        task: &TaskRef,
        deadline: Moment,
        last: Waited,
    ) -> Option<(Need, Moment)> {
        let stall = self.stall_time(engine);
        if task.home() != Home::Line || deadline < stall && deadline.has_passed() {
            return None;
        } else if last != Waited::Deadlock && !stall.has_passed() {
            return Some((Need::Room, deadline.min(stall)));
        }
        // A pause or a rate that holds the job will make room in its own time, so that is no
        // deadlock.
        engine.settle();
        let latest = deadline.min(self.give_way_at);
        if let Some(Obstacle::Time(moment)) =
            obstacle(engine, task).filter(|_| !latest.has_passed())
        {
            return Some((Need::Nothing, moment.min(latest)));
        }
        engine.edit_line(|line| (line.poll(task), line.admit_past_bounds(task.id())));
        if engine.id.owns_current_thread() {
            engine.capacity.double_own_queue(engine.spec.limits());
        }
        None
    }

    /// When the job will go past the bounds, unless a task finishes first.
    fn stall_time(&mut self, engine: &Engine) -> Moment {
        if !engine.id.owns_current_thread() {
            return Moment::NEVER;
        }
        let finished = engine.capacity.finished();
        self.progress.take_if(|(seen, _)| *seen != finished);
        let (_, since) = *self.progress.get_or_insert_with(|| (finished, Moment::now()));
        self.give_way_at.min(since + STALL)
    }
}
