//! Finishing the accepted work of pools that may submit to each other. A *drain* waits for all of
//! it, and a *shutdown* waits until a deadline and then reports what is left.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::instances::{Membership, Stage};
use super::pending::PendingReport;
use super::report::{Leftovers, ShutdownReport, describe_workload};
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
/// How often the drop of an instance checks whether a shutdown of its `Pools` has cut it short.
const CUT_SHORT_CHECK: Duration = Duration::from_millis(100);
/// How often a shutdown with a timeout looks for paused tasks, which it hands back instead of waiting for them.
const PAUSED_CHECK: Duration = Duration::from_millis(20);

impl PoolSet {
    /// Drains until the timeout, and then cancels or hands back what is left.
    pub(crate) fn shut_down(&self, timeout: Duration) -> ShutdownReport {
        let deadline = Moment::after(timeout);
        self.finish_by(deadline, self.close_for_report(deadline))
    }

    /// Closes the pools here, so that they refuse work once this returns, and waits on another thread.
    pub(crate) fn shut_down_async(
        self: &Arc<Self>,
        timeout: Duration,
    ) -> impl Future<Output = ShutdownReport> + use<> {
        let (deadline, pending) = (Moment::after(timeout), Arc::<PendingReport>::default());
        let (set, closed) = (Arc::clone(self), self.close_for_report(deadline));
        let future = Arc::clone(&pending).receive();
        let finish = move || {
            let report = set.finish_by(deadline, closed);
            // Before the send, so that whoever awaits the report and then drops an instance's owner
            // holds the last reference, and the instance's name is free at once.
            drop(set);
            pending.send(report);
        };
        // A spawn that fails drops its closure. So `finish` goes through a channel, which hands it
        // back if there is no thread.
        let (work, received) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        drop(on_another_thread(move || received.recv().map_or((), |finish| finish())));
        if let Err(mpsc::SendError(finish)) = work.send(Box::new(finish)) {
            finish();
        }
        future
    }

    /// What dropping the owner does. It does nothing if a drain or a shutdown has begun before.
    pub(crate) fn drain(self: &Arc<Self>) {
        if self.needs_current_thread() {
            self.drain_in_background();
        } else if self.close_for_drop() {
            if thread::panicking() { self.drain_briefly() } else { self.drain_fully() }
        }
    }

    pub(crate) fn drain_in_background(self: &Arc<Self>) {
        let set = Arc::clone(self);
        if self.close_for_drop() && on_another_thread(move || set.drain_fully()).is_err() {
            // Accepted work still runs. Only its follow-ups are refused.
            self.refuse_all_work().iter().for_each(PoolRef::shutdown);
        }
    }

    /// Makes the pools refuse outside work, and returns `true`, unless they have begun to end before.
    fn close_for_drop(&self) -> bool {
        let is_first = !self.is_ending.swap(true, Relaxed) && !self.was_cut_short();
        if is_first {
            self.begin_drain().iter().for_each(|pool| pool.close_and_drop_timers(Phase::Draining));
        }
        is_first
    }

    /// Whether this is the set of an instance whose `Pools` were shut down, and missed their deadline.
    /// That shutdown has dealt with the instance's tasks, so its own drop waits no longer.
    fn was_cut_short(&self) -> bool {
        self.membership.as_ref().is_some_and(Membership::was_cut_short)
    }

    /// Returns the pools to close. An instance that is made from now on closes itself.
    fn begin_drain(&self) -> Vec<PoolRef> {
        if self.membership.is_some() {
            // An instance that drains alone takes no follow-ups from the other pools of its `Pools`.
            self.pools.iter().for_each(|pool| pool.engine().leave_set());
        }
        self.instances.advance(Stage::Draining);
        self.members()
    }

    /// Whether this thread belongs to one of the pools, and so would wait for itself.
    fn needs_current_thread(&self) -> bool {
        self.members().iter().any(|pool| pool.engine().id().needs_current_thread())
    }

    /// Waits for all accepted work however long it takes, and says now and then what is left.
    fn drain_fully(&self) {
        let mut notice = Moment::after(FIRST_NOTICE);
        let drop_timers = |pool: &PoolRef| pool.close_and_drop_timers(Phase::Shutdown);
        let check = if self.membership.is_some() { CUT_SHORT_CHECK } else { Duration::MAX };
        while !self.wind_down(notice.min(Moment::after(check)), drop_timers) {
            if self.was_cut_short() {
                return;
            } else if notice.has_passed() {
                let busy = Vec::from_iter(self.members().iter().filter_map(describe_workload));
                warn(&format!("still draining: {}", busy.join("; ")));
                notice = Moment::after(LATER_NOTICES);
            }
        }
        self.members().iter().for_each(PoolRef::join_threads);
    }

