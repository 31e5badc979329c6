//! Finishing the accepted work of pools that may submit to each other.

use std::any::Any;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::report::{Leftovers, ShutdownReport, Workload};
use crate::PoolRef;
use crate::engine::{Engine, Moment, Panic, Phase};
use crate::notice::warn;

/// When a drop first says what it is waiting for, and how often it says so again.
const FIRST_NOTICE: Duration = Duration::from_secs(5);
const LATER_NOTICES: Duration = Duration::from_secs(30);
/// How long a drop during a panic drains, and then how long it waits for cancelled tasks.
const DRAIN_IN_PANIC: Duration = Duration::from_secs(3);
const CANCEL_IN_PANIC: Duration = Duration::from_secs(1);

/// Drains its pools when it is dropped.
pub(crate) struct Owner {
    group: Group,
    has_shut_down: AtomicBool,
}

#[derive(Clone)]
struct Group {
    pools: Vec<PoolRef>,
    /// Through which running tasks reach the other pools. The engines hold it only weakly.
    _family: Option<Arc<dyn Any + Send + Sync>>,
}

impl Owner {
    /// Starts the threads of `prestart`.
    pub(crate) fn new(pools: Vec<PoolRef>, family: Option<Arc<dyn Any + Send + Sync>>) -> Self {
        pools.iter().for_each(|pool| pool.shared.converge());
        Self { group: Group { pools, _family: family }, has_shut_down: AtomicBool::new(false) }
    }

    pub(crate) fn shut_down(&self, timeout: Duration) -> ShutdownReport {
        self.has_shut_down.store(true, Relaxed);
        self.group.shut_down(Moment::after(timeout))
    }

    /// What dropping does. After the first time, or after `shut_down`, nothing.
    pub(crate) fn drain(&self) {
        if self.has_shut_down.swap(true, Relaxed) {
            return;
        }
        let group = &self.group;
        group.pools.iter().for_each(|pool| pool.shared.close_and_drop_timers(Phase::Draining));
        if group.engines().any(|engine| engine.needs_current_thread()) {
            group.drain_on_another_thread();
        } else if thread::panicking() {
            group.drain_briefly();
        } else {
            group.drain();
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.drain();
    }
}

impl Group {
    fn engines(&self) -> impl Iterator<Item = &Arc<Engine>> {
        self.pools.iter().map(PoolRef::engine)
    }

    fn drain(&self) {
        let mut patience = FIRST_NOTICE;
        while !self.wind_down(Moment::after(patience)) {
            let busy = self.pools.iter().filter_map(Workload::of).map(|load| load.to_string());
            warn(&format!("still draining: {}", Vec::from_iter(busy).join("; ")));
            patience = LATER_NOTICES;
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
        if self.on_another_thread(|group| group.drain()).is_err() {
            // Accepted work still runs. Only its follow-ups are refused.
            self.engines().for_each(|engine| engine.advance(Phase::Shutdown));
        }
    }

    fn shut_down(&self, deadline: Moment) -> ShutdownReport {
        let timers =
            Vec::from_iter(self.pools.iter().map(|pool| pool.shared.close(Phase::Draining)));
        let closed = self.pools.iter().zip(timers);
        let mut leftovers =
            Vec::from_iter(closed.map(|(pool, timers)| Leftovers::new(pool, timers)));
        if self.wind_down(deadline) {
            self.join_threads_by(deadline);
        } else {
            // Closed first, so that no task slips into a pool that has been noted. Noted before the
            // cancel, since a task that it ends at once was still cut short.
            self.engines().for_each(|engine| engine.advance(Phase::Shutdown));
            for (pool, leftovers) in self.pools.iter().zip(&mut leftovers) {
                leftovers.note_running(pool);
            }
            self.engines().for_each(|engine| engine.advance(Phase::Stop));
            for (pool, leftovers) in self.pools.iter().zip(&mut leftovers) {
                leftovers.add_queued(pool.engine().take_back_queued());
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
        for pool in &self.pools {
            pool.engine().join_threads();
            pool.shared.timers.join_thread();
        }
    }

    /// A thread-local's destructor may take any time, and a join has no timeout of its own.
    fn join_threads_by(&self, deadline: Moment) {
        if self.engines().any(|engine| engine.needs_current_thread()) {
            return;
        }
        let (joining, joined) = mpsc::channel::<()>();
        let helper = self.on_another_thread(move |group| {
            group.join_threads();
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
        let group = self.clone();
        thread::Builder::new().name("pooltask-drain".into()).spawn(|| work(group))
    }
}
