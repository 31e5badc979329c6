//! Finding places for a batch's runners. It waits for room whatever the policy, and counts no submit.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::task::Waker;

use pooltask_config::Reject;

use super::PoolRef;
use super::request::{Attempt, Caller, Policy, Request};
use super::submission::Seeker;
use crate::engine::{Batch, Engine, Refusal};
use crate::stats::Event;
use crate::sync::Moment;
use crate::timer::Alarm;

pub(crate) struct Hiring {
    pool: PoolRef,
    batch: Arc<Batch>,
    /// Kept until it is met, so that the batch keeps its position in line.
    request: Request,
}

/// How a request for a runner ended.
pub(crate) enum Hire {
    Made,
    /// It is queued, and the system refused a thread for it.
    MadeWithoutThread,
    /// It has waited for the whole of `queue_timeout`.
    Lapsed,
    Refused(Refusal),
}

impl Hiring {
    pub(crate) fn new(pool: &PoolRef, batch: &Arc<Batch>) -> Self {
        Self { pool: pool.clone(), batch: Arc::clone(batch), request: Self::request() }
    }

    fn request() -> Request {
        Request::new(Policy::Fixed(Reject::Block))
    }

    /// `None` if there is no room. The pool's own worker always finds some, past the bound if need be.
    pub(crate) fn try_hire(&mut self) -> Option<Hire> {
        self.advance(Caller::Spinning).break_value()
    }

    /// Gives up at the deadline, or once `has_news`, which arranges for a given waker to be woken.
    pub(crate) fn hire_unless(
        &mut self,
        deadline: Moment,
        has_news: &mut dyn FnMut(Option<&Waker>) -> bool,
    ) -> Option<Hire> {
        self.block_unless(deadline, has_news)
    }

    /// Has `waker` woken at the deadline, unless the system refuses the pool a clock.
    pub(crate) fn alarm(&self, deadline: Moment, waker: &Waker) -> Option<Alarm> {
        self.pool.shared.timers.alarm(deadline, waker).ok()
    }
}

impl Seeker<Hire> for Hiring {
    fn parts(&mut self) -> (&Arc<Engine>, &mut Request) {
        (self.pool.engine(), &mut self.request)
    }

    fn advance(&mut self, caller: Caller<'_>) -> ControlFlow<Hire, Moment> {
        let Self { pool, batch, request } = self;
        let engine = pool.engine();
        if engine.id().owns_current_thread() {
            request.pass_bound();
        }
        engine.record(Event::Readmitted);
        let attempt = request.attempt(&pool.shared, 0, caller);
        if !matches!(attempt, Attempt::Admitted(_)) {
            engine.record(Event::Offered);
        }
        let hire = match attempt {
            Attempt::WaitUntil(deadline) => return Continue(deadline),
            Attempt::Admitted(permit) => match engine.hire(batch, permit) {
                true => Hire::Made,
                false => Hire::MadeWithoutThread,
            },
            Attempt::Refused(refusal) => Hire::Refused(refusal),
            Attempt::Expired => Hire::Lapsed,
            _ => unreachable!("`block` comes to nothing else"),
        };
        request.leave_line(engine);
        *request = Self::request();
        Break(hire)
    }
}
