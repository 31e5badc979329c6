//! Finishing the accepted work of pools that may submit to each other.

use std::io;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::report::{Leftovers, ShutdownReport, Workload};
use crate::engine::{Engine, Phase};
use crate::notice::warn;
use crate::pool::PoolRef;
use crate::sync::Moment;
use crate::task::Panic;

/// When a drop first says what it is waiting for, and how often it says so again.
const FIRST_NOTICE: Duration = Duration::from_secs(5);
const LATER_NOTICES: Duration = Duration::from_secs(30);
/// How long a drop during a panic drains, and then how long it waits for cancelled tasks.
const DRAIN_IN_PANIC: Duration = Duration::from_secs(3);
const CANCEL_IN_PANIC: Duration = Duration::from_secs(1);

/// The pools of one owner, which drain together.
#[derive(Clone)]
pub(crate) struct PoolSet(Arc<[PoolRef]>);

/// A set that is there for as long as its owner, its drain or a view of it is.
#[cfg(feature = "derive")]
#[derive(Clone)]
pub(crate) struct WeakPoolSet(std::sync::Weak<[PoolRef]>);

#[cfg(feature = "derive")]
impl WeakPoolSet {
    pub(crate) fn of(set: &PoolSet) -> Self {
        Self(Arc::downgrade(&set.0))
    }

    pub(crate) fn upgrade(&self) -> Option<PoolSet> {
        self.0.upgrade().map(PoolSet)
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

impl FromIterator<PoolRef> for PoolSet {
    fn from_iter<I: IntoIterator<Item = PoolRef>>(pools: I) -> Self {
        Self(pools.into_iter().collect())
    }
}

impl Deref for PoolSet {
    type Target = [PoolRef];

    #[inline]
    fn deref(&self) -> &[PoolRef] {
        &self.0
    }
}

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

    /// What dropping does. After the first time, or after `shut_down`, nothing.
    pub(crate) fn drain(&self) {
        if self.has_shut_down.swap(true, Relaxed) {
            return;
        }
        self.set.iter().for_each(|pool| pool.close_and_drop_timers(Phase::Draining));
        if self.set.needs_current_thread() {
            self.set.drain_on_another_thread();
        } else if thread::panicking() {
            self.set.drain_briefly();
        } else {
            self.set.drain();
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.drain();
    }
}

impl PoolSet {
    fn needs_current_thread(&self) -> bool {
        self.engines().any(|engine| engine.id().needs_current_thread())
    }

    fn engines(&self) -> impl Iterator<Item = &Arc<Engine>> {
        self.iter().map(PoolRef::engine)
    }

    fn drain(&self) {
        let mut until_notice = FIRST_NOTICE;
        while !self.wind_down(Moment::after(until_notice)) {
            let busy = self.iter().filter_map(Workload::of).map(|load| load.to_string());
            warn(&format!("still draining: {}", Vec::from_iter(busy).join("; ")));
            until_notice = LATER_NOTICES;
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
        // A second panic, from a task's destructor, would abort the process.
        drop(Panic::catch(|| drop(report)));
    }

    fn drain_on_another_thread(&self) {
        if self.on_another_thread(|set| set.drain()).is_err() {
            // Accepted work still runs. Only its follow-ups are refused.
            self.engines().for_each(|engine| engine.advance(Phase::Shutdown));
        }
    }

    fn shut_down(&self, deadline: Moment) -> ShutdownReport {
        let close = |pool| Leftovers::new(pool, PoolRef::close(pool, Phase::Draining));
        let mut leftovers = Vec::from_iter(self.iter().map(close));
        if self.wind_down(deadline) {
            self.join_threads_by(deadline);
        } else {
            // Closed first, so that no task slips into a pool that has been noted. Noted before the
            // cancel, since a task that it ends at once was still cut short.
            self.engines().for_each(|engine| engine.advance(Phase::Shutdown));
            for (pool, leftovers) in self.iter().zip(&mut leftovers) {
                leftovers.note_running(pool);
            }
            self.engines().for_each(|engine| engine.advance(Phase::Stop));
            for (pool, leftovers) in self.iter().zip(&mut leftovers) {
                leftovers.add_queued(pool.take_back_queued());
            }
        }
        ShutdownReport(leftovers)
    }

    /// Returns whether every pool ran out of work and terminated before the deadline.
    fn wind_down(&self, deadline: Moment) -> bool {
        if !self.await_idle(deadline) {
            return false;
        }
        self.engines().for_each(|engine| engine.advance(Phase::Shutdown));
        self.await_termination(deadline)
    }

    /// Waits until all are idle at once: each was found idle, and meanwhile none admitted a task.
    fn await_idle(&self, deadline: Moment) -> bool {
        let admitted = || self.engines().map(|engine| engine.admitted()).sum::<u64>();
        loop {
            let before = admitted();
            // Not `all`: a pool that needs this thread gives up at once, and the rest get their time.
            if self.engines().filter(|engine| !engine.wait_idle(deadline)).count() > 0 {
                return false;
            }
            if admitted() == before {
                return true;
            }
            if deadline.has_passed() {
                return false;
            }
        }
    }

    fn await_termination(&self, deadline: Moment) -> bool {
        self.engines().all(|engine| engine.await_termination(deadline))
    }

    fn join_threads(&self) {
        self.iter().for_each(PoolRef::join_threads);
    }

    /// The timer thread may be in a task's destructor for any time, and a join has no timeout of its own.
    fn join_threads_by(&self, deadline: Moment) {
        if self.needs_current_thread() {
            return;
        }
        let (joining, joined) = mpsc::channel::<()>();
        let helper = self.on_another_thread(move |set| {
            set.join_threads();
            drop(joining);
        });
        if joined.recv_timeout(deadline.since(Moment::now()))
            != Err(mpsc::RecvTimeoutError::Timeout)
        {
            drop(helper.map(JoinHandle::join));
        }
    }

    fn on_another_thread(
        &self,
        work: impl FnOnce(Self) + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        let set = self.clone();
        thread::Builder::new().name("pooltask-drain".into()).spawn(|| work(set))
    }
}
