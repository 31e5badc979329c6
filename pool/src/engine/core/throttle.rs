//! Moving tasks between the throttle and the queue, and the check where a throttled task starts.

use crate::engine::Engine;
use crate::engine::capacity::{Cost, Phase};
use crate::engine::gate::{Class, Counts, Hold};
use crate::engine::wait::Topic;
use crate::engine::workers::current;
use crate::raw::cell::{Claim, Home, Purpose, Turn};
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Claimed, Job, Retry, TaskRef, Types};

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
        self.throttle.publish_next_release(&counts);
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

    /// Whether the pool is paused, or no task waits for a thread and a pause, a rate or a retry's delay holds some.
    pub(crate) fn waits_for_time(&self) -> bool {
        let load = self.capacity.load();
        self.spec.get().paused()
            || load.work <= self.workers.usable(load.ctl) as u64
                && (self.throttle.next_release() != Moment::NEVER
                    || self.throttle.lock().holds_paused())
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
pub(super) fn start_or_hold(
    engine: &Engine,
    class: Class,
    task: TaskRef,
    priority: i32,
) -> Option<Started> {
    let half_life = engine.spec.half_life(task.submitted());
    let started = engine.edit_throttle(|counts| {
        let (may_start, hold) = match task.turn() {
            Turn::Granted => (counts.obstacle_to(&task, class, false).is_none(), Hold::First),
            Turn::Uncounted => (counts.has_turn(class), Hold::First),
            // Its key has just released it.
            Turn::Waiting => (counts.has_turn(class), Hold::Last),
        };
        // A task that is held after the shutdown has looked would be lost, so it runs instead.
        if !may_start
            && !counts.is_closed
            && counts.hold((class, priority, task.clone()), Home::Queue, hold)
        {
            engine.capacity.hold();
            return None;
        }
        let claim = engine.queue.claim_cell(task, Purpose::Run)?;
        counts.start(class, &claim, false);
        Some((claim, Some(class)))
    });
    if started.is_none() {
        // A search for expired tasks looks at the throttle before the queue, so it may have missed this task.
        engine.clock.review_by(half_life);
    }
    started
}

/// Starts a task for the worker that joins it, ahead of the held tasks of its class. `None` if the task has been
/// claimed, or may not start.
pub(super) fn start_joined(engine: &Engine, task: &TaskRef) -> Option<Started> {
    let Some(class) = engine.throttle.tracked_class(task.type_path()) else {
        let claim = claim_in_place(engine, task)?;
        // A limit was set, and the task counted, just before the claim.
        if claim.turn() != Turn::Uncounted {
            let class = engine.throttle.class_of(task.type_path());
            engine.edit_throttle(|counts| counts.start(class, &claim, true));
        }
        return Some((claim, None));
    };
    let shares = current::is_running_class(class);
    engine.edit_throttle(|counts| {
        let claim = counts
            .obstacle_to(task, class, shares)
            .is_none()
            .then(|| claim_in_place(engine, task))??;
        counts.start(class, &claim, shares);
        Some((claim, Some(class).filter(|_| !shares)))
    })
}

/// Claims a task that is queued or throttled, for its joiner. The task still has its place.
fn claim_in_place(engine: &Engine, task: &TaskRef) -> Option<Claim<Types>> {
    let claim = task.claim(Purpose::Run)?;
    match claim.home() {
        Home::Throttle => engine.capacity.release_held(),
        _ => engine.mark_stale(),
    }
    Some(claim)
}

/// Gives a place to a task that a joiner has run, for its retry to take over. Fails if the pool has stopped.
pub(super) fn take_place_again(engine: &Engine) -> bool {
    let bounds = engine.bounds(engine.spec.limits(), Phase::Shutdown).lifted();
    let place = engine.capacity.try_acquire(Cost::default(), bounds);
    place.map(|(_, slot)| (engine.record(Event::Readmitted), engine.queue.skip(slot))).is_ok()
}

/// Has a retry take over the place, the weight and the key of the task that has just run. Returns `false` if the retry
/// has been cancelled or handed back.
pub(super) fn hold_retry(engine: &Engine, Retry { task, priority, due }: Retry) -> bool {
    let (class, mut key) = (
        engine.throttle.class_of(task.type_path()),
        task.terms().key.map(|key| engine.gate.lock(key)),
    );
    let mut counts = engine.throttle.lock();
    let is_held = counts.announced.remove(&task.id()).is_some()
        && counts.hold((class, priority, task.clone()), Home::Outside, Hold::Until(due));
    if is_held {
        engine.capacity.hold();
        key.as_mut().and_then(|key| key.lane()).map(|lane| lane.head = task);
        engine.throttle.publish(&counts);
    }
    drop((counts, key));
    engine.clock.review_by(engine.spec.half_life(Some(due)));
    is_held
}

/// For a shutdown with a timeout: claims the paused tasks, and then the later tasks of their keys.
pub(super) fn take_paused(engine: &Engine) -> Vec<Claimed> {
    let Engine { gate, throttle, .. } = engine;
    let is_closed = |key| gate.lock(key).lane().is_some_and(|lane| lane.is_closed);
    let cannot_start = |task: &TaskRef| {
        task.terms().key.is_some_and(is_closed)
            || throttle.lock().is_paused(throttle.class_of(task.type_path()))
    };
    // The pool may never have room for these, and a running task may be waiting to submit one.
    engine.edit_line(|line| {
        for id in line.entries.select(|entry| cannot_start(&entry.task)) {
            let task = line.entries.get(id).map(|entry| entry.task.clone());
            task.inspect(|task| line.admit_past_bounds(task));
        }
    });
    let held = throttle.lock().take(|_, is_paused| is_paused).into_iter();
    let mut tasks = Vec::from_iter(held.filter_map(|task| Job::Cell(task).claim(Purpose::Remove)));
    for key in tasks.iter().filter_map(|task| task.cell()?.terms().key) {
        gate.lock(key).lane().map(|lane| lane.is_closed = true);
    }
    tasks.extend(gate.take_all(|lane| lane.is_closed));
    tasks
}
