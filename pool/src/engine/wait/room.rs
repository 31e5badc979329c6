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

/// If one of a pool's own tasks waits this long for room, and no task finishes, the others may be waiting for it in a
/// way that the pool cannot see. Its job then goes past the bounds.
const STALL: Duration = Duration::from_secs(1);

pub(crate) struct RoomWait {
    news: Subscription<Topic>,
    /// For one of the pool's own tasks: when its job goes past the bounds at the latest.
    give_way_at: Moment,
    /// For one of the pool's own tasks: how many tasks had finished, and when that was first seen.
    progress: Option<(u64, Moment)>,
    /// A future's place in the wait graph, and its deadline. There may be no runtime with a clock.
    wait: Wait,
    alarm: Option<Alarm>,
}

impl RoomWait {
    pub(crate) fn new(engine: &Engine, task: &TaskRef, give_way_at: Moment) -> Self {
        let news = engine.waiters.subscription(Topic::Line(task.id()));
        Self { news, give_way_at, progress: None, wait: Wait::default(), alarm: None }
    }

    /// Returns once the job has left the line, or the deadline has passed. A change of settings may move the deadline.
    pub(crate) fn block(&mut self, engine: &Engine, task: &TaskRef, deadline: impl Fn() -> Moment) {
        while task.home() == Home::Line {
            let (until, stall) = (deadline(), self.stall_time(engine));
            if until < stall && until.has_passed() {
                return;
            }
            let mut has_news = |waker: Option<&Waker>| {
                waker.map(|waker| self.news.renew(waker));
                task.home() != Home::Line || waker.is_some() && deadline() != until
            };
            if !stall.has_passed()
                && engine.wait(Need::Room, until.min(stall), &mut has_news) != Waited::Deadlock
            {
                continue;
            }
            // A pause or a rate that holds the job will make room in its own time, so that is no deadlock.
            engine.settle();
            let (before, latest) = (obstacle(engine, task), until.min(self.give_way_at));
            match before {
                Some(Obstacle::Time(moment)) if !latest.has_passed() => {
                    let mut change = engine.waiters.registration(Topic::Throttle);
                    engine.wait(Need::Nothing, moment.min(latest), |waker| {
                        waker.map(|waker| change.renew(waker));
                        has_news(waker) || waker.is_some() && obstacle(engine, task) != before
                    });
                }
                _ => engine.edit_line(|line| line.admit_past_bounds(task)),
            }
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
        let (until, stall) = (deadline(), self.stall_time(engine));
        if task.home() != Home::Line || until < stall && until.has_passed() {
            return Poll::Ready(());
        }
        if stall.has_passed() || self.wait.before_pending(engine, waker).is_none() {
            engine.edit_line(|line| (line.poll(task), line.admit_past_bounds(task)));
        }
        // If the system refuses the timer a thread, the deadline is seen at the next poll.
        self.alarm = engine.clock.alarm(until.min(stall), waker);
        if task.home() == Home::Line { Poll::Pending } else { Poll::Ready(()) }
    }

    /// When the job will go past the bounds, unless a task finishes first.
    fn stall_time(&mut self, engine: &Engine) -> Moment {
        if !engine.id.owns_current_thread() {
            return Moment::NEVER;
        }
        let finished = engine.capacity.finished();
        self.progress.take_if(|(seen, _)| *seen != finished);
        self.give_way_at
            .min(self.progress.get_or_insert_with(|| (finished, Moment::now())).1 + STALL)
    }
}
