//! Letting a task in, and putting its job at the gate, in the queue or on a new thread.

use std::io;

use super::threads::NewWorker;
use crate::engine::Engine;
use crate::engine::capacity::{Bounds, Cost, Ctl, Lack, Limits, Load, Phase};
use crate::engine::gate::{Class, Counts, Held, Hold, LockedKey};
use crate::raw::cell::{Home, Purpose};
use crate::raw::ring::Vacancy;
use crate::sync::{Moment, SpinLockGuard};
use crate::task::{Job, Terms, TypePath};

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
    pub(crate) type_path: TypePath,
    /// The limits that were in force with the policy that `patience` comes from.
    pub(crate) limits: Limits,
    pub(crate) patience: Patience,
}

/// A task's admission, before its job has been handed over. Until then the later jobs cannot be
/// queued and the key's lane stays locked, so whoever has a permit runs no user code.
#[must_use]
pub(crate) struct Permit<'a> {
    engine: &'a Engine,
    /// The control word as the admission left it.
    ctl: Ctl,
    slot: Vacancy<'a, Job>,
    route: Route<'a>,
    /// Whether the task may call for a new thread, or for the timer's.
    may_grow: bool,
    /// The thread that was started for the task.
    new_worker: Option<NewWorker<'a>>,
}

/// Where a task would go, with the parts of the gate that it passes locked.
pub(super) struct Route<'a> {
    key: Option<LockedKey<'a>>,
    class: Option<(Class, SpinLockGuard<'a, Counts>)>,
    /// `Home::Queue`, unless the gate holds the task.
    home: Home,
    weight: u64,
}

impl<'a> Route<'a> {
    #[inline(always)]
    pub(super) fn new(engine: &'a Engine, terms: Terms, type_path: Option<TypePath>) -> Self {
        let mut key = terms.key.map(|key| engine.gate.lock_ahead(key));
        let class = type_path.and_then(|path| engine.throttle.tracked_class(path));
        let class = class.map(|class| (class, engine.throttle.lock()));
        // Once a limit is lifted, newcomers go uncounted, so that a busy class stops being tracked.
        let class = class.filter(|(class, counts)| counts.is_limited(*class));
        let home = if key.as_mut().is_some_and(|key| key.lane().is_some()) {
            Home::Gate
        } else if class.as_ref().is_some_and(|(class, counts)| !counts.has_turn(*class)) {
            Home::Throttle
        } else {
            Home::Queue
        };
        Self { key, class, home, weight: terms.weight }
    }

    #[inline(always)]
    pub(super) fn is_held(&self) -> bool {
        self.home != Home::Queue
    }

    /// Checks the bounds of the task's key and type, and gives what the task needs of the pool.
    #[inline(always)]
    fn check_own_bounds(&mut self, engine: &Engine, bounds: Bounds) -> Result<Cost, Lack> {
        let cost = Cost { weight: self.weight, is_held: self.is_held() };
        let key = self.key.as_mut().filter(|_| bounds.per_key < usize::MAX);
        if key.and_then(LockedKey::lane).is_some_and(|lane| lane.has_at_least(bounds.per_key)) {
            return Err(Lack::Key);
        }
        let Some((class, counts)) = &self.class else { return Ok(cost) };
        let queued = || engine.queued(engine.capacity.load());
        let is_full =
            bounds.type_queue.is_some_and(|kept| counts.is_queue_full(*class, kept, queued));
        if is_full && (cost.is_held || !has_free_thread(engine)) {
            return Err(Lack::TypeQueue(*class));
        }
        Ok(cost)
    }

    /// Turns `Lack::Held` into `Lack::Throttled` if the throttle, and not a key, would hold the
    /// task.
    #[inline(always)]
    fn lack(&self, lack: Lack) -> Lack {
        match (lack, self.home, &self.class) {
            (Lack::Held, Home::Throttle, Some((class, _))) => Lack::Throttled(*class),
            _ => lack,
        }
    }

    /// Whether the task would be admitted just now.
    pub(super) fn check(&mut self, engine: &Engine, bounds: Bounds) -> Result<(), Lack> {
        (engine.phase() <= bounds.phase).then_some(()).ok_or(Lack::Phase)?;
        let cost = self.check_own_bounds(engine, bounds)?;
        engine.capacity.check(cost, bounds).map_err(|it| self.lack(it))
    }

    #[inline(always)]
    pub(super) fn acquire(
        mut self,
        engine: &'a Engine,
        bounds: Bounds,
    ) -> Result<Permit<'a>, Lack> {
        let cost = self.check_own_bounds(engine, bounds)?;
        let (ctl, slot) = engine.capacity.try_acquire(cost, bounds).map_err(|it| self.lack(it))?;
        let may_grow = self.home == Home::Throttle;
        Ok(Permit { engine, ctl, slot, route: self, may_grow, new_worker: None })
    }
}

/// Whether one more runnable task would get a thread at once.
fn has_free_thread(engine: &Engine) -> bool {
    let (Load { ctl, places, work, .. }, limits) = (engine.capacity.load(), engine.growth_limits());
    work < engine.workers.usable(ctl) as u64
        || limits.needs_thread(ctl.threads(), places + 1, work + 1)
}

