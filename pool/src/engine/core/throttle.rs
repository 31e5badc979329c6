//! Moving tasks between the throttle and the queue, and the check where a throttled task starts.

use crate::engine::Engine;
use crate::engine::capacity::{Cost, Phase};
use crate::engine::current::ThreadRole;
use crate::engine::gate::{Class, Counts, Hold};
use crate::engine::wait::Topic;
use crate::raw::cell::{Home, Purpose, Turn};
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Claimed, Job, Retry, TaskRef};

impl Engine {
    /// Calls `edit` under the throttle's lock, and then queues the held tasks that the limits
    /// allow.
    #[inline(never)]
    pub(super) fn edit_throttle<R>(&self, edit: impl FnOnce(&mut Counts) -> R) -> R {
        let (mut counts, mut has_released) = (self.throttle.lock(), false);
        let result = edit(&mut counts);
        // Queued under the lock, so that a shutdown finds each task in the throttle or in the
        // queue.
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

    /// Whether a pool that starts nothing is obeying its limits, and so is not stalled. Either it
    /// is paused, or no task lacks a thread and a pause, a rate or a retry's delay holds some.
    pub(crate) fn waits_for_time(&self) -> bool {
        let (throttle, load) = (&self.throttle, self.capacity.load());
        let holds_some = throttle.next_release() != Moment::NEVER || throttle.lock().holds_paused();
        self.spec.get().paused() || holds_some && load.work <= self.workers.usable(load.ctl) as u64
    }
}

/// Claims a task that a worker has taken from the queue, and gives the class that counts it as
/// running. Gives `None` if the limits send the task back to the throttle, or if its job was stale.
///
/// A task that `is_overdue` is about to expire, so it is neither held nor counted. Under overload
/// the first held task is nearly always overdue, and such tasks would otherwise use up the whole
/// rate.
pub(super) fn start_or_hold(
    engine: &Engine,
    class: Class,
    (task, priority): (TaskRef, i32),
    is_overdue: bool,
) -> Option<(Claimed, Option<Class>)> {
    let half_life = engine.spec.half_life(task.submitted());
    let started = engine.edit_throttle(|counts| {
        let (may_start, hold) = match task.turn() {
            Turn::Granted => (counts.obstacle(class, &task, false).is_none(), Hold::First),
            Turn::Uncounted => (counts.has_turn(class), Hold::First),
            // The task's key has just released it, so it is new to the throttle.
            Turn::Waiting => (counts.has_turn(class), Hold::Last),
        };
        let must_wait = !may_start && !is_overdue && !counts.is_closed;
        if must_wait && counts.hold(class, &task, priority, hold) {
            engine.capacity.hold();
            return None;
        }
        let claim = engine.queue.claim_cell(task, Purpose::Run)?;
        if is_overdue {
            counts.forget(class, &claim);
            return Some((Claimed::Cell(claim), None));
        }
        let class = counts.start(class, &claim, false);
        Some((Claimed::Cell(claim), class))
    });
    if started.is_none() {
        // A search for expired tasks looks at the throttle before the queue, and may miss this
        // task.
        engine.clock.review_by(half_life);
    }
    started
}

/// Claims a task for the worker that joins it, and gives the class that counts it as running. Gives
/// `None` if another thread has claimed the task, or if it may not start just now.
pub(super) fn start_joined(engine: &Engine, task: &TaskRef) -> Option<(Claimed, Option<Class>)> {
    let claim = || {
        let claim = task.claim(Purpose::Run)?;
        match claim.home() {
            Home::Throttle => engine.capacity.release_held(),
            _ => engine.queue.mark_stale(&engine.capacity),
        }
        Some(Claimed::Cell(claim))
    };
    let Some(class) = engine.throttle.tracked_class(task.type_path()) else {
        let claimed = claim()?;
        // A limit was set, and the task counted, just before the claim.
        if task.turn() != Turn::Uncounted {
            let class = engine.throttle.class_of(task.type_path());
            engine.edit_throttle(|counts| counts.forget(class, task));
        }
        return Some((claimed, None));
    };
    let shares = engine.id.has_role(ThreadRole::RunOfClass(class));
    // The joiner takes another task's turn only if that task has no thread to start on. Otherwise a
    // loop of joins would get every start that the limits allow.
    let is_polite = engine.queued(engine.capacity.load()) == 0;
    engine.edit_throttle(|counts| {
        let gives_way = is_polite && task.turn() != Turn::Granted && counts.has_contender();
        let claimed =
            (!gives_way && counts.obstacle(class, task, shares).is_none()).then(claim)??;
        Some((claimed, counts.start(class, task, shares)))
    })
}

impl Retry {
    /// Makes the retry known while its first run goes on, so that a shutdown can hand it back.
    /// Returns `false` if the pool has stopped.
    pub(crate) fn announce(&self, engine: &Engine) -> bool {
        let class = engine.throttle.class_of(self.task.type_path());
        engine.edit_throttle(|counts| {
            let is_open = !engine.capacity.is_stopped();
            engine.record(Event::Offered(is_open.into()));
            is_open && counts.hold(class, &self.task, self.priority, Hold::Announced)
        })
    }

    /// Admits the retry as its first run ends, and holds it until it is due. It takes over that
    /// run's weight and key, and the place that the run is about to free. Returns `false` if the
    /// retry has been removed.
    pub(super) fn admit(self, engine: &Engine) -> bool {
        let Self { task, priority, due } = self;
        let class = engine.throttle.class_of(task.type_path());
        let bounds = engine.bounds(engine.spec.limits(), Phase::Stop).lifted();
        let mut key = task.terms().key.map(|key| engine.gate.lock(key));
        let mut counts = engine.throttle.lock();
        if !counts.hold(class, &task, priority, Hold::Until(due)) {
            return false;
        }
        engine.record(Event::Readmitted);
        let place = engine.capacity.try_acquire(Cost { weight: 0, is_held: true }, bounds);
        if let Some(lane) = key.as_mut().and_then(|key| key.lane()) {
            lane.head = task;
        }
        drop((counts, key));
        engine.queue.skip(place.expect("a pool does not end during a run").1);
        engine.clock.review_by(engine.spec.half_life(Some(due)));
        true
    }
}
