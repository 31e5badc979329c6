//! A worker with nothing to do sleeps, until it is needed or may retire.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::Workers;
use super::pace::Pace;
use super::set::{IdleView, Verdict, WorkerSet};
use super::worker::Worker;
use crate::engine::ctl::Ctl;
use crate::engine::state::State;
use crate::sync::backoff::Backoff;
use crate::sync::{Moment, block_on};

/// What a worker does next.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::engine) enum Next {
    Work,
    Exit,
}

impl Workers {
    pub(in crate::engine) fn sleep(
        &self,
        state: &State,
        worker: &Arc<Worker>,
        idle_since: Moment,
        pace: &mut Pace,
        backoff: &mut Backoff,
    ) -> Next {
        let mut is_first_poll = true;
        block_on(|thread| {
            if !is_first_poll && !worker.is_asleep() {
                *backoff = Backoff::new();
                return Break(Next::Work);
            }
            if worker.mailbox().has_mail() {
                let mut set = self.set.lock();
                set.sleepers.retain(|(sleeper, _)| sleeper.index() != worker.index());
                worker.set_asleep(false);
                self.unlock(state, set);
                return Break(Next::Work);
            }
            let now = if is_first_poll { idle_since } else { Moment::now() };
            let mut set = self.set.lock();
            if std::mem::take(&mut is_first_poll) {
                worker.set_asleep(true);
                set.sleepers.push((Arc::clone(worker), thread.waker().clone()));
            } else if !worker.is_asleep() {
                return Break(Next::Work);
            }
            let verdict = judge(state, &mut set, worker, idle_since, now);
            self.unlock(state, set);
            match verdict {
                Verdict::Retire => Break(Next::Exit),
                // The rule has woken it at once: a submitter was admitted and has yet to push.
                _ if !worker.is_asleep() => {
                    backoff.snooze();
                    Break(Next::Work)
                }
                // The rule would have woken it, had a task not finished meanwhile. So look again.
                Verdict::Work => Continue(now),
                Verdict::SleepUntil(deadline) => {
                    Continue(pace.tidy_up(idle_since, now).min(deadline))
                }
            }
        })
    }

    /// Retires a worker between two tasks, if `max` has been lowered past it.
    #[inline(always)]
    pub(in crate::engine) fn retire_if_surplus(&self, state: &State) -> Next {
        if self.has_surplus() { self.retire_surplus(state) } else { Next::Work }
    }

    #[inline(always)]
    pub(in crate::engine) fn has_surplus(&self) -> bool {
        self.has_surplus.load(SeqCst)
    }

    #[cold]
    fn retire_surplus(&self, state: &State) -> Next {
        let mut set = self.set.lock();
        let next = if set.has_surplus() { Next::Exit } else { Next::Work };
        while next == Next::Exit && !try_retire(state, &mut set, state.ctl()) {}
        self.unlock(state, set);
        next
    }
}

/// A worker retires while it is still among the sleepers, and in one step with admission. Otherwise a
/// submitter could count on a thread that is leaving.
fn judge(
    state: &State,
    set: &mut WorkerSet,
    worker: &Worker,
    idle_since: Moment,
    now: Moment,
) -> Verdict {
    loop {
        let load = state.load();
        let view = IdleView {
            phase: load.ctl.phase(),
            threads: load.ctl.threads(),
            live: set.live,
            unready: set.unready,
            unfinished: load.unfinished,
            kept: if set.spec.core_timeout() { 0 } else { set.spec.core() },
            max: set.spec.max(),
            expiry: idle_since + set.spec.keep_alive(),
            now,
        };
        match view.verdict() {
            Verdict::Retire if try_retire(state, set, load.ctl) => {
                set.sleepers.retain(|(sleeper, _)| sleeper.index() != worker.index());
                return Verdict::Retire;
            }
            Verdict::Retire => {}
            verdict => return verdict,
        }
    }
}

fn try_retire(state: &State, set: &mut WorkerSet, ctl: Ctl) -> bool {
    let retired = state.replace(ctl, ctl.minus_thread().with_staffed(set.dependable() > 1));
    set.live -= usize::from(retired);
    retired
}
