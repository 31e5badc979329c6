//! `discard_oldest`: dropping waiting tasks to make room for a newcomer.

use super::admit::{Newcomer, Permit, Refusal};
use super::remove::HookPin;
use crate::engine::Engine;
use crate::engine::capacity::{Bounds, Lack};
use crate::engine::queue::Oldest;
use crate::sync::backoff::Backoff;
use crate::task::{Claimed, Removal, TaskRef, Terms};

/// The tasks that one newcomer has evicted. Their room is free. They are dropped with this, after the newcomer's
/// permit has been filled.
pub(crate) struct Eviction<'a> {
    engine: &'a Engine,
    victims: Vec<Claimed>,
    _pin: Option<HookPin<'a>>,
}

impl<'a> Eviction<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self { engine, victims: Vec::new(), _pin: HookPin::new(engine, Removal::Discarded) }
    }

    /// Evicts tasks until a newcomer that found a `lack` fits. `Refusal::Saturated` means that the newcomer itself is
    /// the task to drop.
    pub(crate) fn admit(
        &mut self,
        newcomer: Newcomer,
        priority: i32,
        mut lack: Lack,
    ) -> Result<Permit<'a>, Refusal> {
        let (engine, terms, mut backoff) = (self.engine, newcomer.terms, Backoff::new());
        loop {
            // If the line waits for weight, or for this key, it would get whatever the newcomer freed.
            let (mut bounds, before) = (engine.bounds_for(newcomer)?, engine.capacity.load());
            let queued = || engine.queued(engine.capacity.load()) as usize;
            let victim = match (
                lack,
                (lack == Lack::Place).then(|| engine.queue.take_oldest(priority, queued)),
            ) {
                (Lack::Key | Lack::TypeQueue(_), _) => Oldest::None,
                (Lack::Throttled(class), _) => {
                    let oldest = engine.throttle.lock().oldest(class, priority);
                    self.claim(oldest)
                }
                (Lack::Weight, _) => self.oldest_with_weight(terms, priority),
                (_, None | Some(Oldest::None)) => self.oldest_of_key(terms, priority),
                (_, Some(found)) => found,
            };
            match victim {
                Oldest::Task(victim) => {
                    engine.count_out(std::slice::from_ref(&victim), Removal::Discarded);
                    self.victims.push(victim);
                    // One for one, ahead of the line, and even where a lowered bound has left too many tasks.
                    let (places, held) =
                        (bounds.places.max(before.places), bounds.held.max(before.held));
                    bounds = Bounds { places, held, ..bounds };
                }
                Oldest::Unknown => backoff.snooze(),
                // Room may have come since the newcomer last looked.
                Oldest::None => return engine.admit(newcomer),
            }
            match engine.admit_within(newcomer, bounds) {
                Err(Refusal::Saturated(next)) => lack = next,
                admitted => return admitted,
            }
        }
    }

    fn oldest_of_key(&self, terms: Terms, priority: i32) -> Oldest {
        self.claim(self.find_held(terms, |_, level| level <= priority))
    }

    /// The oldest task that has a weight, if dropping enough of those would make room.
    fn oldest_with_weight(&self, terms: Terms, priority: i32) -> Oldest {
        let Engine { capacity, spec, queue, .. } = self.engine;
        let mut shortfall = capacity.weight.shortfall(terms.weight, spec.max_weight());
        let mut oldest = None;
        let mut is_enough = |task: &TaskRef, level| {
            if shortfall > 0 && task.terms().weight > 0 && level <= priority {
                oldest.get_or_insert_with(|| task.clone());
                shortfall = shortfall.saturating_sub(task.terms().weight);
            }
            shortfall == 0
        };
        queue.survey(&mut is_enough);
        self.find_held(terms, is_enough);
        self.claim(oldest.filter(|_| shortfall == 0))
    }

    /// Searches the held tasks of the newcomer's key, with their priorities, oldest first.
    fn find_held(
        &self,
        terms: Terms,
        mut is_it: impl FnMut(&TaskRef, i32) -> bool,
    ) -> Option<TaskRef> {
        let mut key = self.engine.gate.lock(terms.key?);
        Some(key.lane()?.held().find(|held| is_it(&held.task, held.priority))?.task.clone())
    }

    fn claim(&self, victim: Option<TaskRef>) -> Oldest {
        let Some(task) = victim else { return Oldest::None };
        self.engine.claim(&task).map_or(Oldest::Unknown, Oldest::Task)
    }
}

impl Drop for Eviction<'_> {
    fn drop(&mut self) {
        if !self.victims.is_empty() {
            self.engine.settle();
        }
        self.victims
            .drain(..)
            .for_each(|task| self.engine.dismiss(task, Removal::Discarded, |_| ()));
    }
}
