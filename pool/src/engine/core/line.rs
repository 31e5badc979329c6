//! Moving jobs into the line, and out of it: into the pool, or back to their submitters.

use std::ops::{Deref, DerefMut};

use crate::engine::Engine;
use crate::engine::capacity::{Bounds, Lack, Phase, Pin};
use crate::engine::line::{Entries, Entry, List, Origin, Position};
use crate::engine::wait::Topic;
use crate::raw::cell::Home;
use crate::stats::Event;
use crate::sync::{Moment, MutexGuard};
use crate::task::{Job, TaskRef};

/// The line, locked. What needs user code, such as wakers and new threads, follows when this is dropped.
pub(crate) struct LockedLine<'a> {
    engine: &'a Engine,
    /// `None` once the drop has unlocked the line.
    entries: Option<MutexGuard<'a, Entries>>,
    /// Whether the line pins the pool, as it does while it has jobs that the pool has accepted.
    is_pinned: bool,
    /// The entry whose future the current thread is polling.
    polled: Option<usize>,
    /// The entries whose submitters have news.
    to_wake: Vec<usize>,
    has_admitted: bool,
    review_by: Moment,
}

impl Engine {
    pub(crate) fn lock_line(&self) -> LockedLine<'_> {
        let entries = self.line.lock();
        LockedLine {
            engine: self,
            is_pinned: entries.has_accepted(),
            entries: Some(entries),
            polled: None,
            to_wake: Vec::new(),
            has_admitted: false,
            review_by: Moment::NEVER,
        }
    }

    /// Whoever frees room calls this afterwards.
    #[inline(always)]
    pub(crate) fn announce_room(&self) {
        if self.line.is_occupied() {
            LockedLine::admit_to(self);
        }
    }

    /// Takes in a batch's item, whose home is `Home::Outside`, whatever `reject` says. Gives it back if the pool has stopped.
    pub(crate) fn accept(&self, task: TaskRef, priority: i32) -> Result<(), TaskRef> {
        let since = task.submitted().unwrap_or_else(Moment::now);
        let entry = Entry {
            task,
            priority,
            origin: Origin::Batch,
            since,
            phase: Phase::Shutdown,
            is_own: false,
        };
        let mut line = self.lock_line();
        line.enter(entry)?;
        self.record(Event::Offered(1));
        line.admit_what_fits();
        Ok(())
    }
}

