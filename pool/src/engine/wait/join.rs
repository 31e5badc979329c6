//! A worker that joins a task of its own pool runs the task in place, since there may be no other worker to run it.

use super::{Need, RoomWait, Topic, Waited};
use crate::engine::Engine;
use crate::engine::core::{InlineRun, run_broadcasts};
use crate::engine::gate::Obstacle;
use crate::engine::workers::current;
use crate::engine::workers::local::Borrow;
use crate::os::JoinFrame;
use crate::raw::cell::Home;
use crate::sync::Moment;
use crate::sync::backoff::Backoff;
use crate::task::TaskRef;

impl Engine {
    /// Runs a task on this worker, after the tasks of its key that are ahead of it, unless another thread does.
    /// Returns `false` if no thread can while this one waits.
    pub(crate) fn see_started(&self, task: &TaskRef) -> bool {
        let key = task.terms().key;
        let (mut is_reluctant, mut backoff) = (Borrow::is_active(), Backoff::new());
        while !task.is_claimed() {
            let next = match (task.home(), key) {
                (Home::Line, _) => {
                    RoomWait::new(self, task, Moment::NEVER).block(self, task, || Moment::NEVER);
                    continue;
                }
                // Even inside `PerWorker::with`: the task may be this worker's own copy.
                (Home::Worker, _) => {
                    run_broadcasts();
                    break;
                }
                (Home::Timer | Home::Outside, _) => break,
                (Home::Queue | Home::Throttle, _) | (Home::Gate, None) => Some(task.clone()),
                (Home::Gate, Some(key)) => self.gate.lock(key).lane().map(|lane| lane.head.clone()),
            };
            // The head has been removed, and the key's next task is about to take over.
            let Some(next) = next.filter(|next| !next.is_resolved()) else {
                backoff.snooze();
                continue;
            };
            let need = match JoinFrame::enter() {
                _ if current::holds_key_of(next.id()) => return false,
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
                    self.callbacks.in_place(|| InlineRun::run_joined(self, &next));
                    continue;
                }
            };
            if need != Need::Key {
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
        !current::holds_key_of(task.id())
    }

    /// What a thread that is not this pool's worker needs, when it joins a task. Behind its type's `max`, the task waits
    /// for a running task, as it would behind its key.
    pub(crate) fn need_to_join(&self, task: &TaskRef) -> Need {
        let is_behind_max =
            task.home() == Home::Throttle && obstacle(self, task) == Some(Obstacle::Max);
        if is_behind_max { Need::Key } else { Need::Result }
    }
}

/// What keeps this thread from starting a task.
pub(super) fn obstacle(engine: &Engine, task: &TaskRef) -> Option<Obstacle> {
    let class = engine.throttle.tracked_class(task.type_path())?;
    let shares = engine.id.owns_current_thread() && current::is_running_class(class);
    engine.throttle.lock().obstacle_to(task, class, shares)
}

/// Waits until the throttle has something else to say of a task. Waiting through a pause or a rate is no deadlock.
fn await_turn(engine: &Engine, task: &TaskRef) -> Waited {
    let (before, mut news) = (obstacle(engine, task), engine.waiters.registration(Topic::Throttle));
    let (need, deadline) = match before {
        None => return Waited::Ready,
        Some(Obstacle::Time(moment)) => (Need::Nothing, moment),
        Some(Obstacle::Max) => (Need::Key, Moment::NEVER),
    };
    engine.wait(need, deadline, |waker| {
        waker.map(|waker| news.renew(waker));
        task.is_claimed() || waker.is_some() && obstacle(engine, task) != before
    })
}
