//! Giving a source's runners their turns on the workers.

use std::cmp::Reverse;
use std::sync::Arc;

use super::admit::{Patience, Refusal};
use super::remove::Pinned;
use super::threads::NewWorker;
use crate::engine::Engine;
use crate::engine::capacity::{Phase, Pin};
use crate::engine::runner::Runner;
use crate::engine::source::{Source, TurnEnd};
use crate::sync::Moment;

impl Engine {
    /// Starts a thread if the pool has none. A source calls this before it takes in an item, since
    /// the item must fail if the system refuses.
    #[inline]
    pub(crate) fn ensure_first_worker(&self) -> Result<(), Refusal> {
        let is_needed = self.capacity.ctl().threads() == 0 && self.accepts_tasks();
        if is_needed { NewWorker::for_newcomer(self, Patience::Waits).map(drop) } else { Ok(()) }
    }

    /// Queues one more runner for a source, unless the pool has stopped. The pool then starts a
    /// thread for it, up to its size, whatever `grow` says.
    ///
    /// This runs no user code, so the source may hold a lock of its own. Whatever this returns, the
    /// source calls [`announce_runner`](Self::announce_runner) once it has unlocked.
    pub(crate) fn add_runner(&self, source: Arc<dyn Source>, priority: i32) -> bool {
        let Self { capacity, sources, .. } = self;
        // Pinned before the phase is read, so that a pool which takes the runner cannot terminate
        // without it.
        capacity.pin(Pin::Other);
        sources.edit(|runners| {
            let is_open = self.workers.phase_once_pinned(capacity) < Phase::Stop;
            if is_open {
                runners.push(source, priority, capacity.admitted());
                capacity.engage();
            } else {
                capacity.unpin(Pin::Other);
            }
            is_open
        })
    }

    /// Finds a thread for a runner that has been added, and sees that its items expire on time.
    pub(crate) fn announce_runner(&self) {
        self.settle();
        if self.spec.queue_timeout().is_some() {
            self.clock.review_by(self.spec.expiry(|| Some(Moment::now())));
        }
    }

    /// Takes back a source's runners that are waiting for a turn, and returns how many.
    pub(crate) fn withdraw_runners(&self, source: &dyn Source) -> usize {
        let withdrawn = self.sources.edit(|runners| {
            let before = runners.waiting.len();
            // The caller has the source, so this drops no last reference.
            runners.waiting.retain(|_, other| !std::ptr::addr_eq(Arc::as_ptr(other), source));
            before - runners.waiting.len()
        });
        (0..withdrawn).for_each(|_| end_runner(self));
        withdrawn
    }

    /// Lets a worker that waits for a source's items run some itself.
    pub(crate) fn run_in_place<R>(&self, run: impl FnOnce(&mut Runner<'_>) -> R) -> R {
        let pin = Pinned::new(self, Pin::InlineRun);
        self.callbacks.in_place(|| Runner::inline(pin, |it| (run(it), it.worker.step()).0))
    }
}

/// Undoes the counts of [`Engine::add_runner`], for a runner that will have no more turns.
pub(super) fn end_runner(engine: &Engine) {
    engine.capacity.disengage();
    engine.unpin(Pin::Other);
}

impl Runner<'_> {
    /// Gives the first waiting runner a turn on this worker, unless the queue goes first. At equal
    /// priorities, a runner waits for the tasks that were queued before it. Returns whether a
    /// runner had a turn.
    #[inline(never)]
    pub(super) fn take_turn(&mut self) -> bool {
        let engine @ Engine { capacity, queue, workers, .. } = self.engine;
        // The most tasks that can have left the queue. Besides the finished and the held ones, each
        // other thread may be running one, unless that thread is giving a runner a turn.
        let most_taken = |turns: usize| {
            let others = workers.usable(capacity.ctl()).saturating_sub(1 + turns);
            capacity.finished() + capacity.held() + others as u64
        };
        let taken = engine.sources.edit(|runners| {
            let &(Reverse(priority), admitted, _) = runners.waiting.keys().next()?;
            if queue.top().is_some_and(|top| {
                top > priority || top == priority && most_taken(runners.running.len()) < admitted
            }) {
                return None;
            }
            let (rank, source) = runners.waiting.pop_first()?;
            runners.running.insert(rank, Arc::clone(&source));
            Some((rank, source))
        });
        let Some((rank, source)) = taken else { return false };

        let priority = rank.0.0;
        (self.turn, self.cx.retry.has_place) = (Some((priority, Moment::now())), false);
        self.worker.step();
        let end = source.run(self);
        self.worker.step();
        (self.turn, self.cx.retry.has_place) = (None, true);

        let stays = engine.sources.edit(|runners| {
            let running = runners
                .running
                .remove(&rank)
                .filter(|_| end == TurnEnd::Yielded && !runners.is_closed);
            running.map(|source| runners.push(source, priority, capacity.admitted())).is_some()
        });
        engine.callbacks.dispose(source);
        if !stays {
            end_runner(engine);
        }
        true
    }
}
