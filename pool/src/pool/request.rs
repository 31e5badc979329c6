//! Finding a place for a task of any type: the rejection policies, and waiting for room.

use std::sync::Arc;
use std::task::Waker;

use pooltask_config::Reject;

use super::Shared;
use super::overflow::RejectionHandler;
use crate::engine::{
    Advice, Applicant, Application, Engine, Eviction, Held, InlineRun, Need, Permit, Refusal,
    SPAWN_RETRY, STALL, Ticket, Turn, Wait, WaiterKind, Want, current,
};
use crate::sync::backoff::Backoff;
use crate::sync::{Moment, Parked};
use crate::task::{Claimed, Terms};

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

/// Who makes an attempt, and how to wake them.
#[derive(Clone, Copy)]
pub(crate) enum Caller<'a> {
    /// A thread that will try again before it sleeps.
    Spinning,
    Thread(&'a Parked),
    /// Must neither block nor run a task.
    Future(&'a Waker),
}

/// What one attempt came to.
pub(super) enum Attempt<'a> {
    Admitted(Permit<'a>),
    /// To the place of this evicted task.
    Replacing(Claimed, Held, Permit<'a>),
    RunHere(InlineRun<'a>),
    Discard,
    /// It has waited for room for the whole of `queue_timeout`.
    Expired,
    Refused(Refusal),
    Ask(RejectionHandler),
    /// The caller is woken if another attempt is worth making sooner.
    WaitUntil(Moment),
}

pub(super) struct Request {
    pub(super) policy: Policy,
    pub(super) terms: Terms,
    /// Whether keeping to the bounds would deadlock or overflow the stack.
    passes_bound: bool,
    /// The excess of its last [eviction](Eviction::Done), until it has tried for that room.
    eviction: Option<u64>,
    /// When it first found no room.
    waiting_since: Option<Moment>,
    ticket: Ticket,
    wait: Wait,
    /// For one of the pool's own tasks: the last progress that it saw.
    progress: Option<Progress>,
}

#[derive(Clone, Copy)]
struct Progress {
    /// The finished tasks, and the extra room.
    figures: (u64, u64),
    seen_at: Moment,
}

impl Request {
    #[inline]
    pub(super) fn new(policy: Policy, terms: Terms) -> Self {
        let (ticket, wait) = Default::default();
        Self {
            policy,
            terms,
            passes_bound: false,
            eviction: None,
            waiting_since: None,
            ticket,
            wait,
            progress: None,
        }
    }

    #[inline]
    pub(super) fn waiting_since(&self) -> Option<Moment> {
        self.waiting_since
    }

    pub(super) fn attempt<'a>(
        &mut self,
        pool: &'a Shared,
        priority: i32,
        caller: Caller<'_>,
    ) -> Attempt<'a> {
        let (engine, mut backoff) = (&pool.engine, Backoff::new());
        if self.ticket.is_in_line() {
            if self.expiry(engine) <= self.refusal_time(engine) && self.expiry(engine).has_passed()
            {
                return Attempt::Expired;
            }
            self.enter_line(engine, caller);
        } else if let Some(permit) = engine.admit_at_once(self.terms) {
            return Attempt::Admitted(permit);
        }
        loop {
            // Read together, so that a reconfiguration applies to this attempt whole or not at all.
            let (limits, configured) = engine.spec().limits_and_policy();
            let extra = if engine.id().owns_current_thread() { engine.extra_room() } else { 0 };
            let policy = match self.policy_given(configured) {
                Reject::CallerRuns if !self.may_run_here(engine, caller) => Reject::Block,
                policy => policy,
            };
            let waits = matches!(policy, Reject::Block | Reject::BlockFor(_));
            let (limits, turn) = match extra {
                _ if self.passes_bound => (limits, Turn::PastBound),
                1.. if waits => (limits.with_extra(extra), Turn::Now),
                _ if self.ticket.has_offer() => (limits, Turn::Now),
                _ if waits && self.ticket.is_behind_weight() => (limits, Turn::Later),
                _ if policy == Reject::DiscardOldest => (limits, self.turn_to_evict()),
                _ => (limits, Turn::AfterLine),
            };
            let turn = self.eviction.take().map_or(turn, |excess| Turn::AfterEviction { excess });
            let mut retry = Moment::NEVER;
            match engine.admit(Application {
                limits,
                turn,
                terms: self.terms,
                applicant: Applicant::Newcomer,
            }) {
                Ok(permit) => return Attempt::Admitted(permit),
                Err(Refusal::Saturated) if !self.passes_bound => {
                    let handler =
                        (self.policy == Policy::OfPool).then(|| pool.rejection_handler.get());
                    if let Some(handler) = handler.flatten() {
                        return Attempt::Ask(handler);
                    }
                }
                // The workers that there are will make room.
                Err(Refusal::SpawnFailed(_))
                    if waits && engine.is_staffed() && !self.passes_bound =>
                {
                    retry = Moment::after(SPAWN_RETRY);
                }
                Err(refusal) => return Attempt::Refused(refusal),
            }
            match self.apply(policy, engine, priority, caller, extra) {
                Some(Attempt::WaitUntil(until)) => return Attempt::WaitUntil(until.min(retry)),
                Some(attempt) => return attempt,
                None if policy == Reject::DiscardOldest => backoff.snooze(),
                None => {}
            }
        }
    }

    /// A future must not run a task, a key's tasks must wait their turn, and a caller has no worker's state.
    fn may_run_here(&self, engine: &Engine, caller: Caller<'_>) -> bool {
        !matches!(caller, Caller::Future(_))
            && self.terms.key.is_none()
            && !engine.has_worker_state()
    }

    /// One that stood in line when the policy changed must not leave room for the line, which it is part of.
    fn turn_to_evict(&self) -> Turn {
        if self.ticket.is_in_line() { Turn::Now } else { Turn::AfterLine }
    }

    fn policy_given(&self, configured: Reject) -> Reject {
        if let Policy::Fixed(policy) = self.policy { policy } else { configured }
    }

    /// `None` asks for another attempt.
    fn apply<'a>(
        &mut self,
        policy: Reject,
        engine: &'a Arc<Engine>,
        priority: i32,
        caller: Caller<'_>,
        extra: u64,
    ) -> Option<Attempt<'a>> {
        // The timer thread runs no task, and every timer would wait with it. A spawner may hold a place.
        let must_pass = || match policy {
            _ if current::is_timer_thread() => true,
            Reject::CallerRuns => current::caller_run_depth() >= MAX_CALLER_RUN_DEPTH,
            _ => engine.id().is_in_spawner(),
        };
        Some(match policy {
            Reject::Abort => Attempt::Refused(Refusal::Saturated),
            Reject::Discard => Attempt::Discard,
            Reject::DiscardOldest => {
                match engine.evict(priority, self.terms, self.turn_to_evict())? {
                    Eviction::Of(victim, held, permit) => Attempt::Replacing(victim, held, permit),
                    Eviction::Done { excess } => {
                        self.eviction = Some(excess);
                        return None;
                    }
                    Eviction::OfNewcomer => Attempt::Discard,
                }
            }
            _ if must_pass() => {
                self.passes_bound = true;
                return None;
            }
            Reject::CallerRuns => {
                engine.admit_inline().map_or_else(Attempt::Refused, Attempt::RunHere)
            }
            Reject::Block | Reject::BlockFor(_) => self.wait_for_room(engine, caller, extra)?,
        })
    }

    /// `None` asks for another attempt.
    fn wait_for_room<'a>(
        &mut self,
        engine: &'a Arc<Engine>,
        caller: Caller<'_>,
        extra: u64,
    ) -> Option<Attempt<'a>> {
        self.waiting_since.get_or_insert_with(Moment::now);
        let is_own = engine.id().owns_current_thread();
        let (expiry, mut refusal) = (self.expiry(engine), self.refusal_time(engine));
        if is_own {
            refusal = refusal.min(self.stall_time(engine, extra));
        }
        let until = expiry.min(refusal);
        match until.has_passed() {
            true if until == expiry => return Some(Attempt::Expired),
            true if !is_own => return Some(Attempt::Refused(Refusal::Saturated)),
            true => {
                self.give_way(engine, extra);
                return None;
            }
            false => {}
        }

        // A waiter sleeps only after an attempt that it made with its waker in the line. A shutdown or a
        // change of settings that came before that has woken nobody.
        let is_registered = self.ticket.is_in_line() && !self.ticket.has_offer();
        if !is_registered && !matches!(caller, Caller::Spinning) {
            self.enter_line(engine, caller);
            return None;
        }
        let advice = match caller {
            Caller::Thread(thread) => self.wait.before_park(engine, Need::Room, thread, until),
            Caller::Future(_) if is_own && self.wait.before_pending(engine) => {
                Advice::AllWorkersWait
            }
            Caller::Spinning if is_own && engine.has_one_thread() => Advice::AllWorkersWait,
            Caller::Future(_) | Caller::Spinning => Advice::ParkUntil(until),
        };
        match advice {
            Advice::ParkUntil(until) => return Some(Attempt::WaitUntil(until)),
            Advice::PassBound => self.passes_bound = true,
            Advice::AllWorkersWait => self.give_way(engine, extra),
        }
        None
    }

    /// For one of the pool's own tasks, which must not wait any longer. Extra room is only for places, so one
    /// that lacks weight passes the bound alone.
    fn give_way(&mut self, engine: &Engine, extra: u64) {
        match engine.lacks_weight(self.terms.weight) {
            true => self.passes_bound = true,
            false => engine.widen(extra),
        }
    }

    fn enter_line(&mut self, engine: &Engine, caller: Caller<'_>) {
        let (kind, waker) = match (caller, engine.id().owns_current_thread()) {
            (Caller::Spinning, _) => return,
            (Caller::Future(waker), false) => (WaiterKind::Future, waker),
            (Caller::Future(waker), true) => (WaiterKind::WorkersFuture, waker),
            (Caller::Thread(thread), false) => (WaiterKind::Thread, thread.waker()),
            (Caller::Thread(thread), true) => (WaiterKind::Worker, thread.waker()),
        };
        let since = *self.waiting_since.get_or_insert_with(Moment::now);
        engine.enter_line(&mut self.ticket, Want { kind, since, weight: self.terms.weight }, waker);
    }

    /// Leaves the line, so that nobody waits behind a thread that is doing something else.
    #[inline]
    pub(super) fn leave_line(&mut self, engine: &Engine) {
        self.wait = Wait::default();
        engine.leave_line(&mut self.ticket);
    }

    /// When `queue_timeout` ends the wait.
    fn expiry(&self, engine: &Engine) -> Moment {
        engine.spec().expiry(|| self.waiting_since)
    }

    /// When `block(duration)` does.
    fn refusal_time(&self, engine: &Engine) -> Moment {
        match (self.policy_given(engine.spec().limits_and_policy().1), self.waiting_since) {
            (Reject::BlockFor(timeout), Some(since)) => since + timeout,
            _ => Moment::NEVER,
        }
    }

    /// When the pool will count as stalled, unless something changes first.
    fn stall_time(&mut self, engine: &Engine, extra: u64) -> Moment {
        let figures = (engine.tasks_ended(), extra);
        self.progress.take_if(|progress| progress.figures != figures);
        self.progress.get_or_insert_with(|| Progress { figures, seen_at: Moment::now() }).seen_at
            + STALL
    }
}
