//! Letting a task in, and putting its job at the gate, in the queue or on a new thread.

use std::io;

use super::run::InlineRun;
use super::threads::NewWorker;
use crate::engine::Engine;
use crate::engine::capacity::{Bounds, Cost, Ctl, Lack, Limits, Phase};
use crate::engine::gate::{Held, LockedKey};
use crate::raw::cell::{Home, Purpose};
use crate::raw::ring::Vacancy;
use crate::sync::Moment;
use crate::task::{Job, Terms};

/// Why a task was not admitted.
#[derive(Debug)]
pub(crate) enum Refusal {
    Saturated(Lack),
    ShutDown,
    SpawnFailed(io::Error),
}

impl From<Lack> for Refusal {
    fn from(lack: Lack) -> Self {
        if lack == Lack::Phase { Self::ShutDown } else { Self::Saturated(lack) }
    }
}

/// What a submitter would do if its task found no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// Give the task up, or run it.
    None,
    /// Wait in the line.
    Waits,
    /// It can neither give up nor wait, so its task goes past the bounds.
    PassesBounds,
}

/// A task that the current thread submits.
#[derive(Clone, Copy)]
pub(crate) struct Newcomer {
    pub(crate) terms: Terms,
    /// The limits that were in force with the policy that `patience` comes from.
    pub(crate) limits: Limits,
    pub(crate) patience: Patience,
}

/// An admission. Later jobs, and its key's lane, wait for its job, so the holder runs no user code until it has
/// filled the permit.
#[must_use]
pub(crate) struct Permit<'a> {
    engine: &'a Engine,
    /// The control word as the admission left it.
    ctl: Ctl,
    slot: Vacancy<'a, Job>,
    key: Option<LockedKey<'a>>,
    is_held: bool,
    growth: Growth<'a>,
}

/// Whether an admission calls for a thread.
enum Growth<'a> {
    No,
    Maybe,
    /// This thread was started for the task.
    Started(NewWorker<'a>),
}

impl Permit<'_> {
    /// Hands over the job of a task that was `submitted` then, and sees that it has a thread, or expires on time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn fill(self, job: impl FnOnce() -> Job, priority: i32, submitted: Option<Moment>) {
        let (engine, may_grow) = (self.engine, !matches!(self.growth, Growth::No));
        match self.key {
            None => self.place_runnable(job, priority),
            Some(_) => self.place_cell(job(), priority, Home::Queue),
        }
        if may_grow {
            engine.ensure_workers();
        }
        if submitted.is_some() {
            engine.clock.review_by(engine.spec.expiry(|| submitted));
        }
    }

    /// Moves a job from its home to the gate, or else makes it runnable. This runs no user code.
    #[inline(never)]
    pub(super) fn place_cell(mut self, job: Job, priority: i32, from: Home) {
        let Job::Cell(mut task) = job else { unreachable!("it has a key, or was in the line") };
        task.relocate(from, if self.is_held { Home::Gate } else { Home::Queue });
        match self.key.take() {
            Some(mut key) if self.is_held => {
                key.hold(Held { task, priority, serial: self.ctl.unfinished(0) });
                drop(key);
                return self.engine.queue.skip(self.slot);
            }
            Some(mut key) => key.open(task.duplicate()),
            None => {}
        }
        self.place_runnable(|| Job::Cell(task), priority);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn place_runnable(self, job: impl FnOnce() -> Job, priority: i32) {
        let Engine { queue, workers, capacity, .. } = self.engine;
        if let Growth::Started(worker) = self.growth {
            queue.skip(self.slot);
            return worker.begin_with(job().claim(Purpose::Run));
        }
        queue.push(self.slot, job, priority);
        workers.wake_for(capacity, self.ctl);
    }
}

