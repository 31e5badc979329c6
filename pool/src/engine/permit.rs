//! An admission, and putting its task where it belongs.

use super::Engine;
use super::ctl::Ctl;
use super::remove::Held;
use super::spawn::NewWorker;
use crate::raw::cell::Purpose;
use crate::raw::ring::Vacancy;
use crate::task::{Job, OrderKey, Terms};

/// The pool waits for its job, so its holder runs no user code until it has filled it.
#[must_use]
pub(crate) struct Permit<'a> {
    pub(super) engine: &'a Engine,
    pub(super) place: Place<'a>,
    /// The job's. Its weight has been counted.
    pub(super) terms: Terms,
}

pub(super) enum Place<'a> {
    /// With the control word as the admission left it.
    Queue(Ctl, Option<Vacancy<'a, Job>>),
    Thread(Box<NewWorker>),
    /// Its thread waits for an exiting one to go. Any worker may take it meanwhile.
    DeferredThread,
}

impl Permit<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn fill(self, job: impl FnOnce() -> Job, priority: i32) {
        match self.terms.key {
            None => self.deliver(job, priority),
            Some(key) => self.deliver_or_park(key, job(), priority),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn deliver(self, job: impl FnOnce() -> Job, priority: i32) {
        let Engine { queue, workers, state, .. } = self.engine;
        match self.place {
            Place::Queue(ctl, slot) => {
                queue.push(slot, job, priority);
                workers.wake_for(state, ctl);
            }
            Place::Thread(worker) => worker.begin_with(queue.claim(job(), Purpose::Run)),
            Place::DeferredThread => queue.push_front(job()),
        }
    }

    #[inline(never)]
    fn deliver_or_park(self, key: OrderKey, job: Job, priority: i32) {
        let (engine, Job::Cell(task)) = (self.engine, job) else {
            unreachable!("terms are in a cell")
        };
        let mut lanes = engine.lanes.entrance(key);
        if let Some(head) = lanes.enter(task, priority) {
            drop(lanes);
            return self.deliver(|| Job::Cell(head), priority);
        }
        engine.state.park();
        drop(lanes);
        self.vacate();
        // The line may have found the task counted twice.
        engine.announce_room();
    }

    /// Lets later jobs pass this one, so that its holder may take a lock before filling it.
    pub(crate) fn release_slot(&mut self) {
        if let Place::Queue(_, slot) = &mut self.place
            && let Some(slot) = slot.take()
        {
            self.engine.queue.skip(slot);
        }
    }

    fn vacate(mut self) {
        self.release_slot();
        if let Place::Thread(worker) = self.place {
            worker.begin_with(None);
        }
    }

    /// For a task that has gone since it was admitted.
    pub(crate) fn give_back(self) {
        let Self { engine, terms, .. } = self;
        self.vacate();
        engine.weights.release(terms.weight);
        engine.release(1, Held::Place);
    }
}

impl Engine {
    /// For a job that takes over the place of one that has left the queue.
    pub(super) fn kept_place(&self) -> Permit<'_> {
        Permit { engine: self, place: Place::Queue(self.state.ctl(), None), terms: Terms::NONE }
    }
}
