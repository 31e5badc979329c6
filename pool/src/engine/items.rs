//! Ending the items of a batch that never ran, and telling its watchers.

use std::ops::Range;

use super::Engine;
use super::batch::{Batch, Chunk, Runner, Watch};
use crate::stats::Event;
use crate::task::{Claimed, JoinError, Removal};

impl Engine {
    /// What [`remove`](Self::remove) is to tasks, for a chunk's unclaimed items. It returns those that a
    /// shutdown hands back.
    pub(crate) fn remove_items(
        &self,
        batch: &Batch,
        chunk: &Chunk,
        why: Removal,
        error: impl Fn() -> JoinError,
    ) -> Vec<Claimed> {
        let indexes = chunk.claim(usize::MAX);
        self.record(Event::Removed(why, indexes.len() as u64));
        self.fail_items((batch, chunk), indexes, why, error)
    }

    /// The same for the item of a solo that has been counted out as a task.
    pub(super) fn fail_solo(
        &self,
        runner: &Runner,
        why: Removal,
        error: impl Fn() -> JoinError,
    ) -> Option<Claimed> {
        let (batch, chunk) = (runner.batch(), runner.solo()?);
        let returned = self.fail_items((batch, chunk), chunk.claim(1), why, error).pop();
        self.unseat_solo(runner);
        returned
    }

    fn fail_items(
        &self,
        (batch, chunk): (&Batch, &Chunk),
        indexes: Range<usize>,
        why: Removal,
        error: impl Fn() -> JoinError,
    ) -> Vec<Claimed> {
        let (plan, mut returned) = (chunk.plan(), Vec::new());
        let is_lost =
            why.is_loss() || matches!(error(), JoinError::SpawnFailed | JoinError::WouldDeadlock);
        for index in indexes {
            if let Some(reason) = why.reject_reason() {
                self.callbacks.task_refused(&plan.meta.label_or(plan.label), reason);
            }
            let take = || chunk.items().take_task(index, plan.meta.clone());
            if why == Removal::ShutDown {
                returned.extend(take());
            } else if is_lost && self.callbacks.takes_dropped_tasks() {
                take().into_iter().for_each(|task| self.callbacks.task_dropped(task, &error()));
            }
            self.callbacks.contain("a destructor", || chunk.items().fail(index, error()));
            chunk.end(index, batch.next_rank(plan.sharing));
        }
        chunk.claim(0);
        self.wake_watchers(batch);
        returned
    }

    pub(super) fn unseat_solo(&self, runner: &Runner) {
        if let Some(hirer) = runner.solo().and_then(|chunk| runner.batch().unseat_solo(chunk)) {
            hirer.flush();
        }
        self.wake_watchers(runner.batch());
    }

    /// Wakes those who watch a batch for what has just happened.
    #[inline]
    pub(super) fn announce(&self, batch: &Batch, news: Watch) {
        if batch.is_watched_for(news) {
            self.callbacks.wake(batch.take_watchers());
        }
    }

    /// Wakes them whatever they watch for.
    pub(crate) fn wake_watchers(&self, batch: &Batch) {
        self.callbacks.wake(batch.take_watchers());
    }

    /// Wakes those who wait to add to a batch.
    #[inline]
    pub(crate) fn wake_senders(&self, batch: &Batch) {
        self.callbacks.wake(batch.take_senders());
    }
}