impl Engine {
    /// The steady state: a running pool that has room, nobody in line, and no need of another thread.
    #[inline(always)]
    pub(crate) fn admit_at_once(&self, terms: Terms) -> Option<Permit<'_>> {
        let (limits, threads) = (self.spec.limits(), self.capacity.ctl().threads());
        let bounds = |is_held| Bounds {
            places: match is_held {
                true => threads as u64 + limits.bound(),
                false => limits.places_without_growth(threads, || self.capacity.engaged()),
            },
            held: limits.bound(),
            weight: if terms.weight > 0 { self.spec.max_weight() } else { 0 },
            phase: Phase::Running,
            threads,
        };
        if self.line.is_occupied() { None } else { self.acquire(terms, bounds).ok() }
    }

    /// Takes room within the `bounds`, which may depend on whether the task would be held.
    #[inline(always)]
    pub(super) fn acquire(
        &self,
        terms: Terms,
        bounds: impl FnOnce(bool) -> Bounds,
    ) -> Result<Permit<'_>, Lack> {
        let mut key = terms.key.map(|key| self.gate.lock_ahead(key));
        let is_held = key.as_mut().is_some_and(|key| key.lane().is_some());
        let (ctl, slot) =
            self.capacity.try_acquire(Cost { weight: terms.weight, is_held }, bounds(is_held))?;
        Ok(Permit { engine: self, ctl, slot, key, is_held, growth: Growth::No })
    }

    /// Admits a newcomer in any state of the pool.
    pub(crate) fn admit(&self, newcomer: Newcomer) -> Result<Permit<'_>, Refusal> {
        self.admit_within(newcomer, self.bounds_for(newcomer)?)
    }

    /// The pool's bounds, less the room that the line waits for.
    pub(super) fn bounds_for(
        &self,
        Newcomer { terms, limits, patience }: Newcomer,
    ) -> Result<Bounds, Lack> {
        let mut bounds = self.bounds(limits, self.last_phase());
        if patience == Patience::PassesBounds {
            return Ok(bounds.lifted());
        }
        if self.line.is_occupied() && self.phase() <= bounds.phase {
            self.announce_room();
            bounds = self.line.lock().leave_room(terms, bounds)?;
        }
        if patience == Patience::Waits && self.id.owns_current_thread() {
            bounds.places = bounds.places.max(self.capacity.own_places());
        }
        Ok(bounds)
    }

    /// As in Java, a task that calls for a thread is that thread's first. The thread is started before the task is
    /// admitted, so a refusal leaves nothing to undo.
    pub(super) fn admit_within(
        &self,
        newcomer: Newcomer,
        bounds: Bounds,
    ) -> Result<Permit<'_>, Refusal> {
        let (Newcomer { terms, patience, .. }, cost) = (newcomer, self.cost_of(newcomer.terms));
        self.capacity.check(cost, bounds)?;
        let worker = if cost.is_held { None } else { NewWorker::for_newcomer(self, patience)? };
        let permit = self.acquire(terms, |_| bounds).inspect_err(|_| self.announce_room())?;
        Ok(Permit { growth: worker.map_or(Growth::Maybe, Growth::Started), ..permit })
    }

    /// Admits a task to run on the current thread.
    pub(crate) fn admit_inline(&self) -> Result<InlineRun<'_>, Refusal> {
        // Counted first: a shutdown sees this run, or this run sees the shutdown.
        let run = InlineRun::new(self);
        if self.accepts_tasks() { Ok(run) } else { Err(Refusal::ShutDown) }
    }

    /// What a task with these terms would cost just now.
    pub(super) fn cost_of(&self, terms: Terms) -> Cost {
        let is_held = terms.key.is_some_and(|key| self.gate.lock_ahead(key).lane().is_some());
        Cost { weight: terms.weight, is_held }
    }

    pub(super) fn bounds(&self, limits: Limits, phase: Phase) -> Bounds {
        let places = limits.places(self.capacity.ctl().threads());
        Bounds { places, held: limits.bound(), weight: self.spec.max_weight(), phase, threads: 0 }
    }

    /// Whether a task of this cost would find no room just now. Room that the line waits for is not free.
    pub(crate) fn is_saturated(&self, cost: Cost) -> bool {
        let (terms, limits) = (Terms { weight: cost.weight, ..Terms::NONE }, self.spec.limits());
        let bounds = self.bounds_for(Newcomer { terms, limits, patience: Patience::None });
        bounds
            .and_then(|bounds| self.capacity.check(cost, bounds))
            .is_err_and(|lack| lack != Lack::Phase)
    }

    /// Whether the phase lets the current thread submit.
    #[inline]
    pub(crate) fn accepts_tasks(&self) -> bool {
        let phase = self.phase();
        phase == Phase::Running || phase <= self.last_phase()
    }

    /// The last phase in which the current thread may submit. A drain waits for what its own tasks submit.
    pub(crate) fn last_phase(&self) -> Phase {
        let is_inside = self.id.is_called_from_inside(self.has_left_set.get().is_some());
        if is_inside { Phase::Draining } else { Phase::Running }
    }
}
