//! Giving a source's runners their turns on the workers.

use std::sync::Arc;

use super::admit::{Patience, Refusal};
use super::run::InlineRun;
use super::threads::NewWorker;
use crate::engine::Engine;
use crate::engine::capacity::{Phase, Pin};
use crate::engine::runner::{Runner, TURN};
use crate::engine::source::{Source, TurnEnd};
use crate::sync::Moment;

impl Engine {
    /// Asks for one more runner for a source. The pool starts a thread for it, up to `max`, whatever `grow` says.
    /// Fails if the pool has stopped, or has no thread and the system refuses one.
    pub(crate) fn add_runner(&self, source: Arc<dyn Source>, priority: i32) -> Result<(), Refusal> {
        let Self { capacity, sources, .. } = self;
        if capacity.ctl().threads() == 0 {
            NewWorker::for_newcomer(self, Patience::Waits)?;
        }
        // Pinned before the phase is read, so that a pool which takes the runner cannot terminate without it.
        capacity.pin(Pin::Other);
        let is_added = sources.edit(|runners| {
            self.workers.phase_once_pinned(capacity) < Phase::Stop && {
                runners.push(Arc::clone(&source), priority);
                capacity.engage();
                true
            }
        });
        if !is_added {
            self.unpin(Pin::Other);
            return Err(Refusal::ShutDown);
        }
        self.ensure_workers();
        if self.spec.queue_timeout().is_some() {
            self.clock.review_by(self.spec.expiry(|| Some(Moment::now())));
        }
        Ok(())
    }

    /// Takes back a source's runners that are waiting for a turn, and returns how many.
    pub(crate) fn withdraw_runners(&self, source: &dyn Source) -> usize {
        let is_its =
            |_: &_, other: &mut Arc<dyn Source>| std::ptr::addr_eq(Arc::as_ptr(other), source);
        let withdrawn =
            self.sources.edit(|runners| Vec::from_iter(runners.waiting.extract_if(.., is_its)));
        withdrawn.into_iter().map(|(_, source)| end_runner(self, source)).count()
    }

    /// Lets a thread that waits for a source's items run some itself.
    pub(crate) fn run_in_place<R>(&self, run: impl FnOnce(&mut Runner<'_>) -> R) -> R {
        InlineRun::new(self).with_runner(|mut runner| {
            let result = run(&mut runner);
            runner.worker.step();
            result
        })
    }
}

pub(super) fn end_runner(engine: &Engine, source: Arc<dyn Source>) {
    engine.callbacks.dispose(source);
    engine.capacity.disengage();
    engine.unpin(Pin::Other);
}

impl Runner<'_> {
    /// Gives the first waiting runner a turn on this worker, unless the queue goes first. At equal priorities the two
    /// take turns: the queue then gets as long as the runner took. Returns whether a runner had a turn.
    #[inline(never)]
    pub(super) fn take_turn(&mut self, queue_first_until: &mut Moment) -> bool {
        let (engine, began) = (self.engine, Moment::now());
        let queued = engine.queue.top();
        let taken = engine.sources.edit(|runners| {
            if runners.top() < queued || runners.top() == queued && began < *queue_first_until {
                return None;
            }
            let (rank, source) = runners.waiting.pop_first()?;
            runners.running.insert(rank, Arc::clone(&source));
            Some((rank, source))
        });
        let Some((rank, source)) = taken else { return false };

        let priority = rank.0.0;
        self.turn = Some((priority, began));
        self.worker.step();
        let end = source.run(self);
        self.worker.step();
        self.turn = None;

        let now = Moment::now();
        *queue_first_until = now + now.since(began).max(TURN);
        let stays = engine.sources.edit(|runners| {
            let running = runners
                .running
                .remove(&rank)
                .filter(|_| end == TurnEnd::Yielded && !runners.is_closed);
            running.map(|source| runners.push(source, priority)).is_some()
        });
        if stays {
            engine.callbacks.dispose(source)
        } else {
            end_runner(engine, source)
        }
        true
    }
}
