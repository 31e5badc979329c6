//! A worker that joins a task of its own pool, which might else wait for ever.

use std::sync::Arc;

use super::Engine;
use super::current;
use super::local::Borrow;
use super::wait_graph::Need;
use crate::os::JoinFrame;
use crate::raw::cell::{Home, Purpose};
use crate::sync::Moment;
use crate::sync::backoff::Backoff;
use crate::task::TaskRef;

impl Engine {
    /// Runs an admitted task on this worker, after those of its key that are ahead of it, unless another
    /// thread does. Returns `false` if none can while this one waits.
    pub(crate) fn see_started(self: &Arc<Self>, task: &TaskRef) -> bool {
        let key = task.terms().and_then(|terms| terms.key);
        let (mut is_reluctant, mut backoff) = (Borrow::is_active(), Backoff::new());
        while !task.is_claimed() && task.home() != Home::Timer {
            let head = key.map(|key| self.lanes.head(key));
            let next = head.as_ref().map_or(Some(task), Option::as_ref);
            // It is on its way into its lane, or a stopped pool is about to take it back.
            let Some(next) = next.filter(|next| !next.is_resolved()) else {
                backoff.snooze();
                continue;
            };
            let need = match JoinFrame::enter() {
                _ if current::holds_key_of(next.id()) => return false,
                _ if next.is_claimed() && next.id() != task.id() => Need::Turn,
                _ if next.is_claimed() => Need::Result,
                None => Need::DeepResult,
                Some(_) if is_reluctant => Need::ReluctantResult,
                Some(_frame) => {
                    self.callbacks.in_place(|| self.run_joined(next));
                    continue;
                }
            };
            if !matches!(need, Need::Result | Need::Turn) && self.has_backlog() {
                self.grow_to(self.threads() + 1);
            }
            if !self.await_task(next, need, Moment::NEVER) {
                match need {
                    Need::Turn => return false,
                    _ if next.is_claimed() => {}
                    Need::DeepResult => return false,
                    _ => is_reluctant = false,
                }
            }
        }
        !current::holds_key_of(task.id())
    }

    /// The task gives up its place first. While it held one, the pool would keep a worker awake for it.
    fn run_joined(self: &Arc<Self>, task: &TaskRef) {
        if !Borrow::is_active() {
            current::read_mail();
        }
        if let Some((task, held)) = self.claim(task, Purpose::Run) {
            let inline = self.begin_inline_run();
            self.release(1, held);
            inline.begin(|run| run.take(task));
        }
    }
}
