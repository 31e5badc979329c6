//! Moving a pool through its phases.
//!
//! | To           | From               | When                                    |
//! |--------------|--------------------|-----------------------------------------|
//! | `Draining`   | `Running`          | the owner is dropped or shut down       |
//! | `Shutdown`   | any earlier        | `shutdown`, or the end of a drain       |
//! | `Stop`       | any earlier        | `shutdown_now`, or a drain's deadline   |
//! | `Tidying`    | `Shutdown`, `Stop` | no thread, task or outside work is left |
//! | `Terminated` | `Tidying`          | the `on_terminated` hooks have returned |

use super::Engine;
use super::ctl::Phase;
use super::remove::Held;
use super::wait::Topic;
use crate::raw::cell::{Kind, Purpose};
use crate::sync::backoff::Backoff;
use crate::task::Unstarted;

impl Engine {
    pub(crate) fn advance(&self, phase: Phase) {
        // The pool must not seem idle while an item that it has accepted still lacks a runner.
        self.state.pin();
        self.state.advance(phase);
        self.flush_batches();
        self.state.unpin(1);
        self.announce_if_idle();
        self.callbacks.wake(match phase {
            Phase::Stop => self.waiters.take_all(),
            _ => self.waiters.take(Topic::Phase),
        });
        if phase >= Phase::Shutdown {
            self.workers.notify_sleepers(&self.state);
        }
        self.wake_line();
        self.wake_batches();
        self.try_terminate();
    }

    /// Takes back every task that no worker holds, once the phase is `Stop`.
    ///
    /// A task may have been admitted and not yet pushed, so this drains until the counts agree.
    pub(crate) fn take_back_queued(&self) -> Unstarted {
        self.lanes.close();
        let (items, mut taken, mut backoff) =
            (self.take_back_items(), Unstarted::none(), Backoff::new());
        loop {
            for mut tasks in self.queue.take_all().filter(|tasks| !tasks.is_empty()) {
                let runners =
                    Vec::from_iter(tasks.extract_if(.., |task| task.kind() == Kind::Runner));
                self.release(runners.len(), Held::Place);
                taken.push(self.hand_back(tasks, Held::Place));
            }
            if self.workers.hold_every_task(&self.state) {
                break;
            }
            backoff.snooze();
        }
        taken.push(self.hand_back(self.lanes.take_all(), Held::Lane));
        taken.append(items);
        let copies = self.workers.all().into_iter().flat_map(|worker| worker.mailbox().copies());
        let copies = copies.filter_map(|copy| Some(self.claim(&copy, Purpose::Remove)?.0));
        taken.push(self.hand_back(copies.collect(), Held::Inline));
        taken
    }
}
