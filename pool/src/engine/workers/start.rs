//! Counting a new thread in. It is counted first and spawned afterwards, outside the lock, since the
//! spawner may be user code.
//!
//! An exiting thread counts against `max` until it has gone. A start that finds no room beside those
//! is *deferred*: `ctl` counts its thread at once, as an idle one, and it is spawned when one has gone.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Workers;
use super::set::{Member, WorkerSet};
use super::worker::Worker;
use crate::engine::ctl::{Ctl, Phase};
use crate::engine::state::{Load, State};
use crate::raw::ring::Vacancy;
use crate::sync::thread::JoinHandle;
use crate::task::Job;

/// A thread that `ctl` counts, and that is now to be spawned or given up.
#[must_use]
pub(in crate::engine) struct Starting {
    worker: Arc<Worker>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// A task was admitted with it.
    Task,
    Spare,
    /// It was deferred, so queued tasks may be relying on it.
    Replacement,
}

/// Whether a counted thread can be spawned now.
pub(in crate::engine) enum Reserved {
    Now(Starting),
    Deferred,
}

impl Starting {
    pub(in crate::engine) fn worker(&self) -> &Arc<Worker> {
        &self.worker
    }
}

impl Workers {
    /// Admits a task together with a thread for it, if the control word is still `ctl`. If the thread is
    /// deferred, the task goes to the queue.
    pub(in crate::engine) fn reserve_with_task<'a>(
        &self,
        state: &'a State,
        ctl: Ctl,
    ) -> Option<(Reserved, Vacancy<'a, Job>)> {
        self.reserve_by(state, Purpose::Task, |count| state.admit(ctl, count(ctl)))
    }

    /// Counts a thread that comes with no task, if one `is_wanted`.
    pub(in crate::engine) fn reserve(
        &self,
        state: &State,
        is_wanted: impl Fn(Load) -> bool,
    ) -> Option<Reserved> {
        let counted = |count: fn(Ctl) -> Ctl| loop {
            let Load { ctl, .. } = Some(state.load()).filter(|&load| is_wanted(load))?;
            if state.replace(ctl, count(ctl)) {
                return Some(());
            }
        };
        is_wanted(state.load())
            .then(|| self.reserve_by(state, Purpose::Spare, counted))?
            .map(|it| it.0)
    }

    /// `swap` applies the change that it is given to the control word.
    fn reserve_by<R>(
        &self,
        state: &State,
        purpose: Purpose,
        swap: impl FnOnce(fn(Ctl) -> Ctl) -> Option<R>,
    ) -> Option<(Reserved, R)> {
        let mut set = self.set.lock();
        let defers = !set.can_spawn(set.deferred + 1);
        // Published first, so that no submitter ever takes an idle thread for one that is awake.
        let is_idle = usize::from(defers || purpose == Purpose::Spare);
        set.unready += is_idle;
        self.publish(&set);

        let swapped = swap(if defers {
            |ctl| ctl.plus_thread().with_staffed(true)
        } else {
            Ctl::plus_thread
        });
        let reserved = match swapped {
            None => {
                set.unready -= is_idle;
                None
            }
            Some(result) if defers => {
                set.deferred += 1;
                Some((Reserved::Deferred, result))
            }
            Some(result) => {
                set.starting_busy += 1 - is_idle;
                Some((Reserved::Now(Starting { worker: set.new_worker(), purpose }), result))
            }
        };
        self.unlock(state, set);
        reserved
    }

    /// A deferred thread for which there is now room.
    pub(in crate::engine) fn next_deferred(&self, state: &State) -> Option<Starting> {
        let mut set = self.set.lock();
        while set.deferred > 0 && state.ctl().phase() >= Phase::Stop {
            (set.deferred, set.unready) = (set.deferred - 1, set.unready - 1);
            state.update(Ctl::minus_thread);
        }
        let next = (set.deferred > 0 && set.can_spawn(set.deferred)).then(|| {
            (set.deferred, set.replacing) = (set.deferred - 1, set.replacing + 1);
            Starting { worker: set.new_worker(), purpose: Purpose::Replacement }
        });
        self.unlock(state, set);
        next
    }

    pub(in crate::engine) fn spawned(&self, state: &State, new: Starting, thread: JoinHandle<()>) {
        let mut set = self.set.lock();
        match new.purpose {
            Purpose::Task => {
                set.starting_busy -= 1;
                new.worker.step();
            }
            Purpose::Replacement => set.replacing -= 1,
            Purpose::Spare => {}
        }
        let member = Member { worker: new.worker, thread: Some(thread), reaper: None };
        set.members.insert(member.worker.index(), member);
        set.live += 1;
        set.largest = set.largest.max(set.live);
        self.was_refused.store(false, SeqCst);
        state.update(|ctl| ctl.with_staffed(true));
        self.unlock(state, set);
    }

    /// Takes back the count of a thread that the system refused. Returns whether a task still waits: its
    /// own, if there is a live worker and it `may_queue`, or one that has no other thread to rely on, for
    /// which the start is deferred again.
    pub(in crate::engine) fn refused(
        &self,
        state: &State,
        new: Starting,
        may_queue: impl FnOnce(Load) -> bool,
    ) -> bool {
        let mut set = self.set.lock();
        set.release_index(&new.worker);
        self.was_refused.store(true, SeqCst);
        let has_task = match new.purpose {
            Purpose::Replacement => give_up_replacement(state, &mut set),
            Purpose::Spare => {
                state.update(Ctl::minus_thread);
                set.unready -= 1;
                false
            }
            Purpose::Task => {
                state.update(Ctl::minus_thread);
                set.starting_busy -= 1;
                let is_queued = set.live > 0 && may_queue(state.load());
                state.finish((!is_queued).into());
                set.turned_back += u64::from(!is_queued);
                is_queued
            }
        };
        self.unlock(state, set);
        has_task
    }

    /// How many tasks have ended, without those that were turned back.
    pub(in crate::engine) fn tasks_ended(&self, state: &State) -> u64 {
        let set = self.set.lock();
        state.progress() - set.turned_back
    }

    /// Whether the system refused the latest thread, and none has gone since.
    pub(in crate::engine) fn was_refused(&self) -> bool {
        self.was_refused.load(SeqCst)
    }

    /// For a worker with no task that is about to read its mail, so that the queue does not rely on it.
    pub(in crate::engine) fn mark_unready(&self, state: &State) {
        let mut set = self.set.lock();
        set.unready += 1;
        self.unlock(state, set);
    }

    /// For a thread that came with no task, once it is through its start hooks, or for one that has read its mail.
    pub(in crate::engine) fn mark_ready(&self, state: &State) {
        let mut set = self.set.lock();
        set.unready -= 1;
        self.unlock(state, set);
    }
}

/// Returns whether the thread is needed all the same.
fn give_up_replacement(state: &State, set: &mut WorkerSet) -> bool {
    set.replacing -= 1;
    loop {
        let Load { ctl, unfinished, .. } = state.load();
        if set.live == 0 && unfinished > 0 {
            set.deferred += 1;
            return true;
        }
        if state.replace(ctl, ctl.minus_thread().with_staffed(set.dependable() > 0)) {
            set.unready -= 1;
            return false;
        }
    }
}
