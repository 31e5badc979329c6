//! Finishing the accepted work of pools that may submit to each other.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::instances::{Membership, Stage};
use super::pending::PendingReport;
use super::report::{Leftovers, ShutdownReport, Workload};
use super::set::PoolSet;
use crate::engine::Phase;
use crate::notice::warn;
use crate::pool::PoolRef;
use crate::sync::Moment;

/// When a drop first says what it is waiting for, and how often it says so again.
const FIRST_NOTICE: Duration = Duration::from_secs(5);
const LATER_NOTICES: Duration = Duration::from_secs(30);
/// How long a drop during a panic drains, and then how long it waits for cancelled tasks.
const DRAIN_IN_PANIC: Duration = Duration::from_secs(3);
const CANCEL_IN_PANIC: Duration = Duration::from_secs(1);
/// How long an instance's drop gives the shutdown of its pools, past the deadline, to take over what is left.
const CUTTING_SHORT: Duration = Duration::from_millis(5);

/// How often a shutdown with a timeout looks for paused tasks, which it hands back instead of waiting for them.
const PAUSED_CHECK: Duration = Duration::from_millis(20);

/// Drains its pools when it is dropped.
pub(crate) struct Owner {
    set: PoolSet,
    has_shut_down: AtomicBool,
}

impl Owner {
    /// Starts the threads of `prestart`.
    pub(crate) fn new(set: PoolSet) -> Self {
        set.iter().for_each(PoolRef::converge);
        Self { set, has_shut_down: AtomicBool::new(false) }
    }

    pub(crate) fn shut_down(&self, timeout: Duration) -> ShutdownReport {
        self.has_shut_down.store(true, Relaxed);
        self.set.shut_down(Moment::after(timeout))
    }

    /// Closes the pools here, so that they refuse work once this returns, and waits on another thread.
    pub(crate) fn shut_down_async(&self, timeout: Duration) -> PendingReport {
        self.has_shut_down.store(true, Relaxed);
        let (deadline, (pending, promise)) = (Moment::after(timeout), PendingReport::new());
        let (set, closed) = (self.set.clone(), self.set.close_for_report(deadline));
        let finish = move || {
            let report = set.finish_by(deadline, closed);
            // First, so that an instance is unlisted as soon as its owner is dropped.
            drop(set);
            promise.fulfil(report);
        };
        // A spawn that fails drops its closure, so the work follows once there is a thread.
        let (work, received) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        drop(on_another_thread(move || received.recv().map_or((), |finish| finish())));
        if let Err(mpsc::SendError(finish)) = work.send(Box::new(finish)) {
            finish();
        }
        pending
    }

    /// What dropping does. After the first time, or after a shutdown, nothing.
    pub(crate) fn drain(&self) {
        if !self.close() {
            return;
        }
        if self.set.needs_current_thread() {
            self.set.drain_on_another_thread();
        } else if thread::panicking() {
            self.set.drain_briefly();
        } else {
            self.set.drain();
        }
    }

    pub(crate) fn drain_in_background(&self) {
        if self.close() {
            self.set.drain_on_another_thread();
        }
    }

    /// Returns whether there is a drain to do. A shutdown of an instance's pools counts as its own.
    fn close(&self) -> bool {
        let is_over = self.has_shut_down.swap(true, Relaxed)
            || self.set.membership().is_some_and(Membership::was_cut_short);
        if !is_over {
            self.set.begin_drain().iter().for_each(|it| it.close_and_drop_timers(Phase::Draining));
        }
        !is_over
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.drain();
    }
}

impl PoolSet {
    /// Returns the pools to close. An instance that is made from now on closes itself.
    fn begin_drain(&self) -> Vec<PoolRef> {
        if self.membership().is_some() {
            self.iter().for_each(|pool| pool.engine().leave_set());
        }
        self.instances().advance(Stage::Draining);
        self.members()
    }

    fn needs_current_thread(&self) -> bool {
        self.members().iter().any(|pool| pool.engine().id().needs_current_thread())
    }

    fn drain(&self) {
        let mut notice = Moment::after(FIRST_NOTICE);
        let drop_timers = |pool: &PoolRef| pool.close_and_drop_timers(Phase::Shutdown);
        let cut_short_by = || {
            let deadline = self.membership().and_then(Membership::deadline);
            deadline.map_or(Moment::NEVER, |deadline| deadline.max(Moment::after(CUTTING_SHORT)))
        };
        while !self.wind_down(notice.min(cut_short_by()), drop_timers) {
            if self.membership().is_some_and(Membership::was_cut_short) {
                return;
            } else if notice.has_passed() {
                let members = self.members();
                let busy = members.iter().filter_map(Workload::of).map(|load| load.to_string());
                warn(&format!("still draining: {}", Vec::from_iter(busy).join("; ")));
                notice = Moment::after(LATER_NOTICES);
            }
        }
        self.join_threads();
    }

