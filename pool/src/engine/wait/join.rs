//! A worker that joins a task of its own pool runs the task in place, since there may be no other
//! worker to run it.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::{Need, RoomWait, Topic, Wait, Waited};
use crate::engine::Engine;
use crate::engine::core::{run_broadcasts, run_joined};
use crate::engine::gate::Obstacle;
use crate::engine::workers::current::ThreadRole;
use crate::engine::workers::local::Borrow;
use crate::os::JoinFrame;
use crate::raw::cell::{Home, Turn};
use crate::sync::Moment;
use crate::sync::backoff::Backoff;
use crate::task::TaskRef;

impl Engine {
    /// Runs a task on this worker, after the tasks of its key that are ahead of it, unless another
    /// thread does. Returns `false` if no thread can while this one waits.
    pub(crate) fn see_started(&self, task: &TaskRef) -> bool {
        let is_inside = |task: &TaskRef| self.id.has_role(ThreadRole::RunWithKey(task.id()));
        let (mut is_reluctant, mut backoff) = (Borrow::is_active(), Backoff::new());
        while !task.is_claimed() {
            let next = match (task.home(), task.terms().key) {
                (Home::Line, _) => {
                    RoomWait::new(self, task, Moment::NEVER).block(self, task, || Moment::NEVER);
                    continue;
                }
                // Broadcasts run here even inside `PerWorker::with`: this worker may be joining its
                // own copy.
                (Home::Worker, _) => {
                    run_broadcasts();
                    break;
                }
                // A timer that is not due, or a task that is being removed. An announced retry is
                // `Home::Outside` too, but the throttle counts it, and it is still to run.
                (Home::Timer | Home::Outside, _) if task.turn() == Turn::Uncounted => break,
                (Home::Gate, Some(key)) => self.gate.lock(key).lane().map(|lane| lane.head.clone()),
                _ => Some(task.clone()),
            };
            // The head has been removed, and the key's next task is about to take over.
            let Some(next) = next.filter(|next| !next.is_resolved()) else {
                backoff.snooze();
                continue;
            };
            // Run `next` here if possible. Otherwise say why this thread must wait for `next`.
            let need = match JoinFrame::enter() {
                _ if is_inside(&next) => return false,
                _ if next.is_claimed() && next.id() == task.id() => break,
                _ if next.is_claimed() => Need::Key,
                _ if obstacle(self, &next).is_some() => match await_turn(self, &next) {
                    Waited::Deadlock => return false,
                    _ => continue,
                },
                None => Need::DeepResult,
                Some(_) if is_reluctant => Need::ReluctantResult,
                Some(_frame) => {
                    if !Borrow::is_active() {
                        run_broadcasts();
                    }
                    if !self.callbacks.in_place(|| run_joined(self, &next)) {
                        backoff.snooze();
                    }
                    continue;
                }
            };
            if need != Need::Key {
                // This worker leaves `next` to another, so see that there is one.
                self.workers.allow_another(&self.capacity);
                self.grow_by_one();
            }
            if self.await_task(&next, need, Moment::NEVER) == Waited::Deadlock {
                match need {
                    Need::Key => return false,
                    _ if next.is_claimed() => {}
                    Need::DeepResult => return false,
                    _ => is_reluctant = false,
                }
            }
        }
        !is_inside(task)
    }

    /// For a worker that polls the handle of a task of its own pool, and may then block on `waker`.
    /// If no other worker could run the task, this grows the pool or else runs the task. Returns the
    /// waker to leave with the task, or `None` if no thread can run the task while this one waits.
    pub(crate) fn see_awaited(&self, task: &TaskRef, waker: &Waker) -> Option<Waker> {
        // A poll must not block until time passes.
        let mut may_run = !waits_for_time(self, task);
        loop {
            let can_give_way = may_run && !task.is_claimed();
            let need = if can_give_way { Need::ReluctantResult } else { Need::Result };
            let mut wait = Wait::default();
            if wait.enter(self, need, waker, None).is_some() {
                return Some(Arc::new(WakerInGraph { waker: waker.clone(), _wait: wait }).into());
            }
            drop(wait);
            may_run = self.grow_by_one();
            if !may_run && !self.see_started(task) {
                return None;
            }
        }
    }

    /// What a thread that is not one of this pool's workers waits for, when it joins a task. A task
    /// that is held by its type's `max` waits for a running task, as it would behind its key.
    pub(crate) fn need_to_join(&self, task: &TaskRef) -> Need {
        let obstacle = (task.home() == Home::Throttle).then(|| obstacle(self, task));
        if obstacle == Some(Some(Obstacle::RunningTask)) { Need::Key } else { Need::Result }
    }
}

/// Keeps a future's wait in the graph until the task wakes or replaces this waker.
struct WakerInGraph {
    waker: Waker,
    _wait: Wait,
}

impl Wake for WakerInGraph {
    fn wake(self: Arc<Self>) {
        self.waker.wake_by_ref();
    }
}

/// Whether a timer, a pause or a rate holds the task, or the first task of its key.
fn waits_for_time(engine: &Engine, task: &TaskRef) -> bool {
    let key = task.terms().key.filter(|_| task.home() == Home::Gate);
    let head = key.and_then(|key| engine.gate.lock(key).lane().map(|lane| lane.head.clone()));
    let next = head.as_ref().unwrap_or(task);
    let class = engine.throttle.tracked_class(next.type_path());
    let obstacle = class.and_then(|class| engine.throttle.lock().obstacle(class, next, false));
    match next.home() {
        Home::Timer => true,
        Home::Throttle => obstacle != Some(Obstacle::RunningTask),
        _ => obstacle == Some(Obstacle::Time(Moment::NEVER)),
    }
}

/// What keeps this thread from starting a task.
pub(super) fn obstacle(engine: &Engine, task: &TaskRef) -> Option<Obstacle> {
    let class = engine.throttle.tracked_class(task.type_path())?;
    let shares = engine.id.has_role(ThreadRole::RunOfClass(class));
    engine.throttle.lock().obstacle(class, task, shares)
}

/// Waits until a task's obstacle has gone or changed. Waiting through a pause or a rate is no
/// deadlock.
fn await_turn(engine: &Engine, task: &TaskRef) -> Waited {
    let (before, mut news) = (obstacle(engine, task), engine.waiters.registration(Topic::Throttle));
    let (need, deadline) = match before {
        None => return Waited::Ready,
        Some(Obstacle::Time(moment)) => (Need::Nothing, moment),
        Some(Obstacle::RunningTask) => (Need::Key, Moment::NEVER),
    };
    engine.wait(need, deadline, |waker| {
        waker.map(|waker| news.renew(waker));
        task.is_claimed() || waker.is_some() && obstacle(engine, task) != before
    })
}
