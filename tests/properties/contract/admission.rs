//! What becomes of a task that is offered to the pool: its place, its weight, its key, and the policies.

use pooltask::{Grow, Reject, RejectReason};

use super::{Contract, Front, Order, Phase, Settings, Stage, Task, Terms};

/// What keeps a task out of the pool.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lack {
    /// An earlier task of its key is in the line.
    Turn,
    RoomAmongHeld,
    Weight,
    Place,
}

/// How many tasks may be unfinished, and how many of those may be held.
#[derive(Clone, Copy)]
struct Room {
    places: usize,
    held: usize,
}

impl Contract {
    pub fn submit(&mut self, front: Front, mut terms: Terms) {
        if self.order == Order::Fifo {
            terms.priority = 0;
        }
        let task = self.tasks.len();
        self.tasks.push(Task { stage: Stage::WaitingForRoom, terms, is_asked_to_stop: false });
        match self.lack_in_line(task) {
            None if self.phase == Phase::Running => self.admit(task),
            _ => self.turn_away(task, front),
        }
        self.settle();
    }

    /// Takes the first task that can leave the line out of it, and returns that task.
    pub fn serve_line(&mut self) -> Option<usize> {
        for task in self.all_at(Stage::WaitingForRoom) {
            match self.lack_in_line(task) {
                None if self.phase == Phase::Running => self.hold_or_enqueue(task),
                _ => self.turn_away(task, Front::Future),
            }
            if self.tasks[task].stage != Stage::WaitingForRoom {
                self.settle();
                return Some(task);
            }
        }
        None
    }

    /// Applies the policy to a task that has no room.
    fn turn_away(&mut self, task: usize, front: Front) {
        self.tasks[task].stage = match (front, self.settings.reject) {
            _ if self.phase != Phase::Running => Stage::Refused(RejectReason::ShutDown),
            (Front::TrySubmit, _) | (_, Reject::Abort) => Stage::Refused(RejectReason::Saturated),
            (_, Reject::Discard) => Stage::Discarded,
            (_, Reject::DiscardOldest) => self.evict_for(task),
            (Front::Submit, Reject::CallerRuns) if self.terms(task).key.is_none() => {
                Stage::Completed { was_asked_to_stop: false, has_failed: false }
            }
            _ => Stage::WaitingForRoom,
        };
    }

    /// A newcomer that calls for a thread is that thread's first task.
    fn admit(&mut self, task: usize) {
        let wants_thread =
            self.is_below_core() || self.needs_thread(self.places() + 1, self.runnable() + 1);
        if wants_thread && !self.would_be_held(task) {
            self.threads += 1;
            self.tasks[task].stage = Stage::Running;
        } else {
            self.hold_or_enqueue(task);
        }
    }

    fn hold_or_enqueue(&mut self, task: usize) {
        if self.would_be_held(task) {
            self.tasks[task].stage = Stage::Queued;
            self.held.push(task);
        } else {
            self.enqueue(task);
        }
    }

    fn would_be_held(&self, task: usize) -> bool {
        let key = self.terms(task).key;
        let has_key = |other: &Task| {
            other.terms.key == key && matches!(other.stage, Stage::Queued | Stage::Running)
        };
        key.is_some() && self.tasks.iter().any(has_key)
    }

    fn room(&self) -> Room {
        let held = self.settings.bound.unwrap_or(usize::MAX);
        Room { places: held.saturating_add(self.threads.max(self.settings.max)), held }
    }

    /// A task passes no earlier one of its key, and takes no weight that an earlier one waits for.
    fn lack_in_line(&self, task: usize) -> Option<Lack> {
        let (mut keys_ahead, mut is_weight_awaited) = (Vec::new(), false);
        let mut lack_of = |waiter| {
            let Terms { key, weight, .. } = self.terms(waiter);
            let lack = if key.is_some() && keys_ahead.contains(&key) {
                Some(Lack::Turn)
            } else if weight > 0 && is_weight_awaited {
                Some(Lack::Weight)
            } else {
                self.lack(waiter, self.room())
            };
            keys_ahead.push(key);
            is_weight_awaited |= lack == Some(Lack::Weight);
            lack
        };
        let line = self.all_at(Stage::WaitingForRoom);
        line.into_iter().take_while(|&ahead| ahead < task).for_each(|ahead| _ = lack_of(ahead));
        lack_of(task)
    }

    fn lack(&self, task: usize, room: Room) -> Option<Lack> {
        if self.would_be_held(task) && self.held.len() >= room.held {
            Some(Lack::RoomAmongHeld)
        } else if self.shortfall(task) > 0 {
            Some(Lack::Weight)
        } else {
            (self.places() >= room.places).then_some(Lack::Place)
        }
    }

    /// How much weight must be freed for this task. One that is heavier than the bound needs all of it.
    fn shortfall(&self, task: usize) -> u64 {
        match (self.terms(task).weight, self.settings.max_weight) {
            (0, _) | (_, None) => 0,
            (weight, Some(bound)) => self.weight().saturating_sub(bound.saturating_sub(weight)),
        }
    }

    fn is_below_core(&self) -> bool {
        self.threads < self.settings.core.max(1)
    }

    /// Held tasks fill the queue, but only a runnable task calls for a thread.
    pub(super) fn needs_thread(&self, places: usize, runnable: usize) -> bool {
        let Settings { max, grow, bound, .. } = self.settings;
        let is_queue_full = bound.is_some_and(|bound| places > self.threads + bound);
        runnable > self.threads
            && self.threads < max
            && (self.is_below_core() || grow != Grow::QueueFirst || is_queue_full)
    }

    /// Drops tasks until the newcomer fits, and returns where the newcomer is then.
    fn evict_for(&mut self, newcomer: usize) -> Stage {
        let mut room = self.room();
        while let Some(lack) = self.lack(newcomer, room) {
            let Some(victim) = self.victim(newcomer, lack) else { return Stage::Discarded };
            // It takes over the victim's room, even where a lowered bound has left too many tasks.
            let Room { places, held } = self.room();
            room = Room { places: places.max(self.places()), held: held.max(self.held.len()) };
            self.end(victim, Stage::Discarded);
        }
        self.admit(newcomer);
        self.tasks[newcomer].stage
    }

    /// The first that helps and is of no higher priority: in the queue from its lowest priority, and then among the
    /// held tasks of the newcomer's key.
    fn victim(&self, newcomer: usize, lack: Lack) -> Option<usize> {
        let Terms { key, priority, .. } = self.terms(newcomer);
        let mut victims = if lack == Lack::RoomAmongHeld { Vec::new() } else { self.queue.clone() };
        victims.sort_by_key(|&task| self.terms(task).priority);
        victims.extend(self.held.iter().filter(|&&task| self.terms(task).key == key));
        victims.retain(|&task| self.terms(task).priority <= priority);
        if lack == Lack::Weight {
            victims.retain(|&task| self.terms(task).weight > 0);
            let weight = victims.iter().map(|&task| self.terms(task).weight).sum::<u64>();
            return victims.first().copied().filter(|_| weight >= self.shortfall(newcomer));
        }
        victims.first().copied()
    }
}