    /// The panic may have left a task waiting for something that will never come.
    fn drain_briefly(&self) {
        let report = self.shut_down(Moment::after(DRAIN_IN_PANIC));
        if !report.is_clean() {
            warn(&format!("gave up draining, as the thread is panicking: {report}"));
            self.await_termination(Moment::after(CANCEL_IN_PANIC));
        }
    }

    fn drain_on_another_thread(&self) {
        let set = self.clone();
        if on_another_thread(move || set.drain()).is_err() {
            // Accepted work still runs. Only its follow-ups are refused.
            self.refuse_all_work().iter().for_each(PoolRef::shutdown);
        }
    }

    fn shut_down(&self, deadline: Moment) -> ShutdownReport {
        self.finish_by(deadline, self.close_for_report(deadline))
    }

    fn close_for_report(&self, deadline: Moment) -> Vec<Leftovers> {
        self.instances().set_deadline(deadline);
        let mut closed = Vec::from_iter(self.begin_drain().into_iter().map(Leftovers::new));
        closed.iter_mut().for_each(|pool| pool.close(Phase::Draining, deadline));
        closed
    }

    fn finish_by(&self, deadline: Moment, mut closed: Vec<Leftovers>) -> ShutdownReport {
        let add_later = |closed: &mut Vec<Leftovers>, members: Vec<PoolRef>| {
            let known = BTreeSet::from_iter(closed.iter().map(|it| it.pool().engine().id()));
            let later = members.into_iter().filter(|pool| !known.contains(&pool.engine().id()));
            closed.extend(later.map(Leftovers::new));
        };
        let is_over = loop {
            add_later(&mut closed, self.members());
            closed.iter_mut().for_each(Leftovers::take_back_paused);
            let until = deadline.min(Moment::after(PAUSED_CHECK));
            let is_over = self.wind_down(until, |_| ());
            // A pool that needs this thread gives up before the time is up.
            if is_over || until == deadline || !until.has_passed() {
                break is_over;
            }
        };
        // Closed first, so that no task slips into a pool that has been noted.
        add_later(&mut closed, self.refuse_all_work());
        if is_over {
            closed.iter_mut().for_each(|pool| pool.close(Phase::Shutdown, Moment::START));
            self.join_threads_by(deadline);
        } else {
            // After the members are taken, since an instance's owner no longer waits from here on.
            self.instances().advance(Stage::CutShort);
            // Noted before the cancel, since a task that it ends at once was still cut short.
            closed.iter_mut().for_each(Leftovers::note_running);
            closed.iter_mut().for_each(|pool| pool.close(Phase::Stop, Moment::START));
            closed.iter_mut().for_each(Leftovers::take_back_queued);
        }
        ShutdownReport(closed)
    }

    /// Follow-ups too. Returns the members.
    fn refuse_all_work(&self) -> Vec<PoolRef> {
        self.instances().advance(Stage::Closed);
        let members = self.members();
        members.iter().for_each(|pool| pool.engine().advance(Phase::Shutdown));
        members
    }

    /// Returns whether every pool ran out of work and terminated before the deadline. Each is given to
    /// `on_closed` in between.
    fn wind_down(&self, deadline: Moment, on_closed: impl Fn(&PoolRef)) -> bool {
        if !self.await_idle(deadline) {
            return false;
        }
        self.refuse_all_work().iter().for_each(on_closed);
        self.await_termination(deadline)
    }

    /// Waits until all are idle at once: each was found idle and then with no follow-up to wait for, and meanwhile none admitted a task and
    /// no task made an instance.
    fn await_idle(&self, deadline: Moment) -> bool {
        loop {
            let (arrivals, members) = (self.instances().arrivals(), self.members());
            let engines = || members.iter().map(PoolRef::engine);
            let taken_on = || engines().map(|engine| engine.arrivals()).sum::<u64>();
            let before = taken_on();
            // Not `all`: a pool that needs this thread gives up at once, and the rest get their time.
            if engines().filter(|engine| !engine.wait_idle(deadline)).count() > 0
                || !members.iter().all(|pool| pool.await_follow_ups(deadline))
            {
                return false;
            }
            if taken_on() == before && self.instances().close_unless_joined_since(arrivals) {
                return true;
            }
            if deadline.has_passed() {
                return false;
            }
        }
    }

    fn await_termination(&self, deadline: Moment) -> bool {
        self.members().iter().all(|pool| pool.engine().await_termination(deadline))
    }

    fn join_threads(&self) {
        self.members().iter().for_each(PoolRef::join_threads);
    }

    /// The timer thread may be in a task's destructor for any time, and a join has no timeout of its own.
    fn join_threads_by(&self, deadline: Moment) {
        if self.needs_current_thread() {
            return;
        }
        let (members, (joining, joined)) = (self.members(), mpsc::channel::<()>());
        let helper = on_another_thread(move || {
            members.iter().for_each(PoolRef::join_threads);
            drop(joining);
        });
        if joined.recv_timeout(deadline.since(Moment::now()))
            != Err(mpsc::RecvTimeoutError::Timeout)
        {
            drop(helper.map(JoinHandle::join));
        }
    }
}

fn on_another_thread(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("pooltask-drain".into()).spawn(work)
}
