//! Moving tasks between the throttle and the queue, and the check where a throttled task starts.

use crate::engine::Engine;
use crate::engine::gate::{Class, Counts, Obstacle};
use crate::engine::wait::Topic;
use crate::engine::workers::current;
use crate::raw::cell::{Claim, Home, Purpose, Turn};
use crate::stats::Event;
use crate::task::{Job, TaskRef, Types};

/// A claimed task, and the class that counts it as running.
pub(super) type Started = (Claim<Types>, Option<Class>);

impl Engine {
    /// Calls `edit` under the throttle's lock, and then queues the held tasks that the limits allow.
    #[inline(never)]
    pub(crate) fn edit_throttle<R>(&self, edit: impl FnOnce(&mut Counts) -> R) -> R {
        let (mut counts, mut has_released) = (self.throttle.lock(), false);
        let result = edit(&mut counts);
        // Queued under the lock, so that a shutdown finds each task here or in the queue.
        while let Some((task, priority)) = counts.release() {
            self.capacity.release_held();
            self.queue.push_released(Job::Cell(task), priority);
            has_released = true;
        }
        self.throttle.publish(&counts);
        drop(counts);

        self.announce_room();
        if has_released {
            self.ensure_workers();
        }
        self.clock.review_by(self.throttle.next_release());
        if self.waiters.is_occupied() {
            self.callbacks.wake(self.waiters.take(Topic::Throttle));
        }
        result
    }

    /// Notes the retry of a task that is still running, so that a shutdown finds it. Fails if one has come already.
    pub(crate) fn announce_retry(&self, task: &TaskRef) -> bool {
        let mut counts = self.throttle.lock();
        let is_open = !self.capacity.is_stopped();
        if is_open {
            counts.announced.insert(task.id(), task.clone());
            self.record(Event::Offered(1));
        }
        is_open
    }
}

/// Starts a task that a worker has taken from the queue, or else holds it. `None` also for a stale job.
pub(super) fn start_or_hold(engine: &Engine, class: Class, task: TaskRef, priority: i32) -> Option<Started> {
    engine.edit_throttle(|counts| {
        let may_start = match task.turn() {
            Turn::Granted => counts.obstacle(class, false).is_none(),
            _ => counts.has_turn(class),
        };
        // A task that is held after the shutdown has looked would be lost, so it runs instead.
        if !may_start && !counts.is_closed && counts.hold((class, priority, task.clone()), Home::Queue, None) {
            engine.capacity.hold();
            return None;
        }
        let claim = engine.queue.claim_cell(task, Purpose::Run)?;
        counts.start(class, &claim, false);
        Some((claim, Some(class)))
    })
}

/// Starts a task for the worker that joins it, ahead of the held tasks of its class. `None` if it has been claimed.
pub(super) fn start_joined(engine: &Engine, task: &TaskRef) -> Result<Option<Started>, Obstacle> {
    let Some(class) = engine.throttle.tracked_class(task.type_path()) else {
        return Ok(engine.claim_in_place(task).map(|claim| (claim, None)));
    };
    let shares = current::is_running_class(class);
    let mut counts = engine.throttle.lock();
    // A retry bears the time at which it is due.
    let delay = task.submitted().filter(|due| !due.has_passed()).map(Obstacle::Time);
    delay.or_else(|| counts.obstacle(class, shares)).map_or(Ok(()), Err)?;
    let claim = engine.claim_in_place(task).inspect(|claim| counts.start(class, claim, shares));
    drop(counts);
    engine.edit_throttle(|_| ());
    Ok(claim.map(|claim| (claim, Some(class).filter(|_| !shares))))
}
