//! What becomes of a task that is offered to the pool: its place, its weight, its key, and the policies.

use pooltask::{Grow, Reject, RejectReason};

use super::{Contract, Front, Order, Phase, Settings, Stage, Task, Terms};

impl Contract {
    /// Whoever waits for room has done so for long enough that it is held for them.
    pub fn submit(&mut self, front: Front, mut terms: Terms) {
        if self.order == Order::Fifo {
            terms.priority = 0;
        }
        let (task, line) = (self.tasks.len(), self.all_at(Stage::WaitingForRoom).len());
        if terms.key.is_some() && self.settings.reject == Reject::DiscardOldest {
            self.ages_known_from.get_or_insert(task);
        }
        self.tasks.push(Task { stage: Stage::WaitingForRoom, terms, is_asked_to_stop: false });
        self.offer(task, front, line);
        if self.tasks[task].stage == Stage::WaitingForRoom {
            self.poll(task);
        }
    }

    /// Gives a task in the line its turn, and returns whether it has left the line.
    pub fn poll(&mut self, task: usize) -> bool {
        self.offer(task, Front::Future, 0);
        self.tasks[task].stage != Stage::WaitingForRoom
    }

    /// Whether a newcomer's fate may depend on how long the line has waited.
    pub fn has_room_beside_line(&self) -> bool {
        self.free_places() > 0 && !self.all_at(Stage::WaitingForRoom).is_empty()
    }

    /// `held` places are kept for others.
    fn offer(&mut self, task: usize, front: Front, held: usize) {
        let terms = self.terms(task);
        let is_behind_weight = terms.weight > 0
            && (self.all_at(Stage::WaitingForRoom).iter())
                .any(|&other| other < task && self.terms(other).weight > 0);
        if self.phase != Phase::Running {
            self.tasks[task].stage = Stage::Refused(RejectReason::ShutDown);
        } else if self.free_places() > held && self.shortfall(task) == 0 && !is_behind_weight {
            self.admit(task, held);
        } else {
            self.tasks[task].stage = match (front, self.settings.reject) {
                (Front::TrySubmit, _) | (_, Reject::Abort) => {
                    Stage::Refused(RejectReason::Saturated)
                }
                (_, Reject::Discard) => Stage::Discarded,
                (_, Reject::DiscardOldest) => self.evict_for(task),
                (Front::Submit, Reject::CallerRuns) if terms.key.is_none() => {
                    Stage::Completed { was_asked_to_stop: false, has_failed: false }
                }
                _ => Stage::WaitingForRoom,
            };
        }
        self.settle();
    }

    fn admit(&mut self, task: usize, held: usize) {
        if self.is_key_held(task) {
            self.park(task);
        } else if self.wants_thread(self.unfinished() + held) || self.is_crowded_by_keys(held) {
            self.threads += 1;
            self.tasks[task].stage = Stage::Running;
        } else {
            self.enqueue(task);
        }
    }

    /// Tasks that wait for their keys fill the queue too.
    fn is_crowded_by_keys(&self, held: usize) -> bool {
        self.unfinished() >= self.threads
            && self.wants_thread(self.unfinished() + held + self.parked.len())
    }

    fn is_key_held(&self, task: usize) -> bool {
        let key = self.terms(task).key;
        let has_key = |other: &Task| {
            other.terms.key == key && matches!(other.stage, Stage::Queued | Stage::Running)
        };
        key.is_some() && self.tasks.iter().any(has_key)
    }

    fn park(&mut self, task: usize) {
        self.tasks[task].stage = Stage::Queued;
        self.parked.push(task);
    }

    /// Tasks that wait for their keys count towards `max` and the bound together.
    fn free_places(&self) -> usize {
        let Some(bound) = self.settings.bound else { return usize::MAX };
        let new_threads = self.settings.max.saturating_sub(self.threads);
        let places = (self.threads + bound).saturating_sub(self.unfinished()) + new_threads;
        places.saturating_sub(self.parked.len())
    }

    /// How much weight must be freed for this task. One that is heavier than the bound needs all of it.
    fn shortfall(&self, task: usize) -> u64 {
        match (self.terms(task).weight, self.settings.max_weight) {
            (0, _) | (_, None) => 0,
            (weight, Some(bound)) => self.weight().saturating_sub(bound.saturating_sub(weight)),
        }
    }

    pub(super) fn wants_thread(&self, unfinished: usize) -> bool {
        let Settings { core, max, grow, bound, .. } = self.settings;
        let is_pressed = match grow {
            Grow::Eager | Grow::Auto => unfinished >= self.threads,
            Grow::QueueFirst => bound.is_some_and(|bound| unfinished >= self.threads + bound),
        };
        self.threads < core.max(1) || (is_pressed && self.threads < max)
    }

    /// Drops one task for a place, or as many as it takes for weight. Returns where the newcomer is then.
    fn evict_for(&mut self, newcomer: usize) -> Stage {
        if self.shortfall(newcomer) == 0 {
            let Some(victim) = self.victim(&self.victims(newcomer)) else {
                return Stage::Discarded;
            };
            // It takes over the place, and so is ahead of the victim's successor.
            if self.queue.contains(&victim) {
                if self.is_key_held(newcomer) {
                    self.park(newcomer)
                } else {
                    self.enqueue(newcomer)
                }
                self.end(victim, Stage::Discarded);
                return Stage::Queued;
            }
            self.end(victim, Stage::Discarded);
        }
        while self.shortfall(newcomer) > 0 {
            let mut victims = self.victims(newcomer);
            victims.retain(|&task| self.terms(task).weight > 0);
            let weight = victims.iter().map(|&task| self.terms(task).weight).sum::<u64>();
            if weight < self.shortfall(newcomer) {
                return Stage::Discarded;
            }
            self.end(self.victim(&victims).unwrap(), Stage::Discarded);
        }
        self.admit(newcomer, 0);
        self.tasks[newcomer].stage
    }

    /// The first that is queued or the first that waits for its key: of the lower priority, or else the older.
    /// The pool knows the ages only of tasks that came once a key had met this policy.
    fn victim(&self, victims: &[usize]) -> Option<usize> {
        let first_of = |list: &[usize]| victims.iter().copied().find(|task| list.contains(task));
        let age = |task| self.ages_known_from.is_some_and(|first| task >= first).then_some(task);
        let firsts = first_of(&self.queue).into_iter().chain(first_of(&self.parked));
        firsts.min_by_key(|&task| (self.terms(task).priority, age(task)))
    }

    /// The waiting tasks of no higher priority: the queue from its
    /// lowest priority, and then those that wait for their keys.
    fn victims(&self, newcomer: usize) -> Vec<usize> {
        let mut victims = self.queue.clone();
        victims.sort_by_key(|&task| self.terms(task).priority);
        victims.extend(&self.parked);
        victims.retain(|&task| self.terms(task).priority <= self.terms(newcomer).priority);
        victims
    }
}
