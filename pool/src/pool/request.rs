//! The rejection policies: what becomes of a task, of any type, that may find its pool saturated.

use std::sync::Arc;
use std::time::Duration;

use pooltask_config::Reject;

use super::Shared;
use super::overflow::RejectionHandler;
use crate::engine::{
    Cost, Engine, Eviction, InlineRun, Lack, Newcomer, Origin, Patience, Permit, Refusal, current,
};
use crate::sync::Moment;
use crate::sync::backoff::spin_until;
use crate::task::{Removal, TaskMeta, TypePath};

/// A submit that would nest more `caller_runs` than this is queued past the bound, so that a chain
/// of tasks cannot overflow the stack.
const MAX_CALLER_RUN_DEPTH: usize = 16;
/// A thread that keeps seeing room, and losing it to other submitters, enters the line after this
/// long.
const LONGEST_RACE: Duration = Duration::from_micros(500);

/// Who decides what becomes of a task if the pool is saturated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    /// The pool's rejection handler if it has one, and else its setting.
    OfPool,
    /// The pool's `reject` setting, as it stands at each attempt.
    Configured,
    Fixed(Reject),
}

/// Who submits a task. A future must neither block nor run the task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    Thread,
    /// A future, whose job would enter the line with this origin.
    Future(Origin),
}

