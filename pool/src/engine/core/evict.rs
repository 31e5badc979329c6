//! `discard_oldest`: dropping waiting tasks to make room for a newcomer.

use super::admit::{Newcomer, Permit, Refusal};
use super::remove::Pinned;
use crate::engine::Engine;
use crate::engine::capacity::Lack;
use crate::engine::current::RoleGuard;
use crate::engine::queue::Oldest;
use crate::sync::backoff::Backoff;
use crate::task::{Claimed, Removal, TaskRef, Terms};

/// The tasks that one newcomer has evicted. Their room is free. They are dropped with this, after
/// the newcomer's permit has been filled.
pub(crate) struct Eviction<'a> {
    engine: &'a Engine,
    victims: Vec<Claimed>,
    _pin: Option<(RoleGuard, Pinned<'a>)>,
}

impl<'a> Eviction<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self { engine, victims: Vec::new(), _pin: Pinned::for_hook(engine, Removal::Discarded) }
    }

    /// Evicts tasks until a newcomer that found a `lack` fits. `Refusal::Saturated` means that the
    /// newcomer itself is the task to drop.
    pub(crate) fn admit(
        &mut self,
        newcomer: Newcomer,
        priority: i32,
        mut lack: Lack,
    ) -> Result<Permit<'a>, Refusal> {
        let engine @ Engine { capacity, queue, .. } = self.engine;
        let (terms, mut backoff) = (newcomer.terms, Backoff::new());
        loop {
            // This fails if the line waits for weight or for the newcomer's key. Evicting would be
            // in vain then, since the line would get the room.
            let (mut bounds, before) = (engine.bounds_for(newcomer)?, capacity.load());
            let queued = || engine.queued(capacity.load()) as usize;
            let victim = match (lack == Lack::Place).then(|| queue.take_oldest(priority, queued)) {
                None | Some(Oldest::None) => self.claim_other(lack, terms, priority),
                Some(found) => found,
            };
            match victim {
                Oldest::Task(victim) => {
                    engine.count_out(std::slice::from_ref(&victim), Removal::Discarded);
                    self.victims.push(victim);
                    // The newcomer gets the victim's room, ahead of the line, and even if a lowered
                    // bound has left the pool with too many tasks.
                    bounds.places = bounds.places.max(before.places);
                    bounds.held = bounds.held.max(before.held);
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

    /// Claims the victim for a `lack` that the oldest queued task cannot mend.
    fn claim_other(&self, lack: Lack, terms: Terms, priority: i32) -> Oldest {
        let victim = match lack {
            Lack::Place | Lack::Held => self.find_held(terms, |_, level| level <= priority),
            Lack::Weight => self.oldest_with_weight(terms, priority),
            Lack::Throttled(class) => self.engine.throttle.lock().oldest(class, priority),
            Lack::Key | Lack::TypeQueue(_) | Lack::Phase => None,
        };
        let Some(task) = victim else { return Oldest::None };
        self.engine.claim(&task).map_or(Oldest::Unknown, Oldest::Task)
    }

    /// The oldest task that has a weight, if dropping enough of those would make room.
    fn oldest_with_weight(&self, terms: Terms, priority: i32) -> Option<TaskRef> {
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
        oldest.filter(|_| shortfall == 0)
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
}

impl Drop for Eviction<'_> {
    fn drop(&mut self) {
        if !self.victims.is_empty() {
            self.engine.settle();
        }
        for task in self.victims.drain(..) {
            self.engine.dismiss(task, Removal::Discarded, || ());
        }
    }
}