impl Permit<'_> {
    /// Hands over the job of a task that was `submitted` then, and sees that it has a thread, or
    /// expires on time.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn fill(self, job: impl FnOnce() -> Job, priority: i32, submitted: Option<Moment>) {
        let (engine, may_grow) = (self.engine, self.may_grow);
        match self.route {
            Route { key: None, class: None, .. } => self.place_runnable(job, priority),
            _ => self.place_cell(job(), priority, Home::Queue),
        }
        if may_grow {
            engine.ensure_workers();
        }
        if submitted.is_some() {
            engine.clock.review_by(engine.spec.half_life(submitted));
        }
    }

    /// Moves a job from its home to the gate, or else makes it runnable. This runs no user code.
    #[inline(never)]
    pub(super) fn place_cell(mut self, job: Job, priority: i32, from: Home) {
        let (mut task, home, key) = (job.into_cell(), self.route.home, self.route.key.take());
        if let Some((class, mut counts)) = self.route.class.take() {
            match home {
                Home::Throttle => counts.hold(class, &task, priority, Hold::Last),
                _ => counts.relocate(class, &task, home),
            };
            // The task goes through the queue even if a thread was started for it, since the limits
            // are checked as a worker takes a task from there.
            self.new_worker = None;
        } else {
            task.relocate(from, home);
        }
        match key {
            Some(mut key) if home == Home::Gate => {
                key.hold(Held { task, priority, serial: self.ctl.unfinished(0) });
                drop(key);
                return self.engine.queue.skip(self.slot);
            }
            Some(mut key) => key.open(task.duplicate()),
            None => {}
        }
        match home {
            Home::Queue => self.place_runnable(|| Job::Cell(task), priority),
            _ => self.engine.queue.skip(self.slot),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn place_runnable(self, job: impl FnOnce() -> Job, priority: i32) {
        let Engine { queue, workers, capacity, .. } = self.engine;
        if let Some(worker) = self.new_worker {
            queue.skip(self.slot);
            return worker.begin_with(job().claim(Purpose::Run).expect("a new job is unclaimed"));
        }
        queue.push(self.slot, job, priority);
        workers.wake_for(capacity, self.ctl);
    }
}

impl Engine {
    /// The steady state: a running pool that has room, nobody in line, and no need of another
    /// thread. A caller that has seen the throttle inactive gives no `type_path`, so the throttle's
    /// code is compiled out.
    #[inline(always)]
    pub(crate) fn admit_at_once(
        &self,
        terms: Terms,
        type_path: Option<TypePath>,
    ) -> Option<Permit<'_>> {
        if self.line.is_occupied() {
            return None;
        }
        let (limits, threads) = (self.growth_limits(), self.capacity.ctl().threads());
        let route = Route::new(self, terms, type_path);
        let bounds = Bounds {
            places: match route.is_held() {
                true => threads as u64 + limits.bound(),
                false => limits.places_without_growth(threads, || self.capacity.engaged()),
            },
            held: limits.bound(),
            weight: if terms.weight > 0 { self.spec.max_weight() } else { 0 },
            per_key: if terms.key.is_some() { self.spec.max_per_key() } else { 0 },
            type_queue: Some(0),
            phase: Phase::Running,
            threads,
        };
        route.acquire(self, bounds).ok()
    }

    /// Admits a newcomer in any state of the pool.
    pub(crate) fn admit(&self, newcomer: Newcomer) -> Result<Permit<'_>, Refusal> {
        self.admit_within(newcomer, self.bounds_for(newcomer)?)
    }

    /// The pool's bounds, less the room that the line waits for.
    pub(super) fn bounds_for(&self, newcomer: Newcomer) -> Result<Bounds, Lack> {
        let Newcomer { terms, limits, patience, .. } = newcomer;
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

    /// As in Java, a task that calls for a thread is that thread's first. The thread is started
    /// before the task is admitted, so a refusal leaves nothing to undo.
    pub(super) fn admit_within(
        &self,
        newcomer: Newcomer,
        bounds: Bounds,
    ) -> Result<Permit<'_>, Refusal> {
        let Newcomer { terms, type_path, patience, .. } = newcomer;
        let mut route = Route::new(self, terms, Some(type_path));
        route.check(self, bounds)?;
        let is_held = route.is_held();
        drop(route);
        let new_worker = if is_held { None } else { NewWorker::for_newcomer(self, patience)? };
        let permit = Route::new(self, terms, Some(type_path)).acquire(self, bounds);
        // A failure may have held weight for a moment, which the line must not miss.
        Ok(Permit { may_grow: true, new_worker, ..permit.inspect_err(|_| self.announce_room())? })
    }

    pub(super) fn bounds(&self, limits: Limits, phase: Phase) -> Bounds {
        let places = limits.places(self.capacity.ctl().threads());
        Bounds {
            places,
            held: limits.bound(),
            weight: self.spec.max_weight(),
            per_key: self.spec.max_per_key(),
            type_queue: Some(0),
            phase,
            threads: 0,
        }
    }

    /// Whether a task of this cost would find no room just now. Room that the line waits for is not
    /// free.
    pub(crate) fn is_saturated(&self, cost: Cost) -> bool {
        let (terms, limits) = (Terms { weight: cost.weight, ..Terms::NONE }, self.spec.limits());
        let bounds =
            self.bounds_for(Newcomer { terms, type_path: || "", limits, patience: Patience::None });
        let room = bounds.and_then(|bounds| self.capacity.check(cost, bounds));
        room.is_err_and(|lack| lack != Lack::Phase)
    }

    /// Whether the phase lets the current thread submit.
    #[inline]
    pub(crate) fn accepts_tasks(&self) -> bool {
        let phase = self.phase();
        phase == Phase::Running || phase <= self.last_phase()
    }

    /// The last phase in which the current thread may submit. A drain waits for what its own tasks
    /// submit.
    pub(crate) fn last_phase(&self) -> Phase {
        let is_inside = self.id.is_called_from_inside(self.has_left_set.get().is_some());
        if is_inside { Phase::Draining } else { Phase::Running }
    }
}
