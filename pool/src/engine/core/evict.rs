//! `discard_oldest`: dropping waiting tasks to make room for a newcomer.

use super::admit::{Patience, Permit, Refusal};
use super::remove::HookPin;
use crate::engine::Engine;
use crate::engine::capacity::{Lack, Limits};
use crate::engine::line::Position;
use crate::engine::queue::Oldest;
use crate::raw::cell::Purpose;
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
        terms: Terms,
        priority: i32,
        limits: Limits,
        mut lack: Lack,
    ) -> Result<Permit<'a>, Refusal> {
        let (engine, mut backoff) = (self.engine, Backoff::new());
        // Whatever the newcomer freed would go to the jobs that wait for it.
        if engine.line.is_occupied() {
            engine.line.lock().check(Position::LAST, terms)?;
        }
        loop {
            let (mut bounds, before) =
                (engine.bounds(limits, engine.last_phase()), engine.capacity.load());
            let victim = match lack {
                Lack::Weight => self.oldest_with_weight(terms, priority),
                Lack::Place => match engine
                    .queue
                    .take_oldest(priority, || engine.queued(engine.capacity.load()) as usize)
                {
                    Oldest::None => self.oldest_of_key(terms, priority),
                    found => found,
                },
                _ => self.oldest_of_key(terms, priority),
            };
            let has_candidates = !matches!(victim, Oldest::None);
            match victim {
                Oldest::Task(victim) => {
                    engine.count_out(std::slice::from_ref(&victim), Removal::Discarded);
                    self.victims.push(victim);
                    // One for one, even where a lowered bound has left the pool with too many tasks.
                    (bounds.places, bounds.held) =
                        (bounds.places.max(before.places), bounds.held.max(before.held));
                }
                Oldest::Unknown => backoff.snooze(),
                Oldest::None => {}
            }
            // With no victim, room may still have come since the newcomer last looked.
            let admitted = match has_candidates {
                true if !self.victims.is_empty() => {
                    engine.admit_within(terms, bounds, Patience::None)
                }
                _ => engine.admit(terms, limits, Patience::None),
            };
            match admitted {
                Err(Refusal::Saturated(next)) if has_candidates => lack = next,
                admitted => return admitted,
            }
        }
    }

    fn oldest_of_key(&self, terms: Terms, priority: i32) -> Oldest {
        let mut oldest = None;
        self.survey_key(terms, |task, level| {
            level <= priority && oldest.replace(task.clone()).is_none()
        });
        self.claim(oldest)
    }

    /// The oldest task that has a weight, if dropping enough of those would make room.
    fn oldest_with_weight(&self, terms: Terms, priority: i32) -> Oldest {
        let Engine { capacity, spec, queue, .. } = self.engine;
        let (mut shortfall, mut oldest) =
            (capacity.weight.shortfall(terms.weight, spec.max_weight()), None);
        if shortfall == 0 {
            return Oldest::None;
        }
        let mut is_enough = |task: &TaskRef, level| {
            if let Some(terms) = task.terms().filter(|terms| terms.weight > 0 && level <= priority)
            {
                oldest.get_or_insert_with(|| task.clone());
                shortfall = shortfall.saturating_sub(terms.weight);
            }
            shortfall == 0
        };
        queue.survey(&mut is_enough);
        self.survey_key(terms, is_enough);
        self.claim(oldest.filter(|_| shortfall == 0))
    }

    /// Shows `is_enough` the held tasks of the newcomer's key, with their priorities, oldest first.
    fn survey_key(&self, terms: Terms, mut is_enough: impl FnMut(&TaskRef, i32) -> bool) {
        let mut key = terms.key.map(|key| self.engine.gate.lock(key));
        if let Some(lane) = key.as_mut().and_then(|key| key.lane()) {
            lane.held().any(|held| is_enough(&held.task, held.priority));
        }
    }

    fn claim(&self, victim: Option<TaskRef>) -> Oldest {
        victim.map_or(Oldest::None, |task| {
            self.engine.claim(&task, Purpose::Remove).map_or(Oldest::Unknown, Oldest::Task)
        })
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