    /// The panic may have left a task waiting for something that will never come.
    fn drain_briefly(&self) {
        let report = self.shut_down(DRAIN_IN_PANIC);
        if !report.is_clean() {
            warn(&format!("gave up draining, as the thread is panicking: {report}"));
            self.await_termination(Moment::after(CANCEL_IN_PANIC));
        }
    }

    /// Makes the pools refuse outside work, and keeps the timers that will not be due by the deadline.
    fn close_for_report(&self, deadline: Moment) -> Vec<Leftovers> {
        self.is_ending.store(true, Relaxed);
        let mut closed = Vec::from_iter(self.begin_drain().into_iter().map(Leftovers::new));
        closed.iter_mut().for_each(|pool| pool.close(Phase::Draining, deadline));
        closed
    }

    /// The rest of a shutdown, after [`close_for_report`](Self::close_for_report).
    fn finish_by(&self, deadline: Moment, mut closed: Vec<Leftovers>) -> ShutdownReport {
        let add_new_instances = |closed: &mut Vec<Leftovers>, members: Vec<PoolRef>| {
            let known = BTreeSet::from_iter(closed.iter().map(|it| it.pool.engine().id()));
            let later = members.into_iter().filter(|pool| !known.contains(&pool.engine().id()));
            closed.extend(later.map(Leftovers::new));
        };
        let has_terminated = loop {
            add_new_instances(&mut closed, self.members());
            closed.iter_mut().for_each(Leftovers::take_back_paused);
            let until = deadline.min(Moment::after(PAUSED_CHECK));
            let has_terminated = self.wind_down(until, |_| ());
            // `wind_down` returns early if this thread belongs to one of the pools, and then more
            // time would not help.
            if has_terminated || until == deadline || !until.has_passed() {
                break has_terminated;
            }
        };
        // The pools refuse all work first, so that none accepts a task after its part of the report
        // is made.
        add_new_instances(&mut closed, self.refuse_all_work());
        if has_terminated {
            closed.iter_mut().for_each(|pool| pool.close(Phase::Shutdown, Moment::START));
            self.join_threads_by(deadline);
        } else {
            // Only now that `closed` has every member: from here on an instance's drop stops
            // waiting, and takes the instance off the list.
            self.instances.advance(Stage::CutShort);
            // The running tasks are noted before they are cancelled, since one that stops at once
            // was still cut short.
            closed.iter_mut().for_each(Leftovers::note_running);
            closed.iter_mut().for_each(|pool| pool.close(Phase::Stop, Moment::START));
            closed.iter_mut().for_each(Leftovers::take_back_queued);
        }
        ShutdownReport(closed)
    }

    /// Makes every pool refuse all work, even the follow-ups of its own tasks. Returns the members.
    fn refuse_all_work(&self) -> Vec<PoolRef> {
        self.instances.advance(Stage::Closed);
        let members = self.members();
        members.iter().for_each(|pool| pool.engine().advance(Phase::Shutdown));
        members
    }

    /// Waits until all pools are idle, closes them, calls `on_closed` with each, and waits for them
    /// to terminate. Returns `false` if the deadline came first.
    fn wind_down(&self, deadline: Moment, on_closed: impl Fn(&PoolRef)) -> bool {
        if !self.await_idle(deadline) {
            return false;
        }
        self.refuse_all_work().iter().for_each(on_closed);
        self.await_termination(deadline)
    }

    /// Waits until all pools are idle at once. They are checked one after another, and a task may
    /// submit to a pool that has been checked already. So a round counts only if no pool admitted a
    /// task during it, and no task made an instance.
    fn await_idle(&self, deadline: Moment) -> bool {
        loop {
            let (arrivals, members) = (self.instances.arrivals(), self.members());
            let engines = || members.iter().map(PoolRef::engine);
            let taken_on = || engines().map(|engine| engine.arrivals()).sum::<u64>();
            let before = taken_on();
            // Not `all`, which stops at the first failure. The wait for this thread's own pool
            // fails at once, and the other pools must still get their time.
            if engines().filter(|engine| !engine.wait_idle(deadline)).count() > 0
                || !members.iter().all(|pool| pool.await_follow_ups(deadline))
            {
                return false;
            }
            if taken_on() == before && self.instances.close_unless_joined_since(arrivals) {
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

    /// Joins the pools' threads, but returns at the deadline. The timer thread may be in a task's
    /// destructor for any length of time, and `join` has no timeout, so a helper thread does the
    /// joining.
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
