//! Moving jobs into the line, and out of it: into the pool, or back to their submitters.

use std::collections::BTreeSet;

use super::admit::Route;
use crate::engine::Engine;
use crate::engine::capacity::{Bounds, Lack, Phase, Pin};
use crate::engine::line::{Entries, Entry, List, Origin};
use crate::engine::wait::Topic;
use crate::raw::cell::Home;
use crate::stats::Event;
use crate::sync::Moment;
use crate::task::{Job, TaskRef};

/// The line while it is locked, and what must follow the unlock because it runs user code.
pub(crate) struct LineEdit<'a> {
    engine: &'a Engine,
    pub(super) entries: &'a mut Entries,
    /// Whether the line pins the pool, as it does while it has jobs that the pool has accepted.
    is_pinned: bool,
    /// The entry whose future the current thread is polling.
    polled: Option<usize>,
    /// The entries whose submitters have news.
    pub(super) to_wake: Vec<usize>,
    /// Since when the oldest job has waited, of those that this edit has accepted or admitted.
    oldest: Moment,
}

impl Engine {
    /// Calls `edit` under the line's lock, and then admits the jobs that fit.
    #[inline(never)]
    pub(crate) fn edit_line<R>(&self, edit: impl FnOnce(&mut LineEdit<'_>) -> R) -> R {
        let mut guard = self.line.lock();
        let (is_pinned, entries) = (guard.has_accepted(), &mut *guard);
        let (polled, to_wake, oldest) = (None, Vec::new(), Moment::NEVER);
        let mut line = LineEdit { engine: self, entries, is_pinned, polled, to_wake, oldest };
        let result = edit(&mut line);
        line.admit_what_fits();
        let LineEdit { is_pinned, to_wake, oldest, .. } = line;
        let (next_lapse, has_accepted) = (guard.next_lapse(), guard.has_accepted());
        drop(guard);

        // `waiters.is_occupied` is no shortcut here. A submitter registers and then reads its
        // task's home, which is not `SeqCst`, so only the waiters' lock orders the two sides.
        for id in to_wake {
            self.callbacks.wake(self.waiters.take(Topic::Line(id)));
        }
        if oldest != Moment::NEVER {
            self.ensure_workers();
            self.clock.review_by(self.spec.half_life(Some(oldest)));
        }
        if is_pinned && !has_accepted {
            self.unpin(Pin::Other);
        }
        if !self.clock.review_by(next_lapse) {
            end_offers_at_once(self);
        }
        result
    }

    /// Whoever frees room calls this afterwards.
    #[inline(always)]
    pub(crate) fn announce_room(&self) {
        if self.line.is_occupied() {
            self.edit_line(|_| ());
        }
    }

    /// Takes in a batch's item, whatever `reject` says. Its home is `Home::Outside`. A stopped pool
    /// gives it back.
    pub(crate) fn accept(&self, task: TaskRef, priority: i32) -> Result<(), TaskRef> {
        let entry = Entry::accepted(task, priority, Origin::Batch);
        self.edit_line(|line| line.enter(entry).map(|()| self.record(Event::Offered(1))))
    }
}

/// For when the system refuses the timer a thread, so that an offer would never lapse.
fn end_offers_at_once(engine: &Engine) {
    engine.edit_line(|line| line.to_wake = line.entries.end_lapsed_offers(Moment::NEVER));
}

impl LineEdit<'_> {
    /// Adds a job, or gives it back if it has been claimed, or the pool is past the entry's phase.
    pub(crate) fn enter(&mut self, mut entry: Entry) -> Result<(), TaskRef> {
        let (Engine { capacity, workers, .. }, from) = (self.engine, entry.task.home());
        if entry.origin.is_accepted() {
            self.oldest = self.oldest.min(entry.since);
            if !std::mem::replace(&mut self.is_pinned, true) {
                capacity.pin(Pin::Other);
            }
        }
        let is_welcome = workers.phase_once_pinned(capacity) <= entry.phase;
        if !is_welcome || !entry.task.relocate(from, Home::Line) {
            return Err(entry.task);
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Takes a job out, so that it can be claimed.
    pub(crate) fn withdraw(&mut self, id: usize) -> Option<Entry> {
        let mut entry = self.entries.remove(id)?;
        entry.task.relocate(Home::Line, Home::Outside);
        self.to_wake.push(id);
        Some(entry)
    }

    /// Takes out the jobs that `select` picks, in order.
    pub(super) fn withdraw_all(&mut self, select: impl Fn(&Entry) -> bool) -> Vec<TaskRef> {
        let ids = self.entries.select(select);
        ids.into_iter().filter_map(|id| Some(self.withdraw(id)?.task)).collect()
    }

    /// Lets the job of the future that is being polled be admitted.
    pub(crate) fn poll(&mut self, task: &TaskRef) {
        self.polled = Some(task.id());
        self.entries.answer(task.id());
        if self.engine.phase() == Phase::Draining {
            self.admit_if_paused(task.id());
        }
    }

    /// For a shutdown with a timeout: admits a job that is paused, or whose key has been handed
    /// back, so that the report takes it. It may never get room, and a running task may be waiting
    /// with it.
    pub(super) fn admit_if_paused(&mut self, id: usize) {
        let Engine { gate, throttle, .. } = self.engine;
        let Some(Entry { task, .. }) = self.entries.get(id) else { return };
        let is_closed = |key| gate.lock(key).lane().is_some_and(|lane| lane.is_closed);
        if task.terms().key.is_some_and(is_closed) || throttle.is_paused(task.type_path()) {
            self.admit_past_bounds(id);
        }
    }

    /// Admits a job that would otherwise deadlock, after the earlier jobs of its key.
    pub(crate) fn admit_past_bounds(&mut self, id: usize) {
        let Some(entry) = self.entries.get(id) else { return };
        let of_key = entry.task.terms().key.into_iter().flat_map(|key| self.entries.of_key(key));
        let earlier = Vec::from_iter(of_key.map(|it| it.id).take_while(|&other| other != id));
        for id in earlier.into_iter().chain([id]) {
            let _ = self.admit(id, self.bounds_of(id).lifted());
        }
    }

    /// Admits jobs in order, for as long as any fits.
    fn admit_what_fits(&mut self) {
        if self.entries.next_lapse().has_passed() {
            self.to_wake.extend(self.entries.end_lapsed_offers(Moment::now()));
        }
        self.engine.line.publish(self.entries);
        // What one entry lacks, the later entries of its list lack too. An entry that waits for its
        // key is tried again only after `Entries::retry_key`.
        let mut lacking = BTreeSet::new();
        while let Some(first) =
            self.entries.first_of(|it| it != Lack::Key && !lacking.contains(&it))
        {
            let bounds = self.entries.leave_offers(self.bounds_of(first.id));
            let turn = self.entries.check(first, self.entries.at(first.id).task.terms());
            match turn.and_then(|()| self.admit(first.id, bounds)) {
                Ok(()) => {}
                Err(Lack::Place | Lack::Phase) => break,
                Err(lack) => {
                    self.entries.relist(first.id, List::Lacking(lack));
                    lacking.insert(lack);
                }
            }
        }
        self.engine.line.publish(self.entries);
    }

    fn bounds_of(&self, id: usize) -> Bounds {
        self.engine.bounds(self.engine.spec.limits(), self.entries.at(id).phase)
    }

    /// Admits a job within `bounds`. The job of a `submit_async` that is not being polled is only
    /// offered the room.
    fn admit(&mut self, id: usize, bounds: Bounds) -> Result<(), Lack> {
        let (engine, entry) = (self.engine, self.entries.at(id));
        let mut route = Route::new(engine, entry.task.terms(), Some(entry.task.type_path()));
        if entry.origin == Origin::PolledSubmitter && self.polled != Some(id) {
            route.check(engine, bounds)?;
            self.entries.offer(id);
        } else {
            // An accepted task is in `submitted` already, and its admission would count it again.
            // `Readmitted` cancels that. It comes first, and is undone on failure, so that
            // `submitted` is never too high.
            let record = |event| entry.origin.is_accepted().then(|| engine.record(event));
            record(Event::Readmitted);
            let permit =
                route.acquire(engine, bounds).inspect_err(|_| _ = record(Event::Offered(1)))?;
            let Entry { task, priority, since, .. } =
                self.entries.remove(id).expect("it is listed");
            permit.place_cell(Job::Cell(task), priority, Home::Line);
            self.oldest = self.oldest.min(since);
        }
        self.to_wake.push(id);
        Ok(())
    }
}