/// What one attempt came to.
pub(super) enum Attempt<'a> {
    Admitted(Permit<'a>),
    RunHere(InlineRun<'a>),
    /// The task is dropped on arrival.
    Removed(Removal),
    Refused(Refusal),
    Ask(RejectionHandler),
    /// The task's job must wait in the line.
    Wait,
}

pub(super) struct Request {
    pub(super) type_path: TypePath,
    pub(super) policy: Policy,
    pub(super) caller: Caller,
    /// When the task first found no room.
    pub(super) waiting_since: Option<Moment>,
    /// What the task lacked when it last had to wait.
    pub(super) lack: Lack,
}

impl Request {
    /// The tasks that `discard_oldest` drops are left in `eviction`.
    pub(super) fn attempt<'a>(
        &mut self,
        pool: &'a Shared,
        meta: &TaskMeta,
        eviction: &mut Option<Eviction<'a>>,
    ) -> Attempt<'a> {
        let engine = &*pool.engine;
        loop {
            // Read together, so that a reconfiguration applies to this attempt whole or not at all.
            let (limits, configured) = engine.spec().limits_and_policy();
            let policy = self.policy_given(configured, pool, meta);
            let (expiry, refusal) = (self.expiry(engine), self.refusal_time(policy));
            if expiry <= refusal && expiry.has_passed() {
                return Attempt::Removed(Removal::Expired);
            } else if refusal.has_passed() && !engine.id().owns_current_thread() {
                return Attempt::Refused(Refusal::Saturated(self.lack));
            }
            let waits = matches!(policy, Reject::Block | Reject::BlockFor(_));
            let patience = if waits { Patience::Waits } else { Patience::None };
            let newcomer =
                Newcomer { terms: meta.terms, type_path: self.type_path, limits, patience };
            let lack = match engine.admit(newcomer) {
                Err(Refusal::Saturated(lack)) => lack,
                admitted => return admitted.into(),
            };
            if let Some(handler) =
                (self.policy == Policy::OfPool).then(|| pool.rejection_handler.get()).flatten()
            {
                return Attempt::Ask(handler);
            }
            // Some threads must neither wait nor run the task. The timers' thread would make every
            // timer late, and a spawner may be starting the very worker that would make room.
            let must_pass = || match policy {
                _ if current::is_timer_thread() => true,
                Reject::CallerRuns => current::caller_run_depth() >= MAX_CALLER_RUN_DEPTH,
                _ => engine.id().has_role(current::ThreadRole::Spawner),
            };
            return match policy {
                Reject::Abort => Attempt::Refused(Refusal::Saturated(lack)),
                Reject::Discard => Attempt::Removed(Removal::Discarded),
                Reject::DiscardOldest => {
                    let eviction = eviction.insert(Eviction::new(engine));
                    match eviction.admit(newcomer, meta.priority, lack) {
                        Err(Refusal::Saturated(_)) => Attempt::Removed(Removal::Discarded),
                        admitted => admitted.into(),
                    }
                }
                _ if must_pass() => {
                    engine.admit(Newcomer { patience: Patience::PassesBounds, ..newcomer }).into()
                }
                Reject::CallerRuns => {
                    InlineRun::admit(engine).map_or_else(Attempt::Refused, Attempt::RunHere)
                }
                Reject::Block | Reject::BlockFor(_) => {
                    let now = Moment::now();
                    let since = *self.waiting_since.get_or_insert(meta.submitted.unwrap_or(now));
                    self.lack = lack;
                    if now >= since + LONGEST_RACE || !self.spin_for_room(engine, meta, policy) {
                        return Attempt::Wait;
                    }
                    match engine.admit_at_once(meta.terms, Some(self.type_path)) {
                        Some(permit) => Attempt::Admitted(permit),
                        None => continue,
                    }
                }
            };
        }
    }

    /// The policy for this task. `caller_runs` becomes `block` wherever the caller may not run the
    /// task:
    ///
    /// - the caller is a future, and would block its runtime
    /// - the task has an order key, and must wait for its turn
    /// - the pool has a `PerWorker`, whose state the caller lacks
    /// - a pause, a rate or a type's `max` applies, and those hold only admitted tasks
    fn policy_given(&self, configured: Reject, pool: &Shared, meta: &TaskMeta) -> Reject {
        let has_worker_state = || Arc::strong_count(&pool.worker_states) > 1;
        let may_run_here = || {
            self.caller == Caller::Thread
                && meta.terms.key.is_none()
                && !has_worker_state()
                && !pool.engine.throttle.limits_starts_of(self.type_path)
        };
        match if let Policy::Fixed(policy) = self.policy { policy } else { configured } {
            Reject::CallerRuns if !may_run_here() => Reject::Block,
            policy => policy,
        }
    }

    /// Returns whether room came within a few microseconds, which is far less than waiting in the
    /// line costs.
    fn spin_for_room(&self, engine: &Engine, meta: &TaskMeta, policy: Reject) -> bool {
        let cost = Cost { weight: meta.terms.weight, is_held: self.lack == Lack::Held };
        let is_brief = matches!(self.lack, Lack::Place | Lack::Weight | Lack::Held);
        // A model's clock stands still, so `LONGEST_RACE` would never pass there.
        is_brief && self.caller == Caller::Thread && !cfg!(pooltask_loom) && {
            engine.hurry.signal();
            spin_until(self.refusal_time(policy).min(self.expiry(engine)), || {
                !engine.line.is_occupied() && !engine.is_saturated(cost)
            })
        }
    }

    /// When to take the job out of the line again, under the settings in force now.
    pub(super) fn deadline(&self, pool: &Shared, meta: &TaskMeta) -> Moment {
        let engine = &pool.engine;
        match self.policy_given(engine.spec().limits_and_policy().1, pool, meta) {
            // `block(duration)` never fails one of the pool's own tasks, which gives way instead.
            Reject::BlockFor(_) if engine.id().owns_current_thread() => self.expiry(engine),
            policy @ (Reject::Block | Reject::BlockFor(_)) => {
                self.expiry(engine).min(self.refusal_time(policy))
            }
            _ => Moment::START,
        }
    }

    /// When the job of one of the pool's own tasks goes past the bounds, at the latest.
    pub(super) fn give_way_time(&self, pool: &Shared, meta: &TaskMeta) -> Moment {
        self.refusal_time(self.policy_given(pool.engine.spec().limits_and_policy().1, pool, meta))
    }

    /// When `queue_timeout` ends the wait.
    fn expiry(&self, engine: &Engine) -> Moment {
        self.waiting_since.map_or(Moment::NEVER, |since| engine.spec().expiry(|| Some(since)))
    }

    /// When `block(duration)` ends the wait.
    fn refusal_time(&self, policy: Reject) -> Moment {
        match (policy, self.waiting_since) {
            (Reject::BlockFor(timeout), Some(since)) => since + timeout,
            _ => Moment::NEVER,
        }
    }
}

impl<'a> From<Result<Permit<'a>, Refusal>> for Attempt<'a> {
    fn from(admitted: Result<Permit<'a>, Refusal>) -> Self {
        admitted.map_or_else(Self::Refused, Self::Admitted)
    }
}
