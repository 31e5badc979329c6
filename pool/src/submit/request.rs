//! Finding a place for a task of any type: the rejection policies, and waiting for room.

use std::sync::Arc;
use std::task::Waker;

use pooltask_config::Reject;

use super::Policy;
use crate::engine::patience::{give_way, linger};
use crate::engine::{
    Claimed, Engine, Eviction, InlineRun, Moment, Parker, Place, Refusal, Seat, current,
};
use crate::overflow::RejectionHandler;
use crate::shared::Shared;
use crate::wait_graph::{Cycle, Wait};

/// A submit that would nest more `caller_runs` than this is queued past the bound, so that a chain
/// of tasks cannot overflow the stack.
const MAX_CALLER_RUN_DEPTH: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    Thread,
    /// Must neither block nor run a task.
    Future,
}

/// What one attempt came to.
pub(super) enum Attempt<'a> {
    Seat(Seat<'a>),
    /// The seat of an evicted task, and that task.
    SeatOf(Seat<'a>, Claimed),
    RunHere(InlineRun<'a>),
    Discard,
    Refused(Refusal),
    Ask(RejectionHandler),
    WaitUntil(Moment),
}

pub(super) struct Request {
    pub(super) policy: Policy,
    caller: Caller,
    /// Whether keeping to the queue's bound would deadlock or overflow the stack.
    ignores_bound: bool,
    waiting_since: Option<Moment>,
    place: Option<Place>,
}

impl Request {
    pub(super) fn new(policy: Policy, caller: Caller) -> Self {
        Self { policy, caller, ignores_bound: false, waiting_since: None, place: None }
    }

    pub(super) fn attempt<'a>(&mut self, pool: &'a Shared, priority: i32) -> Attempt<'a> {
        let engine = &pool.engine;
        loop {
            // Read together, so that a reconfiguration applies to this attempt whole or not at all.
            let (limits, configured) = engine.rules.limits_and_policy();
            match engine.admit(if self.ignores_bound { limits.without_bound() } else { limits }) {
                Ok(seat) => return Attempt::Seat(seat),
                Err(Refusal::Saturated) if !self.ignores_bound => {}
                Err(refusal) => return Attempt::Refused(refusal),
            }
            let policy = match self.policy {
                Policy::OfPool => match pool.rejection_handler.get() {
                    Some(handler) => return Attempt::Ask(handler),
                    None => configured,
                },
                Policy::Configured => configured,
                Policy::Fixed(policy) => policy,
            };
            if let Some(attempt) = self.apply(policy, engine, priority) {
                return attempt;
            }
        }
    }

    /// `None` asks for another attempt.
    fn apply<'a>(
        &mut self,
        policy: Reject,
        engine: &'a Arc<Engine>,
        priority: i32,
    ) -> Option<Attempt<'a>> {
        match policy {
            Reject::Abort => Some(Attempt::Refused(Refusal::Saturated)),
            Reject::Discard => Some(Attempt::Discard),
            Reject::DiscardOldest => match engine.evict(priority) {
                Eviction::Victim(seat, victim) => Some(Attempt::SeatOf(seat, victim)),
                Eviction::Newcomer => Some(Attempt::Discard),
                Eviction::Retry => {
                    give_way();
                    None
                }
            },
            // The timer thread runs no task, and every timer would wait with it.
            _ if current::is_timer_thread() => {
                self.ignores_bound = true;
                None
            }
            Reject::CallerRuns if self.caller == Caller::Thread => {
                if current::caller_run_depth() >= MAX_CALLER_RUN_DEPTH {
                    self.ignores_bound = true;
                    return None;
                }
                Some(engine.begin_caller_run().map_or_else(Attempt::Refused, Attempt::RunHere))
            }
            _ if engine.owns_current_thread() || engine.is_in_spawner() => {
                self.ignores_bound = true;
                None
            }
            Reject::BlockFor(timeout) => {
                let deadline = *self.waiting_since.get_or_insert_with(Moment::now) + timeout;
                Some(if deadline.has_passed() {
                    Attempt::Refused(Refusal::Saturated)
                } else {
                    Attempt::WaitUntil(deadline)
                })
            }
            Reject::Block | Reject::CallerRuns => Some(Attempt::WaitUntil(Moment::NEVER)),
        }
    }

    /// Blocks until another attempt is worth making, or until `has_news`, which if given a waker
    /// arranges for it to be woken.
    pub(super) fn pause(
        &mut self,
        engine: &Engine,
        deadline: Moment,
        has_news: &mut dyn FnMut(Option<&Waker>) -> bool,
    ) {
        let parker = Parker::current();
        if !self.is_in_line() {
            engine.hurry.signal();
            if linger(|| !engine.is_saturated() || has_news(None)) {
                return;
            }
            return self.enlist(engine, parker.waker());
        }
        match Wait::for_room(engine) {
            Ok(_wait) if !has_news(Some(parker.waker())) => parker.park_until(deadline),
            Ok(_) => {}
            Err(Cycle) => self.ignores_bound = true,
        }
        self.enlist(engine, parker.waker());
    }

    pub(super) fn is_in_line(&self) -> bool {
        self.place.is_some()
    }

    /// Asks for a wake-up when there may be room. An attempt must follow before sleeping.
    pub(super) fn enlist(&mut self, engine: &Engine, waker: &Waker) {
        self.place.get_or_insert_with(|| engine.room.place()).enlist(waker);
    }

    /// Leaves the line, so that nobody waits behind a thread that is doing something else.
    pub(super) fn stop_waiting(&mut self) {
        self.place = None;
    }
}
