//! Moving a pool through its phases.
//!
//! | To           | From               | When                                    |
//! |--------------|--------------------|-----------------------------------------|
//! | `Draining`   | `Running`          | the owner is dropped or shut down       |
//! | `Shutdown`   | any earlier        | `shutdown`, or the end of a drain       |
//! | `Stop`       | any earlier        | `shutdown_now`, or a drain's deadline   |
//! | `Tidying`    | `Shutdown`, `Stop` | no thread, task or inline run is left   |
//! | `Terminated` | `Tidying`          | the `on_terminated` hooks have returned |

use super::Engine;
use super::ctl::Phase;
use super::remove::Held;
use crate::sync::backoff::Backoff;
use crate::task::{Claimed, Removal};

impl Engine {
    pub(crate) fn advance(&self, phase: Phase) {
        self.state.advance(phase);
        if phase == Phase::Stop {
            self.callbacks.wake(self.waiters.take_all());
        }
        if phase >= Phase::Shutdown {
            self.workers.notify_sleepers(&self.state);
        }
        self.wake_line();
        self.try_terminate();
    }

    /// Takes back every task that no worker holds, once the phase is `Stop`.
    ///
    /// A task may have been admitted and not yet pushed, so this drains until the counts agree.
    pub(crate) fn take_back_queued(&self) -> Vec<Vec<Claimed>> {
        let (mut taken, mut backoff) = (self.take_back_items(), Backoff::new());
        loop {
            for mut tasks in self.queue.take_all().filter(|tasks| !tasks.is_empty()) {
                let runners = Vec::from_iter(tasks.extract_if(.., |task| task.is_runner()));
                self.release(runners.len(), Held::Place);
                self.remove(&mut tasks, Held::Place, Removal::ShutDown);
                taken.push(tasks);
            }
            if self.workers.hold_every_task(&self.state) {
                return taken;
            }
            backoff.snooze();
        }
    }
}
