//! The timer thread. It moves due tasks into the pool, and never runs one.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::task::Waker;

use super::{Intake, State, Timers};
use crate::engine::current::ThreadRole;
use crate::engine::{Phase, Refusal};
use crate::os::ThreadPlan;
use crate::sync::thread::JoinHandle;
use crate::sync::{Moment, block_on};

/// What the other threads know of the timer thread.
#[derive(Default)]
pub(super) struct Thread {
    is_running: bool,
    handle: Option<JoinHandle<()>>,
    /// While the thread sleeps: until when, and how to wake it.
    pub(super) sleep: Option<(Moment, Waker)>,
}

impl Timers {
    #[inline]
    pub(super) fn start_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        if state.thread.is_running { Ok(()) } else { self.spawn_thread(state) }
    }

    #[cold]
    fn spawn_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Refusal> {
        let spec = self.engine.spec().get();
        let (timers, plan) = (Arc::clone(self), ThreadPlan::timer(&spec));
        let spawned = self.engine.scheduling.spawn(spec, false, move |placement| {
            plan.builder().spawn(move || {
                plan.apply();
                let _role = timers.engine.id().enter(ThreadRole::Timers);
                let _placement = placement.apply();
                let mut idle_since = None;
                block_on(|thread| timers.do_what_is_due(&mut idle_since, thread.waker()));
            })
        });
        let handle = Some(spawned.map_err(Refusal::SpawnFailed)?);
        state.thread = Thread { is_running: true, handle, sleep: None };
        Ok(())
    }

    /// Waits for the timer thread of a terminated pool to be gone.
    pub(crate) fn join_thread(&self) {
        let mut state = self.state.lock();
        let handle = state.thread.handle.take();
        Self::unlock_for(Moment::START, state);
        handle.into_iter().for_each(|thread| self.engine.callbacks().join(thread));
    }

    /// Says when there will next be something to do.
    fn do_what_is_due(
        &self,
        idle_since: &mut Option<Moment>,
        waker: &Waker,
    ) -> ControlFlow<(), Moment> {
        let engine = &self.engine;
        self.ring_alarms();
        self.fire();
        if engine.clock.next_review().has_passed() {
            engine.review();
        }

        let mut state = self.state.lock();
        let next_alarm =
            state.alarms.keys().next().map_or(Moment::NEVER, |&(deadline, _)| deadline);
        // A shut-down pool still has queued tasks to expire, and a draining one has submitters.
        let next_check = next_alarm.min(engine.clock.next_review());
        let is_idle = next_check == Moment::NEVER && self.len() == 0 && state.series == 0;
        let exit_at = match is_idle {
            true if state.intake != Intake::Open => Moment::START,
            true => *idle_since.get_or_insert_with(Moment::now) + engine.spec().get().keep_alive(),
            false if engine.phase() >= Phase::Tidying => Moment::START,
            false => Moment::NEVER,
        };
        idle_since.take_if(|_| !is_idle);
        if exit_at.has_passed() {
            let thread = mem::take(&mut state.thread).handle;
            thread.into_iter().for_each(|thread| engine.workers.join_or_detach(thread));
            state.wheel.sweep();
            return Break(());
        }
        let until = state.wheel.next_due().min(next_check).min(exit_at);
        state.thread.sleep = Some((until, waker.clone()));
        Continue(until)
    }

    fn ring_alarms(&self) {
        let mut state = self.state.lock();
        let later = state.alarms.split_off(&(Moment::now(), u64::MAX));
        let ringing = mem::replace(&mut state.alarms, later);
        drop(state);
        self.engine.callbacks().wake(ringing.into_values());
    }
}
