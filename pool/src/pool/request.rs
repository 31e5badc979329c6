//! Finding a place for a task of any type: the rejection policies, and waiting for room.

use std::sync::Arc;
use std::task::Waker;

use pooltask_config::Reject;

use super::Shared;
use super::overflow::RejectionHandler;
use crate::engine::wait_graph::{Cycle, Wait};
use crate::engine::{Engine, Eviction, InlineRun, Permit, Refusal, current};
use crate::sync::backoff::Backoff;
use crate::sync::{Moment, WaitKey};
use crate::task::Claimed;

/// A submit that would nest more `caller_runs` than this is queued past the bound, so that a chain
/// of tasks cannot overflow the stack.
const MAX_CALLER_RUN_DEPTH: usize = 16;

/// Who decides what becomes of a task if the pool is saturated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    /// The pool's rejection handler if it has one, and else its setting.
    OfPool,
    /// The pool's `reject` setting, as it stands at each attempt.
    Configured,
    Fixed(Reject),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    Thread,
    /// Must neither block nor run a task.
    Future,
}

/// What one attempt came to.
pub(super) enum Attempt<'a> {
    Admitted(Permit<'a>),
    /// To the place of this evicted task.
    Replacing(Claimed, Permit<'a>),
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
    place: Option<WaitKey<()>>,
    wait: Option<Wait>,
}

impl Request {
    pub(super) fn new(policy: Policy, caller: Caller) -> Self {
        Self { policy, caller, ignores_bound: false, waiting_since: None, place: None, wait: None }
    }

    /// After `WaitUntil`, `waker` is woken when another attempt is worth making.
    pub(super) fn attempt<'a>(
        &mut self,
        pool: &'a Shared,
        priority: i32,
        waker: Option<&Waker>,
    ) -> Attempt<'a> {
        let (engine, mut backoff) = (&pool.engine, Backoff::new());
        self.wait = None;
        loop {
            if let Some(waker) = waker.filter(|_| self.place.is_some()) {
                engine.wait_for_room(&mut self.place, waker);
            }
            if let Some(permit) = engine.admit_at_once() {
                return Attempt::Admitted(permit);
            }
            // Read together, so that a reconfiguration applies to this attempt whole or not at all.
            let (limits, configured) = engine.spec().limits_and_policy();
            match engine.admit(if self.ignores_bound { limits.without_bound() } else { limits }) {
                Ok(permit) => return Attempt::Admitted(permit),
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
            match (self.apply(policy, engine, priority), waker) {
                (Some(Attempt::WaitUntil(_)), Some(waker)) if !self.enter_line(engine, waker) => {}
                (Some(attempt), _) => return attempt,
                (None, _) if self.ignores_bound => {}
                (None, _) => backoff.snooze(),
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
        let may_run = policy == Reject::CallerRuns && self.caller == Caller::Thread;
        // The timer thread runs no task, and every timer would wait with it.
        let cannot_wait = || {
            current::is_timer_thread()
                || match may_run {
                    true => current::caller_run_depth() >= MAX_CALLER_RUN_DEPTH,
                    false => engine.id().owns_current_thread() || engine.id().is_in_spawner(),
                }
        };
        Some(match policy {
            Reject::Abort => Attempt::Refused(Refusal::Saturated),
            Reject::Discard => Attempt::Discard,
            Reject::DiscardOldest => match engine.evict(priority)? {
                Eviction::Of(victim, permit) => Attempt::Replacing(victim, permit),
                Eviction::OfNewcomer => Attempt::Discard,
            },
            _ if cannot_wait() => {
                self.ignores_bound = true;
                return None;
            }
            _ if may_run => engine.admit_inline().map_or_else(Attempt::Refused, Attempt::RunHere),
            Reject::Block | Reject::CallerRuns => Attempt::WaitUntil(Moment::NEVER),
            Reject::BlockFor(timeout) => {
                match *self.waiting_since.get_or_insert_with(Moment::now) + timeout {
                    deadline if deadline.has_passed() => Attempt::Refused(Refusal::Saturated),
                    deadline => Attempt::WaitUntil(deadline),
                }
            }
        })
    }

    /// Returns whether the caller may sleep. If not, it makes another attempt first.
    fn enter_line(&mut self, engine: &Engine, waker: &Waker) -> bool {
        if self.place.is_none() {
            engine.wait_for_room(&mut self.place, waker);
            return false;
        }
        if self.caller == Caller::Thread {
            match Wait::for_room(engine.id(), waker) {
                Ok(wait) => self.wait = Some(wait),
                Err(Cycle) => self.ignores_bound = true,
            }
        }
        !self.ignores_bound
    }

    /// Leaves the line, so that nobody waits behind a thread that is doing something else.
    pub(super) fn leave_line(&mut self, engine: &Engine) {
        self.wait = None;
        engine.stop_waiting_for_room(&mut self.place);
    }
}