impl LockedLine<'_> {
    #[inline(never)]
    fn admit_to(engine: &Engine) {
        engine.lock_line().admit_what_fits();
    }

    /// Adds a job, or gives it back if it has been claimed, or the pool is past the entry's phase. The caller then
    /// admits what fits.
    pub(crate) fn enter(&mut self, mut entry: Entry) -> Result<(), TaskRef> {
        let Engine { capacity, spec, workers, .. } = self.engine;
        // Pinned before the phase is read, so that a pool which takes the job cannot terminate without it.
        if entry.origin.is_accepted() && !std::mem::replace(&mut self.is_pinned, true) {
            capacity.pin(Pin::Other);
        }
        let from = entry.task.home();
        if workers.phase_once_pinned(capacity) > entry.phase
            || !entry.task.relocate(from, Home::Line)
        {
            return Err(entry.task);
        }
        if entry.origin.is_accepted() {
            self.review_by = self.review_by.min(spec.expiry(|| Some(entry.since)));
        }
        self.push(entry);
        Ok(())
    }

    /// Lets the job of the future that is being polled be admitted.
    pub(crate) fn poll(&mut self, task: &TaskRef) {
        self.polled = Some(task.id());
        self.answer(task.id());
    }

    /// Admits jobs in order, for as long as any fits.
    pub(crate) fn admit_what_fits(&mut self) {
        let (engine, next_lapse) = (self.engine, self.next_lapse());
        if next_lapse.has_passed() {
            self.end_offers(Moment::now());
        }
        engine.line.publish(self);
        let lacking = [Lack::Place, Lack::Weight, Lack::Held].map(List::Lacking);
        let mut open = [Some(lacking[0]), Some(lacking[1]), Some(lacking[2]), Some(List::Own)];
        while let Some(position) = self.first_of(open.into_iter().flatten()) {
            match self.try_entry(position) {
                Ok(()) => {}
                Err(Lack::Phase) => break,
                Err(Lack::Place) if self.get(position.id).is_some_and(|entry| entry.is_own) => {
                    break;
                }
                Err(Lack::Place) => open = [None, None, None, Some(List::Own)],
                Err(lack) => {
                    self.relist(position.id, Some(List::Lacking(lack)));
                    open = open.map(|list| list.filter(|&list| list != List::Lacking(lack)));
                }
            }
        }
    }

    fn try_entry(&mut self, position: Position) -> Result<(), Lack> {
        let (engine, entry) = (self.engine, self.get(position.id).expect("it is listed"));
        self.check(position, entry.terms())?;
        let mut bounds = engine.bounds(engine.spec.limits(), entry.phase);
        bounds.places = bounds.places.saturating_sub(self.offered_places());
        if entry.is_own {
            bounds.places = bounds.places.max(engine.capacity.own_places());
        }
        if self.may_admit(entry) {
            return self.admit(position.id, bounds);
        }
        engine.capacity.check(engine.cost_of(entry.terms()), bounds)?;
        self.offer(position.id);
        self.to_wake.push(position.id);
        Ok(())
    }

    fn may_admit(&self, entry: &Entry) -> bool {
        entry.origin != Origin::PolledSubmitter || self.polled == Some(entry.task.id())
    }

    fn admit(&mut self, id: usize, bounds: Bounds) -> Result<(), Lack> {
        let engine = self.engine;
        let entry = self.get(id).expect("it is listed");
        // Counted first, and taken back on failure, so that `submitted` is never too high.
        let record = |event| entry.origin.is_accepted().then(|| engine.record(event));
        record(Event::Readmitted);
        let permit = engine
            .acquire(entry.terms(), |_| bounds)
            .inspect_err(|_| _ = record(Event::Offered(1)))?;
        let Entry { task, priority, since, .. } = self.remove(id).expect("it is listed");
        permit.place(|| Job::Cell(task), priority, Home::Line);
        self.to_wake.push(id);
        self.review_by = self.review_by.min(engine.spec.expiry(|| Some(since)));
        self.has_admitted = true;
        Ok(())
    }

    /// Admits a job that would otherwise deadlock, after the earlier jobs of its key.
    pub(crate) fn admit_past_bounds(&mut self, task: &TaskRef) {
        let (engine, Some(entry)) = (self.engine, self.get(task.id())) else { return };
        let (is_own, of_key) =
            (entry.is_own, entry.terms().key.into_iter().flat_map(|key| self.of_key(key)));
        let earlier =
            Vec::from_iter(of_key.map(|position| position.id).take_while(|&id| id != task.id()));
        for id in earlier.into_iter().chain([task.id()]) {
            if let Some(entry) = self.get(id).filter(|entry| self.may_admit(entry)) {
                let _ = self.admit(id, engine.bounds(engine.spec.limits(), entry.phase).lifted());
            }
        }
        let load = engine.capacity.load();
        if is_own && load.places > engine.spec.limits().places(load.ctl.threads()) {
            engine.capacity.double_own_queue(load);
        }
        self.admit_what_fits();
    }

    /// Takes a job out, so that it can be claimed. The caller then admits what fits.
    pub(crate) fn withdraw(&mut self, id: usize) -> Option<Entry> {
        let mut entry = self.remove(id)?;
        entry.task.relocate(Home::Line, Home::Outside);
        self.to_wake.push(id);
        Some(entry)
    }

    /// Has every submitter look at the pool's settings again.
    pub(super) fn wake_submitters(&mut self) {
        self.to_wake = self.select(|entry| !entry.origin.is_accepted());
    }

    fn end_offers(&mut self, now: Moment) {
        let called = self.end_lapsed_offers(now);
        self.to_wake.extend(called);
    }
}

impl Drop for LockedLine<'_> {
    fn drop(&mut self) {
        let (engine, entries) = (self.engine, self.entries.take().expect("it is dropped once"));
        engine.line.publish(&entries);
        let (next_lapse, unpins) =
            (entries.next_lapse(), self.is_pinned && !entries.has_accepted());
        drop(entries);

        if engine.waiters.is_occupied() {
            self.to_wake
                .iter()
                .for_each(|&id| engine.callbacks.wake(engine.waiters.take(Topic::Line(id))));
        }
        if self.has_admitted {
            engine.ensure_workers();
        }
        if unpins {
            engine.unpin(Pin::Other);
        }
        if !engine.clock.review_by(self.review_by.min(next_lapse)) && next_lapse != Moment::NEVER {
            // With no timer, no future can be given time to come.
            let mut line = engine.lock_line();
            while line.next_lapse() != Moment::NEVER {
                line.end_offers(Moment::NEVER);
                line.admit_what_fits();
            }
        }
    }
}

impl Deref for LockedLine<'_> {
    type Target = Entries;

    fn deref(&self) -> &Entries {
        self.entries.as_ref().expect("it is locked until it is dropped")
    }
}

impl DerefMut for LockedLine<'_> {
    fn deref_mut(&mut self) -> &mut Entries {
        self.entries.as_mut().expect("it is locked until it is dropped")
    }
}
