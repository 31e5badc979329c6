//! Moving a pool through its phases.
//!
//! | To           | From               | When                                    |
//! |--------------|--------------------|-----------------------------------------|
//! | `Draining`   | `Running`          | the owner is dropped or shut down       |
//! | `Shutdown`   | any earlier        | `shutdown`, or the end of a drain       |
//! | `Stop`       | any earlier        | `shutdown_now`, or a drain's deadline   |
//! | `Tidying`    | `Shutdown`, `Stop` | no thread, task or pin is left          |
//! | `Terminated` | `Tidying`          | the `on_terminated` hooks have returned |

use std::{iter, mem};

use super::sources::end_runner;
use super::throttle::take_paused;
use crate::engine::Engine;
use crate::engine::capacity::Phase;
use crate::engine::current::ThreadRole;
use crate::engine::wait::Topic;
use crate::raw::cell::Purpose;
use crate::stock;
use crate::task::{Job, Unstarted};

impl Engine {
    pub(crate) fn advance(&self, phase: Phase) {
        if phase == Phase::Draining {
            self.workers.keep_for_join();
        }
        self.capacity.advance(phase);
        self.edit_line(|line| {
            let refused = line.entries.select(|it| it.phase < phase && !it.origin.is_accepted());
            refused.into_iter().for_each(|id| _ = line.withdraw(id));
        });
        self.callbacks.wake(match phase {
            Phase::Stop => self.waiters.take_all(),
            _ => self.waiters.take(Topic::Phase),
        });
        if phase >= Phase::Shutdown {
            self.workers.notify_sleepers();
        }
        self.settle();
    }

    /// Takes back every accepted task that has not started, once the phase is `Stop`, in the order that they would
    /// have run. Each holder is emptied before the one that its tasks move on to, and before any task is removed.
    pub(crate) fn take_back_queued(&self) -> Unstarted {
        let claim = |task| Job::Cell(task).claim(Purpose::Remove);
        let waiting = self.edit_line(|line| {
            let accepted = line.entries.select(|entry| entry.origin.is_accepted());
            accepted.into_iter().filter_map(|id| claim(line.withdraw(id)?.task)).collect()
        });
        let held = self.gate.take_all(|_| true);
        let throttled = self.throttle.lock().close();
        let throttled = throttled.into_iter().filter_map(claim).collect();
        let queued = self.queue.take_all().filter(|tasks| !tasks.is_empty());

        let mut taken = Unstarted::none();
        queued
            .chain([throttled, held, waiting])
            .for_each(|tasks| taken.push(self.hand_back(tasks)));
        for source in self.sources.all() {
            taken.push(source.take_all());
            self.callbacks.dispose(source);
        }
        let runners = self.sources.edit(|runners| {
            runners.is_closed = true;
            mem::take(&mut runners.waiting)
        });
        for source in runners.into_values() {
            self.callbacks.dispose(source);
            end_runner(self);
        }
        for worker in self.workers.all() {
            taken.push(self.hand_back(
                iter::from_fn(|| worker.broadcasts().pop()).filter_map(claim).collect(),
            ));
        }
        taken
    }

    /// Takes back the paused tasks, each with the rest of its key. The pool goes on with the others.
    pub(crate) fn take_back_paused(&self) -> Unstarted {
        let is_any_paused = self.throttle.lock().is_any_paused();
        if is_any_paused {
            Unstarted::of(self.hand_back(take_paused(self)))
        } else {
            Unstarted::none()
        }
    }

    /// Whoever removes a shut-down pool's last thread, task or pin calls this afterwards.
    pub(super) fn try_terminate(&self) {
        if self.workers.begin_tidying(&self.capacity) {
            let role = self.id.enter(ThreadRole::Termination);
            self.callbacks.terminated();
            drop(role);
            stock::release();
            self.capacity.advance(Phase::Terminated);
            self.callbacks.wake(self.waiters.take_all());
        }
    }
}
