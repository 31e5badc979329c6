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
            line.withdraw_all(|it| it.phase < phase && !it.origin.is_accepted());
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

    /// Takes back every accepted task that has not started, once the phase is `Stop`, in the order
    /// that they would have run. Each holder is emptied before the one that its tasks move on to,
    /// and before any task is removed.
    pub(crate) fn take_back_queued(&self) -> Unstarted {
        let claim = |task| Job::Cell(task).claim(Purpose::Remove);
        let waiting = self.edit_line(|line| line.withdraw_all(|it| it.origin.is_accepted()));
        let waiting = waiting.into_iter().filter_map(claim).collect();
        let held = self.gate.take_all(|_| true);
        self.throttle.lock().is_closed = true;
        let throttled = self.throttle.lock().take(|_, _| true);
        let queued = self.queue.take_all().filter(|tasks| !tasks.is_empty());

        let mut taken = Unstarted::none();
        for tasks in queued.chain([throttled, held, waiting]) {
            taken.push(self.hand_back(tasks));
        }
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
            let copies = iter::from_fn(|| worker.broadcasts.pop());
            taken.push(self.hand_back(copies.filter_map(claim).collect()));
        }
        taken
    }

    /// Takes back the paused tasks, each with the rest of its key. The pool goes on with the
    /// others.
    pub(crate) fn take_back_paused(&self) -> Unstarted {
        let Self { gate, throttle, .. } = self;
        if !throttle.lock().is_any_paused() {
            return Unstarted::none();
        }
        self.edit_line(|line| {
            line.entries.select(|_| true).into_iter().for_each(|id| line.admit_if_paused(id));
        });
        let mut tasks = throttle.lock().take(|_, is_paused| is_paused);
        for key in tasks.iter().filter_map(|task| task.cell()?.terms().key) {
            if let Some(lane) = gate.lock(key).lane() {
                lane.is_closed = true;
            }
        }
        tasks.extend(gate.take_all(|lane| lane.is_closed));
        Unstarted::of(self.hand_back(tasks))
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
